package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster"
	"braid/cluster/clustertest"
)

func TestAFollowerRedirectsOrForwards(t *testing.T) {
	c := startTrio(t)
	leader, follower, _ := c.roles()
	var moved *cluster.MovedError
	if err := c.nodes[follower].Do(t.Context(), 1, request("SET k 0"), cluster.Local); !errors.As(err, &moved) || moved.Leader.Name != c.configs[leader].Name {
		t.Fatalf("got %v", err)
	}
	want(t, c.nodes[follower], "$-1 :1 $1 1", "GET k", "INCR k", "GET k")

	long := strings.Repeat("x", 100<<10)
	for i := range 8 {
		want(t, c.nodes[follower], fmt.Sprintf("$3 1-%d", i), fmt.Sprintf("XADD s 1-%d f %s", i, long))
	}
	if got, err := try(c.nodes[follower], "XRANGE s - +", "XLEN s"); err != nil || strings.Count(got, long) != 8 || !strings.HasSuffix(got, " :8") {
		t.Errorf("a long reply came as %d bytes, %v", len(got), err)
	}
}

// block starts a blocking command, and returns once it waits.
func block(ctx context.Context, node *cluster.Node, command string) <-chan string {
	parked, result := make(chan struct{}), make(chan string, 1)
	go func() {
		r := request(command)
		if err := node.Block(ctx, 1, r, cluster.Forward, 0, func() { close(parked) }); err != nil {
			result <- err.Error()
		}
		result <- replies(r)
	}()
	<-parked
	return result
}

func TestBlockedReadersFollowTheLeaderAndKeepTheDiskIdle(t *testing.T) {
	c := startTrio(t)
	leader, follower, other := c.roles()
	want(t, c.nodes[leader], "$3 1-1 +OK :1", "XADD s 1-1 f old", "XGROUP CREATE s g $", "XGROUP CREATECONSUMER s g a")
	plain := block(t.Context(), c.nodes[follower], "XREAD BLOCK 0 STREAMS s $")
	inGroup := block(t.Context(), c.nodes[other], "XREADGROUP GROUP g a BLOCK 0 STREAMS s >")

	before := c.nodes[leader].AppliedIndexes()[1]
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := block(ctx, c.nodes[follower], "XREADGROUP GROUP g a BLOCK 0 STREAMS s >")
	want(t, c.nodes[follower], "*-1", "XREADGROUP GROUP g a STREAMS s >")
	cancel()
	if got := <-cancelled; got != cluster.ErrNothing.Error() {
		t.Errorf("a cancelled reader got %q", got)
	}
	if after := c.nodes[leader].AppliedIndexes()[1]; after != before {
		t.Errorf("idle readers wrote %d entries", after-before)
	}

	c.stop(leader)
	want(t, c.nodes[follower], "$3 2-2", "XADD s 2-2 f new")
	for _, got := range []string{<-plain, <-inGroup} {
		if got != "*1 *2 $1 s *1 *2 $3 2-2 *2 $1 f $3 new" {
			t.Errorf("a reader got %q", got)
		}
	}
}

func TestDeliveryToABlockedGroupReaderCostsOneEntry(t *testing.T) {
	c := startTrio(t)
	leader, _, _ := c.roles()
	node := c.nodes[leader]
	want(t, node, "+OK", "XGROUP CREATE s g $ MKSTREAM")
	result := block(t.Context(), node, "XREADGROUP GROUP g a BLOCK 0 STREAMS s >")
	// The reader parks in the middle of the entry that makes its consumer. A read waits for the end of it.
	want(t, node, ":0", "XLEN s")
	before := node.AppliedIndexes()[1]
	want(t, node, "$3 1-1", "XADD s 1-1 f v")
	if got, entries := <-result, node.AppliedIndexes()[1]-before; !strings.Contains(got, "1-1") || entries != 1 {
		t.Errorf("got %q after %d entries", got, entries)
	}
}

func TestAHandoverLeavesNoWriteInDoubt(t *testing.T) {
	c := startTrio(t)
	leader, follower, _ := c.roles()
	var count atomic.Int64
	var writers sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for _, via := range []int{leader, leader, follower, follower} {
		writers.Go(func() {
			for ctx.Err() == nil {
				if _, err := try(c.nodes[via], "INCR n"); err != nil {
					t.Error(err)
					return
				}
				count.Add(1)
			}
		})
	}
	awaitWrites := func() {
		enough := count.Load() + 50
		clustertest.Eventually(t, func() error {
			if count.Load() < enough && !t.Failed() {
				return errors.New("the writers are stuck")
			}
			return nil
		})
	}
	awaitWrites()
	c.nodes[leader].Drain(t.Context())
	awaitWrites()
	cancel()
	writers.Wait()
	if now, _, _ := c.roles(); now == leader || c.nodes[leader].Ready() {
		t.Error("the drained node leads or is ready")
	}
	want(t, c.nodes[follower], fmt.Sprintf(":%d", count.Load()), "INCRBY n 0")
}

func TestAMinorityRefuses(t *testing.T) {
	c := startTrio(t, clustertest.Impatient)
	leader, follower, other := c.roles()
	want(t, c.nodes[leader], "+OK", "SET k v")
	if !c.nodes[leader].Ready() {
		t.Error("a healthy node is not ready")
	}
	c.stop(follower)
	c.stop(other)
	if got, err := try(c.nodes[leader], "GET k"); !errors.Is(err, cluster.ErrUnavailable) {
		t.Errorf("a read got %q, %v", got, err)
	}
	if c.nodes[leader].Status(t.Context()).Healthy || !c.nodes[leader].Ready() {
		t.Error("the others' failure must show in the status, and not in readiness")
	}
}

func TestKeysExpireThroughTheLogWithoutBeingRead(t *testing.T) {
	c := startTrio(t)
	want(t, c.nodes[0], "+OK", "SET k v PX 50")
	clustertest.Eventually(t, func() error {
		if got, err := try(c.nodes[0], "DBSIZE"); got != ":0" {
			return fmt.Errorf("got %q, %w", got, err)
		}
		return nil
	})
	c.wantEqualReplicas()
}

func TestALeaderWithAWrongClockHandsOver(t *testing.T) {
	var shifts [3]atomic.Int64
	c := startTrio(t, func(i int, config *cluster.Config) {
		config.Clock = func() time.Time { return time.Now().Add(time.Duration(shifts[i].Load())) }
	})
	leader, _, _ := c.roles()
	want(t, c.nodes[leader], "+OK", "SET k v EX 600")
	shifts[leader].Store(int64(time.Hour))
	want(t, c.nodes[leader], ":1 $1 v", "INCR n", "GET k")
	if now, _, _ := c.roles(); now == leader {
		t.Error("it still leads")
	}
}

type smallDisk struct {
	vfs.FS
	full *atomic.Bool
}

func (d smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{AvailBytes: 100 << 20, TotalBytes: 10 << 30}, nil
	}
	return vfs.DiskUsage{AvailBytes: 5 << 30, TotalBytes: 10 << 30}, nil
}

func TestANearlyFullDiskRefusesOnlyWhatAddsData(t *testing.T) {
	var full [3]atomic.Bool
	c := startTrio(t, func(i int, config *cluster.Config) { config.FS = smallDisk{config.FS, &full[i]} })
	leader, follower, other := c.roles()
	want(t, c.nodes[leader], "$3 1-1 +OK", "XADD s 1-1 f v", "XGROUP CREATE s g 0")
	full[follower].Store(true)
	clustertest.Eventually(t, func() error {
		if got, err := try(c.nodes[other], "XLEN s", "SET k v", "DEL s2"); got != ":1" || !errors.Is(err, cluster.ErrDiskFull) {
			return fmt.Errorf("got %q, %w", got, err)
		}
		return nil
	})
	want(t, c.nodes[other], "*1 *2 $1 s *1 *2 $3 1-1 *2 $1 f $1 v :1 :1 :1",
		"XREADGROUP GROUP g a STREAMS s >", "XACK s g 1-1", "XTRIM s MAXLEN 0", "DEL s")
	full[follower].Store(false)
	want(t, c.nodes[other], "+OK", "SET k v")
}
