package store

import (
	"errors"
	"io"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"
	"github.com/tidwall/btree"
)

// pending holds changes that Pebble has not seen. A point is newer than any range around it.
type pending struct {
	points *btree.Map[string, []byte] // nil value: deleted
	ranges *btree.Map[string, string] // deleted, from start to end; disjoint
}

func newPending() pending {
	return pending{new(btree.Map[string, []byte]), new(btree.Map[string, string])}
}

// borrow views b as a string, for a look-up that does not keep it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// lend views s as bytes that nobody may change.
func lend(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// rangeOver finds the deleted range that holds key.
func (p pending) rangeOver(key string) (start, end string, found bool) {
	p.ranges.Descend(key, func(s, e string) bool {
		start, end, found = s, e, key < e
		return false
	})
	return start, end, found
}

// Reader reads the store, pending changes included. The bytes that it hands to
// a visitor are valid during that call only, and must not be changed.
type Reader struct {
	pending
	base  pebble.Reader
	store *Store
	live  bool // not a snapshot
}

// lookUp returns key's value, or nil if it has none, where that is known without asking Pebble.
func (r *Reader) lookUp(key []byte) (value []byte, known bool) {
	if !r.live {
		return r.find(borrow(key))
	}
	s, hash := r.store, hashKey(key)
	if s.filter.excludes(key, hash) {
		return nil, true
	}
	s.dequeue()
	if value, known = r.findUnder(&s.recent, borrow(key), hash); !known {
		if t := s.transit.Load(); t != nil {
			return t.findUnder(&t.recent, borrow(key), hash)
		}
	}
	return value, known
}

// Knows reports whether Get would answer for key without asking Pebble.
func (r *Reader) Knows(key []byte) bool {
	_, known := r.lookUp(key)
	return known
}

func (p pending) find(key string) (value []byte, changed bool) {
	if value, changed = p.points.Get(key); !changed {
		_, _, changed = p.rangeOver(key)
	}
	return value, changed
}

func (p pending) findUnder(newer *recentChanges, key string, hash uint64) (value []byte, changed bool) {
	if c := newer.find(key, hash); c != nil {
		return c.value, true
	}
	return p.find(key)
}

// Get passes key's value to visit, if there is one.
func (r *Reader) Get(key []byte, visit func(value []byte)) (found bool, err error) {
	if value, known := r.lookUp(key); known {
		if value != nil {
			visit(value)
		}
		return value != nil, nil
	}
	compactions := r.store.compactions.Load()
	value, closer, err := r.base.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		if r.live && !r.store.filter.knows(key) {
			return false, r.store.fail(r.store.filter.learn(r.base))
		}
		return false, nil
	}
	if err != nil {
		return false, r.store.fail(err)
	}
	// Pebble passes an unreadable blob off as an empty value, and tells only when it is released.
	if len(value) == 0 {
		if err := closer.Close(); err != nil {
			return false, r.store.fail(err)
		}
	} else {
		defer func() { err = r.store.endRead(closer, compactions) }() // visit may panic
	}
	if len(value) >= minBlobBytes {
		r.store.reclaimer.noteLongRead(key)
	}
	visit(value)
	return true, nil
}

// endRead releases what a read has held. After a compaction that may be the last use of many tables, whose
// blocks Pebble then evicts five at a time, yielding in between. A busy shard must not wait for that.
func (s *Store) endRead(held io.Closer, compactionsAtStart uint64) error {
	if s.compactions.Load() == compactionsAtStart {
		return s.fail(held.Close())
	}
	s.working.Go(func() { _ = s.fail(held.Close()) })
	return nil
}

// Direction is the order of a scan.
type Direction bool

// The directions.
const (
	Ascending  Direction = false
	Descending Direction = true
)

func (d Direction) before(a, b string) bool {
	if d == Descending {
		return a > b
	}
	return a < b
}

// Scan visits the keys in [from, to) until visit returns false. visit may set
// or delete the keys that it has been shown.
func (r *Reader) Scan(from, to []byte, d Direction, visit func(key, value []byte) bool) (err error) {
	if borrow(from) >= borrow(to) {
		return nil
	}
	if r.live {
		r.store.sortIn()
		if err := r.store.recall(borrow(from), borrow(to)); err != nil {
			return err
		}
	}
	compactions := r.store.compactions.Load()
	it, err := r.base.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return r.store.fail(err)
	}
	defer func() { err = r.store.fail(errors.Join(err, it.Error(), r.store.endRead(it, compactions))) }()

	first, next := it.First, it.Next
	point := pointCursor{points: r.points, from: string(from), to: string(to), direction: d}
	if d == Descending {
		first, next = it.Last, it.Prev
		point.seek(point.to, false)
	} else {
		point.seek(point.from, true)
	}
	stored := r.skipDeleted(it, first(), d)
	for (stored || point.valid) && it.Error() == nil {
		if stored && (!point.valid || d.before(borrow(it.Key()), point.key)) {
			value, err := it.ValueAndErr()
			if err != nil || !visit(it.Key(), value) {
				return err
			}
			stored = r.skipDeleted(it, next(), d)
			continue
		}
		if point.value != nil && !visit(lend(point.key), point.value) {
			return nil
		}
		if stored && borrow(it.Key()) == point.key {
			stored = r.skipDeleted(it, next(), d)
		}
		point.seek(point.key, false)
	}
	return nil
}

// skipDeleted moves it out of any range whose deletion is pending.
func (r *Reader) skipDeleted(it *pebble.Iterator, valid bool, d Direction) bool {
	for valid {
		start, end, deleted := r.rangeOver(borrow(it.Key()))
		switch {
		case !deleted:
			return true
		case d == Descending:
			valid = it.SeekLT(lend(start))
		default:
			valid = it.SeekGE(lend(end))
		}
	}
	return false
}

// pointCursor seeks afresh at each step, so the tree may change under it.
type pointCursor struct {
	points    *btree.Map[string, []byte]
	from, to  string
	direction Direction

	valid bool
	key   string
	value []byte
}

func (c *pointCursor) seek(pivot string, inclusive bool) {
	c.valid = false
	take := func(key string, value []byte) bool {
		if key == pivot && !inclusive {
			return true
		}
		c.key, c.value, c.valid = key, value, c.from <= key && key < c.to
		return false
	}
	if c.direction == Descending {
		c.points.Descend(pivot, take)
	} else {
		c.points.Ascend(pivot, take)
	}
}
