package store

// A scan looks into a transit while that is quicker than waiting for it.
const maxRecalledBytes, maxSearched = 128 << 10, 1 << 20

// transit is changes on their way to Pebble. Nobody alters them.
type transit struct {
	pending
	recent        recentChanges
	bytes, count  int
	manyDeletions bool
	done          chan struct{}
	searched      int // changes that scans have looked at
}

// awaitTransit returns once Pebble has all that has been committed.
func (s *Store) awaitTransit() error {
	if t := s.transit.Load(); t != nil {
		select {
		case <-t.done:
		case <-s.failed:
		}
	}
	return s.Err()
}

// recall makes the changes in transit within [from, to) pending again, so that a scan sees them
// whether Pebble has them or not. If they are many, it waits for Pebble instead.
func (s *Store) recall(from, to string) error {
	t := s.transit.Load()
	if t == nil {
		return s.Err()
	}
	changes, few := t.changesIn(from, to)
	if !few {
		return s.awaitTransit()
	}
	for _, c := range changes {
		if _, superseded := s.find(c.key); !superseded {
			s.points.Set(c.key, c.value)
			s.pendingBytes += len(c.key) + cap(c.value)
		}
	}
	return s.Err()
}

// changesIn lists the points within [from, to), newest first, if they are few and no deleted range reaches there.
func (t *transit) changesIn(from, to string) (changes []change, few bool) {
	t.searched += len(t.recent.list)
	few = t.searched <= maxSearched
	t.ranges.Descend(to, func(start, end string) bool {
		few = few && (start == to || end <= from)
		return start == to
	})
	bytes := 0
	take := func(key string, value []byte) bool {
		if from <= key && key < to {
			changes = append(changes, change{key, value})
			bytes += len(key) + len(value)
			few = few && bytes <= maxRecalledBytes
		}
		return few && key < to
	}
	for i := 0; few && i < len(t.recent.list); i++ {
		take(t.recent.list[i].key, t.recent.list[i].value)
	}
	t.points.Ascend(from, take)
	t.searched += len(changes)
	return changes, few
}
