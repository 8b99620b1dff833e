package peer

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const testCluster ClusterID = "ours"

const (
	testSecret = "correct horse"
	anyPort    = "127.0.0.1:0"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type node struct {
	*Network
	Card
	log *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) count(s string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), s)
}

func listen(t testing.TB, addr string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// start fills in what config lacks. The node echoes on Raft and Formation.
func start(t testing.TB, cluster ClusterID, config Config) node {
	t.Helper()
	if config.Listener == nil {
		config.Listener = listen(t, anyPort)
	}
	config.Self = Card{Node: NewNodeID(), Started: 1, PeerAddr: config.Listener.Addr().String()}
	log := new(logBuffer)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	network, err := New(config)
	must(t, err)
	t.Cleanup(func() { _ = network.Close() })
	network.SetCluster(cluster)
	network.Handle(Raft, echo)
	network.Handle(Formation, echo)
	return node{network, config.Self, log}
}

func echo(c *Conn) {
	var frame []byte
	for err := error(nil); err == nil; {
		if frame, err = c.Receive(frame); err == nil {
			err = c.Send(frame)
		}
	}
}

// pair returns two nodes of one cluster, the first knowing where the second is.
func pair(t testing.TB, secret string) (a, b node) {
	a, b = start(t, testCluster, Config{Secret: secret}), start(t, testCluster, Config{Secret: secret})
	a.Learn(b.Card)
	return a, b
}

func withAndWithoutTLS(t *testing.T, test func(t *testing.T, a, b node)) {
	for name, secret := range map[string]string{"plain": "", "TLS": testSecret} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t, secret)
			test(t, a, b)
		})
	}
}

func (n node) mustGet(t testing.TB, to node, service Service) *Conn {
	t.Helper()
	c, err := n.Get(t.Context(), to.Node, service)
	must(t, err)
	return c
}

func wantEcho(t testing.TB, c *Conn, parts ...[]byte) {
	t.Helper()
	must(t, c.Send(parts...))
	got, err := c.Receive(nil)
	must(t, err)
	if want := bytes.Join(parts, nil); !bytes.Equal(got, want) {
		t.Fatalf("sent %d bytes and got %d that differ", len(want), len(got))
	}
}

// wantFailure also checks that the node counts as gone only if that is wanted.
func wantFailure(t testing.TB, err error, kinds ...error) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %v", kinds)
	}
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got %v, want %v", err, kind)
		}
	}
	if errors.Is(err, ErrGone) && !errors.Is(errors.Join(kinds...), ErrGone) {
		t.Fatalf("%v is no evidence that the node is gone", err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// fakeDNS gives the same answer for every name, or NXDOMAIN if it has none.
type fakeDNS struct{ answer []netip.Addr }

func (d *fakeDNS) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if len(d.answer) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return d.answer, nil
}
