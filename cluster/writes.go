package cluster

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"braid/cluster/group"
	"braid/fsm"
	"braid/internal/wake"
)

// stallTime is how long a leader may sit on a write before its client is told.
const stallTime = 10 * time.Second

// batch is one proposed log entry, and those who wait for it. Its runs are the waiters, then the requests.
type batch struct {
	header   fsm.Header
	waiters  []*waiter
	requests []*Request
	work     work // of the requests
	slow     bool
	made     time.Time
	giveUp   time.Time
}

// writeQueue holds a shard's writes from their arrival until they are applied.
// Whoever takes a request or batch out of it answers it.
type writeQueue struct {
	wake chan struct{}

	mu       sync.Mutex
	term     uint64
	serial   uint64
	queued   []*Request
	moved    time.Time // when the head of queued last changed
	proposed []*batch
	company  company
	pace     pace
}

// enqueue checks the range under the queue's lock, since a split empties the queue first.
func (s *shard) enqueue(r *Request) bool {
	if r.warmth = warm; r.admitted.Len() > minPartCommands && s.store.HasColdKeys() {
		r.warmth = unsampled
	}
	q := &s.writes
	q.mu.Lock()
	owned, _ := s.store.Ownership()
	accepted := q.term == r.term && r.expects(owned)
	if accepted {
		if len(q.queued) == 0 {
			q.moved = time.Now()
		}
		q.queued = append(q.queued, r)
	}
	q.mu.Unlock()
	wake.Poke(q.wake)
	return accepted
}

// setTerm refuses what is queued. What is proposed may still commit under the
// next leader, so it gets a while to show up or be superseded.
func (q *writeQueue) setTerm(term uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.term = term
	q.refuseQueued(errNotLeader)
	for _, b := range q.proposed {
		if soon := time.Now().Add(holdTime); soon.Before(b.giveUp) {
			b.giveUp = soon
		}
	}
}

func (q *writeQueue) refuseQueued(err error) {
	for _, r := range q.queued {
		r.done <- err
	}
	q.queued = nil
}

// take removes and returns the proposed batches that match.
func (q *writeQueue) take(match func(*batch) bool) (taken []*batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.proposed = slices.DeleteFunc(q.proposed, func(b *batch) bool {
		if match(b) {
			taken = append(taken, b)
			return true
		}
		return false
	})
	return taken
}

func (q *writeQueue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.queued) == 0 && len(q.proposed) == 0
}

// fail answers the proposed batches that match with err.
func (s *shard) fail(err error, match func(*batch) bool) {
	for _, b := range s.writes.take(match) {
		s.failBatch(b, err)
	}
}

func (s *shard) failBatch(b *batch, err error) {
	for _, r := range b.requests {
		r.done <- err
	}
	s.waiters.fail(b.waiters, err)
}

// expireWrites answers the writes that have waited too long.
func (s *shard) expireWrites() {
	now := time.Now()
	s.fail(ErrOutcomeUnknown, func(b *batch) bool { return now.After(b.giveUp) })
	q := &s.writes
	q.mu.Lock()
	defer q.mu.Unlock()
	if now.Sub(q.moved) > stallTime {
		q.refuseQueued(ErrUnavailable)
	}
}

// propose turns whatever has arrived into one log entry, again and again.
func (s *shard) propose(ctx context.Context) {
	var entry fsm.Entry
	for {
		// Those just answered go first, so that a reader can block again in time to join this entry.
		runtime.Gosched()
		s.writes.awaitCompany()
		s.sampleQueued()
		if s.proposeBatch(&entry) {
			continue
		}
		select {
		case <-s.writes.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (s *shard) proposeBatch(entry *fsm.Entry) (found bool) {
	s.proposing.Lock()
	defer s.proposing.Unlock()
	b, data := s.nextBatch(entry)
	if b == nil {
		return false
	}
	// Any other failure leaves the batch to be applied, superseded or given up.
	if err := s.group.Propose(data); errors.Is(err, group.ErrNotLeader) || errors.Is(err, group.ErrStopped) {
		s.fail(errNotLeader, func(other *batch) bool { return other == b })
	}
	return true
}

func (s *shard) nextBatch(entry *fsm.Entry) (*batch, []byte) {
	q := &s.writes
	// The lock is held throughout: once the batch can be failed, its requests can be reused.
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.term == 0 {
		return nil, nil
	}
	header := s.header(q.term, q.serial+1)
	if s.clock.justJumped() || s.skewed.Load() {
		q.refuseQueued(errNotLeader)
		return nil, nil
	}
	requests, total := q.takeRequests()
	var waiters []*waiter
	if !s.paused.Load() {
		waiters = s.waiters.enlist(requests)
	}
	if len(requests) == 0 && len(waiters) == 0 {
		return nil, nil
	}
	q.serial++
	q.moved = time.Now()
	b := &batch{
		header:   header,
		waiters:  waiters,
		requests: requests,
		work:     total,
		slow:     q.pace.isSlow(total),
		made:     q.moved,
		giveUp:   q.moved.Add(stallTime),
	}
	q.proposed = append(q.proposed, b)

	entry.Header, entry.Runs = b.header, entry.Runs[:0]
	for _, w := range b.waiters {
		entry.Runs = append(entry.Runs, w.run)
	}
	for _, r := range b.requests {
		entry.Runs = append(entry.Runs, fsm.Run{Token: r.token, Commands: r.admitted.Bytes()})
	}
	defer clear(entry.Runs)
	data := entry.Encode()
	if len(requests) == 1 {
		// The entry ends with the request's commands, so a large one's first copy can go.
		if r := b.requests[0]; r.Size() >= fsm.LargeBytes && r.admitted.Len() == r.Len() {
			r.commands.Alias(data[len(data)-r.Size():])
			r.admitted = r.commands
		}
	}
	return b, data
}
