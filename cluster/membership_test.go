package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/engine"
	"braid/engine/reply"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLeadersSpreadAgainAfterARestart(t *testing.T) {
	c := startTrio(t, func(_ int, config *cluster.Config) { config.Shards = 3 })
	c.nodes[0].Drain(t.Context())
	c.stop(0)
	c.start(0)
	c.awaitHealthy()
	leaders := map[string]bool{}
	for _, shard := range c.nodes[1].Topology().Shards {
		leaders[shard.Leader.Name] = true
	}
	if len(leaders) != 3 {
		t.Errorf("the leaders are %v", leaders)
	}
}

func TestNoClusterFormsWithoutEveryFounder(t *testing.T) {
	t.Parallel()
	configs := clustertest.Configs(t, 3, 1)
	must(t, configs[2].PeerListener.Close())
	c := &trio{t, configs, []*cluster.Node{clustertest.StartNode(t, configs[0]), clustertest.StartNode(t, configs[1]), nil}}
	if _, err := try(c.nodes[0], "SET k v"); !errors.Is(err, cluster.ErrUnavailable) || c.nodes[1].Topology() != nil {
		t.Fatalf("got %v", err)
	}
	c.stop(0)
	c.start(2)
	c.start(0)
	c.awaitHealthy()
}

func TestLostFilesAreRebuilt(t *testing.T) {
	c := startTrio(t)
	for i, lost := range []string{".", "node", "shard-1", "shard-1/replica", "shard-1/state", "shard-1/raft", "meta/state"} {
		want(t, c.nodes[0], fmt.Sprintf(":%d", i+1), "INCR n")
		victim, _, _ := c.roles()
		c.stop(victim)
		must(t, os.RemoveAll(filepath.Join(c.configs[victim].Dir, lost)))
		c.start(victim)
		c.wantEqualReplicas()
	}
	clustertest.Eventually(t, func() error {
		for _, config := range c.configs {
			if left, _ := os.ReadDir(filepath.Join(config.Dir, "damaged")); len(left) > 0 {
				return fmt.Errorf("%s still holds %v", config.Name, left)
			}
		}
		return nil
	})
}

func TestDamageThatNobodyCanRepairStopsTheNode(t *testing.T) {
	for _, file := range []string{"node", "shard-1/replica"} {
		configs := clustertest.Configs(t, 1, 1)
		c := &trio{t, configs, []*cluster.Node{clustertest.StartNode(t, configs[0])}}
		want(t, c.nodes[0], "+OK", "SET k v")
		c.stop(0)
		path := filepath.Join(configs[0].Dir, file)
		sound, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, sound[1:], 0o600)))
		c.start(0)
		wantFailure(t, c.nodes[0], path)
		c.stop(0)

		must(t, os.WriteFile(path, sound, 0o600))
		c.start(0)
		want(t, c.nodes[0], "$1 v", "GET k")
	}
}

func TestADivergentReplicaIsFoundInTheBackground(t *testing.T) {
	c := startTrio(t)
	_, victim, _ := c.roles()
	want(t, c.nodes[victim], "+OK", "SET k right")
	c.wantEqualReplicas()
	before := c.nodes[0].Status(t.Context()).Shards[0].Replicas[victim].Incarnation
	for i := range c.nodes {
		c.stop(i)
		c.configs[i].CheckInterval = 200 * time.Millisecond
	}
	memory := engine.NewMemory(16<<20, 1)
	defer memory.Close()
	store, err := engine.Open(engine.Options{Dir: filepath.Join(c.configs[victim].Dir, "shard-1/state"), FS: vfs.Default, Memory: memory})
	must(t, err)
	must(t, errors.Join(store.Apply(store.AppliedIndex(), 0, func(step *engine.Step) {
		step.Run(bytes.Fields([]byte("SET k wrong")), &reply.Writer{}, 0)
	}), store.Close()))
	for i := range c.nodes {
		c.start(i)
	}
	c.awaitHealthy()
	clustertest.Eventually(t, func() error {
		if now := c.nodes[0].Status(t.Context()).Shards[0].Replicas[victim]; now.Incarnation == before || !now.Voter {
			return errors.New("it has not been rebuilt")
		}
		return nil
	})
	c.wantEqualReplicas()
	want(t, c.nodes[victim], "$5 right", "GET k")
}

func TestALiveNodeKeepsItsName(t *testing.T) {
	c := startTrio(t)
	twin := clustertest.Configs(t, 1, 1)[0]
	twin.Join = c.configs[0].Join
	wantFailure(t, clustertest.StartNode(t, twin), "node1", "--name")
	c.awaitHealthy()
}

func TestAClusterOfOneGrowsToThreeReplicas(t *testing.T) {
	t.Parallel()
	c := &trio{t: t, configs: clustertest.Configs(t, 3, 1)}
	c.configs[0].Join = nil
	c.nodes = append(c.nodes, clustertest.StartNode(t, c.configs[0]))
	want(t, c.nodes[0], "+OK", "SET k v")
	for i := 1; i < 3; i++ {
		c.configs[i].Join = []string{c.configs[0].PeerAddr}
		c.nodes = append(c.nodes, clustertest.StartNode(t, c.configs[i]))
	}
	c.wantEqualReplicas()
	c.stop(0)
	want(t, c.nodes[2], "$1 v", "GET k")
}

func TestADirectoryServesOneProcessAndOneCluster(t *testing.T) {
	c := startTrio(t)
	stray := clustertest.Configs(t, 1, 1)[0]
	node := clustertest.StartNode(t, stray)
	clustertest.AwaitHealthy(t, node)
	for _, wanted := range []string{"in use", "belongs to cluster"} {
		stray.Join, stray.PeerListener = c.configs[0].Join, clustertest.Listen(t, "127.0.0.1:0")
		second, err := cluster.Start(stray)
		if err == nil { // the others were slow to answer
			wantFailure(t, second, wanted)
			must(t, second.Close())
		} else if !strings.Contains(err.Error(), wanted) || !strings.Contains(err.Error(), stray.Dir) {
			t.Errorf("got %v", err)
		}
		_ = node.Close()
	}
}

func TestRecoverMakesAClusterFromASurvivor(t *testing.T) {
	c := startTrio(t)
	survivor, _, _ := c.roles()
	want(t, c.nodes[survivor], "+OK", "SET k v")
	old := c.nodes[0].Status(t.Context()).Cluster
	if _, err := cluster.Recover(vfs.Default, c.configs[survivor].Dir, true); err == nil {
		t.Fatal("a running node was recovered")
	}
	for i := range c.nodes {
		if c.stop(i); i != survivor {
			must(t, os.RemoveAll(c.configs[i].Dir))
		}
	}
	shards, err := cluster.Recover(vfs.Default, c.configs[survivor].Dir, true)
	if err != nil || len(shards) != 1 || time.Since(shards[0].LastWritten) > time.Hour {
		t.Fatalf("got %v, %v", shards, err)
	}
	for i := range c.nodes {
		c.start(i)
	}
	c.wantEqualReplicas()
	if status := c.nodes[0].Status(t.Context()); status.Cluster == old || len(status.Shards[0].Replicas) != 3 {
		t.Errorf("%+v", status)
	}
	want(t, c.nodes[0], "$1 v", "GET k")
}
