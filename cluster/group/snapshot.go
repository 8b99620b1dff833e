package group

import (
	"math"
	"time"

	"braid/internal/wake"
)

// absenceTime is how long a replica that has stopped answering is expected
// back soon, as after a restart.
const absenceTime = 30 * time.Second

// snapshot records that the machine has durably applied the log up to a position.
type snapshot struct {
	position
	Configuration configuration
	// Applied is the least that the machine's own index can be. It can be short of
	// Index, since not every entry is a command.
	Applied uint64
	// Ceiling is the most that it was in the last checkpoint installed, which may run ahead of the log.
	Ceiling uint64
	Pending installStep `json:",omitempty"`
}

// maintain takes snapshots and gives back disk space.
func (g *Group) maintain() {
	var before int64
	for wake.Await(g.ctx, g.snapshotDue, g.tuning.tidyInterval) {
		now := g.replayBytes.Load()
		restsWithEnough := now == before && now >= g.tuning.snapshotBytes/64
		if g.compact(g.needsSnapshot(now) || restsWithEnough, false) != nil {
			return
		}
		before = now
		g.expireIncoming()
	}
}

func (g *Group) needsSnapshot(replayBytes int64) bool {
	limit := g.tuning.snapshotBytes
	if machine, ok := g.config.Machine.(WriteBackMachine); ok && time.Duration(g.replayTime.Load()) < maxReplayTime {
		limit = min(max(limit, logPerDirtyByte*machine.DirtyBytes()), maxSnapshotDelay*limit)
	}
	return replayBytes >= limit
}

// Snapshot syncs the machine and gives back all the log that no replica which is present needs.
func (g *Group) Snapshot() error {
	if !g.enter() {
		return ErrStopped
	}
	defer g.running.Done()
	if err := g.compact(true, true); err != nil {
		return err
	}
	return g.failOn(g.log.store.ReleaseSpares())
}

func (g *Group) compact(takeSnapshot, tight bool) error {
	g.snapshotting.Lock()
	defer g.snapshotting.Unlock()
	if g.ctx.Err() != nil {
		return ErrStopped
	}
	if takeSnapshot {
		if err := g.takeSnapshot(); err != nil {
			return g.failOn(err)
		}
	}
	// The snapshot's own entry stays, for the next append to refer to.
	keep := g.log.snapshot().Index
	if t := g.tenure.Load(); t != nil {
		keep = min(keep, t.firstNeeded(tight))
	} else if needed := g.keep.Load(); !tight && g.canKeep(needed, g.tuning.absentBytes) {
		keep = min(keep, needed) // in case this replica leads next
	}
	return g.failOn(g.log.cutHead(keep))
}

func (g *Group) takeSnapshot() error {
	g.replayBytes.Store(0)
	g.replayTime.Store(0)
	index := g.reached()
	if g.config.HoldsLog != nil && g.config.HoldsLog() {
		return nil
	}
	if index <= g.log.snapshot().Index {
		return nil
	}
	snap := g.log.snapshotAt(index)
	snap.Applied = g.config.Machine.AppliedIndex()
	if err := g.config.Machine.Sync(); err != nil {
		return err
	}
	return g.saveSnapshot(snap)
}

// canKeep reports whether the log still continues from index, within limitBytes.
// Index 0 stands for a replica whose progress is unknown.
func (g *Group) canKeep(index uint64, limitBytes int64) bool {
	return (index == 0 || index+1 >= g.log.firstIndex()) && g.log.store.BytesAfter(index) <= limitBytes
}

// firstNeeded returns the oldest entry that is to be kept for a follower. With
// tight, those that are away get nothing.
func (t *tenure) firstNeeded(tight bool) uint64 {
	g, first := t.instance.group, uint64(math.MaxUint64)
	t.each(func(f *follower) {
		p := f.read()
		limit := max(g.tuning.laggingBytes, 2*p.checkpointBytes)
		switch {
		case p.present():
		case tight:
			return
		case time.Since(p.contact) > absenceTime && time.Since(t.began) > absenceTime:
			limit = g.tuning.absentBytes
		}
		if needed := max(p.match, p.installIndex); g.canKeep(needed, limit) {
			first = min(first, needed)
		}
	})
	return first
}
