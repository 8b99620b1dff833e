package cluster

import (
	"slices"
	"time"

	"braid/engine"
)

const (
	// maxBatchBytes caps a log entry, unless a single request is larger.
	maxBatchBytes = 1 << 20
	// maxBatchTime is about how long an entry may take to apply, since all other clients wait for it.
	maxBatchTime = 20 * time.Millisecond
	// maxColdTime is less, because what reads the disk can take several times as long as expected.
	maxColdTime = maxBatchTime / 2
	// A request of so few commands may pass the pipelines that wait for time.
	maxPassingCommands = 4
	// minPartCommands keeps a slow pipeline from paying for a commit with each command.
	minPartCommands = 16
	// The pace so far counts for so many commands, against slower ones and against quicker ones. So it
	// follows a turn for the worse at once, and outlasts the lull between two garbage collections.
	paceWeightRising, paceWeightFalling = 128, 2048
	// The pace of cached keys says nothing of cold ones, which can be a thousand times slower. An entry takes
	// firstColdCommands on those, or twice as many as recent entries did. A lull of coldMemory starts that afresh.
	firstColdCommands = 32
	coldMemory        = time.Second
)

// warmth says whether a queued request's keys are in memory.
type warmth uint8

const (
	warm warmth = iota
	unsampled
	cold
)

// work counts an entry's commands, and those of them whose requests are cold.
type work struct{ commands, cold int }

// pace is what the entries applied so far say about the size of the next.
type pace struct {
	commandTime time.Duration // the recent average
	mostCold    int           // in one entry; each that has fewer wears it down
	lastColdAt  time.Time
}

// note records how long an entry took to apply.
func (p *pace) note(applied work, took time.Duration) {
	if applied.cold > 0 {
		p.mostCold, p.lastColdAt = max(applied.cold, p.recentCold()*7/8), time.Now()
	}
	commands, weight := time.Duration(max(applied.commands, 1)), time.Duration(paceWeightFalling)
	// One long command, or a pause of the machine, says little about the commands to come.
	if took = min(took, commands*maxBatchTime/minPartCommands); took > commands*p.commandTime {
		weight = paceWeightRising
	}
	p.commandTime = (took + weight*p.commandTime) / (commands + weight)
}

func (p *pace) recentCold() int {
	if time.Since(p.lastColdAt) > coldMemory {
		return 0
	}
	return p.mostCold
}

// limit is how much one entry has time for.
func (p *pace) limit() work {
	each := max(p.commandTime, 1)
	return work{int(maxBatchTime / each), max(firstColdCommands, min(2*p.recentCold(), int(maxColdTime/each)))}
}

// isSlow reports whether an entry may take long enough for short requests to be answered ahead of the rest.
func (p *pace) isSlow(w work) bool { return w.cold > 0 || w.commands > p.limit().commands/4 }

func (q *writeQueue) notePace(applied work, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pace.note(applied, took)
}

// sampleQueued finds out which of the new pipelines are cold. The queue stays open while it waits for the engine.
func (s *shard) sampleQueued() {
	q := &s.writes
	q.mu.Lock()
	wanted := slices.ContainsFunc(q.queued, func(r *Request) bool { return r.warmth == unsampled })
	q.mu.Unlock()
	if !wanted {
		return
	}
	// A failed store ends the term, which empties the queue.
	_ = s.store.View(s.clock.nowMs(), func(step *engine.Step) {
		q.mu.Lock()
		defer q.mu.Unlock()
		for _, r := range q.queued {
			if r.warmth != unsampled {
				continue
			}
			if r.warmth = warm; step.SeemCold(r.decoder.All(r.admitted.Bytes())) {
				r.warmth = cold
			}
		}
	})
}

// takeRequests removes the requests of the next batch from the queue. They
// may change places, because none of them was answered before another was sent.
func (q *writeQueue) takeRequests() ([]*Request, work) {
	s := selection{limit: q.pace.limit(), taken: make([]*Request, 0, len(q.queued))}
	q.queued = slices.DeleteFunc(q.queued, s.take)
	slices.SortStableFunc(s.taken, func(a, b *Request) int { return rank(a) - rank(b) })
	return s.taken, s.total
}

// selection fills one entry.
type selection struct {
	taken        []*Request
	limit, total work
	bytes        int
	outOfTime    bool // a pipeline has been left for the next entry, and others must not pass it
}

// take adds r if it fits. The first always does, though it may be cut.
func (s *selection) take(r *Request) bool {
	if r.warmth == unsampled { // it has only just arrived
		return false
	}
	if len(s.taken) == 0 {
		s.cut(r)
	} else if !s.fits(r) {
		return false
	}
	s.taken, s.bytes = append(s.taken, r), s.bytes+len(r.admitted.Bytes())
	if s.total.commands += r.admitted.Len(); r.warmth == cold {
		s.total.cold += r.admitted.Len()
	}
	return true
}

func (s *selection) cut(r *Request) {
	room := max(s.limit.commands, minPartCommands)
	if r.warmth == cold {
		room = min(room, s.limit.cold)
	}
	if r.admitted.Len() > room && r.isDivisible() {
		r.admitted = r.admitted.Slice(0, room)
	}
}

func (s *selection) fits(r *Request) bool {
	count := r.admitted.Len()
	s.outOfTime = s.outOfTime || s.total.commands+count > s.limit.commands
	return s.bytes+len(r.admitted.Bytes()) <= maxBatchBytes && (!s.outOfTime || r.isShort()) &&
		(r.warmth != cold || s.total.cold+count <= s.limit.cold)
}

// rank puts short requests first, and readers last, where they see what the others have added.
func rank(r *Request) int {
	switch {
	case r.endsInPoll():
		return 2
	case r.isShort():
		return 0
	}
	return 1
}

func (r *Request) isShort() bool { return r.admitted.Len() <= maxPassingCommands }
