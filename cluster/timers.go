package cluster

import (
	"context"
	"time"

	"braid/engine"
	"braid/internal/wake"
)

const (
	// tickSpacing lets timers that are a moment apart share an entry.
	tickSpacing = 10 * time.Millisecond
	// longestTimerRest bounds the delay after the clock has jumped or a Tick was refused.
	longestTimerRest = 2 * tickTime
)

// runTimers proposes the work that has fallen due, such as expiry.
func (s *shard) runTimers(ctx context.Context) {
	for ctx.Err() == nil {
		switch left, began := s.untilNextTimer(), time.Now(); {
		case left > 0:
			wake.Await(ctx, s.timersMoved, min(left, wake.UntilBeat(longestTimerRest)))
		case s.tick(ctx) != nil:
			wake.Await(ctx, s.timersMoved, longestTimerRest)
		case s.untilNextTimer() > -tickSpacing:
			wake.Sleep(ctx, tickSpacing)
		default:
			// A backlog takes half of the time at most, and leaves the rest to clients.
			wake.Sleep(ctx, min(time.Since(began), longestTimerRest))
		}
	}
}

func (s *shard) tick(ctx context.Context) error {
	args := engine.Tick()
	if s.full.Load() {
		args = engine.TickOnFullDisk()
	}
	r := Request{lastWrite: 1}
	r.commands.Add(args)
	return s.serve(ctx, &r, 0)
}

// untilNextTimer is negative if one is overdue. It is never beyond longestTimerRest, either way.
func (s *shard) untilNextTimer() time.Duration {
	dueMs, mostMs := s.store.NextDueMs(), longestTimerRest.Milliseconds()
	if dueMs == 0 || s.term.Load() == 0 {
		return longestTimerRest
	}
	return time.Duration(max(-mostMs, min(dueMs-s.clock.nowMs(), mostMs))) * time.Millisecond
}

// noticeTimers wakes runTimers if the entry just applied has set a timer ahead of all others.
func (a *applier) noticeTimers() {
	dueMs := a.shard.store.NextDueMs()
	if dueMs != 0 && (a.nextDueMs == 0 || dueMs < a.nextDueMs) {
		wake.Poke(a.shard.timersMoved)
	}
	a.nextDueMs = dueMs
}
