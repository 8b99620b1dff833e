package check

import (
	"slices"
	"testing"

	"braid/jepsen/chaos/history"
)

func TestCorrectServerPassesBeyondRedis(t *testing.T) {
	for _, work := range []history.Work{history.Races, history.Jobs, history.Timers} {
		for seed := range uint64(40) {
			if violations := Stream(simulateBeyond(work, seed, true, func(*beyond) {})); len(violations) > 0 {
				t.Fatalf("%s, seed %d: %v", work, seed, violations)
			}
		}
	}
}

const distantMs = 1 << 40

var plantedBeyond = []struct {
	name  string
	work  history.Work
	rule  Rule
	plant func(s *beyond)
}{
	{"two racers win", history.Races, OneWinner, func(s *beyond) {
		expected := s.race(s.idBefore(0)).After
		s.race(s.idBefore(0)).After = expected
	}},
	{"an unanswered racer wins too", history.Races, OneWinner, func(s *beyond) {
		op := s.race(s.idBefore(0))
		op.After, op.Outcome = s.idBefore(3), history.Unknown
	}},
	{"nobody wins", history.Races, OneWinner, func(s *beyond) { s.race(s.idBefore(1)).After = s.idBefore(0) }},
	{"a loser is applied", history.Races, OneWinner, func(s *beyond) { s.add(slices.Clone(s.race(s.idBefore(1)).Entries)) }},
	{"half a batch is applied", history.Races, OneWinner, func(s *beyond) { s.race(s.idBefore(0)).Outcome = history.Unknown; s.dropLastEntry() }},
	{"a winner is lost", history.Races, NoLoss, func(s *beyond) { s.race(s.idBefore(0)); s.dropLastEntry(); s.dropLastEntry() }},
	{"a conflict is stale", history.Races, Linearizable, func(s *beyond) { s.race(s.idBefore(0)); *s.race(s.idBefore(4)).Conflict = s.idBefore(2) }},

	{"a job vanishes", history.Jobs, OneEnd, func(s *beyond) { delete(s.pending, s.newJob(3).ID) }},
	{"a job is skipped", history.Jobs, OneEnd, func(s *beyond) { s.newJob(0); s.delivered++ }},
	{"a job dies twice", history.Jobs, OneEnd, func(s *beyond) { job := s.newJob(3); s.kill(job); s.kill(job) }},
	{"an acknowledged job dies", history.Jobs, OneEnd, func(s *beyond) { job := s.newJob(3); s.ack([]history.Entry{job}); s.kill(job) }},
	{"a job dies early", history.Jobs, OneEnd, func(s *beyond) { s.kill(s.newJob(2)) }},
	{"a delivery is not counted", history.Jobs, OneEnd, func(s *beyond) { id := s.newJob(3).ID; s.pending[id] = history.Pending{ID: id}; s.take() }},
	{"a dead letter loses its fields", history.Jobs, OneEnd, func(s *beyond) { s.kill(history.Entry{ID: s.newJob(3).ID}) }},
	{"an acknowledged job comes back", history.Jobs, AckIsFinal, func(s *beyond) {
		jobs := []history.Entry{s.newJob(1)}
		s.ack(jobs)
		s.call(history.Op{Kind: history.Take}, func(op *history.Op) { op.Entries = jobs })
	}},

	{"a scheduled entry is lost", history.Timers, OnSchedule, func(s *beyond) { s.schedule(0); s.forget() }},
	{"an unanswered one is listed, then lost", history.Timers, OnSchedule, func(s *beyond) {
		s.schedule(0).Outcome = history.Unknown
		s.listWaiting()
		s.forget()
	}},
	{"an entry is a millisecond early", history.Timers, OnSchedule, func(s *beyond) { s.schedule(11); s.appear(s.forget()) }},
	{"an entry comes before its listed time", history.Timers, OnSchedule, func(s *beyond) {
		s.schedule(distantMs).DueMs = 0
		s.listWaiting()
		s.appear(s.forget())
	}},
	{"a cancelled entry appears", history.Timers, OnSchedule, func(s *beyond) {
		op := s.schedule(0)
		s.call(history.Op{Kind: history.Cancel, Entries: op.Entries}, func(op *history.Op) { op.Counter = 1 })
		s.fire()
	}},
	{"a cancelled entry waits again", history.Timers, OnSchedule, func(s *beyond) {
		s.schedule(distantMs)
		s.waiting = slices.Insert(s.waiting, 0, s.waiting[0])
	}},
	{"an entry appears twice", history.Timers, NoDuplicate, func(s *beyond) { s.schedule(0); s.appear(s.waiting[0]); s.fire() }},
	{"a refused entry appears", history.Timers, NoDuplicate, func(s *beyond) { s.schedule(0).Outcome = history.Refused; s.fire() }},
}

func TestPlantedBugsAreCaughtBeyondRedis(t *testing.T) {
	for _, bug := range plantedBeyond {
		t.Run(bug.name, func(t *testing.T) {
			for seed := range uint64(5) {
				// A lost reply could have held the delivery that is missing.
				lossy := bug.name != "a job dies early"
				violations := Stream(simulateBeyond(bug.work, seed, lossy, bug.plant))
				if len(violations) != 1 || violations[0].Rule != bug.rule {
					t.Fatalf("seed %d: want %q, got %v", seed, bug.rule, violations)
				}
			}
		})
	}
}

func TestJobsWithoutTheirDeadLettersFail(t *testing.T) {
	stream := simulateBeyond(history.Jobs, 1, true, func(*beyond) {})
	stream.Ops = slices.DeleteFunc(stream.Ops, func(op history.Op) bool { return op.Kind == history.ListDead })
	if violations := Stream(stream); len(violations) != 1 || violations[0].Rule != OneEnd {
		t.Error(violations)
	}
}
