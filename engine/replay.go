package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"braid/internal/processors"
)

const (
	// replayLagBytes from a stream's end, a range is a replay. Consumers' reads never are: they must catch up.
	replayLagBytes = 16 << 20
	// Processors that are busier than this have no time to spare.
	shortShare = 0.8
	// A replay's rest grows with the share of time that the node spends applying, and is full at heavyApplyShare.
	heavyApplyShare, fullRestPerWork = 0.1, 2
	// A shorter sleep than minRest overshoots, and a longer one than maxRest would pay for a stalled disk.
	minRest, maxRest = 2 * time.Millisecond, 20 * time.Millisecond
)

// replayPace has a node's replays give way to its writes while the processors are short.
type replayPace struct {
	busy     func() float64 // the share of the processors in use since the last call
	applying atomic.Int64   // nanoseconds, since the last choice

	mu          sync.Mutex
	chosenAt    time.Time
	restPerWork float64
	owed        time.Duration
}

func (p *replayPace) noteApply(start time.Time) { p.applying.Add(int64(time.Since(start))) }

// restAfter returns how long a replay should rest, having worked from start until now.
func (p *replayPace) restAfter(start, now time.Time) (rest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if elapsed := now.Sub(p.chosenAt); elapsed >= processors.Window {
		applyShare := float64(p.applying.Swap(0)) / float64(elapsed)
		if p.chosenAt, p.restPerWork = now, 0; p.busy() > shortShare {
			p.restPerWork = fullRestPerWork * min(applyShare/heavyApplyShare, 1)
		}
	}
	if p.owed += time.Duration(p.restPerWork * float64(now.Sub(start))); p.owed >= minRest {
		rest, p.owed = min(p.owed, maxRest), 0
	}
	return rest
}
