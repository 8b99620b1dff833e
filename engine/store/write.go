package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// pointOverheadBytes is what the buffer spends on a change besides its key and value.
	pointOverheadBytes = 80
	// maxPointDeletes is the most keys that a range deletion removes one by one.
	// Range tombstones slow every read of their memtable, so small ranges get none.
	maxPointDeletes = 16
)

// Set stores value under key. It copies key and keeps value, which must never change again.
func (s *Store) Set(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	s.change(key, value)
}

// Delete removes key.
func (s *Store) Delete(key []byte) { s.change(key, nil) }

func (s *Store) change(key, value []byte) {
	old, replaced := s.points.Set(string(key), value)
	s.pendingBytes += cap(value) - cap(old)
	if !replaced {
		s.pendingBytes += len(key) + pointOverheadBytes
	}
}

// DeleteRange removes the keys in [from, to), in a time that does not depend on how many are on disk.
func (s *Store) DeleteRange(from, to []byte) {
	start, end := string(from), string(to)
	if start >= end {
		return
	}
	var doomed []string
	s.points.Ascend(start, func(key string, _ []byte) bool {
		if key < end {
			doomed = append(doomed, key)
		}
		return key < end
	})
	for _, key := range doomed {
		value, _ := s.points.Delete(key)
		s.pendingBytes -= len(key) + cap(value) + pointOverheadBytes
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

// Pending measures the changes that await Commit.
func (s *Store) Pending() (bytes, points, ranges int) {
	return s.pendingBytes, s.points.Len(), s.ranges.Len()
}

// Commit hands the pending changes to Pebble as one batch. A crash keeps all of them or none.
func (s *Store) Commit() error {
	changes := s.pending
	err := s.await(func() error {
		batch := s.db.NewBatchWithSize(s.pendingBytes)
		err := errors.Join(s.addRanges(batch, changes), addPoints(batch, changes))
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		return errors.Join(err, batch.Close())
	})
	if err != nil {
		return s.fail(err)
	}
	s.pending, s.pendingBytes = newPending(), 0
	return nil
}

func addPoints(batch *pebble.Batch, changes pending) (err error) {
	changes.points.Scan(func(key string, value []byte) bool {
		if value == nil {
			err = batch.Delete(lend(key), nil)
		} else {
			err = batch.Set(lend(key), value, nil)
		}
		return err == nil
	})
	return err
}

func (s *Store) addRanges(batch *pebble.Batch, changes pending) error {
	if changes.ranges.Len() == 0 {
		return nil
	}
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	changes.ranges.Scan(func(start, end string) bool {
		err = addRange(batch, it, lend(start), lend(end))
		return err == nil
	})
	return errors.Join(err, it.Close())
}

func addRange(batch *pebble.Batch, it *pebble.Iterator, start, end []byte) error {
	type doomedKey struct {
		key        string
		valueBytes int
	}
	doomed := make([]doomedKey, 0, maxPointDeletes)
	it.SetBounds(start, end)
	for valid := it.First(); valid; valid = it.Next() {
		if len(doomed) == maxPointDeletes {
			return batch.DeleteRange(lend(doomed[0].key), end, nil)
		}
		value := it.LazyValue()
		doomed = append(doomed, doomedKey{string(it.Key()), value.Len()})
	}
	for _, d := range doomed {
		// The size tells compaction how much space it stands to win.
		if err := batch.DeleteSized(lend(d.key), uint32(d.valueBytes), nil); err != nil {
			return err
		}
	}
	return it.Error()
}

// Flush makes everything committed so far durable.
func (s *Store) Flush() error {
	return s.use(func() error { return s.fail(s.await(s.db.Flush)) })
}
