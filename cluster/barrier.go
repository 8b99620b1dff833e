package cluster

import (
	"context"
	"sync"
)

// readBarrier lets all the reads that are waiting share one quorum round.
type readBarrier struct {
	mu      sync.Mutex
	next    *round // not yet started, so a read may still join it
	running bool
}

type round struct {
	done chan struct{}
	term uint64 // that a majority confirmed, or 0
}

// confirm reports whether this replica still led in term at some moment after the call began.
func (s *shard) confirm(ctx context.Context, term uint64) bool {
	b := &s.reads
	b.mu.Lock()
	if b.next == nil {
		b.next = &round{done: make(chan struct{})}
	}
	joined, idle := b.next, !b.running
	b.running = true
	b.mu.Unlock()

	if idle && s.runRound() {
		go func() {
			for more := true; more; {
				more = s.runRound()
			}
		}()
	}
	select {
	case <-joined.done:
		return joined.term == term
	case <-ctx.Done():
		return false
	}
}

// runRound runs the next round, and reports whether another is wanted.
func (s *shard) runRound() (more bool) {
	b := &s.reads
	b.mu.Lock()
	current := b.next
	b.next = nil
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), holdTime/2)
	defer cancel()
	if term := s.term.Load(); term != 0 && s.group.Confirm(ctx, term) == nil {
		current.term = term
	}
	close(current.done)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = b.next != nil
	return b.running
}
