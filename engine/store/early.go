package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Each early commit lists its keys in a record between these two. The next
// Commit deletes the lists, so one that Open finds names keys that are ahead of
// the rest of the store.
const earlyListsFrom, earlyListsTo = "\xffearly", "\xffearlz"

// maxEarlyCommits between two Commits bounds the work that a crash leaves to Open.
const maxEarlyCommits = 64

var errMalformedList = errors.New("malformed list of keys committed early")

// newKeys is what SetNew has set since the last commit of either kind.
type newKeys struct {
	list  []byte // each key after its length
	bytes int    // of keys and values
}

func eachListed(list []byte, visit func(key []byte)) error {
	for len(list) > 0 {
		size, n := binary.Uvarint(list)
		if n <= 0 || size > uint64(len(list)-n) {
			return errMalformedList
		}
		visit(list[n:][:size])
		list = list[n:][size:]
	}
	return nil
}

// SetNew is Set for a key that has never existed, which CommitEarly may take.
func (s *Store) SetNew(key, value []byte) {
	s.Set(key, value)
	s.newKeys.list = append(binary.AppendUvarint(s.newKeys.list, uint64(len(key))), key...)
	s.newKeys.bytes += len(key) + cap(value)
}

// MostlyNew reports whether CommitEarly may run, and would take most of what is pending.
func (s *Store) MostlyNew() bool {
	return !s.partial && s.earlyCommits < maxEarlyCommits && s.newKeys.bytes > s.pendingBytes/2
}

// CommitEarly frees memory by handing Pebble only the keys of SetNew. They do not
// count as committed: after a crash before the next Commit, Open deletes them.
func (s *Store) CommitEarly() error {
	if err := s.awaitTransit(); err != nil {
		return err
	}
	s.dequeue()
	var changes []change
	err := eachListed(s.newKeys.list, func(key []byte) {
		// Under a pending range deletion, a key must wait for it.
		if _, _, covered := s.rangeOver(borrow(key)); !covered {
			if value := s.takePending(key); value != nil {
				changes = append(changes, change{borrow(key), value})
			}
		}
	})
	if err != nil {
		return s.fail(err)
	}
	s.recent.dropTaken()

	listKey := binary.BigEndian.AppendUint16([]byte(earlyListsFrom), uint16(s.earlyCommits))
	err = s.await(func() error {
		batch := s.batch
		if s.newKeys.bytes > maxKeptBatchBytes { // which it would reach by doubling
			batch = s.db.NewBatchWithSize(s.newKeys.bytes + len(s.newKeys.list) + (len(changes)+8)*batchEntryBytes)
		}
		defer batch.Reset()
		for c := range inKeyOrder(changes) {
			if err := batch.Set(lend(c.key), c.value, nil); err != nil {
				return err
			}
		}
		if err := batch.Set(listKey, s.newKeys.list, nil); err != nil {
			return err
		}
		return batch.Commit(pebble.NoSync)
	})
	if err != nil {
		return s.fail(err)
	}
	s.change(listKey, nil)
	s.newKeys = newKeys{list: s.newKeys.list[:0]}
	s.earlyCommits++
	return nil
}

// takePending removes key's pending change, and returns its value, if any.
func (s *Store) takePending(key []byte) []byte {
	value, found := s.points.Delete(borrow(key))
	if c := s.recent.find(borrow(key), hashKey(key)); c != nil {
		s.forget(value)
		value, found, *c = c.value, true, change{}
	}
	if found {
		s.pendingBytes -= len(key) + cap(value)
	}
	return value
}

// dropTaken closes the gaps that takePending has left.
func (r *recentChanges) dropTaken() {
	kept := slices.DeleteFunc(r.list, func(c change) bool { return c.key == "" })
	r.list, r.slots = kept[:0], make([]uint64, minRecentSlots)
	for _, c := range kept {
		r.add(c, hashKey(lend(c.key)))
	}
}

// undoEarlyCommits deletes the keys that no Commit has followed.
func (s *Store) undoEarlyCommits() error {
	var lists []change
	err := s.Scan([]byte(earlyListsFrom), []byte(earlyListsTo), Ascending, func(key, list []byte) bool {
		lists = append(lists, change{string(key), bytes.Clone(list)})
		return true
	})
	if err != nil {
		return err
	}
	for _, list := range lists {
		if err := eachListed(list.value, s.Delete); err != nil {
			return s.Damaged(err)
		}
		s.Delete(lend(list.key))
		if err := s.Commit(); err != nil {
			return err
		}
	}
	return nil
}
