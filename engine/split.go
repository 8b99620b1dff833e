package engine

import "braid/slots"

// A shard splits by being copied whole. The original then keeps the lower part of
// its range, and the copy the upper. Both go on from one stamp, so WATCH tokens
// stay good, and both keep all timers, of which the other's are stale.

// KeepBelow gives up the slots from at on, if the shard has some on either side.
func (s *Step) KeepBelow(at slots.Slot) {
	if c := &s.call; c.owns(at) && at > c.owned.First {
		c.giveUp(slots.Range{First: at, Last: c.owned.Last})
		c.owned.Last = at - 1
	}
}

// keepFrom gives up the slots below at, if the shard has some on either side.
func (k *keyspace) keepFrom(at slots.Slot) {
	if k.owns(at) && at > k.owned.First {
		k.giveUp(slots.Range{First: k.owned.First, Last: at - 1})
		k.owned.First = at
	}
}

// giveUp deletes the keys of some slots, at a cost that does not depend on how many there are. Their
// objects' records go with them: only a cluster of one shard, which never splits, renames across slots.
func (k *keyspace) giveUp(lost slots.Range) {
	k.evictNewcomers()
	k.saveDirty()
	for _, o := range k.objects {
		if lost.Contains(o.slot) {
			k.detach(o)
			o.evicted()
		}
	}
	for _, space := range []byte{spaceKeys, spaceObjects} {
		k.store.DeleteRange(appendSpace(nil, lost.First, space), appendSpace(nil, lost.Last+1, space))
	}
	for slot := lost.First; slot <= lost.Last; slot++ {
		if k.keysIn(slot) > 0 {
			counts := k.changeCounts(slot)
			k.totalKeys -= int64(counts[countOfKeys])
			k.timers.live -= counts[countOfTimers]
			clear(counts)
		}
	}
	k.epoch++
}
