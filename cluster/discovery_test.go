package cluster_test

import (
	"bytes"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/transport/peer"
)

// gossipFilter drops the connections that carry gossip, which it knows by their hello.
type gossipFilter struct {
	net.Listener
	blocking *atomic.Bool
	dropped  *atomic.Int64
}

func (f gossipFilter) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return &filteredConn{Conn: conn, filter: f}, err
}

type filteredConn struct {
	net.Conn
	filter   gossipFilter
	isGossip bool
}

var gossipHello = fmt.Appendf(nil, `"Service":%d`, peer.Gossip)

func (c *filteredConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if c.isGossip = c.isGossip || bytes.Contains(into[:n], gossipHello); c.isGossip && c.filter.blocking.Load() {
		c.filter.dropped.Add(1)
		return 0, net.ErrClosed
	}
	return n, err
}

func TestWritesAndElectionsNeedNoGossip(t *testing.T) {
	filter := gossipFilter{blocking: new(atomic.Bool), dropped: new(atomic.Int64)}
	c := startTrio(t, func(_ int, config *cluster.Config) {
		filter.Listener = config.PeerListener
		config.PeerListener = filter
	})
	filter.blocking.Store(true)
	// Long enough for each member to suspect the others.
	for i, end := 1, time.Now().Add(6*time.Second); time.Now().Before(end); i++ {
		want(t, c.nodes[i%3], "+OK", "SET k v")
		time.Sleep(50 * time.Millisecond)
	}
	clustertest.Eventually(t, func() error {
		if dropped := filter.dropped.Load(); dropped < 3 {
			return fmt.Errorf("only %d connections were dropped", dropped)
		}
		return nil
	})
	leader, follower, _ := c.roles() // which also finds three voters
	c.stop(leader)
	want(t, c.nodes[follower], "$1 v", "GET k")
}
