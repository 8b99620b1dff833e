package cluster

import (
	"slices"
	"sync/atomic"
	"time"

	"braid/cluster/group"
)

const (
	// maxClockSkew is how far a leader's clock may be from its peers'.
	maxClockSkew = 2 * time.Second
	// contactTime is how recently a follower must have answered to count as present.
	contactTime = 600 * time.Millisecond
	// jumpSettleTime after a jump, the clocks have been compared by newer answers alone.
	jumpSettleTime = contactTime + 2*tickTime
)

// clock is the wall clock that stamps log entries. It notices its own jumps, so
// that a bad reading reaches no entry before the peers have been asked.
type clock struct {
	wall       func() time.Time
	started    time.Time
	settleTime time.Duration
	originMs   atomic.Int64 // the wall clock's idea of started
	settled    atomic.Int64 // time since started at which the last jump has settled
}

func newClock(wall func() time.Time, slack time.Duration) *clock {
	c := &clock{wall: wall, started: time.Now(), settleTime: jumpSettleTime + slack}
	c.originMs.Store(wall().UnixMilli())
	return c
}

func (c *clock) nowMs() int64 {
	before := time.Since(c.started)
	now := c.wall().UnixMilli()
	origin := now - before.Milliseconds()
	if shift := time.Duration(origin-c.originMs.Load()) * time.Millisecond; shift.Abs() > maxClockSkew/2 {
		// A pause between the two readings looks like a jump, and is none.
		if after := time.Since(c.started); after-before < maxClockSkew/4 {
			c.settled.Store(int64(after + c.settleTime))
			c.originMs.Store(origin)
		}
	}
	return now
}

func (c *clock) justJumped() bool {
	settled := c.settled.Load()
	return settled != 0 && int64(time.Since(c.started)) < settled
}

// checkClock holds requests back if the other voters agree with each other on the time, and not with this node.
func (s *shard) checkClock() {
	offsets := clockOffsets(s.group.Members(), s.group.State().Leader)
	s.skewed.Store(isOutlier(0, offsets))
}

// clockOffsets returns how far ahead of the leader's the clocks of the present voters are, bar some.
func clockOffsets(members []group.Replica, except ...group.Member) (offsets []time.Duration) {
	for _, m := range members {
		if m.Voter && !slices.Contains(except, m.Member) && time.Since(m.LastContact) < contactTime {
			offsets = append(offsets, m.ClockOffset)
		}
	}
	return offsets
}

// isOutlier reports whether two or more other clocks agree, and own is far from them all.
func isOutlier(own time.Duration, others []time.Duration) bool {
	for _, other := range others {
		if (other-own).Abs() <= maxClockSkew || (other-others[0]).Abs() > maxClockSkew {
			return false
		}
	}
	return len(others) >= 2
}
