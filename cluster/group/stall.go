package group

import (
	"fmt"
	"sync/atomic"
	"time"
)

// slowestDiskBytesPerSecond gives a large write more time before it counts as stalled.
const slowestDiskBytesPerSecond = 16 << 20

var processStart = time.Now()

// stopwatch times one operation at a time, for others to look at.
type stopwatch struct {
	due atomic.Int64 // since processStart; 0 between operations
}

func (s *stopwatch) start(allowed time.Duration) {
	s.due.Store(int64(time.Since(processStart) + allowed))
}

func (s *stopwatch) stop()         { s.due.Store(0) }
func (s *stopwatch) running() bool { return s.due.Load() != 0 }

// overdue is positive once the operation has had its time.
func (s *stopwatch) overdue() time.Duration {
	due := s.due.Load()
	if due == 0 {
		return 0
	}
	return time.Since(processStart) - time.Duration(due)
}

// write runs a write of Raft's under the watchdog. Its failure fails the group.
func (g *Group) write(size int, action func() error) error {
	if g.ctx.Err() != nil {
		return ErrStopped
	}
	g.writing.start(g.tuning.writeStall + time.Duration(size)*time.Second/slowestDiskBytesPerSecond)
	defer g.writing.stop()
	return g.failOn(action())
}

// stalled reports whether this replica is too stuck to deserve leading.
func (g *Group) stalled() bool { return g.writing.overdue() > 0 || g.applying.overdue() > 0 }

func (g *Group) failIfHung() {
	if g.writing.overdue() > g.tuning.writeTimeout {
		g.fail(fmt.Errorf("a write to %s or %s has not finished in %s", g.log.store.ActivePath(), g.bolt.path, g.tuning.writeTimeout))
	}
	if g.applying.overdue() > g.tuning.writeTimeout {
		g.fail(fmt.Errorf("the state beside %s has not taken an entry in %s: its disk may have hung", g.config.Storage.Dir, g.tuning.writeTimeout))
	}
}
