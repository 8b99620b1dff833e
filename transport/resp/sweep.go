package resp

import (
	"sync/atomic"
	"time"
)

// progressBytes is how much a client must send or receive to count as moving.
const progressBytes = 64 << 10

// patience is how long a client that holds memory may stand still before it is closed.
type patience struct {
	urgent time.Duration // small or medium claims are waiting for memory
	scarce time.Duration // large ones are, or the client's own pipeline is jammed
	plenty time.Duration // nobody waits, but unread replies pin old data on disk
}

var defaultPatience = patience{urgent: time.Second, scarce: 5 * time.Second, plenty: time.Minute}

// activity is what the sweeper knows of a connection.
type activity struct {
	bytesIn, bytesOut atomic.Int64
	// expecting is set while the connection holds memory for something that only its client can move on.
	expecting atomic.Bool
	// jammed is set while the connection can take no more input.
	jammed atomic.Bool
	// spared is CLIENT NO-EVICT.
	spared atomic.Bool

	// The sweeper's own:
	stillFor time.Duration
	stillAt  int64
}

// sweep closes stalled clients until the server stops. It counts its own ticks
// rather than the clock, so that a pause of this process is not held against them.
func (s *Server) sweep() {
	interval := s.patience.urgent / 4
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-ticker.C:
		}
		pressure := class(s.budget.pressure.Load())
		for _, c := range s.connections() {
			if c.overstays(interval, pressure) {
				s.stats.evicted.Add(1)
				s.logger.Warn("closing a client that holds memory and neither sends nor reads",
					"client", c.socket.RemoteAddr().String(), "held_bytes", c.account.held.Load(), "still_for", c.activity.stillFor)
				c.kill()
			}
		}
	}
}

func (c *conn) overstays(elapsed time.Duration, pressure class) bool {
	a, patience := &c.activity, c.server.patience
	moved, unread := a.bytesIn.Load()+a.bytesOut.Load(), c.out.writing.Load()
	stalled := (unread || a.expecting.Load()) && c.account.held.Load() > 0
	// One that queues for memory is kept waiting by the server, and only yields to smaller claims.
	if !stalled || moved-a.stillAt >= progressBytes || c.account.queued.Load() > 0 && pressure >= large {
		a.stillFor, a.stillAt = 0, moved
		return false
	}
	a.stillFor += elapsed
	switch {
	case pressure < large && !a.spared.Load():
		return a.stillFor > patience.urgent
	case pressure == large && !a.spared.Load() || a.jammed.Load():
		return a.stillFor > patience.scarce
	}
	return (unread || pressure < classes) && a.stillFor > patience.plenty
}
