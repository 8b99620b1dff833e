package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/engine"
	"braid/engine/reply"
)

// trio is a cluster of three nodes with one shard, whose nodes can be restarted.
type trio struct {
	t       *testing.T
	configs []cluster.Config
	nodes   []*cluster.Node
}

func startTrio(t *testing.T, adjust ...func(i int, config *cluster.Config)) *trio {
	t.Parallel()
	c := &trio{t: t, configs: clustertest.Configs(t, 3, 1)}
	for i := range c.configs {
		for _, change := range adjust {
			change(i, &c.configs[i])
		}
		c.nodes = append(c.nodes, clustertest.StartNode(t, c.configs[i]))
	}
	c.awaitHealthy()
	return c
}

func (c *trio) awaitHealthy() {
	c.t.Helper()
	clustertest.AwaitHealthy(c.t, c.nodes...)
}

func (c *trio) stop(i int) { _ = c.nodes[i].Close() }

func (c *trio) start(i int) {
	c.configs[i].PeerListener = clustertest.Listen(c.t, c.configs[i].PeerAddr)
	c.nodes[i] = clustertest.StartNode(c.t, c.configs[i])
}

// roles returns the positions of the leader and its followers.
func (c *trio) roles() (leader, follower, other int) {
	c.awaitHealthy()
	name := c.nodes[0].Topology().Shards[0].Leader.Name
	leader = slices.IndexFunc(c.configs, func(config cluster.Config) bool { return config.Name == name })
	return leader, (leader + 1) % 3, (leader + 2) % 3
}

func (c *trio) wantEqualReplicas() {
	c.t.Helper()
	c.awaitHealthy()
	if v := c.nodes[0].Verify(c.t.Context()); !v.Equal {
		c.t.Fatalf("%+v", v)
	}
}

func request(commands ...string) *cluster.Request {
	r := &cluster.Request{}
	r.Reset(reply.RESP2)
	for _, text := range commands {
		args := bytes.Fields([]byte(text))
		command, err := engine.Resolve(args)
		if err != nil {
			panic(err)
		}
		r.Add(command, args)
	}
	return r
}

// replies returns r's replies, with a space for each line break.
func replies(r *cluster.Request) string {
	var out strings.Builder
	if err := r.Replies.Emit(0, r.Replies.Len(), func(b []byte) error { _, err := out.Write(b); return err }); err != nil {
		return err.Error()
	}
	r.Reset(reply.None)
	return strings.Join(strings.Fields(out.String()), " ")
}

func try(node *cluster.Node, commands ...string) (string, error) {
	r := request(commands...)
	err := node.Do(context.Background(), 1, r, cluster.Forward)
	return replies(r), err
}

// want sends commands through node, again while they are refused, and checks their replies.
func want(t *testing.T, node *cluster.Node, wanted string, commands ...string) {
	t.Helper()
	var got string
	clustertest.Eventually(t, func() (err error) {
		got, err = try(node, commands...)
		return err
	})
	if got != wanted {
		t.Fatalf("%q: got %q, want %q", commands, got, wanted)
	}
}

func wantFailure(t *testing.T, node *cluster.Node, parts ...string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		for _, part := range parts {
			if !strings.Contains(fmt.Sprint(node.Err()), part) {
				return fmt.Errorf("the node's error is %w, which lacks %q", node.Err(), part)
			}
		}
		return nil
	})
}
