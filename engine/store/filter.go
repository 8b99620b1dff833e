package store

import (
	"errors"
	"hash/maphash"
	"math/bits"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// filterKeysPerWord is the load at which about one absent key in thirty passes.
	filterKeysPerWord = 8
	// A filter starts at a size that the processor's cache holds, and grows at half of that load.
	firstFilterWords, filterGrowth = 256 << 10, 8
	// filterFillKeys is how many stored keys the filter learns for each look-up that it could not spare.
	filterFillKeys = 256
)

var hashSeed = maphash.MakeSeed()

func hashKey(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

// filter is a Bloom filter of all keys, pending ones included. It spares the
// look-up of a key that does not exist, which costs Pebble a search in every
// level. It is not stored: it starts out knowing only new keys, and learns the
// others in key order, as misses show that it is wanted.
type filter struct {
	words    []uint64
	maxWords int
	knownTo  []byte // it knows the keys before this one
	complete bool
	// learnsAfter, if set, closes once Pebble has the keys that the last reset forgot.
	learnsAfter <-chan struct{}
	// Deleted keys stay in it, so it starts afresh when keys passes limit.
	keys, limit int
	// queued hashes are added in one loop, so that their cache misses overlap.
	queued []uint64
	// expected hashes await Prefetch. seen keeps the compiler from dropping its loads.
	expected []uint64
	seen     uint64
}

// Expect names a key that is about to be looked up, for Prefetch.
func (s *Store) Expect(key []byte) { s.filter.expected = append(s.filter.expected, hashKey(key)) }

// Prefetch brings what the filter knows of the expected keys into the processor's cache.
func (s *Store) Prefetch() {
	f := s.filter
	var seen uint64
	for _, hash := range f.expected {
		word, _ := f.locate(hash)
		seen |= *word
	}
	f.expected, f.seen = f.expected[:0], seen
}

func newFilter(bytes int64) *filter {
	f := &filter{maxWords: int(max(bytes/8, 1))}
	f.restart(min(f.maxWords, firstFilterWords))
	return f
}

func (f *filter) restart(words int) {
	if words != len(f.words) {
		f.words = make([]uint64, words)
	}
	// Even if it is new: or each page would fault twice, when it is read and when it is written.
	clear(f.words)
	f.knownTo, f.complete, f.keys, f.limit = nil, false, 0, filterKeysPerWord*words
}

// locate keeps all of a key's bits in one word, for one cache miss.
func (f *filter) locate(h uint64) (word *uint64, mask uint64) {
	mask = 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63) | 1<<(h>>24&63)
	return &f.words[(h>>32)*uint64(len(f.words))>>32], mask
}

func (f *filter) add(hash uint64) {
	const maxQueued = 256
	if f.queued = append(f.queued, hash); len(f.queued) == maxQueued {
		f.addQueued()
	}
}

func (f *filter) addQueued() {
	for _, hash := range f.queued {
		word, mask := f.locate(hash)
		f.keys += min(bits.OnesCount64(mask&^*word), 1)
		*word |= mask
	}
	f.queued = f.queued[:0]
}

func (f *filter) knows(key []byte) bool { return f.complete || borrow(key) < borrow(f.knownTo) }

func (f *filter) excludes(key []byte, hash uint64) bool {
	f.addQueued()
	word, mask := f.locate(hash)
	return *word&mask != mask && f.knows(key)
}

// learn reads the next few keys of db.
func (f *filter) learn(db pebble.Reader) error {
	if f.learnsAfter != nil {
		select {
		case <-f.learnsAfter:
		default:
			return nil
		}
	}
	it, err := db.NewIter(nil)
	if err != nil {
		return err
	}
	valid := it.SeekGE(f.knownTo)
	for n := 0; valid && n < filterFillKeys; n, valid = n+1, it.Next() {
		f.add(hashKey(it.Key()))
	}
	if f.addQueued(); valid {
		f.knownTo = append(f.knownTo[:0], it.Key()...)
	} else if it.Error() == nil {
		f.complete, f.limit = true, max(filterKeysPerWord*len(f.words), 2*f.keys)
	}
	return errors.Join(it.Error(), it.Close())
}

func (f *filter) isFull() bool {
	if f.addQueued(); len(f.words) < f.maxWords {
		return f.keys > len(f.words)*filterKeysPerWord/2
	}
	return f.complete && f.keys > f.limit
}

// resetIfFull must be called only when Pebble will have every change once delivered closes.
func (f *filter) resetIfFull(delivered <-chan struct{}) {
	if f.isFull() {
		f.restart(min(filterGrowth*len(f.words), f.maxWords))
		f.learnsAfter = delivered
	}
}
