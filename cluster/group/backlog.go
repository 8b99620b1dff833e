package group

import "time"

func (g *Group) noteApplyTime(took time.Duration) {
	// One long entry says little about those behind it.
	const weight, longest = 16, maxUnappliedTime / 8
	g.replayTime.Add(int64(took))
	average := g.entryTime.Load()
	g.entryTime.Store(average + (int64(min(took, longest))-average)/weight)
}

// trailsFar reports whether a follower must apply some of what has committed before it takes more.
func (g *Group) trailsFar(commit uint64) bool {
	applied, store := g.applied.Load(), g.log.store
	if store.BytesAfter(applied)-store.BytesAfter(commit) > maxUnappliedBytes {
		return true
	}
	// Raft's own entries never reach the machine, so an idle one may seem to trail.
	return g.applying.running() && time.Duration((int64(commit)-int64(applied))*g.entryTime.Load()) > maxUnappliedTime
}
