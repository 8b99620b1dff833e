package check

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"braid/jepsen/chaos/history"
)

// server is a stream, its counter and its group in memory, with clients whose calls overlap.
type server struct {
	random *rand.Rand
	now    time.Duration
	ops    []history.Op
	values int
	// reliable is set while no request or reply may be lost.
	reliable bool

	clockMs   uint64
	log       []history.Entry
	counter   int
	delivered int
	pending   map[history.ID]history.Pending
}

// simulate returns the history of a correct server, into which a bug is planted halfway.
func simulate(seed uint64, steps int, plant func(*server)) history.Stream {
	s := &server{random: rand.New(rand.NewPCG(seed, 0)), pending: map[history.ID]history.Pending{}}
	s.work(steps / 2)
	s.reliable = true
	s.append()
	plant(s)
	s.reliable = false
	s.work(steps / 2)
	s.reliable = true
	s.deliver(1 << 20)
	s.listPending()
	s.getCounter()
	s.call(history.Op{Kind: history.Final}, func(op *history.Op) { op.Entries = slices.Clone(s.log) })
	return history.Stream{Key: "simulated", Ops: s.ops}
}

func (s *server) work(steps int) {
	actions := []func(){s.append, s.append, s.transact, s.watched, s.length, s.getCounter, s.read, s.tail, s.claim, s.listPending, func() {
		if op := s.deliver(1 + s.random.IntN(8)); op.Outcome == history.OK && s.random.IntN(3) > 0 {
			s.ack(op.Entries)
		}
	}}
	for range steps {
		actions[s.random.IntN(len(actions))]()
	}
}

// call applies an operation now, unless it is lost or refused, and returns its record.
func (s *server) call(op history.Op, apply func(*history.Op)) *history.Op {
	op.Client, op.Outcome = fmt.Sprint("client", s.random.IntN(3)), history.OK
	spread := 4 * time.Millisecond
	if s.reliable {
		s.now, spread = s.now+spread, 1
	}
	s.now += time.Millisecond
	op.Call, op.Return = s.now-time.Duration(s.random.Int64N(int64(spread))), s.now+time.Duration(s.random.Int64N(int64(spread)))
	unheard := op
	unheard.Entries = slices.Clone(op.Entries)
	switch fate := s.random.IntN(20); {
	case s.reliable || fate > 2:
		apply(&op)
	case fate == 0:
		op.Outcome = history.Refused
	case fate == 1:
		op.Outcome = history.Unknown
	default:
		apply(&op)
		op = unheard
		op.Outcome, op.Return = history.Unknown, op.Call // the client gave up before it was applied
	}
	if s.reliable {
		s.now += 4 * time.Millisecond
	}
	s.ops = append(s.ops, op)
	return &s.ops[len(s.ops)-1]
}

func (s *server) newEntries(count int) []history.Entry {
	entries := make([]history.Entry, count)
	for i := range entries {
		s.values++
		entries[i].Value = fmt.Sprint("value", s.values)
	}
	return entries
}

func (s *server) add(entries []history.Entry) {
	for i := range entries {
		s.clockMs += 10
		entries[i].ID = history.ID{Ms: s.clockMs}
		s.log = append(s.log, entries[i])
	}
}

func (s *server) append() {
	s.call(history.Op{Kind: history.Append, Entries: s.newEntries(1)}, func(op *history.Op) { s.add(op.Entries) })
}

func (s *server) transact() {
	s.call(history.Op{Kind: history.Transaction, Entries: s.newEntries(2)}, func(op *history.Op) {
		s.counter++
		op.Length, op.Counter = len(s.log), s.counter
		s.add(op.Entries)
	})
}

func (s *server) watched() {
	s.call(history.Op{Kind: history.Watched, Length: len(s.log), Entries: s.newEntries(1)}, func(op *history.Op) { s.add(op.Entries) })
}

func (s *server) length() {
	s.call(history.Op{Kind: history.Length}, func(op *history.Op) { op.Length = len(s.log) })
}

func (s *server) getCounter() {
	s.call(history.Op{Kind: history.Counter}, func(op *history.Op) { op.Counter = s.counter })
}

func (s *server) from(start, limit int) []history.Entry {
	return slices.Clone(s.log[start:min(len(s.log), start+limit)])
}

func (s *server) read() {
	start := max(0, len(s.log)-s.random.IntN(10))
	op := history.Op{Kind: history.Read, Limit: 5}
	if start > 0 {
		op.After = s.log[start-1].ID
	}
	s.call(op, func(op *history.Op) { op.Entries = s.from(start, op.Limit) })
}

func (s *server) tail() {
	s.call(history.Op{Kind: history.Tail, Limit: 3}, func(op *history.Op) { op.Entries = s.from(max(0, len(s.log)-3), 3) })
}

func (s *server) hand(op *history.Op) {
	for _, entry := range op.Entries {
		s.pending[entry.ID] = history.Pending{ID: entry.ID, Consumer: op.Client, Deliveries: s.pending[entry.ID].Deliveries + 1}
	}
}

func (s *server) deliver(limit int) history.Op {
	return *s.call(history.Op{Kind: history.Deliver, Limit: limit}, func(op *history.Op) {
		op.Entries = s.from(s.delivered, limit)
		s.delivered += len(op.Entries)
		s.hand(op)
	})
}

func (s *server) claim() {
	s.call(history.Op{Kind: history.Claim, Limit: 2}, func(op *history.Op) {
		for _, entry := range s.log {
			if _, isPending := s.pending[entry.ID]; isPending && len(op.Entries) < op.Limit {
				op.Entries = append(op.Entries, entry)
			}
		}
		s.hand(op)
	})
}

func (s *server) ack(entries []history.Entry) {
	s.call(history.Op{Kind: history.Ack, Entries: entries}, func(op *history.Op) {
		before := len(s.pending)
		for _, entry := range entries {
			delete(s.pending, entry.ID)
		}
		op.Counter = before - len(s.pending)
	})
}

func (s *server) listPending() {
	s.call(history.Op{Kind: history.ListPending}, func(op *history.Op) { op.Pending = slices.Collect(maps.Values(s.pending)) })
}

func (s *server) lastOp() *history.Op { return &s.ops[len(s.ops)-1] }

func (s *server) dropLastEntry() { s.log = s.log[:len(s.log)-1] }
