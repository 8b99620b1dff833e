package peer

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	handshakeTimeout = 3 * time.Second
	maxHandshakes    = 256
	// With maxHandshakes under way, one that has taken this long makes room for
	// the next, so that silent connections cannot lock real peers out.
	crowdedHandshakeTimeout = 250 * time.Millisecond
	acceptRetryDelay        = 50 * time.Millisecond
	complaintInterval       = 10 * time.Second
)

func (n *Network) accept() {
	for {
		socket, err := n.config.Listener.Accept()
		if n.ctx.Err() != nil && err != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of file descriptors, most likely
			if n.complaints.due(nil) {
				n.config.Logger.Warn("cannot accept peer connections", "error", err)
			}
			time.Sleep(acceptRetryDelay)
			continue
		}
		c, err := n.track(socket)
		if err != nil {
			return
		}
		for !n.lobby.enter(c) {
			time.Sleep(time.Millisecond)
		}
		n.running.Go(func() { n.serve(c) })
	}
}

func (n *Network) serve(c *Conn) {
	defer func() { _ = c.Close() }()
	_ = c.SetDeadline(time.Now().Add(handshakeTimeout)) // if it is closed, answer fails
	handler, err := c.answer()
	n.lobby.leave(c)
	if err != nil {
		n.complain("refused a peer connection", c.RemoteAddr().String(), err)
		return
	}
	handler(c)
}

// lobby bounds the accepted connections that have not finished their handshake.
type lobby struct {
	mu      sync.Mutex
	waiting []arrival // oldest first
}

type arrival struct {
	conn *Conn
	at   time.Time
}

func (l *lobby) enter(c *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == maxHandshakes {
		if time.Since(l.waiting[0].at) < crowdedHandshakeTimeout {
			return false
		}
		_ = l.waiting[0].conn.Close()
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	l.waiting = append(l.waiting, arrival{c, time.Now()})
	return true
}

func (l *lobby) leave(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(a arrival) bool { return a.conn == c })
}

// complain warns of a failed handshake that an operator may have to act on.
// The rest, such as port probes and nodes that are starting, are routine.
func (n *Network) complain(message, addr string, err error) {
	level := slog.LevelDebug
	for _, kind := range []error{ErrSecret, ErrVersion, ErrNotPeer, ErrOtherCluster, ErrGone} {
		if errors.Is(err, kind) {
			if n.complaints.due(kind) {
				level = slog.LevelWarn
			}
			break
		}
	}
	n.config.Logger.Log(n.ctx, level, message, "address", addr, "error", err)
}

// complaints keeps a peer that retries from flooding the log.
type complaints struct {
	mu   sync.Mutex
	last map[error]time.Time
}

func (c *complaints) due(kind error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[kind]) < complaintInterval {
		return false
	}
	if c.last == nil {
		c.last = map[error]time.Time{}
	}
	c.last[kind] = time.Now()
	return true
}
