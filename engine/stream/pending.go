package stream

import (
	"bytes"
	"iter"
	"math/bits"
)

func (g *Group) run(bound []byte) Run {
	value, _ := g.runs.get(bound)
	return Run{idAt(bound), value}
}

// runFrom returns the only run that could hold id, orphaned or not. Past the last run, that is an empty one.
func (g *Group) runFrom(id ID) Run {
	var key [idBytes]byte
	next, found := g.runs.ceiling(id.appendKey(key[:0]))
	if !found {
		return Run{bound: MaxID}
	}
	return Run{idAt(next.key), next.value}
}

func (g *Group) addRun(r Run) {
	if g.storeRun(r); g.plan != nil {
		g.planRun(r)
	}
}

func (g *Group) storeRun(r Run) {
	byID, byConsumer, byAge := r.keys()
	g.runs.put(byID[:], r.value)
	g.byConsumer.put(byConsumer[:], nil)
	g.byAge.put(byAge[:], nil)
	g.noteRun(byAge[:])
}

func (g *Group) deleteRun(r Run) {
	byID, byConsumer, byAge := r.keys()
	g.runs.delete(byID[:])
	g.byConsumer.delete(byConsumer[:])
	g.byAge.delete(byAge[:])
	if g.plan != nil {
		g.plan.unfile(byID[:])
	}
}

// shrinkRun stores a run that has lost rows.
func (g *Group) shrinkRun(r Run, lost int) {
	if r.Len() == 0 {
		g.deleteRun(r)
		return
	}
	if halved := bits.Len(uint(r.Len())) < bits.Len(uint(r.Len()+lost)); halved {
		r.value = bytes.Clone(r.value) // a straggler must not keep its whole batch in memory
	}
	var key [idBytes]byte
	g.runs.put(r.bound.appendKey(key[:0]), r.value)
}

func (g *Group) isOrphan(r Run) bool {
	if g.orphans == 0 || r.Len() == 0 || r.Consumer() == Nobody {
		return false
	}
	_, found := g.ConsumerByNumber(r.Consumer())
	return !found
}

// Find returns id's pending row and its run, if it has one.
func (g *Group) Find(id ID) (Run, Row, bool) {
	run := g.runFrom(id)
	i, found := run.search(id)
	if !found || g.isOrphan(run) {
		return Run{}, Row{}, false
	}
	return run, run.row(i), true
}

// Runs yields the runs that may have rows between from and to, in the order of
// their IDs. Here and in the other iterators, g must not change meanwhile.
func (g *Group) Runs(from, to ID) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var key [idBytes]byte
		g.runs.ascend(from.appendKey(key[:0]), func(bound, value []byte) bool {
			run := Run{idAt(bound), value}
			return !to.Less(run.id(0)) && (g.isOrphan(run) || yield(run))
		})
	}
}

// RunsOf is Runs for one consumer.
func (g *Group) RunsOf(consumer uint64, from, to ID) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var key [wordBytes + idBytes]byte
		g.byConsumer.ascend(from.appendKey(appendWord(key[:0], consumer)), func(key, _ []byte) bool {
			if word(key, 0) != consumer {
				return false
			}
			run := g.run(key[wordBytes:])
			return !to.Less(run.id(0)) && yield(run)
		})
	}
}

// RunsByAge yields released runs in the order of their release, then the others, oldest first.
func (g *Group) RunsByAge() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		g.byAge.ascend(nil, func(key, _ []byte) bool {
			run := g.run(key[2*wordBytes:])
			return g.isOrphan(run) || yield(run)
		})
	}
}

// OldestDeliveryMs is when the longest-idle row that a consumer holds was delivered.
func (g *Group) OldestDeliveryMs() (ms int64, found bool) {
	const afterReleased = 1 // see timeWord
	g.byAge.ascend(appendWord(nil, afterReleased), func(key, _ []byte) bool {
		run := g.run(key[2*wordBytes:])
		ms, found = run.DeliveredMs(), !g.isOrphan(run)
		return !found
	})
	return ms, found
}

// Rows yields the pending rows between from and to, each with its run.
func (g *Group) Rows(from, to ID) iter.Seq2[Run, Row] {
	return func(yield func(Run, Row) bool) {
		for run := range g.Runs(from, to) {
			for row := range run.Rows(from, to) {
				if !yield(run, row) {
					return
				}
			}
		}
	}
}

// PendingBounds returns the first and last pending IDs, if there are any.
func (g *Group) PendingBounds() (first, last ID) {
	for run := range g.Runs(ID{}, MaxID) {
		first = run.id(0)
		break
	}
	g.runs.descend(func(_, value []byte) bool {
		run := Run{value: value}
		last = run.id(run.Len() - 1)
		return g.isOrphan(run)
	})
	return first, last
}

// removal takes rows off the pending list, storing each run once for all its neighbouring IDs.
type removal struct {
	group    *Group
	run      Run
	from     ID // run is the only one between this and its bound
	open     bool
	isOrphan bool
	removed  int
}

func (r *removal) remove(id ID) (wasPending bool) {
	if !r.open || id.Less(r.from) || r.run.bound.Less(id) {
		r.finish()
		r.run, r.from, r.open = r.group.runFrom(id), id, true
		r.isOrphan = r.group.isOrphan(r.run)
	}
	i, found := r.run.search(id)
	if found {
		r.run.delete(i)
		r.removed++
	}
	return found && !r.isOrphan
}

func (r *removal) finish() {
	if r.removed > 0 {
		r.group.countRows(r.run.Consumer(), -r.removed)
		r.group.shrinkRun(r.run, r.removed)
		r.group.changed()
	}
	r.open, r.removed = false, 0
}

// Acknowledge removes the pending rows of ids, and returns how many there were.
func (g *Group) Acknowledge(ids ...ID) (count int) {
	r := removal{group: g}
	for _, id := range ids {
		if r.remove(id) {
			g.stream.released(id)
			g.stream.noteAcknowledged(id)
			count++
		}
	}
	r.finish()
	return count
}

// Assign makes rows pending for a consumer, or for Nobody, replacing any rows
// that their IDs have. They count as delivered in the order given.
func (g *Group) Assign(rows []Row, consumer uint64, deliveredMs int64) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n-1].ID.Less(rows[n].ID) {
			n++
		}
		g.assignAscending(rows[:n], consumer, max(deliveredMs, 0))
		rows = rows[n:]
	}
}

func (g *Group) assignAscending(rows []Row, consumer uint64, deliveredMs int64) {
	if g.runFrom(rows[0].ID).Len() > 0 {
		r := removal{group: g}
		for _, row := range rows {
			r.remove(row.ID)
		}
		r.finish()
	}
	g.countRows(consumer, len(rows))
	g.lastTurn++
	for len(rows) > 0 {
		n := min(len(rows), maxRunRows)
		if next, found := g.makeRoom(rows[0].ID); found {
			for next.Less(rows[n-1].ID) {
				n--
			}
		}
		g.addRun(newRun(rows[:n], consumer, deliveredMs, g.lastTurn))
		rows = rows[n:]
	}
	g.changed()
}

// makeRoom splits the run, if any, that reaches across id, which is not pending. It returns the next pending ID.
func (g *Group) makeRoom(id ID) (next ID, found bool) {
	for {
		run := g.runFrom(id)
		if run.Len() == 0 {
			return ID{}, false
		}
		below, _ := run.search(id)
		if below == 0 {
			return run.id(0), true
		}
		lower, upper := run.split(below)
		g.shrinkRun(upper, below)
		g.addRun(lower)
	}
}
