package group

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"braid/cluster/record"
	"braid/transport/peer"
)

// errNoReplica comes with peer.ErrGone: the node answered, and does not run that incarnation.
var errNoReplica = errors.New("no such replica")

// link makes calls to one other replica, each on a connection of its own, so
// that a heartbeat never queues behind an append.
type link struct {
	network *peer.Network
	hello   hello

	mu      sync.Mutex
	idle    []*line
	retired bool
}

type line struct {
	conn    *peer.Conn
	close   func()
	encoder encoder
	buffer  []byte
	timed   bool // a deadline is set
}

// call sends r and returns the reply. A timeout of 0 is none. The request may
// arrive twice, since a connection that died while idle is replaced.
func (l *link) call(ctx context.Context, r *request, timeout time.Duration) (reply, error) {
	for {
		if err := ctx.Err(); err != nil {
			return reply{}, err
		}
		line, reused := l.take(), true
		if line == nil {
			var err error
			if line, err = l.dial(ctx); err != nil {
				return reply{}, err
			}
			reused = false
		}
		keep := context.AfterFunc(ctx, line.close)
		answer, err := line.exchange(r, timeout)
		if keep() && err == nil {
			l.put(line)
			return answer, nil
		}
		line.close()
		if ctx.Err() == nil {
			l.hangUp()
			if !reused || errors.Is(err, os.ErrDeadlineExceeded) {
				return reply{}, err
			}
		}
	}
}

func (l *line) exchange(r *request, timeout time.Duration) (answer reply, err error) {
	// If the connection is closed, Send says so.
	if timeout > 0 {
		_ = l.conn.SetDeadline(time.Now().Add(timeout))
	} else if l.timed {
		_ = l.conn.SetDeadline(time.Time{})
	}
	l.timed = timeout > 0
	parts := l.encoder.encode(r)
	err = l.conn.Send(parts...)
	clear(parts)
	if err == nil {
		l.buffer, err = l.conn.Receive(l.buffer)
	}
	if err != nil {
		return reply{}, err
	}
	return decodeReply(l.buffer)
}

func (l *link) dial(ctx context.Context) (*line, error) {
	greeting, err := record.Encode(l.hello)
	if err != nil {
		return nil, err
	}
	conn, err := l.network.Dial(ctx, l.hello.To.Node, peer.Raft)
	if err != nil {
		return nil, err
	}
	line := &line{conn: conn, close: func() { _ = conn.Close() }, timed: true}
	defer context.AfterFunc(ctx, line.close)()
	_ = conn.SetDeadline(time.Now().Add(callTimeout))
	if err = conn.Send(greeting); err == nil {
		line.buffer, err = conn.Receive(nil)
	}
	if err == nil && string(line.buffer) != welcome {
		err = fmt.Errorf("%w: %w", peer.ErrGone, errNoReplica)
	}
	if err != nil {
		line.close()
		return nil, err
	}
	return line, nil
}

func (l *link) take() *line {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.idle)
	if n == 0 {
		return nil
	}
	line := l.idle[n-1]
	l.idle = l.idle[:n-1]
	return line
}

func (l *link) put(line *line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		line.close()
	} else {
		l.idle = append(l.idle, line)
	}
}

// hangUp closes the idle connections.
func (l *link) hangUp() {
	for line := l.take(); line != nil; line = l.take() {
		line.close()
	}
}

// retire has the link keep no connection from now on.
func (l *link) retire() {
	l.mu.Lock()
	l.retired = true
	l.mu.Unlock()
	l.hangUp()
}

func (g *Group) newLink(to Member) *link {
	return &link{network: g.host.network, hello: hello{Group: g.config.ID, From: g.config.Self, To: to}}
}

// linkTo returns the link that elections use.
func (g *Group) linkTo(to Member) *link {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.links[to]
	if l == nil {
		l = g.newLink(to)
		if l.retired = g.ctx.Err() != nil; !l.retired {
			g.links[to] = l
		}
	}
	return l
}

// dropLinks is called under g.mu.
func (g *Group) dropLinks() {
	for _, l := range g.links {
		l.retire()
	}
	clear(g.links)
}
