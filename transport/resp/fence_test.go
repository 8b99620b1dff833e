package resp

import (
	"net"
	"testing"

	"braid/cluster"
	"braid/cluster/clustertest"
)

// A failure is planted on a connection whose client has already sent more, to a shard that is healthy again.
func TestFenceRefusesWhatWasAlreadySent(t *testing.T) {
	n := startNodes(t, 1, 2, Config{})[0]
	keys := n.keyPerShard("k")
	const notApplied, down = "-ERR not applied: ...", "-CLUSTERDOWN ..."
	for _, test := range []struct {
		name                 string
		reach                cluster.Reach
		cause                error
		add, remove, another string
	}{
		{"moved", cluster.Local, &cluster.MovedError{}, "-MOVED ...", "-MOVED ...", "+OK"},
		{"unknown", cluster.Local, cluster.ErrOutcomeUnknown, notApplied, notApplied, "+OK"},
		{"unknown by proxy", cluster.Forward, cluster.ErrOutcomeUnknown, notApplied, notApplied, notApplied},
		{"down by proxy", cluster.Forward, cluster.ErrUnavailable, down, down, down},
		{"disk full", cluster.Local, cluster.ErrDiskFull, "-OOM the disk is nearly full...", notApplied, "+OK"},
	} {
		t.Run(test.name, func(t *testing.T) {
			listener := clustertest.Listen(t, "127.0.0.1:0")
			c := dial(t, listener.Addr().String())
			c.send("set "+keys[0]+" early", "del "+keys[0], "set "+keys[1]+" other", "ping")
			served := newConn(n.Server, 0, accept(t, listener), test.reach)
			awaitValue(t, "input", served.hasInput, true)
			served.routedBy = n.node.Topology()
			served.raiseFence(served.routedBy.Shards[0].ID, test.cause)
			n.running.Go(served.serve)
			c.expect(test.add, test.remove, test.another, "+PONG")
			c.play("set $0 retried nx => +OK\ndel $0 => :1", keys...)
		})
	}
}

func accept(t *testing.T, listener net.Listener) net.Conn {
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return conn
}
