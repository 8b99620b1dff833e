package stream

import (
	"bytes"
	"math"
	"slices"
)

// filing indexes pending runs by the time at which they fall due. No wait is shorter than
// RedeliverMs, so a run is filed only at that age, and one that is acknowledged sooner never is.
type filing struct {
	// filedTo is a key of Group.byAge. The runs up to it have been filed, and no others.
	filedTo [2*wordBytes + idBytes]byte
	retries table // due time, turn and bound: runs that go to a reader
	doomed  table // the same: runs that have had their last delivery, or whose entries are gone
	places  table // bound: the run's key in one of the two
}

// fate is where a row is filed. All rows of a filed run have the same.
type fate struct {
	dueMs  int64
	doomed bool
}

func (p *groupPlan) fateOf(run Run, row Row, gone map[ID]bool) fate {
	f := fate{doomed: gone[row.ID] || p.MaxDeliveries > 0 && row.Deliveries >= p.MaxDeliveries}
	switch {
	case !f.doomed && (p.RedeliverMs == 0 || row.Deliveries == math.MaxInt64): // the latter is XNACK FATAL
		f.dueMs = NeverMs
	case run.Consumer() != Nobody:
		f.dueMs = after(run.DeliveredMs(), p.waitMs(row.Deliveries))
	}
	return f
}

// filingMs is when the run with that key of Group.byAge is to be filed.
func (p *groupPlan) filingMs(byAge []byte) int64 {
	switch released := ageClass(byAge) == 0; {
	case released && (p.RedeliverMs > 0 || p.MaxDeliveries > 0):
		return 0
	case released || p.RedeliverMs == 0:
		return NeverMs
	}
	return after(int64(word(byAge, 0)-1), p.RedeliverMs)
}

func (p *groupPlan) hasFiled(byAge []byte) bool { return bytes.Compare(byAge, p.filedTo[:]) <= 0 }

// planRun sees to a new run.
func (g *Group) planRun(run Run) {
	if _, _, byAge := run.keys(); g.plan.hasFiled(byAge[:]) {
		g.file(run, nil)
	} else {
		g.wakeBy(g.plan.filingMs(byAge[:]))
	}
}

func (g *Group) nextUnfiled() (byAge []byte, dueMs int64) {
	var from [len(g.plan.filedTo) + 1]byte
	copy(from[:], g.plan.filedTo[:])
	if next, found := g.byAge.ceiling(from[:]); found {
		return next.key, g.plan.filingMs(next.key)
	}
	return nil, NeverMs
}

// FileRuns files the runs that have reached their age.
func (g *Group) FileRuns(nowMs int64, effort *Effort) {
	for *effort > 0 {
		byAge, dueMs := g.nextUnfiled()
		if dueMs > nowMs {
			return
		}
		copy(g.plan.filedTo[:], byAge)
		*effort -= Effort(g.file(g.run(byAge[2*wordBytes:]), nil))
	}
}

// file splits a run that is not filed by the fates of its rows, files the parts, and returns about how many there are.
func (g *Group) file(run Run, gone map[ID]bool) (parts int) {
	p := g.plan
	if g.changed(); g.isOrphan(run) {
		return 1
	}
	for parts = 1; ; parts++ {
		f, n := p.fateOf(run, run.row(0), gone), 1
		for n < run.Len() && p.fateOf(run, run.row(n), gone) == f {
			n++
		}
		if n == run.Len() {
			g.place(run, f)
			return parts
		}
		lower, upper := run.split(n)
		g.shrinkRun(upper, n)
		g.storeRun(lower)
		g.place(lower, f)
		run = g.run(upper.bound.appendKey(nil))
	}
}

func (g *Group) place(run Run, f fate) {
	if f.dueMs == NeverMs {
		return
	}
	p, key := g.plan, run.bound.appendKey(dueKey(f.dueMs, word(run.trailer(), turnWord)))
	if f.doomed {
		p.doomed.put(key, nil)
	} else {
		p.retries.put(key, nil)
	}
	p.places.put(key[2*wordBytes:], key)
	g.wakeBy(f.dueMs)
}

func (p *groupPlan) unfile(bound []byte) {
	if key, found := p.places.get(bound); found {
		p.retries.delete(key)
		p.doomed.delete(key)
		p.places.delete(bound)
	}
}

// Redelivers reports whether g's policy gives pending entries to readers.
func (g *Group) Redelivers() bool { return g.plan != nil && g.plan.RedeliverMs > 0 }

// HasRetries reports whether filed runs are due for a reader.
func (g *Group) HasRetries(nowMs int64) bool { return g.plan.retries.firstDueMs(0) <= nowMs }

// NeedsRedeliver is false if Redeliver would neither offer nor change anything.
func (g *Group) NeedsRedeliver(nowMs int64) bool {
	_, filingMs := g.nextUnfiled()
	retryMs := g.plan.retries.firstDueMs(0)
	return min(filingMs, retryMs) <= nowMs || retryMs < g.plan.dueMs
}

// Redeliver offers the entries that are due, longest overdue first, until take refuses one.
// It returns the rows of those taken, for Assign. effort bounds the work besides that.
func (g *Group) Redeliver(nowMs int64, effort Effort, take func(Entry) bool) (taken []Row) {
	p, filingEffort := g.plan, effort
	g.FileRuns(nowMs, &filingEffort)
	var spoilt []ID // the bounds of runs with rows that no reader can have
	var gone map[ID]bool
	finder := g.stream.Finder()
	p.retries.ascend(nil, func(key, _ []byte) bool {
		if int64(word(key, 0)) > nowMs || effort <= 0 {
			return false
		}
		run := g.run(key[2*wordBytes:])
		if g.isOrphan(run) {
			spoilt, effort = append(spoilt, run.bound), effort-1
			return true
		}
		for row := range run.Rows(ID{}, MaxID) {
			switch fields := finder.Fields(row.ID); {
			case fields == nil:
				if gone == nil {
					gone = map[ID]bool{}
				}
				gone[row.ID], spoilt, effort = true, append(spoilt, run.bound), effort-1
			case take(Entry{row.ID, fields}):
				taken = append(taken, row)
			default:
				return false
			}
		}
		return true
	})
	for _, bound := range slices.Compact(spoilt) {
		key := bound.appendKey(nil)
		p.unfile(key)
		g.file(g.run(key), gone)
	}
	if effort <= 0 { // a reader that blocks now must be woken for the rest
		g.wakeBy(nowMs)
	}
	// If the clock has stepped back, the agenda may have passed what is no longer due.
	g.wakeBy(p.retries.firstDueMs(nowMs + 1))
	return taken
}

// DoomedRows returns some rows that are due and that no reader will get. They are the caller's to acknowledge.
func (g *Group) DoomedRows(nowMs int64, effort *Effort) []Row {
	for p := g.plan; *effort > 0 && p.doomed.firstDueMs(0) <= nowMs; *effort-- {
		first, _ := p.doomed.ceiling(nil)
		bound := first.key[2*wordBytes:]
		if run := g.run(bound); !g.isOrphan(run) {
			return slices.Collect(run.Rows(ID{}, MaxID))
		}
		p.unfile(bound)
		g.changed()
	}
	return nil
}
