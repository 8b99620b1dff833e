package engine

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"braid/engine/inspect"
	"braid/engine/store"
	"braid/engine/stream"
	"braid/slots"
)

const (
	// MaxShownGroups is how many of a shard's groups a Census follows by name.
	MaxShownGroups = 100
	// MaxShownNameBytes is the longest name that a Census keeps whole.
	MaxShownNameBytes = 128

	// Effort is counted in steps of a scan. A record also costs one for each effortBytes of it.
	effortBytes  = 512
	lookUpEffort = 16
)

// GroupFigures describe one consumer group. A long name is cut, and completed by its hash.
type GroupFigures struct {
	Stream, Group string
	inspect.Backlog

	place groupPlace
}

// groupPlace finds a group again, in bounded space however long its names are.
type groupPlace struct {
	recordKey      string
	object, number uint64
}

// GroupTotals add up a whole shard.
type GroupTotals struct {
	Streams int64 `json:"streams"`
	Groups  int64 `json:"groups"`
	Lag     int64 `json:"lag"`
	Pending int64 `json:"pending"`
}

// Census counts a shard's consumer groups, a bounded part at a time, so that it
// finds even those that nothing has touched since the node started.
type Census struct {
	// Shown has every group, or if there are too many, those found to be worst.
	// Its figures are as of the last Survey, which replaces the slice.
	Shown []GroupFigures
	// Totals come from the last complete round, which began at TotalsMs; 0 before the first.
	Totals   GroupTotals
	TotalsMs int64

	round censusRound
}

type censusRound struct {
	beganMs   int64
	totals    GroupTotals
	nextKey   []byte // nil at the start
	nextGroup []byte // nil unless the stream at nextKey is partly counted
}

// Survey updates the groups that c shows, and carries its round on for about
// effort steps. It reads a snapshot, and so does not hold up the shard.
func (e *Engine) Survey(c *Census, nowMs int64, effort int) error {
	// Unlike saveDirty, Sync lets log entries in between.
	if e.DirtyBytes() > maxPendingBytes {
		if err := e.Sync(); err != nil {
			return err
		}
	}
	var snapshot *store.Snapshot
	s := survey{nowMs: nowMs, found: map[groupPlace]GroupFigures{}}
	err := e.locked(func(k *keyspace) {
		k.saveDirty()
		snapshot, s.owned = k.store.Snapshot(), k.owned
	})
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return readSnapshot(snapshot, func(r *store.Reader) {
		s.reader = r
		for _, shown := range c.Shown {
			s.revisit(shown)
		}
		if c.round.nextKey == nil {
			c.round = censusRound{beganMs: nowMs}
		}
		s.effort = effort
		if s.advance(&c.round); c.round.nextKey == nil {
			c.Totals, c.TotalsMs = c.round.totals, c.round.beganMs
		}
		c.Shown = s.worst()
	})
}

// survey is one call of Survey. It is the stream.Store of the stream at hand, of which reads use Load alone.
type survey struct {
	stream.Store
	reader *store.Reader
	owned  slots.Range
	nowMs  int64
	effort int
	found  map[groupPlace]GroupFigures

	head   object
	stream stream.Stream
}

func (s *survey) Load(key stream.Key, decode func([]byte) (stream.Page, error)) stream.Page {
	page := readStreamPage(s.head.recordReader(s.reader), key, decode)
	s.effort -= lookUpEffort + page.MemoryBytes()/effortBytes
	return page
}

// open makes a key's record the one at hand, and reports whether it is a live stream of this shard.
func (s *survey) open(key, record []byte) (name []byte, isStream bool) {
	d := decoder(record)
	name = d.name(key[keyPrefixBytes:])
	s.head, s.stream = object{slot: CursorSlot(readCursor(key))}, stream.Stream{}
	if s.head.decodeHead(&d) != &streamType || s.head.expired(s.nowMs) || !s.owned.Contains(s.head.slot) {
		return name, false
	}
	must(s.stream.Decode(s, d))
	return name, true
}

// revisit measures a group again, if it still exists.
func (s *survey) revisit(f GroupFigures) {
	key := []byte(f.place.recordKey)
	_, err := s.reader.Get(key, func(record []byte) {
		_, isStream := s.open(key, record)
		if isStream && s.head.id == f.place.object &&
			s.head.recordReader(s.reader).view(streamPageKey(stream.Key{Space: f.place.number}), func([]byte) {}) {
			s.measure(&f, s.stream.GroupByNumber(f.place.number))
		}
	})
	must(err)
}

// advance counts keys until the effort is spent, or the round is over.
func (s *survey) advance(round *censusRound) {
	from, firstGroup := round.nextKey, round.nextGroup
	if round.nextKey, round.nextGroup = nil, nil; from == nil {
		from = []byte{spaceKeys}
	}
	must(s.reader.Scan(from, []byte{spaceKeys + 1}, store.Ascending, func(key, record []byte) bool {
		if !bytes.Equal(key, from) {
			firstGroup = nil
		}
		if s.effort > 0 {
			if name, isStream := s.open(key, record); isStream {
				round.nextGroup = s.countStream(&round.totals, key, name, firstGroup)
			}
			if s.effort -= 1 + len(record)/effortBytes; round.nextGroup == nil {
				return true
			}
		}
		round.nextKey = bytes.Clone(key)
		return false
	}))
}

// countStream counts the groups of the stream at hand from first on, and at least one. It returns the next, if any is left.
func (s *survey) countStream(totals *GroupTotals, key, name, first []byte) (next []byte) {
	if first == nil {
		totals.Streams++
	}
	var f GroupFigures
	for groupName, g := range s.stream.GroupsFrom(first) {
		if f.place.recordKey == "" {
			f.Stream, f.place.recordKey, f.place.object = shownName(name), string(key), s.head.id
		} else if s.effort <= 0 {
			return bytes.Clone(groupName)
		}
		f.Group, f.place.number = shownName(groupName), g.Number()
		s.measure(&f, g)
		totals.Groups, totals.Lag, totals.Pending = totals.Groups+1, totals.Lag+f.Lag, totals.Pending+f.Pending
	}
	return nil
}

func (s *survey) measure(f *GroupFigures, g *stream.Group) {
	f.Backlog = inspect.BacklogOf(&s.stream, g, s.nowMs)
	if s.found[f.place] = *f; len(s.found) >= 8*MaxShownGroups {
		kept := s.worst()
		clear(s.found)
		for _, f := range kept {
			s.found[f.place] = f
		}
	}
}

// worst gives half its places to the oldest pending entries, and the rest to the largest backlogs.
func (s *survey) worst() []GroupFigures {
	all := make([]GroupFigures, 0, len(s.found))
	for _, f := range s.found {
		all = append(all, f)
	}
	byBacklog := func(a, b GroupFigures) int {
		// Ties go to the older group, so that the choice is steady.
		return cmp.Or(cmp.Compare(b.Lag+b.Pending, a.Lag+a.Pending), cmp.Compare(a.place.object, b.place.object), cmp.Compare(a.place.number, b.place.number))
	}
	slices.SortFunc(all, func(a, b GroupFigures) int {
		return cmp.Or(cmp.Compare(b.OldestPendingMs, a.OldestPendingMs), byBacklog(a, b))
	})
	if len(all) <= MaxShownGroups {
		return all
	}
	slices.SortFunc(all[MaxShownGroups/2:], byBacklog)
	return slices.Clone(all[:MaxShownGroups])
}

func shownName(name []byte) string {
	if len(name) <= MaxShownNameBytes {
		return string(name)
	}
	sum := sha256.Sum256(name)
	return fmt.Sprintf("%s...%x", name[:MaxShownNameBytes], sum[:8])
}
