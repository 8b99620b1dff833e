package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"braid/cluster/group"
	"braid/engine"
	"braid/fsm"
	"braid/internal/wake"
	"braid/slots"
)

// errNotLeader means that nothing was done here, so the request may be tried again or elsewhere.
var errNotLeader = errors.New("not the leader")

// errParked tells a request's owner that its command now waits in the shard's waiters.
var errParked = errors.New("parked")

// maxReplyBytes is where a run of reads stops until its replies have been sent.
const maxReplyBytes = 1 << 20

// shard serves requests from a local replica, while that replica leads.
type shard struct {
	slots  slots.Range // when the replica started; the store knows better
	clock  *clock
	store  *engine.Engine
	group  *group.Group
	writes writeQueue
	reads  readBarrier

	waiters  waiters
	receipts receipts
	digests  digests
	census   census

	// term is the term in which requests are served, or 0. It is set once an
	// entry of that term has been applied, and so everything committed before it.
	term atomic.Uint64
	// paused holds requests back during a handover.
	paused atomic.Bool
	// skewed holds requests back while this node's clock is far from its peers'.
	skewed atomic.Bool
	// full refuses what adds data, while some replica's disk is nearly full.
	full atomic.Bool

	electionsWon atomic.Uint64

	// format is the fsm.Format of new entries.
	format atomic.Uint32

	// timersMoved tells runTimers to look again.
	timersMoved chan struct{}

	// proposing keeps writes and the opening of a term apart from a split.
	proposing sync.Mutex

	tenure  sync.Mutex
	elected chan struct{}
	lastWon uint64
	stopped bool
}

func newShard(owned slots.Range, clock *clock, store *engine.Engine) *shard {
	s := &shard{slots: owned, clock: clock, store: store, elected: make(chan struct{}, 1), timersMoved: make(chan struct{}, 1)}
	s.format.Store(uint32(fsm.OldestFormat))
	s.writes.wake = make(chan struct{}, 1)
	s.waiters.wake = func() { wake.Poke(s.writes.wake) }
	return s
}

// accepts reports whether nothing holds requests back.
func (s *shard) accepts() bool { return !s.paused.Load() && !s.skewed.Load() && !s.clock.justJumped() }

// serve carries out r, if this replica serves in term. Term 0 accepts any.
func (s *shard) serve(ctx context.Context, r *Request, term uint64) error {
	serving := s.term.Load()
	if serving == 0 || term != 0 && term != serving || !s.accepts() {
		return errNotLeader
	}
	r.term, r.logged = serving, false
	if r.done == nil {
		// One signal says that a command is parked, and a second that it is answered.
		r.done = make(chan error, 2)
	}
	if r.lastWrite == 0 {
		if needsLog, err := s.read(ctx, r); !needsLog {
			return err
		}
	}
	return s.write(r)
}

// read answers r from local state if no command of it has anything to change.
// Leadership is confirmed afterwards, which shows that the state was current.
func (s *shard) read(ctx context.Context, r *Request) (needsLog bool, err error) {
	viewErr := s.store.View(s.clock.nowMs(), func(step *engine.Step) {
		if owned, _ := s.store.Ownership(); !r.expects(owned) {
			err = errNotLeader
			return
		}
		for args := range r.decoder.All(r.commands.Bytes()) {
			if r.Replies.Size() >= maxReplyBytes {
				err = ErrUnfinished
				return
			}
			switch fsm.Execute(step, args, &r.Replies, engine.ReadOnly) {
			case engine.NeedsLog:
				needsLog = true
				return
			case engine.Blocked:
				err = s.waiters.park(r, step.Wait())
			default:
			}
		}
	})
	if errors.Is(err, errParked) || errors.Is(err, errNotLeader) {
		return false, err
	}
	if viewErr == nil && needsLog {
		r.dropReplies()
		return true, nil
	}
	if viewErr != nil || !s.confirm(ctx, r.term) {
		r.dropReplies()
		return false, errNotLeader
	}
	return false, err
}

// write passes r through the log: in parts, if it would hold up others for long.
func (s *shard) write(r *Request) error {
	r.logged = true
	end := r.Len()
	if s.full.Load() {
		end = r.countBeforeGrowth()
	}
	// Each turn offers all that is left, and the queue cuts r.admitted to what it takes.
	for first := 0; first < end; first += r.admitted.Len() {
		r.admitted = r.commands.Slice(first, end)
		err := errNotLeader
		if s.accepts() && s.enqueue(r) {
			err = <-r.done
		}
		if first > 0 && errors.Is(err, errNotLeader) {
			return ErrInterrupted
		} else if err != nil {
			return err
		}
	}
	if end < r.Len() {
		return ErrDiskFull
	}
	return nil
}

// block serves a command that may wait for entries. A zero deadline is never.
func (s *shard) block(ctx context.Context, r *Request, term uint64, deadline time.Time, parked func(pinned [][]byte)) error {
	err := s.serve(ctx, r, term)
	if !errors.Is(err, errParked) {
		return err
	}
	waiter := r.waiter
	// What "$" stood for is only right if this node still led. A group reader has
	// nothing to pin, and skips the round unless it ends up bypassing the log.
	confirmed := r.logged
	if !waiter.readsGroup() && !confirmed {
		if confirmed = s.confirm(ctx, r.term); !confirmed {
			_ = s.waiters.cancel(waiter) // a plain read's result can be dropped
			r.dropReplies()
			return errNotLeader
		}
	}
	parked(waiter.wait.Args)
	err = s.await(ctx, waiter, deadline)
	answeredFromState := err == nil && !waiter.servedInLog || errors.Is(err, ErrNothing) && ctx.Err() == nil
	if answeredFromState && !confirmed && !s.confirm(ctx, r.term) {
		r.dropReplies()
		return errNotLeader
	}
	return err
}

func (s *shard) await(ctx context.Context, w *waiter, deadline time.Time) error {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	for {
		var retry <-chan time.Time
		if atMs := w.retryAtMs.Load(); atMs != 0 {
			// The cap bounds the delay when the clock jumps or the moment moves closer.
			const longestMs = 100
			retry = time.After(time.Duration(min(max(1, atMs-s.clock.nowMs()), longestMs)) * time.Millisecond)
		}
		select {
		case err := <-w.request.done:
			return err
		case <-timeout:
			return s.waiters.cancel(w)
		case <-ctx.Done():
			return s.waiters.cancel(w)
		case <-retry:
			if now := s.clock.nowMs(); now >= w.retryAtMs.Load() {
				// A failed store ends the term, which releases the waiter.
				_ = s.store.View(now, func(step *engine.Step) { s.waiters.retry(step, w.wait.Keys, false, true) })
			}
		}
	}
}
