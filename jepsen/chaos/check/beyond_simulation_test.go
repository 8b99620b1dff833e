package check

import (
	"maps"
	"math/rand/v2"
	"slices"

	"braid/jepsen/chaos/history"
)

// beyond adds Braid's own commands to the simulated server.
type beyond struct {
	*server
	dead    []history.DeadLetter
	waiting []history.Waiting
}

// simulateBeyond is simulate for the other kinds of work. If lossy is false, every call is answered.
func simulateBeyond(work history.Work, seed uint64, lossy bool, plant func(*beyond)) history.Stream {
	s := &beyond{server: &server{random: rand.New(rand.NewPCG(seed, 0)), pending: map[history.ID]history.Pending{}, clockMs: 1000}}
	actions := map[history.Work][]func(){
		history.Races:  {func() { s.race(s.recentID()) }},
		history.Jobs:   {s.append, s.workOnJobs, s.workOnJobs, s.bury},
		history.Timers: {func() { s.schedule(s.random.Uint64N(100)) }, s.fire, s.cancelFirst, s.listWaiting, s.read},
	}[work]
	run := func() {
		s.reliable = !lossy
		for range 150 {
			actions[s.random.IntN(len(actions))]()
		}
		s.reliable = true
	}
	run()
	plant(s)
	run()
	for work == history.Jobs && (len(s.pending) > 0 || s.delivered < len(s.log)) {
		s.bury()
		for _, job := range s.take() {
			s.ack([]history.Entry{job})
		}
	}
	for len(s.waiting) > 0 {
		s.cancelFirst()
	}
	if work == history.Jobs {
		s.call(history.Op{Kind: history.ListDead}, func(op *history.Op) { op.Dead = s.dead })
	}
	s.call(history.Op{Kind: history.Final}, func(op *history.Op) { op.Entries = slices.Clone(s.log) })
	return history.Stream{Key: "simulated", Work: work, Ops: s.ops}
}

// idBefore returns the ID that was the last so many entries ago.
func (s *beyond) idBefore(entries int) history.ID {
	if entries >= len(s.log) {
		return history.ID{}
	}
	return s.log[len(s.log)-1-entries].ID
}

func (s *beyond) recentID() history.ID { return s.idBefore(s.random.IntN(2)) }

func (s *beyond) race(expected history.ID) *history.Op {
	return s.call(history.Op{Kind: history.Race, After: expected, Entries: s.newEntries(2)}, func(op *history.Op) {
		if last := s.idBefore(0); last != expected {
			op.Conflict = &last
		} else {
			s.add(op.Entries)
		}
	})
}

// take hands out old jobs, newest first, and then a new one.
func (s *beyond) take() []history.Entry {
	return s.call(history.Op{Kind: history.Take, Limit: 3}, func(op *history.Op) {
		for _, job := range slices.Backward(s.log) {
			if line, isPending := s.pending[job.ID]; isPending && line.Deliveries < history.MaxDeliveries && len(op.Entries) < 2 {
				op.Entries = append(op.Entries, job)
			}
		}
		fresh := s.from(s.delivered, 1)
		op.Entries, s.delivered = append(op.Entries, fresh...), s.delivered+len(fresh)
		s.hand(op)
	}).Entries
}

func (s *beyond) workOnJobs() {
	for _, job := range s.take() {
		if s.random.IntN(4) == 0 {
			s.bury() // so the acknowledgement may be too late
		}
		if s.random.IntN(3) == 0 {
			s.ack([]history.Entry{job})
		}
	}
}

func (s *beyond) bury() {
	for _, id := range slices.SortedFunc(maps.Keys(s.pending), history.ID.Compare) {
		if s.pending[id].Deliveries >= history.MaxDeliveries {
			s.kill(s.log[slices.IndexFunc(s.log, func(e history.Entry) bool { return e.ID == id })])
		}
	}
}

func (s *beyond) kill(job history.Entry) {
	delete(s.pending, job.ID)
	s.dead = append(s.dead, history.DeadLetter{Original: job, Group: history.Group, Deliveries: history.MaxDeliveries})
}

// newJob appends a job and delivers it some times. It is the only one pending.
func (s *beyond) newJob(deliveries int) history.Entry {
	for len(s.pending) > 0 || s.delivered < len(s.log) {
		s.take()
		s.bury()
	}
	s.append()
	for range deliveries {
		s.take()
	}
	return s.log[len(s.log)-1]
}

func (s *beyond) schedule(delayMs uint64) *history.Op {
	return s.call(history.Op{Kind: history.Schedule, Entries: s.newEntries(1), DueMs: s.clockMs + delayMs}, func(op *history.Op) {
		s.waiting = slices.Insert(s.waiting, 0, history.Waiting{DueMs: op.DueMs, Value: op.Entries[0].Value})
	})
}

func (s *beyond) fire() {
	s.clockMs += 30
	s.waiting = slices.DeleteFunc(s.waiting, func(w history.Waiting) bool {
		due := w.DueMs <= s.clockMs
		if due {
			s.appear(w)
		}
		return due
	})
}

func (s *beyond) appear(w history.Waiting) { s.add([]history.Entry{{Value: w.Value}}) }

// cancelFirst races with the entry's time.
func (s *beyond) cancelFirst() {
	if len(s.waiting) == 0 {
		return
	}
	chosen := s.waiting[0]
	if s.random.IntN(3) == 0 {
		s.fire()
	}
	s.call(history.Op{Kind: history.Cancel, Entries: []history.Entry{{Value: chosen.Value}}}, func(op *history.Op) {
		if len(s.waiting) > 0 && s.waiting[0] == chosen {
			op.Counter = 1
			s.forget()
		}
	})
}

// forget removes the entry that was scheduled last.
func (s *beyond) forget() (w history.Waiting) {
	w, s.waiting = s.waiting[0], s.waiting[1:]
	return w
}

func (s *beyond) listWaiting() {
	s.call(history.Op{Kind: history.ListWaiting}, func(op *history.Op) { op.Waiting = slices.Clone(s.waiting) })
}
