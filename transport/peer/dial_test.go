package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"
)

var loopback4, loopback6 = netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()

func TestStoppedNodeIsGone(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		c := a.mustGet(t, b, Raft)
		must(t, b.Close())
		_, err := c.Receive(nil)
		wantFailure(t, err)
		_, err = a.Dial(t.Context(), b.Node, Raft)
		wantFailure(t, err, ErrGone)
	})
}

func TestDoubtIsNeverErrGone(t *testing.T) {
	t.Parallel()
	a, b := pair(t, "")
	_, err := a.Dial(t.Context(), "unheard-of", Raft)
	wantFailure(t, err, ErrUnknownNode)
	_, err = a.Dial(t.Context(), b.Node, Control)
	wantFailure(t, err, ErrNotServed)

	frozen := listen(t, anyPort).Addr().String() // the kernel accepts, and nobody answers
	_, err = a.DialAddr(t.Context(), frozen, Raft)
	wantFailure(t, err, os.ErrDeadlineExceeded)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = a.DialAddr(ctx, frozen, Raft)
	wantFailure(t, err, context.DeadlineExceeded)

	for _, says := range []string{"", "-ERR unknown command\r\n"} {
		other := listen(t, anyPort)
		go func() {
			if socket, err := other.Accept(); err == nil {
				_, _ = io.WriteString(socket, says)
				_ = socket.Close()
			}
		}()
		_, err = a.DialAddr(t.Context(), other.Addr().String(), Raft)
		wantFailure(t, err)
	}
}

// addressBeside returns another loopback address with the same port. Linux has
// all of 127/8, and other systems only the IPv6 one.
func addressBeside(t *testing.T, n node) (ip netip.Addr, port string, listener net.Listener) {
	_, port, err := net.SplitHostPort(n.PeerAddr)
	must(t, err)
	ip = loopback4.Next()
	if listener, err = net.Listen("tcp", net.JoinHostPort(ip.String(), port)); errors.Is(err, syscall.EADDRNOTAVAIL) {
		return loopback6, port, listen(t, net.JoinHostPort(loopback6.String(), port))
	}
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return ip, port, listener
}

func TestNameIsResolvedAtEveryDial(t *testing.T) {
	t.Parallel()
	dns := new(fakeDNS)
	a, b := start(t, testCluster, Config{Resolver: dns}), start(t, testCluster, Config{})
	oldIP, port, silent := addressBeside(t, b)
	a.Learn(Card{Node: b.Node, Started: b.Started, PeerAddr: "b.test:" + port})
	dial := func(answer ...netip.Addr) error {
		dns.answer = answer
		_, err := a.Dial(t.Context(), b.Node, Raft)
		return err
	}
	wantFailure(t, dial())
	wantFailure(t, dial(oldIP), os.ErrDeadlineExceeded)
	must(t, dial(loopback4))
	must(t, silent.Close())
	wantFailure(t, dial(oldIP), ErrGone)
	must(t, dial(oldIP, loopback4))

	b.Handle(Raft, nil) // a refusal at one address proves nothing of the other
	wantFailure(t, dial(oldIP, loopback4), ErrNotServed)
	wantFailure(t, dial(loopback4, oldIP), ErrNotServed)
}

func TestDialsLeaveFromTheBindAddress(t *testing.T) {
	b := start(t, testCluster, Config{})
	ip, port, _ := addressBeside(t, b)
	if ip.Is6() {
		ip = loopback4
	}
	dns := &fakeDNS{[]netip.Addr{loopback6}}
	a := start(t, testCluster, Config{Bind: ip, Resolver: dns})
	_, err := a.DialAddr(t.Context(), "b.test:"+port, Raft)
	wantFailure(t, err)
	dns.answer = append(dns.answer, loopback4)
	c, err := a.DialAddr(t.Context(), "b.test:"+port, Raft)
	must(t, err)
	if from := c.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(); from != ip {
		t.Errorf("left from %s, want %s", from, ip)
	}
}

func TestCloseReleasesEveryone(t *testing.T) {
	a, b := pair(t, "")
	c, frozen, failures := a.mustGet(t, b, Raft), listen(t, anyPort), make(chan error, 2)
	go func() { _, err := c.Receive(nil); failures <- err }()
	go func() { _, err := a.DialAddr(t.Context(), frozen.Addr().String(), Raft); failures <- err }()
	socket, err := frozen.Accept()
	must(t, err)
	defer func() { _ = socket.Close() }()
	must(t, a.Close())
	for range 2 {
		if err := <-failures; !errors.Is(err, net.ErrClosed) && !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	_, err = a.Get(t.Context(), b.Node, Raft)
	wantFailure(t, err)
}
