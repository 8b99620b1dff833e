//go:build heavy

package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echoPair returns two hosts, of which the second echoes on the returned port.
func echoPair(t *testing.T) (n *Network, a, b *Host, port uint16) {
	n = must(Private())
	t.Cleanup(func() { _ = n.Close() })
	a, b = must(n.NewHost()), must(n.NewHost())
	var listener net.Listener
	must(0, b.Do(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp4", ":0")
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = io.Copy(conn, conn); _ = conn.Close() }()
		}
	}()
	return n, a, b, netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func echo(from *Host, to netip.Addr, port uint16, sizeBytes int, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", netip.AddrPortFrom(to, port).String())
	if err != nil {
		return err
	}
	go func() { _, _ = conn.Write(make([]byte, sizeBytes)) }()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, err = io.ReadFull(conn, make([]byte, sizeBytes))
	return errors.Join(err, conn.Close())
}

func timedOut(err error) bool {
	var netErr net.Error
	return errors.As(err, &netErr) && netErr.Timeout()
}

func TestCutAndHeal(t *testing.T) {
	n, a, b, port := echoPair(t)
	must(0, echo(a, b.Address(), port, 1<<20, 10*time.Second))
	must(0, echo(b, b.Address(), port, 1, 10*time.Second))
	if err := echo(a, b.Address(), port+1, 1, 10*time.Second); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port: %v", err)
	}
	fault := must(n.Break(Damage{Loss: 1}, Link{b, a}))
	if err := echo(a, b.Address(), port, 1, 200*time.Millisecond); !timedOut(err) {
		t.Errorf("a cut link: %v", err)
	}
	if fault.Heal(); fault.Packets() == 0 {
		t.Error("no packet was counted")
	}
	must(0, echo(a, b.Address(), port, 1, 10*time.Second))
}

func TestSlowLink(t *testing.T) {
	n, a, b, port := echoPair(t)
	for _, damage := range []Damage{{Delay: 100 * time.Millisecond}, {BytesPerSecond: 500_000}} {
		must(n.Break(damage, Link{a, b}))
		start := time.Now()
		must(0, echo(a, b.Address(), port, 100_000, 20*time.Second))
		if took := time.Since(start); took < 200*time.Millisecond {
			t.Errorf("with %+v, the echo took %v", damage, took)
		}
		n.Heal()
	}
}

func TestNewAddress(t *testing.T) {
	n, a, b, port := echoPair(t)
	old := b.Address()
	must(0, b.SetAddress(n.NewAddress()))
	must(0, echo(a, b.Address(), port, 1, 10*time.Second))
	if err := echo(a, old, port, 1, 200*time.Millisecond); !timedOut(err) {
		t.Errorf("the old address: %v", err)
	}
}

func TestDNS(t *testing.T) {
	_, a, b, _ := echoPair(t)
	server := must(b.ServeDNS())
	t.Cleanup(func() { _ = server.Close() })
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return a.Dial(ctx, "udp", server.Address())
	}}
	var notFound *net.DNSError
	if _, err := resolver.LookupHost(t.Context(), "b.test"); !errors.As(err, &notFound) || !notFound.IsNotFound {
		t.Errorf("an unset name: %v", err)
	}
	server.Set("b.test", b.Address())
	if got := must(resolver.LookupHost(t.Context(), "b.test")); got[0] != b.Address().String() {
		t.Errorf("got %v", got)
	}
}
