package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/hashicorp/raft"
)

type logStore interface {
	raft.LogStore
	BytesAfter(index uint64) int64
	DiskBytes() int64
	ActivePath() string
	ReleaseSpares() error
	Uncache(index uint64)
	Scrub(ctx context.Context) error
	Close() error
}

// position identifies a log entry.
type position struct{ Index, Term uint64 }

// compare orders two logs by their last entries, as a voter does.
func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index))
}

// journal is the log, with an outline of it in memory that never waits for the disk.
type journal struct {
	store logStore

	mu    sync.RWMutex
	snap  snapshot
	first uint64     // above last.Index if the log is empty
	last  position   // the snapshot's if the log is empty
	terms []position // where each term begins
	// Of the entries after the snapshot:
	markers        []*raft.Log // those that are not commands
	configurations []configuration
}

// load outlines the stored log, which must continue the snapshot.
func (j *journal) load(snap snapshot, snapshotPath string) error {
	first, last, err := bounds(j.store)
	if err != nil {
		return err
	}
	fresh := journal{store: j.store, snap: snap, first: cmp.Or(first, snap.Index+1), last: snap.position}
	for index := fresh.first; index <= last; index++ {
		var entry raft.Log
		if err := j.store.GetLog(index, &entry); err != nil {
			return err
		}
		if err := fresh.outline(&entry); err != nil {
			return damaged(j.store.ActivePath(), err)
		}
		// Up to the snapshot only terms matter, so the rest of this one is not read.
		if end := min(snap.Index, last); index < end {
			index += uint64(sort.Search(int(end-index), func(i int) bool {
				var later raft.Log
				return j.store.GetLog(index+1+uint64(i), &later) != nil || later.Term != entry.Term
			}))
			fresh.last.Index = index
		}
	}
	if fresh.first != snap.Index+1 && fresh.termAt(snap.Index) != max(snap.Term, 1) {
		return damaged(snapshotPath, fmt.Errorf("entry %d of term %d does not lead into the log (%s), which runs from %d to %d",
			snap.Index, snap.Term, j.store.ActivePath(), first, last))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.snap, j.first, j.last = snap, fresh.first, fresh.last
	j.terms, j.markers, j.configurations = fresh.terms, fresh.markers, fresh.configurations
	return nil
}

func (j *journal) outline(entry *raft.Log) error {
	j.last = position{entry.Index, entry.Term}
	if len(j.terms) == 0 || j.terms[len(j.terms)-1].Term != entry.Term {
		j.terms = append(j.terms, j.last)
	}
	if entry.Type == raft.LogCommand || entry.Index <= j.snap.Index {
		return nil
	}
	j.markers = append(j.markers, &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: slices.Clone(entry.Data)})
	if entry.Type != raft.LogConfiguration {
		return nil
	}
	c, err := decodeConfiguration(entry)
	j.configurations = append(j.configurations, c)
	return err
}

// termAt returns 0 for an entry that is not in the log.
func (j *journal) termAt(index uint64) uint64 {
	if index < j.first || index > j.last.Index {
		return 0
	}
	return j.terms[sort.Search(len(j.terms), func(i int) bool { return j.terms[i].Index > index })-1].Term
}

func (j *journal) marker(index uint64) *raft.Log {
	i, found := slices.BinarySearchFunc(j.markers, index, func(e *raft.Log, index uint64) int { return cmp.Compare(e.Index, index) })
	if !found {
		return nil
	}
	return j.markers[i]
}

// describe gives an entry without the data of a command. Entries that the
// snapshot covers, which are only ever sent, all pass for commands.
func (j *journal) describe(index uint64, entry *raft.Log) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	*entry = raft.Log{Index: index, Term: j.termAt(index), Type: raft.LogCommand}
	if marker := j.marker(index); marker != nil {
		*entry = *marker
	}
	return entry.Term != 0
}

func (j *journal) append(entries []*raft.Log) error {
	if err := j.store.StoreLogs(entries); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, entry := range entries {
		if err := j.outline(entry); err != nil {
			return err
		}
	}
	return nil
}

// cutTail drops the entries from index on, which lies after the snapshot.
func (j *journal) cutTail(index uint64) error {
	j.mu.Lock()
	last := j.last.Index
	j.last = position{index - 1, cmp.Or(j.termAt(index-1), j.snap.Term)}
	j.terms = slices.DeleteFunc(j.terms, func(p position) bool { return p.Index >= index })
	j.markers = slices.DeleteFunc(j.markers, func(e *raft.Log) bool { return e.Index >= index })
	j.configurations = slices.DeleteFunc(j.configurations, func(c configuration) bool { return c.Index >= index })
	j.mu.Unlock()
	return j.store.DeleteRange(index, last)
}

// cutHead drops the entries before index, which the snapshot covers.
func (j *journal) cutHead(index uint64) error {
	j.mu.Lock()
	first := j.first
	j.first = max(first, index)
	for len(j.terms) > 1 && j.terms[1].Index <= index {
		j.terms = j.terms[1:]
	}
	j.mu.Unlock()
	if index <= first {
		return nil
	}
	return j.store.DeleteRange(first, index-1)
}

// erase empties the stored log. A call to load must follow.
func (j *journal) erase() error {
	first, last, err := bounds(j.store)
	if err != nil || last == 0 {
		return err
	}
	return j.store.DeleteRange(first, last)
}

func (j *journal) snapshot() snapshot {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.snap
}

// snapshotAt describes the log up to index, which lies after the current snapshot.
func (j *journal) snapshotAt(index uint64) snapshot {
	j.mu.RLock()
	defer j.mu.RUnlock()
	snap := j.snap
	snap.position = position{index, j.termAt(index)}
	for _, c := range j.configurations {
		if c.Index <= index {
			snap.Configuration = c
		}
	}
	return snap
}

func (j *journal) setSnapshot(snap snapshot) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.snap = snap
	j.markers = slices.DeleteFunc(j.markers, func(e *raft.Log) bool { return e.Index <= snap.Index })
	j.configurations = slices.DeleteFunc(j.configurations, func(c configuration) bool { return c.Index <= snap.Index })
}

func (j *journal) firstIndex() uint64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.first
}

func (j *journal) lastPosition() position {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.last
}

// holds reports whether a committed entry is in the log or behind the snapshot.
func (j *journal) holds(p position) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return p.Index <= j.snap.Index || j.termAt(p.Index) == p.Term
}

// latest returns the configuration in force, which may not have committed.
func (j *journal) latest() configuration {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if n := len(j.configurations); n > 0 {
		return j.configurations[n-1]
	}
	return j.snap.Configuration
}

// skipMarkers advances index over what gives the machine nothing to do, up to limit.
func (j *journal) skipMarkers(index, limit uint64) uint64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	for index = max(index, j.snap.Index); index < limit && j.marker(index+1) != nil; {
		index++
	}
	return index
}
