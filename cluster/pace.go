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
)

// notePace records how long b's commands took to apply. Those that must read from disk take twenty times the usual.
func (q *writeQueue) notePace(b *batch, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	commands, weight := time.Duration(max(b.commands, 1)), time.Duration(paceWeightFalling)
	// One long command, or a pause of the machine, says little about the commands to come.
	if took = min(took, commands*maxBatchTime/minPartCommands); took > commands*q.commandTime {
		weight = paceWeightRising
	}
	q.commandTime = (took + weight*q.commandTime) / (commands + weight)
}

// maxCommands is how many one entry has time for. It is called under q.mu.
func (q *writeQueue) maxCommands() int { return int(maxBatchTime / max(q.commandTime, 1)) }

// partSize is how many of a request's remaining commands to queue at once.
func (q *writeQueue) partSize(remaining int) int {
	if remaining <= minPartCommands {
		return remaining
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(remaining, max(q.maxCommands(), minPartCommands))
}

// takeRequests removes the requests of the next batch from the queue, and counts their commands. The first always
// goes. Others may change places, because none of them was answered before another was sent.
func (q *writeQueue) takeRequests() (taken []*Request, commands int) {
	size, maxCommands, passing := 0, q.maxCommands(), false
	taken = make([]*Request, 0, len(q.queued))
	q.queued = slices.DeleteFunc(q.queued, func(r *Request) bool {
		count, bytes := r.admitted.Len(), len(r.admitted.Bytes())
		if len(taken) > 0 {
			passing = passing || commands+count > maxCommands
			if size+bytes > maxBatchBytes || passing && !r.isShort() {
				return false
			}
		}
		taken, size, commands = append(taken, r), size+bytes, commands+count
		return true
	})
	slices.SortStableFunc(taken, func(a, b *Request) int { return rank(a) - rank(b) })
	return taken, commands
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

// isSlow reports whether so many commands take long enough for short requests to be answered ahead of them.
func (q *writeQueue) isSlow(commands int) bool { return commands > q.maxCommands()/4 }
