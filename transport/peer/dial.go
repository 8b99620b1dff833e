package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const (
	lookupTimeout = 3 * time.Second
	// The kernel repeats a lost SYN after one second, then ever more rarely. A
	// fresh dial finds a healed link or a new address sooner.
	connectTimeout = 1500 * time.Millisecond
)

// Dial connects to a node at the address on its newest card. It gives up by
// itself within seconds. The context bounds the dial, not the connection.
func (n *Network) Dial(ctx context.Context, node NodeID, service Service) (*Conn, error) {
	card, ok := n.Card(node)
	if !ok {
		return nil, fmt.Errorf("dial node %s: %w", node, ErrUnknownNode)
	}
	c, err := n.dial(ctx, card.PeerAddr, node, service)
	if err != nil {
		return nil, fmt.Errorf("dial node %s at %s: %w", node, card.PeerAddr, err)
	}
	return c, nil
}

// DialAddr is Dial for whichever node listens at host:port.
func (n *Network) DialAddr(ctx context.Context, addr string, service Service) (*Conn, error) {
	c, err := n.dial(ctx, addr, "", service)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	}
	return c, nil
}

// dial tries each address of the host. The node is gone only if it is gone from all.
func (n *Network) dial(ctx context.Context, addr string, want NodeID, service Service) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	targets, err := n.resolve(ctx, addr)
	if err != nil {
		return nil, err
	}
	var failure error
	for _, target := range targets {
		c, err := n.connect(ctx, target, want, service)
		if err == nil {
			return c, nil
		}
		if failure == nil || errors.Is(failure, ErrGone) && !errors.Is(err, syscall.ECONNREFUSED) {
			failure = err
		}
	}
	return nil, failure
}

// resolve returns one address or more that can be reached from the bind address.
func (n *Network) resolve(ctx context.Context, addr string) ([]string, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	ip, err := netip.ParseAddr(host)
	ips := []netip.Addr{ip}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		if ips, err = n.config.Resolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	var targets []string
	for _, ip := range ips {
		if ip = ip.Unmap(); !n.bound() || ip.Is4() == n.config.Bind.Is4() {
			targets = append(targets, net.JoinHostPort(ip.String(), port))
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s has no address of the same IP version as the bind address %s", host, n.config.Bind)
	}
	return targets, nil
}

func (n *Network) bound() bool { return n.config.Bind.IsValid() && !n.config.Bind.IsUnspecified() }

func (n *Network) connect(ctx context.Context, target string, want NodeID, service Service) (*Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
	if n.bound() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.config.Bind, 0))
		dialer.Control = func(_, _ string, raw syscall.RawConn) error { return choosePortAtConnect(raw) }
	}
	socket, err := dialer.DialContext(ctx, "tcp", target)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w: %w", ErrGone, err)
	}
	if err != nil {
		return nil, err
	}
	c, err := n.track(socket)
	if err != nil {
		return nil, err
	}
	_ = c.SetDeadline(time.Now().Add(handshakeTimeout)) // if it is closed, greet fails
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	err = c.greet(want, service)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = c.Close()
		n.complain("cannot connect to a peer", target, err)
		return nil, err
	}
	return c, nil
}
