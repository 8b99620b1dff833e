package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// maxAwaitedPoints go to Pebble within a few milliseconds.
const maxAwaitedPoints = 2 << 10

// Commit hands the pending changes to Pebble as one batch. A crash keeps all of
// them or none. A large batch is finished in the background: until then Get and
// narrow scans look into it, and whatever else reads Pebble or writes to it waits.
func (s *Store) Commit() error {
	if err := s.commit(); err != nil || !s.partial {
		return err
	}
	return s.fail(s.finishParts())
}

func (s *Store) commit() error {
	if err := s.awaitTransit(); err != nil {
		return err
	}
	t := s.depart()
	s.working.Go(func() { s.arrive(t) })
	if t.count > maxAwaitedPoints && !s.partial {
		s.recent = t.recent.emptyTwin()
		return nil
	}
	err := s.awaitTransit()
	if err == nil {
		s.recent = t.recent
	}
	s.recent.reset()
	return err
}

// depart makes the pending changes a transit. The caller provides a new table of recent ones.
func (s *Store) depart() *transit {
	s.dequeue()
	t := &transit{pending: s.pending, recent: s.recent, manyDeletions: s.deletions >= minReclaimedKeys, done: make(chan struct{})}
	t.bytes, t.count, _ = s.Pending()
	s.transit.Store(t)
	if t.manyDeletions {
		s.deletions = 0
	}
	s.pending, s.pendingBytes, s.recent = newPending(), 0, recentChanges{}
	s.newKeys, s.earlyCommits = newKeys{list: s.newKeys.list[:0]}, 0
	s.filter.resetIfFull(t.done)
	return t
}

func (s *Store) arrive(t *transit) {
	if s.fail(s.deliver(t)) == nil {
		s.transit.Store(nil)
		close(t.done)
	}
}

func (s *Store) deliver(t *transit) error {
	batch := s.batch
	if t.bytes > maxKeptBatchBytes || t.count > maxKeptBatchPoints {
		batch = s.db.NewBatchWithSize(t.bytes + t.count*batchEntryBytes)
	}
	defer batch.Reset()
	deleted, err := s.addRanges(batch, t)
	if err != nil {
		return err
	}
	if err := s.addPoints(batch, t); err != nil {
		return err
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	if t.manyDeletions {
		deleted, s.deletedKeys = deleted.union(s.deletedKeys), span{}
	}
	s.reclaimer.note(deleted)
	return nil
}

// addPoints adds the changes in key order, in which Pebble takes them much faster.
func (s *Store) addPoints(batch *pebble.Batch, t *transit) (err error) {
	changes := slices.Grow(slices.Clip(t.recent.list), t.points.Len())
	t.points.Scan(func(key string, value []byte) bool {
		if t.recent.find(key, hashKey(lend(key))) == nil {
			changes = append(changes, change{key, value})
		}
		return true
	})
	var firstDeleted, lastDeleted string
	for c := range inKeyOrder(changes) {
		if c.value == nil {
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
func (s *Store) addRanges(batch *pebble.Batch, t *transit) (deleted span, err error) {
	if t.ranges.Len() == 0 {
		return deleted, nil
	}
	it, err := s.db.NewIter(nil)
	if err != nil {
		return deleted, err
	}
	t.ranges.Scan(func(start, end string) bool {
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
	return s.use(func() error {
		if err := s.awaitTransit(); err != nil {
			return err
		}
		return s.fail(s.await(s.db.Flush))
	})
}
