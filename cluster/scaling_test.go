package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/slots"
)

const keyCount = 40

// startFounders starts the first nodes of a cluster that has keys in every shard. join starts the later ones.
func startFounders(t *testing.T, founders, later, shards int, adjust ...func(i int, config *cluster.Config)) *trio {
	t.Parallel()
	c := &trio{t: t, configs: clustertest.Configs(t, founders+later, shards)}
	for i := range c.configs {
		c.configs[i].Join = c.configs[i].Join[:founders]
		for _, change := range adjust {
			change(i, &c.configs[i])
		}
	}
	c.join(founders)
	c.awaitHealthy()
	for i := range keyCount {
		c.wantOfKey(0, "+OK", "SET", i, fmt.Sprint(i%10))
	}
	return c
}

func (c *trio) join(count int) {
	for range count {
		c.nodes = append(c.nodes, clustertest.StartNode(c.t, c.configs[len(c.nodes)]))
	}
}

func (c *trio) wantOfKey(node int, wanted, command string, number int, rest string) {
	c.t.Helper()
	key := fmt.Sprint("key", number)
	if got := c.askOwner(node, key, command+" "+key+" "+rest); got != wanted {
		c.t.Fatalf("%s %s: got %q, want %q", command, key, got, wanted)
	}
}

// askOwner sends commands to the shard that has key, again while they are refused, and returns their replies.
func (c *trio) askOwner(node int, key string, commands ...string) (got string) {
	c.t.Helper()
	clustertest.Eventually(c.t, func() error {
		topology, err := c.nodes[node].AwaitTopology(c.t.Context())
		if err != nil {
			return err
		}
		shard, r := topology.ShardOf(slots.Of([]byte(key))), request(commands...)
		r.Expect(shard.Slots)
		err = c.nodes[node].Do(context.Background(), shard.ID, r, cluster.Forward)
		got = replies(r)
		return err
	})
	return got
}

// awaitShards waits until some nodes are the whole cluster, and are healthy with so many shards.
func (c *trio) awaitShards(shards int, nodes ...*cluster.Node) {
	c.t.Helper()
	clustertest.Eventually(c.t, func() error {
		if status := nodes[0].Status(c.t.Context()); len(status.Nodes) != len(nodes) || len(status.Shards) != shards {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	clustertest.AwaitHealthy(c.t, nodes...)
}

// wantWhole waits until some nodes are the whole cluster, and checks its keys, replicas and directories.
func (c *trio) wantWhole(shards int, members ...int) {
	c.t.Helper()
	var nodes []*cluster.Node
	for _, i := range members {
		nodes = append(nodes, c.nodes[i])
	}
	c.awaitShards(shards, nodes...)
	for i := range keyCount {
		c.wantOfKey(members[i%len(members)], fmt.Sprint("$1 ", i%10), "GET", i, "")
	}
	if v := nodes[0].Verify(c.t.Context()); !v.Equal {
		c.t.Fatalf("%+v", v)
	}
	leaders, replicas, keys := map[string]bool{}, 0, 0
	for _, shard := range nodes[0].Status(c.t.Context()).Shards {
		r, size := request("DBSIZE"), 0
		must(c.t, nodes[0].Do(c.t.Context(), shard.ID, r, cluster.Forward))
		_, err := fmt.Sscanf(replies(r), ":%d", &size)
		must(c.t, err)
		leaders[shard.Leader], replicas, keys = true, replicas+len(shard.Replicas), keys+size
	}
	if len(leaders) != min(shards, len(nodes)) || replicas != shards*min(3, len(nodes)) || keys != keyCount {
		c.t.Fatalf("leaders %v, %d replicas, %d keys", leaders, replicas, keys)
	}
	clustertest.Eventually(c.t, func() error {
		var dirs []string
		for _, i := range members {
			found, _ := filepath.Glob(filepath.Join(c.configs[i].Dir, "shard-*"))
			dirs = append(dirs, found...)
		}
		if len(dirs) != replicas {
			return fmt.Errorf("%d replicas have the directories %v", replicas, dirs)
		}
		return nil
	})
}

func (c *trio) remove(names ...string) (refusal string) {
	c.t.Helper()
	clustertest.Eventually(c.t, func() error {
		progress, err := c.nodes[0].Remove(c.t.Context(), names)
		if refusal = progress.Refusal; refusal == "" && len(progress.Unknown) < len(names) {
			return errors.Join(err, fmt.Errorf("%+v", progress))
		}
		return nil
	})
	return refusal
}

func TestFromThreeNodesToFiveAndBack(t *testing.T) {
	c := startFounders(t, 3, 2, 3)
	c.join(2)
	c.wantWhole(5, 0, 1, 2, 3, 4)

	// Nodes that merely vanish are missed, and welcome back.
	c.stop(3)
	c.stop(4)
	c.start(3)
	c.start(4)
	c.wantWhole(5, 0, 1, 2, 3, 4)

	if refusal := c.remove("node1", "node5"); refusal != "" {
		t.Fatal(refusal)
	}
	c.wantWhole(5, 1, 2, 3)
	clustertest.Eventually(t, func() error {
		left, _ := filepath.Glob(filepath.Join(c.configs[0].Dir, "*", "replica"))
		if c.nodes[0].Ready() || len(left) > 0 {
			return fmt.Errorf("the removed node is ready, or holds %v", left)
		}
		return c.nodes[0].Err()
	})
}

func TestARemovedFounderJoinsAgainAndFoundsNothing(t *testing.T) {
	c := startFounders(t, 1, 1, 2)
	c.join(1)
	c.wantWhole(2, 0, 1)
	before := c.nodes[0].Topology().Self.ID
	if refusal := c.remove("node1", "node2"); !strings.Contains(refusal, "no node would be left") {
		t.Fatalf("got %q", refusal)
	}
	if refusal := c.remove("node1"); refusal != "" {
		t.Fatal(refusal)
	}
	c.wantWhole(2, 1)
	c.nodes[0].Status(t.Context()) // which brings it the news
	c.stop(0)
	c.start(0)
	c.wantWhole(2, 1, 0)
	if c.nodes[0].Topology().Self.ID == before {
		t.Error("it kept its ID")
	}
}

func TestADeadNodeIsRemoved(t *testing.T) {
	c := startFounders(t, 3, 0, 1)
	c.stop(2)
	if refusal := c.remove("node2"); !strings.Contains(refusal, "needs node3") {
		t.Fatalf("got %q", refusal)
	}
	if refusal := c.remove("node3"); refusal != "" {
		t.Fatal(refusal)
	}
	c.wantWhole(1, 0, 1)
	c.start(2)
	wantFailure(t, c.nodes[2], cluster.ErrRemovedWhileAway.Error())
	c.stop(2)
	c.start(2)
	c.wantWhole(1, 0, 1, 2)
}

// failingRename is a disk on which the first rename to a path with some ending fails, which stops its node.
type failingRename struct {
	vfs.FS
	ending string
	struck atomic.Bool
}

func (d *failingRename) Rename(from, to string) error {
	if strings.HasSuffix(to, d.ending) && !d.struck.Swap(true) {
		return errors.New("the power has failed")
	}
	return d.FS.Rename(from, to)
}

func TestASplitResumesAfterEveryFounderHasStopped(t *testing.T) {
	for step, ending := range map[string]string{"drafting": ".child/origin", "delivering": "shard-3"} {
		t.Run(step, func(t *testing.T) {
			c := startFounders(t, 2, 1, 2, func(i int, config *cluster.Config) {
				if i == 0 {
					config.FS = &failingRename{FS: vfs.Default, ending: ending}
				}
			})
			c.join(1)
			wantFailure(t, c.nodes[0], "the power has failed")
			for i := range c.nodes {
				c.stop(i)
			}
			for i := range c.nodes {
				c.start(i)
			}
			c.wantWhole(3, 0, 1, 2)
		})
	}
}

func TestAReplicaThatSkipsASplitJoinsTheChildAsNew(t *testing.T) {
	c := startFounders(t, 2, 1, 2, func(i int, config *cluster.Config) {
		if i == 2 {
			config.FS = &failingRename{FS: vfs.Default, ending: ".child/origin"}
		}
	})
	c.join(1)
	wantFailure(t, c.nodes[2], "the power has failed")
	c.stop(2)
	// A parent keeps its log until its node's layout has followed the split.
	awaitSplit := func() {
		clustertest.Eventually(t, func() error {
			for _, node := range c.nodes[:2] {
				if status := node.Status(t.Context()); len(status.Shards) < 3 || !status.Balanced {
					return fmt.Errorf("%+v", status)
				}
			}
			return nil
		})
	}
	awaitSplit()
	for i := range keyCount {
		c.wantOfKey(0, "+OK", "SET", i, fmt.Sprint(i%10))
	}
	// A leader keeps its log for a replica that it has heard lately, and goes on offering the entry
	// that it was sending. A new one has never heard node3, and begins after these writes.
	c.stop(0)
	c.stop(1)
	c.start(0)
	c.start(1)
	awaitSplit()
	// Either may lead next, so both must cut their logs past the split.
	clustertest.Eventually(t, func() error {
		if a, b := c.nodes[0].AppliedIndexes(), c.nodes[1].AppliedIndexes(); !maps.Equal(a, b) {
			return fmt.Errorf("they have applied %v and %v", a, b)
		}
		return nil
	})
	must(t, errors.Join(c.nodes[0].Snapshot(), c.nodes[1].Snapshot()))
	c.start(2)
	c.wantWhole(3, 0, 1, 2)
	shards := c.nodes[0].Status(t.Context()).Shards
	at := slices.IndexFunc(shards, func(s cluster.ShardStatus) bool { return s.ID == 3 })
	if parent, child := shards[at-1].Replicas[2], shards[at].Replicas[2]; parent.Installs == 0 || child.Incarnation == parent.Incarnation {
		t.Errorf("the parent's replica is %+v, and the child's %+v", parent, child)
	}
}

func TestRecoverTakesShardsFromSeveralSurvivors(t *testing.T) {
	c := startFounders(t, 4, 0, 4)
	c.wantWhole(4, 0, 1, 2, 3)
	for i := range c.nodes {
		c.stop(i)
	}
	_, refusal := cluster.Recover(vfs.Default, c.configs[0].Dir, true)
	for shard := range 4 {
		name := fmt.Sprint("shard-", shard+1)
		if _, err := os.Stat(filepath.Join(c.configs[0].Dir, name)); err == nil {
			continue
		}
		if !strings.Contains(fmt.Sprint(refusal), name+", which is also on node") {
			t.Fatalf("got %v", refusal)
		}
		must(t, os.CopyFS(filepath.Join(c.configs[0].Dir, name), os.DirFS(filepath.Join(c.configs[1].Dir, name))))
	}
	_, err := cluster.Recover(vfs.Default, c.configs[0].Dir, true)
	must(t, err)
	c.start(0)
	c.wantWhole(4, 0)
}
