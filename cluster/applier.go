package cluster

import (
	"context"
	"slices"
	"time"

	"braid/engine"
	"braid/engine/reply"
	"braid/fsm"
)

// applier is a shard's fsm.Observer: it gives the results of an entry to those who wait for them.
type applier struct {
	node    *Node
	replica *replica
	shard   *shard
	batch   *batch    // the entry being applied, if this node proposed it
	began   time.Time // applying batch
	discard reply.Writer

	nextDueMs int64 // after the last entry
}

func (a *applier) Begin(term uint64, header fsm.Header) {
	s := a.shard
	s.resign(term)
	s.receipts.reachTerm(term)
	for _, b := range s.writes.take(func(b *batch) bool { return b.header == header || b.header.Term < term }) {
		if b.header == header {
			a.batch, a.began = b, time.Now()
			s.waiters.begin(b.waiters)
		} else {
			s.failBatch(b, errNotLeader)
		}
	}
}

func (a *applier) request(run int) *Request {
	if run < len(a.batch.waiters) {
		return a.batch.waiters[run].request
	}
	return a.batch.requests[run-len(a.batch.waiters)]
}

func (a *applier) Replies(run int) *reply.Writer {
	if a.batch == nil {
		return &a.discard
	}
	return &a.request(run).Replies
}

func (a *applier) Answered(run int, token uint64) {
	if token != 0 {
		a.shard.receipts.mark(token)
	}
	switch {
	case a.batch == nil:
	case run < len(a.batch.waiters):
		a.batch.waiters[run].servedInLog = true
	case a.batch.slow && a.request(run).isShort():
		// The entry has committed, and no read can pass the rest of it.
		a.answerEarly(run, nil)
	}
}

func (a *applier) answerEarly(run int, err error) {
	a.request(run).done <- err
	a.batch.requests[run-len(a.batch.waiters)] = nil
}

func (a *applier) Blocked(run int, step *engine.Step) {
	switch {
	case a.batch == nil:
	case run < len(a.batch.waiters):
		a.shard.waiters.triedInVain(a.batch.waiters[run], step.Wait())
	default:
		// Said at once, since a later command of this entry may answer it.
		a.answerEarly(run, a.shard.waiters.park(a.request(run), step.Wait()))
	}
}

func (a *applier) Signalled(step *engine.Step, keys [][]byte, all bool) {
	a.shard.waiters.retry(step, keys, all, true)
}

// Applied answers the entry's clients.
func (a *applier) Applied(err error) {
	a.noticeTimers()
	b := a.batch
	if b == nil {
		return
	}
	a.batch = nil
	if err != nil {
		b.requests = slices.DeleteFunc(b.requests, func(r *Request) bool { return r == nil })
		for _, r := range b.requests {
			r.dropReplies()
		}
		a.shard.failBatch(b, ErrOutcomeUnknown)
		return
	}
	a.shard.writes.notePace(b.work, time.Since(a.began))
	a.shard.writes.expectCompany(b)
	for _, r := range b.requests {
		if r != nil {
			r.done <- nil
		}
	}
	a.shard.settle(b.waiters)
}

func (a *applier) Digest(index uint64, header fsm.Header, compute func(context.Context) (uint64, error)) {
	a.shard.digests.offer(header.Serial, digestOffer{index, compute})
}

func (a *applier) Split(index uint64, split fsm.Split, giveUp func() error) error {
	return a.node.applySplit(a.replica, index, split, giveUp)
}

func (a *applier) Restoring() {
	a.shard.receipts.markAll()
	a.shard.fail(ErrOutcomeUnknown, func(*batch) bool { return true })
}

// settle answers or parks again the waiters of an entry that has been applied.
func (s *shard) settle(enlisted []*waiter) {
	if len(enlisted) == 0 {
		return
	}
	keys := s.waiters.release(enlisted)
	// A failed store ends the term, which releases the waiters.
	_ = s.store.View(s.clock.nowMs(), func(step *engine.Step) { s.waiters.retry(step, keys, false, false) })
}
