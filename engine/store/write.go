package store

import "slices"

const (
	// batchEntryBytes is about what a batch spends on a change besides its key and value.
	batchEntryBytes = 8
	// Keys and short values are copied into shared blocks, to spare the collector.
	arenaBlockBytes, maxArenaItemBytes = 32 << 10, 1 << 10
	maxQueuedChanges                   = 128
	// maxPointDeletes is the most keys that a range deletion removes one by one.
	// Range tombstones slow every read of their memtable, so small ranges get none.
	maxPointDeletes = 16
	// The memory of a batch up to this size is reused. A larger one may itself become a memtable.
	maxKeptBatchBytes, maxKeptBatchPoints = 8 << 20, 32 << 10
)

// Set stores value under key. It copies key and keeps value, which must never change again.
func (s *Store) Set(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	s.change(key, value)
}

// SetCopy is Set for a value that the caller goes on using.
func (s *Store) SetCopy(key, value []byte) { s.Set(key, s.clone(value)) }

// Delete removes key.
func (s *Store) Delete(key []byte) {
	s.change(key, nil)
	s.deletions++
}

func (s *Store) clone(b []byte) []byte {
	if len(b) > maxArenaItemBytes {
		return slices.Clone(b)
	}
	if len(b) > cap(s.arena)-len(s.arena) {
		s.arena = make([]byte, 0, arenaBlockBytes)
	}
	start := len(s.arena)
	s.arena = append(s.arena, b...)
	return s.arena[start:len(s.arena):len(s.arena)]
}

func (s *Store) change(key, value []byte) {
	hash := hashKey(key)
	if value != nil {
		s.filter.add(hash)
	}
	if len(value) >= minBlobBytes {
		s.compression.note(value)
	}
	s.pendingBytes += len(key) + cap(value)
	s.queued = append(s.queued, queuedChange{change{borrow(s.clone(key)), value}, hash})
	// A long value may supersede another, whose memory is wanted at once.
	if len(s.queued) == maxQueuedChanges || len(value) > maxArenaItemBytes {
		s.dequeue()
	}
}

// dequeue moves the queued changes to the recent ones, where they can be found.
func (s *Store) dequeue() {
	s.recent.prefetch(s.queued)
	for _, q := range s.queued {
		if c := s.recent.find(q.key, q.hash); c != nil {
			s.forget(c.value)
			c.value = q.value
		} else {
			s.recent.add(q.change, q.hash)
		}
	}
	clear(s.queued)
	s.queued = s.queued[:0]
}

// forget accounts for a pending value that has been superseded. A short one still takes its room in the arena.
func (s *Store) forget(value []byte) {
	if cap(value) > maxArenaItemBytes {
		s.pendingBytes -= cap(value)
	}
}

// sortIn moves the recent changes to the tree, where scans and snapshots see them.
func (s *Store) sortIn() {
	if s.dequeue(); len(s.recent.list) == 0 {
		return
	}
	for c := range inKeyOrder(s.recent.list) {
		old, _ := s.points.Set(c.key, c.value)
		s.forget(old)
	}
	s.recent.reset()
}

// DeleteRange removes the keys in [from, to), in a time that does not depend on how many are on disk.
func (s *Store) DeleteRange(from, to []byte) {
	start, end := string(from), string(to)
	if start >= end {
		return
	}
	s.sortIn()
	var doomed []string
	s.points.Ascend(start, func(key string, _ []byte) bool {
		if key < end {
			doomed = append(doomed, key)
		}
		return key < end
	})
	for _, key := range doomed {
		value, _ := s.points.Delete(key)
		s.forget(value)
	}

	doomed = doomed[:0]
	s.ranges.Descend(end, func(otherStart, otherEnd string) bool {
		if otherEnd < start {
			return false
		}
		doomed = append(doomed, otherStart)
		start, end = min(start, otherStart), max(end, otherEnd)
		return true
	})
	for _, key := range doomed {
		s.ranges.Delete(key)
	}
	s.ranges.Set(start, end)
}

// Pending measures the changes that await Commit. bytes counts their keys and values only.
func (s *Store) Pending() (bytes, points, ranges int) {
	return s.pendingBytes, s.points.Len() + len(s.recent.list) + len(s.queued), s.ranges.Len()
}

// MaxMemtableBytes is the most that Options.MemtableBytes should be.
const MaxMemtableBytes = 32 << 20

// FillsOwnMemtable reports whether Pebble would take the pending changes as a memtable of their own.
// It does so past half of a memtable; the margin is for superseded values, which Pending counts.
func (s *Store) FillsOwnMemtable() bool {
	const skipListNodeBytes = 180
	bytes, points, _ := s.Pending()
	return bytes+points*skipListNodeBytes > MaxMemtableBytes*11/16
}

// HoldsSpace reports whether enough deletions are pending that a Commit would free disk space.
func (s *Store) HoldsSpace() bool { return s.ranges.Len() > 0 || s.deletions >= minReclaimedKeys }
