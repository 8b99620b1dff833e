// Package clustertest runs real clusters inside a test's process, on loopback.
package clustertest

import (
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster"
)

// Patience bounds every wait. It is long because tests share their machine.
const Patience = time.Minute

// slack keeps a pause of the machine from causing an election that a test does not expect.
const slack = 3 * time.Second

// Configs describes the founders of a new cluster. Their client ports are made up.
func Configs(t testing.TB, nodes, shards int) []cluster.Config {
	configs, join := make([]cluster.Config, nodes), make([]string, nodes)
	root := t.TempDir()
	for i := range configs {
		listener := Listen(t, "127.0.0.1:0")
		reserve(t, listener)
		name := fmt.Sprintf("node%d", i+1)
		join[i] = listener.Addr().String()
		configs[i] = cluster.Config{
			Dir: filepath.Join(root, name), Name: name, Join: join, Shards: shards,
			PeerListener: listener, PeerAddr: join[i], ClientHost: "127.0.0.1", ClientPort: 7001 + i,
			EngineBytes: 64 << 20, CheckInterval: time.Hour, FS: vfs.Default, Clock: time.Now,
			HoldTime: Patience, Slack: slack,
			Logger: slog.New(slog.NewTextHandler(t.Output(), nil)).With("at", name),
		}
	}
	return configs
}

// Impatient has a node refuse commands as soon as a server would, while their shard has no leader.
func Impatient(_ int, config *cluster.Config) { config.HoldTime = 0 }

// Listen opens a port for a node.
func Listen(t testing.TB, addr string) net.Listener {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// reserve keeps the system from giving a listener's port away while its node is stopped, by holding a connection to it.
func reserve(t testing.TB, listener net.Listener) {
	hold := func(conn net.Conn, err error) {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	hold(net.Dial("tcp", listener.Addr().String()))
	hold(listener.Accept())
}

// StartNode starts a node, which is closed when the test ends if not before.
func StartNode(t testing.TB, config cluster.Config) *cluster.Node {
	node, err := cluster.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Close() })
	return node
}

// Start returns the nodes of a healthy cluster that has spread its leaders.
func Start(t testing.TB, nodes, shards int) []*cluster.Node {
	var started []*cluster.Node
	for _, config := range Configs(t, nodes, shards) {
		started = append(started, StartNode(t, config))
	}
	AwaitHealthy(t, started...)
	return started
}

// AwaitHealthy waits until each of nodes finds the cluster healthy and balanced, and knows its leaders.
func AwaitHealthy(t testing.TB, nodes ...*cluster.Node) {
	t.Helper()
	Eventually(t, func() error {
		for _, node := range nodes {
			if err := node.Err(); err != nil {
				t.Fatal(err)
			}
			status := node.Status(t.Context())
			if !status.Healthy || !status.Balanced {
				return fmt.Errorf("%+v", status)
			}
			for i, shard := range node.Topology().Shards {
				if !shard.HasLeader || shard.Leader.Name != status.Shards[i].Leader {
					return fmt.Errorf("the topology is behind: %+v", shard)
				}
			}
		}
		return nil
	})
}

// Eventually fails the test unless check passes in time.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
