package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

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
	for _, item := range keyOrder(s.recent.list) {
		c := s.recent.list[uint32(item)]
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

// HoldsSpace reports whether enough deletions are pending that a Commit would free disk space.
func (s *Store) HoldsSpace() bool { return s.ranges.Len() > 0 || s.deletions >= minReclaimedKeys }

// Commit hands the pending changes to Pebble as one batch. A crash keeps all of them or none.
func (s *Store) Commit() error {
	if err := s.commit(); err != nil || !s.partial {
		return err
	}
	return s.fail(s.finishParts())
}

func (s *Store) commit() error {
	s.dequeue()
	var deleted span
	err := s.await(func() (err error) {
		batch := s.batch
		if bytes, points, _ := s.Pending(); bytes > maxKeptBatchBytes || points > maxKeptBatchPoints {
			batch = s.db.NewBatchWithSize(bytes + points*batchEntryBytes)
		}
		defer batch.Reset()
		if deleted, err = s.addRanges(batch); err != nil {
			return err
		}
		if err := s.addPoints(batch); err != nil {
			return err
		}
		return batch.Commit(pebble.NoSync)
	})
	if err != nil {
		return s.fail(err)
	}
	s.pending, s.pendingBytes = newPending(), 0
	s.newKeys, s.earlyCommits = newKeys{list: s.newKeys.list[:0]}, 0
	s.recent.reset()
	s.filter.resetIfFull()
	if s.deletions >= minReclaimedKeys {
		deleted, s.deletedKeys, s.deletions = deleted.union(s.deletedKeys), span{}, 0
	}
	s.reclaimer.note(deleted)
	return nil
}

// addPoints adds the changes in key order, in which Pebble takes them much faster.
func (s *Store) addPoints(batch *pebble.Batch) (err error) {
	changes := s.recent.list
	s.points.Scan(func(key string, value []byte) bool {
		if s.recent.find(key, hashKey(lend(key))) == nil {
			changes = append(changes, change{key, value})
		}
		return true
	})
	s.recent.list = changes // for reset to clear
	var firstDeleted, lastDeleted string
	for _, item := range keyOrder(changes) {
		if c := changes[uint32(item)]; c.value == nil {
			firstDeleted, lastDeleted = cmp.Or(firstDeleted, c.key), c.key
			err = batch.Delete(lend(c.key), nil)
		} else {
			err = batch.Set(lend(c.key), c.value, nil)
		}
		if err != nil {
			return err
		}
	}
	if lastDeleted != "" {
		s.deletedKeys = s.deletedKeys.union(span{firstDeleted, lastDeleted + "\x00"})
	}
	return nil
}

// addRanges returns the span of the ranges that held much.
func (s *Store) addRanges(batch *pebble.Batch) (deleted span, err error) {
	if s.ranges.Len() == 0 {
		return deleted, nil
	}
	it, err := s.db.NewIter(nil)
	if err != nil {
		return deleted, err
	}
	s.ranges.Scan(func(start, end string) bool {
		var large bool
		if large, err = addRange(batch, it, lend(start), lend(end)); large {
			deleted = deleted.union(span{start, end})
		}
		return err == nil
	})
	return deleted, errors.Join(err, it.Close())
}

func addRange(batch *pebble.Batch, it *pebble.Iterator, start, end []byte) (large bool, err error) {
	type doomedKey struct {
		key        string
		valueBytes int
	}
	doomed, doomedBytes := make([]doomedKey, 0, maxPointDeletes), 0
	it.SetBounds(start, end)
	for valid := it.First(); valid; valid = it.Next() {
		if len(doomed) == maxPointDeletes {
			return true, batch.DeleteRange(lend(doomed[0].key), end, nil)
		}
		value := it.LazyValue()
		doomed = append(doomed, doomedKey{string(it.Key()), value.Len()})
		doomedBytes += value.Len()
	}
	for _, d := range doomed {
		// The size tells compaction how much space it stands to win.
		if err := batch.DeleteSized(lend(d.key), uint32(d.valueBytes), nil); err != nil {
			return false, err
		}
	}
	return doomedBytes >= minBlobBytes, it.Error()
}

// Flush makes everything committed so far durable.
func (s *Store) Flush() error {
	return s.use(func() error { return s.fail(s.await(s.db.Flush)) })
}
