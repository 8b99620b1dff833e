package cluster

import (
	"slices"
	"time"
)

const (
	// maxBatchBytes caps a log entry, unless a single request is larger.
	maxBatchBytes = 1 << 20
	// maxBatchTime is about how long an entry may take to apply, since all other clients wait for it.
	maxBatchTime = 20 * time.Millisecond
	// A request of so few commands may pass the pipelines that wait for time.
	maxPassingCommands = 4
	// minPartCommands keeps a slow pipeline from paying for a commit with each command.
	minPartCommands = 16
	// The pace so far counts for so many commands, against slower ones and against quicker ones. So it
	// follows a turn for the worse at once, and outlasts the lull between two garbage collections.
	paceWeightRising, paceWeightFalling = 128, 2048
	// The pace of cached keys says nothing of pipelines that read from disk, which can be a thousand times slower.
	// An entry takes firstColdCommands of those, or twice as many as any entry has had within coldMemory.
	firstColdCommands = 32
	coldMemory        = time.Second
)

// pace is what the entries applied so far say about the size of the next.
type pace struct {
	commandTime time.Duration // the recent average
	mostCold    int
	mostColdAt  time.Time
}

// load counts an entry's commands, and those of them whose requests seem to read from disk.
type load struct{ commands, cold int }

// notePace records how long an entry took to apply.
func (q *writeQueue) notePace(applied load, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if applied.cold > 0 && applied.cold >= q.recentCold() {
		q.mostCold, q.mostColdAt = applied.cold, time.Now()
	}
	commands, weight := time.Duration(max(applied.commands, 1)), time.Duration(paceWeightFalling)
	// One long command, or a pause of the machine, says little about the commands to come.
	if took = min(took, commands*maxBatchTime/minPartCommands); took > commands*q.commandTime {
		weight = paceWeightRising
	}
	q.commandTime = (took + weight*q.commandTime) / (commands + weight)
}

func (p *pace) recentCold() int {
	if time.Since(p.mostColdAt) > coldMemory {
		return 0
	}
	return p.mostCold
}

// maxCommands is how many one entry has time for.
func (p *pace) maxCommands() int { return int(maxBatchTime / max(p.commandTime, 1)) }

// takeRequests removes the requests of the next batch from the queue. The first always goes, though
// perhaps only in part. Others may change places, because none of them was answered before another was sent.
func (q *writeQueue) takeRequests(readsDisk func(*Request) bool) (taken []*Request, total load) {
	limit := load{q.maxCommands(), max(firstColdCommands, 2*q.recentCold())}
	size, passing := 0, false
	taken = make([]*Request, 0, len(q.queued))
	q.queued = slices.DeleteFunc(q.queued, func(r *Request) bool {
		count, first := r.admitted.Len(), len(taken) == 0
		passing = passing || !first && total.commands+count > limit.commands
		if !first && (size+len(r.admitted.Bytes()) > maxBatchBytes || passing && !r.isShort()) {
			return false
		}
		cold, room := count > minPartCommands && readsDisk(r), max(limit.commands, minPartCommands)
		if cold {
			room = min(room, limit.cold-total.cold)
		}
		if count > room && !first {
			return false
		}
		if count > room && r.isDivisible() {
			r.admitted, count = r.admitted.Slice(0, room), room
		}
		if cold {
			total.cold += count
		}
		taken, size, total.commands = append(taken, r), size+len(r.admitted.Bytes()), total.commands+count
		return true
	})
	slices.SortStableFunc(taken, func(a, b *Request) int { return rank(a) - rank(b) })
	return taken, total
}

// readsDisk is called for a queued request, under the queue's lock.
func (s *shard) readsDisk(r *Request) bool {
	return s.store.WouldReadDisk(r.decoder.All(r.admitted.Bytes()))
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

// isSlow reports whether an entry may take long enough for short requests to be answered ahead of the rest.
func (p *pace) isSlow(l load) bool { return l.cold > 0 || l.commands > p.maxCommands()/4 }
