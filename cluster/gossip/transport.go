package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"braid/transport/peer"
)

// The first byte of a frame on a connection that is not yet a stream.
const (
	packetFrame = 1 // the rest is a packet
	streamFrame = 2 // the frames that follow are a byte stream
)

const (
	maxPacketsInFlight = 64
	packetTimeout      = 2 * time.Second
	// byAddress starts a member name that stands for whoever is at an address.
	byAddress = "@"
)

// placeholder is every member's address as far as memberlist knows. It is never dialled.
var placeholder = netip.MustParseAddrPort("127.0.0.1:1")

var errUnnamed = errors.New("gossip is routed by member name")

// joinTarget hides addr from Join, which would resolve it by itself.
func joinTarget(addr string) string {
	return byAddress + url.PathEscape(addr) + "/" + placeholder.String()
}

// transport carries memberlist's packets and streams over peer connections.
type transport struct {
	network  *peer.Network
	foundAt  func(addr string, card peer.Card)
	ctx      context.Context
	cancel   context.CancelFunc
	packets  chan *memberlist.Packet
	streams  chan net.Conn
	inFlight chan struct{}
	// memberlist counts on a ping's ack to be ordered after what preceded the
	// ping. The network is no such order to Go's memory model; this counter is.
	sent atomic.Uint64
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(network *peer.Network, foundAt func(string, peer.Card)) *transport {
	t := &transport{
		network:  network,
		foundAt:  foundAt,
		packets:  make(chan *memberlist.Packet),
		streams:  make(chan net.Conn),
		inFlight: make(chan struct{}, maxPacketsInFlight),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	network.Handle(peer.Gossip, t.serve)
	return t
}

func (t *transport) serve(c *peer.Conn) {
	defer context.AfterFunc(t.ctx, func() { _ = c.Close() })()
	for {
		frame, err := c.Receive(nil)
		if err != nil || len(frame) == 0 {
			return
		}
		switch frame[0] {
		case packetFrame:
			t.sent.Load()
			select {
			case t.packets <- &memberlist.Packet{Buf: frame[1:], From: c.RemoteAddr(), Timestamp: time.Now()}:
			case <-t.ctx.Done():
			}
		case streamFrame:
			t.serveStream(c)
			return
		default:
			return
		}
	}
}

func (t *transport) serveStream(c *peer.Conn) {
	s := newStream(t.ctx, c)
	select {
	case t.streams <- s:
	case <-t.ctx.Done():
	}
	// memberlist's deadline ends its work on a stream, but not every path closes it.
	select {
	case <-s.ctx.Done():
	case <-time.After(time.Minute):
	}
	_ = s.Close()
}

// WriteToAddress behaves like UDP: it never waits, and may drop the packet.
func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.sent.Add(1)
	select {
	case t.inFlight <- struct{}{}:
		go t.send(peer.NodeID(to.Name), bytes.Clone(packet))
	default:
	}
	return time.Now(), nil
}

func (t *transport) send(to peer.NodeID, packet []byte) {
	defer func() { <-t.inFlight }()
	ctx, cancel := context.WithTimeout(t.ctx, packetTimeout)
	defer cancel()
	c, err := t.network.Get(ctx, to, peer.Gossip)
	if err != nil {
		return
	}
	defer t.network.Put(c) // which drops it if either call fails
	_ = c.SetWriteDeadline(time.Now().Add(packetTimeout))
	_ = c.Send([]byte{packetFrame}, packet)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	c, err := t.dial(ctx, to.Name)
	if err != nil {
		return nil, err
	}
	if err := c.Send([]byte{streamFrame}); err != nil {
		return nil, err
	}
	return newStream(t.ctx, c), nil
}

func (t *transport) dial(ctx context.Context, name string) (*peer.Conn, error) {
	escaped, isAddress := strings.CutPrefix(name, byAddress)
	if !isAddress {
		return t.network.Dial(ctx, peer.NodeID(name), peer.Gossip)
	}
	addr, err := url.PathUnescape(escaped)
	if err != nil {
		return nil, err
	}
	c, err := t.network.DialAddr(ctx, addr, peer.Gossip)
	if err == nil {
		t.foundAt(addr, c.Remote())
	}
	return c, err
}

func (*transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.Addr().AsSlice(), int(placeholder.Port()), nil
}

func (*transport) WriteTo([]byte, string) (time.Time, error) { return time.Time{}, errUnnamed }

func (*transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errUnnamed }

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	t.network.Handle(peer.Gossip, nil)
	t.cancel()
	return nil
}

// stream is a net.Conn made of frames. It closes with its context.
type stream struct {
	*peer.Conn
	ctx    context.Context
	cancel context.CancelFunc
	unread []byte
}

func newStream(ctx context.Context, c *peer.Conn) *stream {
	s := &stream{Conn: c}
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { _ = c.Close() })
	return s
}

func (s *stream) Read(p []byte) (n int, err error) {
	for len(s.unread) == 0 {
		if s.unread, err = s.Receive(nil); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(p []byte) (int, error) {
	if err := s.Send(p); err != nil {
		s.cancel()
		return 0, err
	}
	return len(p), nil
}

func (s *stream) Close() error {
	s.cancel()
	return nil
}
