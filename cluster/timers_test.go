package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/slots"
)

// awaitReplies repeats commands until they give the wanted replies.
func awaitReplies(t *testing.T, node *cluster.Node, wanted string, commands ...string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		got, err := try(node, commands...)
		if err == nil && got != wanted {
			err = fmt.Errorf("%q: got %q, want %q", commands, got, wanted)
		}
		return err
	})
}

func wantWoken(t *testing.T, reader <-chan string, part string) {
	t.Helper()
	select {
	case got := <-reader:
		if !strings.Contains(got, part) {
			t.Fatalf("a reader got %q, without %q", got, part)
		}
	case <-time.After(clustertest.Patience):
		t.Fatalf("no reader was woken with %q", part)
	}
}

// mustDo sends commands whose replies vary.
func mustDo(t *testing.T, node *cluster.Node, commands ...string) {
	t.Helper()
	var got string
	clustertest.Eventually(t, func() (err error) {
		got, err = try(node, commands...)
		return err
	})
	if strings.Contains(" "+got, " -") {
		t.Fatalf("%q: got %q", commands, got)
	}
}

func TestTimersWakeBlockedReaders(t *testing.T) {
	c := startTrio(t)
	_, follower, _ := c.roles()
	node := c.nodes[follower]
	want(t, node, "+OK", "XGROUP CREATE s g $ MKSTREAM")
	plain := block(t.Context(), node, "XREAD BLOCK 0 STREAMS s $")
	first := block(t.Context(), node, "XREADGROUP GROUP g amy BLOCK 0 STREAMS s >")
	mustDo(t, node, "XSCHEDULE ADD s AFTER 20 job one")
	wantWoken(t, plain, "one")
	wantWoken(t, first, "one")

	// The NOACK reader is ahead in the queue, and gets no redeliveries.
	block(t.Context(), node, "XREADGROUP GROUP g bob NOACK BLOCK 0 STREAMS s >")
	second := block(t.Context(), node, "XREADGROUP GROUP g cy BLOCK 0 STREAMS s >")
	undertaker := block(t.Context(), node, "XREAD BLOCK 0 STREAMS {s}:dead $")
	want(t, node, "+OK", "XPOLICY GROUP s g REDELIVER 50 MAXDELIVERIES 2 DEADLETTER {s}:dead")
	wantWoken(t, second, "one")
	wantWoken(t, undertaker, "$10 deliveries $1 2")
	c.wantEqualReplicas()
}

func TestWhatIsNotDueKeepsTheDiskIdle(t *testing.T) {
	c := startTrio(t)
	leader, _, _ := c.roles()
	node := c.nodes[leader]
	mustDo(t, node, "XADD s 1 f v", "XADD s 2 f v", "XADD s 3 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g amy STREAMS s >", "XACK s g 2",
		"XSCHEDULE ADD s AFTER 900000 f v", "XPOLICY GROUP s g REDELIVER 900000 CONSUMERTTL 900000", "XPOLICY SET s MAXLEN 1")
	awaitReplies(t, node, ":2", "XLEN s")
	block(t.Context(), node, "XREADGROUP GROUP g amy BLOCK 0 STREAMS s >")
	// Any work that recurs would show within two steps of retention.
	clustertest.Eventually(t, func() error {
		before := node.AppliedIndexes()[1]
		want(t, node, "*-1", "XREADGROUP GROUP g amy STREAMS s >")
		if time.Sleep(600 * time.Millisecond); node.AppliedIndexes()[1] != before {
			return errors.New("the log keeps growing")
		}
		return nil
	})
}

func TestTimersSurviveFailoverAndRestart(t *testing.T) {
	const count = 100
	c := startTrio(t)
	leader, follower, _ := c.roles()
	var commands []string
	for i := range count {
		commands = append(commands, fmt.Sprintf("XADD s %d f v", 1+i), fmt.Sprintf("XSCHEDULE ADD later AFTER %d f v", 15*i))
	}
	mustDo(t, c.nodes[leader], append(commands, "XGROUP CREATE s g 0", "XREADGROUP GROUP g amy STREAMS s >", "XPOLICY SET s MAXLEN 1",
		"XPOLICY GROUP s g REDELIVER 1000 MAXDELIVERIES 1 DEADLETTER {s}:dead CONSUMERTTL 500")...)
	c.stop(leader)
	want(t, c.nodes[follower], ":1", "EXISTS s")
	c.start(leader)
	c.stop(follower)
	c.start(follower)
	awaitReplies(t, c.nodes[leader], fmt.Sprintf("*0 *0 :%d :%[1]d :1", count),
		"XSCHEDULE LIST later", "XINFO CONSUMERS s g", "XLEN later", "XLEN {s}:dead", "XLEN s")
	c.wantEqualReplicas()
}

func TestTimersSurviveASplit(t *testing.T) {
	const childID = 3
	var ahead atomic.Int64
	c := startFounders(t, 2, 1, 2, func(_ int, config *cluster.Config) {
		config.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})
	// ask puts a stream's name in place of each @.
	ask := func(number int, commands string) string {
		key := fmt.Sprint("s", number)
		return c.askOwner(number%len(c.nodes), key, strings.Split(strings.ReplaceAll(commands, "@", key), "; ")...)
	}
	const sizes = "XLEN @; XLEN {@}:dead; XLEN {@}:later"
	for i := range keyCount {
		got := ask(i, "XADD @ 1 f v; XADD @ 2 f v; XGROUP CREATE @ g 0; XREADGROUP GROUP g amy STREAMS @ >; XPOLICY SET @ MAXLEN 1; "+
			"XPOLICY GROUP @ g REDELIVER 1800000 MAXDELIVERIES 1 DEADLETTER {@}:dead CONSUMERTTL 1800000; XSCHEDULE ADD {@}:later AFTER 1800000 f v")
		if strings.Contains(got, " -") {
			t.Fatal(got)
		}
	}
	c.join(1)
	c.awaitShards(3, c.nodes...)
	moved := 0
	for i := range keyCount {
		if got := ask(i, sizes); got != ":2 :0 :0" {
			t.Fatalf("before its time, stream %d gave %q", i, got)
		}
		if c.nodes[i%len(c.nodes)].Topology().ShardOf(slots.Of(fmt.Append(nil, "s", i))).ID == childID {
			moved++
		}
	}
	if moved == 0 {
		t.Fatal("no stream is in the new shard")
	}

	ahead.Store(int64(time.Hour))
	for i := range keyCount {
		clustertest.Eventually(t, func() error {
			if got := ask(i, sizes+"; XSCHEDULE LIST {@}:later; XINFO CONSUMERS @ g"); got != ":1 :2 :1 *0 *0" {
				return fmt.Errorf("stream %d gave %q", i, got)
			}
			return nil
		})
	}
	c.wantEqualReplicas()
}

func TestDeadLettersWaitWhileADiskIsNearlyFull(t *testing.T) {
	var full atomic.Bool
	c := startTrio(t, func(_ int, config *cluster.Config) { config.FS = smallDisk{config.FS, &full} })
	leader, _, _ := c.roles()
	node := c.nodes[leader]
	mustDo(t, node, "XADD s 1 f v", "XADD s 2 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g amy STREAMS s >", "XACK s g 1")
	full.Store(true)
	clustertest.Eventually(t, func() error {
		if _, err := try(node, "SET k v"); !errors.Is(err, cluster.ErrDiskFull) {
			return fmt.Errorf("SET gave %w", err)
		}
		return nil
	})
	// The trim shows that the stream has been woken since.
	want(t, node, "+OK +OK", "XPOLICY GROUP s g REDELIVER 1 MAXDELIVERIES 1 DEADLETTER {s}:dead", "XPOLICY SET s MAXAGE 1")
	awaitReplies(t, node, ":1", "XLEN s")
	want(t, node, ":0", "XLEN {s}:dead")
	full.Store(false)
	awaitReplies(t, node, ":1 :0", "XLEN {s}:dead", "XLEN s")
}
