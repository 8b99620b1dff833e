package gossip

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"braid/transport/peer"
)

const (
	interval    = 20 * time.Millisecond
	testCluster = "gossipers"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(interval / 2) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// port is a listener that counts its traffic and can be cut off.
type port struct {
	net.Listener
	arrivals, bytesRead atomic.Int64

	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func listen(t *testing.T) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &port{Listener: listener}
}

func (p *port) Accept() (net.Conn, error) {
	c, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	p.arrivals.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns = append(p.conns, c); p.isCut {
		_ = c.Close()
	}
	return countedConn{c, &p.bytesRead}, nil
}

func (p *port) cut(isCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isCut = isCut
	for _, c := range p.conns {
		_ = c.Close()
	}
}

func (p *port) at(host string) string {
	_, number, _ := net.SplitHostPort(p.Addr().String())
	return net.JoinHostPort(host, number)
}

type countedConn struct {
	net.Conn
	bytesRead *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytesRead.Add(int64(n))
	return n, err
}

// loopbackDNS knows every name but one.
type loopbackDNS struct{}

const unknownHost = "unknown.test"

func (loopbackDNS) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if host == unknownHost {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

// spec describes a node. Its zero value is a new member of testCluster.
type spec struct {
	port          *port
	host          string
	previous      peer.Card // of the start before
	seeds         []string
	cluster       peer.ClusterID
	secret        string
	tamperWithOwn func(*Config) // changes gossip's settings alone, past the peer handshake
}

type node struct {
	port    *port
	card    peer.Card
	network *peer.Network
	gossip  *Gossip
	stop    func()
}

func start(t *testing.T, s spec) *node {
	t.Helper()
	if s.port == nil {
		s.port = listen(t)
	}
	s.host, s.cluster = cmp.Or(s.host, "127.0.0.1"), cmp.Or(s.cluster, testCluster)
	n := &node{port: s.port, card: peer.Card{
		Node: cmp.Or(s.previous.Node, peer.NewNodeID()), Started: s.previous.Started + 1,
		PeerAddr: s.port.at(s.host), ClientHost: s.host, ClientPort: 6379,
	}}
	var err error
	n.network, err = peer.New(peer.Config{Listener: s.port, Self: n.card, Secret: s.secret, Resolver: loopbackDNS{}})
	must(t, err)
	n.network.SetCluster(s.cluster)
	config := Config{Network: n.network, Self: n.card, Cluster: s.cluster, Secret: s.secret, Seeds: s.seeds, Interval: interval}
	if s.tamperWithOwn != nil {
		s.tamperWithOwn(&config)
	}
	n.gossip, err = Start(config)
	must(t, err)
	n.stop = sync.OnceFunc(func() {
		must(t, n.gossip.Close())
		must(t, n.network.Close())
	})
	t.Cleanup(n.stop)
	return n
}

func (n *node) asSeed() []string { return []string{n.card.PeerAddr} }

func (n *node) members() int { return n.gossip.list.NumMembers() }

// awaitAcquaintance waits until the nodes count just each other as members, and
// have each other's newest cards.
func awaitAcquaintance(t *testing.T, nodes ...*node) {
	t.Helper()
	eventually(t, "all know each other", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			return n.members() != len(nodes) || slices.ContainsFunc(nodes, func(other *node) bool {
				card, _ := n.network.Card(other.card.Node)
				return card != other.card
			})
		})
	})
}

// startThree returns nodes of which the outer two are told only of the middle one.
func startThree(t *testing.T, s spec) (a, b, c *node) {
	b = start(t, s)
	s.seeds = b.asSeed()
	a, c = start(t, s), start(t, s)
	awaitAcquaintance(t, a, b, c)
	return a, b, c
}
