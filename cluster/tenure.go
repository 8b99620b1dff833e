package cluster

import (
	"context"
	"math"

	"braid/cluster/group"
	"braid/engine"
	"braid/fsm"
	"braid/internal/wake"
)

// observe keeps serving in step with leadership. It does not block.
func (s *shard) observe(state group.State) {
	if state.Leading {
		s.resign(state.Term)
		s.checkClock()
		if s.term.Load() == 0 {
			wake.Poke(s.elected)
		} else if s.waiters.any.Load() {
			wake.Poke(s.writes.wake) // readers may have been fed while the clock was in doubt
		}
	} else {
		s.resign(state.Term + 1)
	}
	s.expireWrites()
}

// follow opens each term in which the replica leads with an entry, and then begins to serve.
func (s *shard) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.elected:
		}
		s.openTerm()
	}
}

func (s *shard) openTerm() {
	s.proposing.Lock()
	defer s.proposing.Unlock()
	state := s.group.State()
	if !state.Leading || s.term.Load() == state.Term {
		return
	}
	opening := fsm.Entry{
		Header: s.header(state.Term, 0),
		Runs:   []fsm.Run{{Commands: fsm.AppendCommand(nil, engine.Own(s.slots))}},
	}
	if s.group.Propose(opening.Encode()) == nil {
		s.checkClock()
		s.takeOffice(state)
	}
}

func (s *shard) takeOffice(state group.State) {
	s.tenure.Lock()
	defer s.tenure.Unlock()
	if s.group.State() == state && !s.stopped {
		s.setTerm(state.Term)
		if s.lastWon != state.Term { // a split opens the same term again
			s.lastWon = state.Term
			s.electionsWon.Add(1)
		}
	}
}

// resign stops serving, if the shard serves in a term before the given one.
func (s *shard) resign(before uint64) {
	s.tenure.Lock()
	defer s.tenure.Unlock()
	if term := s.term.Load(); term != 0 && term < before {
		s.setTerm(0)
	}
}

func (s *shard) setTerm(term uint64) {
	s.writes.setTerm(term)
	s.waiters.setTerm(term)
	s.term.Store(term)
	wake.Poke(s.timersMoved)
}

// abandon answers everyone, after the replica has stopped applying.
func (s *shard) abandon() {
	s.tenure.Lock()
	s.stopped = true
	s.tenure.Unlock()
	s.resign(math.MaxUint64)
	s.fail(ErrOutcomeUnknown, func(*batch) bool { return true })
}

func (s *shard) close() error {
	s.digests.decline(func(uint64) bool { return true })
	return s.store.Close()
}
