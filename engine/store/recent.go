package store

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
)

// change sets a key, or deletes it if value is nil.
type change struct {
	key   string
	value []byte
}

// queuedChange waits for others, so that their cache misses in recentChanges overlap.
type queuedChange struct {
	change
	hash uint64
}

// recentChanges is a hash table of the latest changes. Most reach Commit without
// having been scanned, and so never pay for a place in a tree. Unlike a map it
// takes a hash that is already known, and is quick to empty.
type recentChanges struct {
	list  []change
	slots []uint64 // the low half of a hash, then 1 + an index into list; 0 is free
	// prefetched keeps the compiler from dropping the loads of prefetch.
	prefetched uint64
}

const minRecentSlots = 16

// slotFor returns the slot that has key, or else the free one where it belongs.
func (r *recentChanges) slotFor(key string, hash uint32) *uint64 {
	for i := hash; ; i++ {
		slot := &r.slots[int(i)&(len(r.slots)-1)]
		if *slot == 0 || uint32(*slot>>32) == hash && r.list[uint32(*slot)-1].key == key {
			return slot
		}
	}
}

func (r *recentChanges) prefetch(queued []queuedChange) {
	var seen uint64
	for i := range queued {
		seen |= r.slots[int(uint32(queued[i].hash))&(len(r.slots)-1)]
	}
	r.prefetched = seen
}

func (r *recentChanges) find(key string, hash uint64) *change {
	if slot := *r.slotFor(key, uint32(hash)); slot != 0 {
		return &r.list[uint32(slot)-1]
	}
	return nil
}

// add takes a key that is not in the table.
func (r *recentChanges) add(c change, hash uint64) {
	r.list = append(r.list, c)
	*r.slotFor(c.key, uint32(hash)) = hash<<32 | uint64(len(r.list))
	if 2*len(r.list) <= len(r.slots) {
		return
	}
	old := r.slots
	r.slots = make([]uint64, 4*len(old))
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := int(slot >> 32)
		for r.slots[i&(len(r.slots)-1)] != 0 {
			i++
		}
		r.slots[i&(len(r.slots)-1)] = slot
	}
}

// emptyTwin returns a table with room for as many changes.
func (r *recentChanges) emptyTwin() recentChanges {
	return recentChanges{list: make([]change, 0, len(r.list)+len(r.list)/8), slots: make([]uint64, len(r.slots))}
}

func (r *recentChanges) reset() {
	const maxKeptChanges = 256 << 10
	if len(r.list) > len(r.slots)/16 && len(r.list) <= maxKeptChanges { // as many are likely to follow
		clear(r.slots)
	} else {
		r.slots = make([]uint64, minRecentSlots)
	}
	clear(r.list)
	if r.list = r.list[:0]; cap(r.list) > maxKeptChanges {
		r.list = nil
	}
}

// inKeyOrder yields changes by key. They lie scattered, so it fetches them in groups, whose cache misses overlap.
func inKeyOrder(changes []change) iter.Seq[change] {
	return func(yield func(change) bool) {
		order := make([]uint64, len(changes)) // an item's low half is the index
		for i := range order {
			order[i] = uint64(i)
		}
		sortFrom(changes, order, 0)
		var group [64]change
		for items := range slices.Chunk(order, len(group)) {
			for i, item := range items {
				group[i] = changes[uint32(item)]
			}
			prefetchEnds(group[:len(items)])
			for _, c := range group[:len(items)] {
				if !yield(c) {
					return
				}
			}
		}
	}
}

//go:noinline
func prefetchEnds(changes []change) (sum byte) {
	for _, c := range changes {
		if n := len(c.key); n > 0 {
			sum += c.key[0] + c.key[n-1]
		}
		if n := len(c.value); n > 0 {
			sum += c.value[0] + c.value[n-1]
		}
	}
	return sum
}

// sortByHighHalf is a radix sort, for all but short lists.
func sortByHighHalf(items []uint64) {
	const minRadixItems = 256
	if len(items) < minRadixItems {
		slices.Sort(items)
		return
	}
	from, to := items, make([]uint64, len(items))
	for shift := 32; shift < 64; shift += 8 { // an even number of passes ends in items
		var starts [257]int
		for _, item := range from {
			starts[int(byte(item>>shift))+1]++
		}
		for digit := range 256 {
			starts[digit+1] += starts[digit]
		}
		for _, item := range from {
			start := &starts[byte(item>>shift)]
			to[*start] = item
			*start++
		}
		from, to = to, from
	}
}

// digitsAt reads four bytes of key as a number, with zeros past its end.
func digitsAt(key string, depth int) uint64 {
	if depth+4 <= len(key) {
		return uint64(binary.BigEndian.Uint32(lend(key)[depth:]))
	}
	var digits [4]byte
	copy(digits[:], key[min(depth, len(key)):])
	return uint64(binary.BigEndian.Uint32(digits[:]))
}

// sortFrom sorts keys that agree in their first depth bytes. It takes four bytes
// at a time as a number, which is several times faster than comparing strings.
func sortFrom(changes []change, order []uint64, depth int) {
	const fewKeys, maxDepth = 4, 32
	if len(order) <= fewKeys || depth == maxDepth {
		slices.SortFunc(order, func(a, b uint64) int { return strings.Compare(changes[uint32(a)].key, changes[uint32(b)].key) })
		return
	}
	for i, item := range order {
		order[i] = digitsAt(changes[uint32(item)].key, depth)<<32 | uint64(uint32(item))
	}
	sortByHighHalf(order)
	for len(order) > 0 {
		alike := 1
		for alike < len(order) && order[alike]>>32 == order[0]>>32 {
			alike++
		}
		if alike > 1 {
			sortFrom(changes, order[:alike], depth+4)
		}
		order = order[alike:]
	}
}
