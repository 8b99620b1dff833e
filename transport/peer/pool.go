package peer

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	maxIdleConns = 128 // per node and service
	maxIdleTime  = time.Minute
)

// Get returns an idle connection that the far side has not closed, or dials one.
func (n *Network) Get(ctx context.Context, node NodeID, service Service) (*Conn, error) {
	for {
		c := n.pool.take(route{node, service})
		if c == nil {
			return n.Dial(ctx, node, service)
		}
		if isQuiet(c.socket) {
			return c, nil
		}
		_ = c.Close()
	}
}

// Put hands back a dialled connection on which no reply is outstanding, and
// clears its deadlines. One that has failed or timed out is closed instead.
func (n *Network) Put(c *Conn) {
	if c.spoiled.Load() || c.Buffered() || c.SetDeadline(time.Time{}) != nil || !n.pool.add(c) {
		_ = c.Close()
	}
}

type route struct {
	node    NodeID
	service Service
}

type pool struct {
	mu   sync.Mutex
	idle map[route][]*Conn
}

// take prefers the connection used last, which lets a surplus age out.
func (p *pool) take(r route) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.idle[r]
	if len(conns) == 0 {
		return nil
	}
	c := conns[len(conns)-1]
	p.idle[r] = slices.Delete(conns, len(conns)-1, len(conns))
	return c
}

func (p *pool) add(c *Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := route{c.Remote().Node, c.service}
	if len(p.idle[r]) == maxIdleConns {
		return false
	}
	if p.idle == nil {
		p.idle = map[route][]*Conn{}
	}
	c.idleSince = time.Now()
	p.idle[r] = append(p.idle[r], c)
	return true
}

func (p *pool) discard(unwanted func(*Conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, conns := range p.idle {
		p.idle[r] = slices.DeleteFunc(conns, func(c *Conn) bool {
			if !unwanted(c) {
				return false
			}
			_ = c.Close()
			return true
		})
		if len(p.idle[r]) == 0 {
			delete(p.idle, r)
		}
	}
}

func (p *pool) expire(now time.Time) {
	p.discard(func(c *Conn) bool { return now.Sub(c.idleSince) > maxIdleTime })
}

func (p *pool) expireUntil(ctx context.Context) {
	ticker := time.NewTicker(maxIdleTime / 4)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			p.expire(now)
		case <-ctx.Done():
			return
		}
	}
}
