package report

import (
	"fmt"

	"braid/jepsen/chaos/history"
)

// Beyond counts the cases that Braid's own commands gave the checkers.
type Beyond struct {
	Won, Conflicts, UnknownRaces       int
	Acked, Dead, LateAcks, Redelivered int
	Appeared, Cancelled, LateCancels   int
}

// Count adds a stream whose history has been concluded.
func (b *Beyond) Count(stream history.Stream) {
	var dead, appeared int // by the last reading
	taken := map[history.ID]bool{}
	for _, op := range stream.Ops {
		switch {
		case op.Kind == history.Race && op.Uncertain():
			b.UnknownRaces++
		case op.Outcome != history.OK:
		case op.Conflict != nil:
			b.Conflicts++
		case op.Kind == history.Race:
			b.Won++
		case op.Kind == history.Take:
			for _, entry := range op.Entries {
				if taken[entry.ID] {
					b.Redelivered++
				}
				taken[entry.ID] = true
			}
		case op.Kind == history.Ack && stream.Work == history.Jobs:
			b.Acked, b.LateAcks = b.Acked+op.Counter, b.LateAcks+1-op.Counter
		case op.Kind == history.ListDead:
			dead = len(op.Dead)
		case op.Kind == history.Cancel:
			b.Cancelled, b.LateCancels = b.Cancelled+op.Counter, b.LateCancels+1-op.Counter
		case op.Kind == history.Final && stream.Work == history.Timers:
			appeared = len(op.Entries)
		}
	}
	b.Dead, b.Appeared = b.Dead+dead, b.Appeared+appeared
}

// Ran is false for Redis.
func (b Beyond) Ran() bool { return b != Beyond{} }

func (b Beyond) summary() string {
	if !b.Ran() {
		return ""
	}
	return fmt.Sprintf("races: %d won, %d lost; jobs: %d acknowledged, %d dead-lettered; scheduled: %d appeared, %d cancelled; ",
		b.Won, b.Conflicts, b.Acked, b.Dead, b.Appeared, b.Cancelled)
}
