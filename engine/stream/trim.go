package stream

import (
	"iter"
	"math"
	"slices"
)

// References says what removing an entry does about the groups that refer to it.
type References uint8

// The policies.
const (
	KeepReferences   References = iota // its pending rows stay
	DeleteReferences                   // its pending rows go too
	OnlyAcknowledged                   // it stays, unless every group has read and acknowledged it
)

// Trim says which entries to remove from the front of a stream.
type Trim struct {
	ByID        bool
	MinID       ID  // if ByID
	MaxLen      int // if not
	Approximate bool
	Limit       int // on the entries removed; 0 is none
	References  References
}

func (t *Trim) takesWholeNodesOnly() bool { return t.Approximate && t.References == KeepReferences }

// Trim removes entries and returns how many. If none, the header needs no saving.
func (s *Stream) Trim(t *Trim) (removed int) {
	length := s.length
	if t.ByID && s.emptied != nil && s.emptied.last.Less(t.MinID) {
		s.emptied = nil
		s.store.HeaderChanged()
	}
	if length == 0 || t.takesWholeNodesOnly() && !t.ByID && length-t.MaxLen < s.nodes.refs[0].entries {
		return 0
	}
	last := *s.nodes.lastLeaf()
	s.trimNodes(t)
	if t.ByID && !last.last.Less(t.MinID) && (s.length == 0 || s.nodes.lastLeaf().first != last.first) {
		emptied := last
		s.emptied = &emptied
	}
	return length - s.length
}

// trimNodes goes node by node like Redis, though it takes any number of whole nodes in one step.
func (s *Stream) trimNodes(t *Trim) {
	length, limit := s.length, math.MaxInt
	if t.Limit > 0 {
		limit = t.Limit
	}
	if t.References == KeepReferences && !t.Approximate {
		if end := s.excessEnd(t, 0); end > 0 {
			s.remove(0, end)
		}
		return
	}
	spared, largestNode := 0, 0 // every entry below rank spared is pending
	for at := 0; at < s.length; {
		if end := s.skipHeld(t, at, limit-(length-s.length)); end > at {
			if spared == at {
				spared = end
			}
			at, largestNode = end, max(largestNode, s.extras.held.largestNode)
			continue
		}
		allowed := min(limit-(length-s.length), s.length-at)
		wholeEnd := s.wholeNodesEnd(t, at)
		if end := s.nodeStart(s.firstSpared(t, at, min(wholeEnd, at+allowed))); end > at {
			s.trim(t, at, end)
			continue
		}
		node, _ := s.nodeIndex().at(at)
		if t.takesWholeNodesOnly() || node.entries > allowed {
			break
		}
		isExcess := at+node.entries <= wholeEnd
		largestNode = max(largestNode, node.entries)
		if at = s.trimWithin(t, at, at+node.entries); !isExcess {
			break
		}
		if t.References == OnlyAcknowledged && at > 0 && !s.undelivered(s.idOf(at-1)) {
			spared = at
		}
	}
	s.noteHeld(spared, largestNode)
}

// excessEnd is the rank up to which t wants entries gone, once the first `spared` have been passed over.
func (s *Stream) excessEnd(t *Trim, spared int) int {
	if t.ByID {
		return s.Rank(t.MinID)
	}
	return min(spared+s.length-t.MaxLen, s.length)
}

// wholeNodesEnd is excessEnd for whole nodes. A node's last ID counts even if it has been deleted.
func (s *Stream) wholeNodesEnd(t *Trim, spared int) int {
	if t.ByID {
		_, start := s.nodeIndex().seek(t.MinID)
		return start
	}
	return s.excessEnd(t, spared)
}

// nodeStart rounds a rank down to the edge of a node.
func (s *Stream) nodeStart(rank int) int {
	if rank <= 0 || rank == s.length {
		return rank
	}
	_, start := s.nodeIndex().at(rank)
	return start
}

// trimWithin trims among ranks lo to hi-1, and returns where to go on.
func (s *Stream) trimWithin(t *Trim, lo, hi int) int {
	if t.References == OnlyAcknowledged && s.undelivered(s.idOf(lo)) {
		return s.length
	}
	for lo < min(hi, s.excessEnd(t, lo)) {
		if end := s.firstSpared(t, lo, min(hi, s.excessEnd(t, lo))); end > lo {
			s.trim(t, lo, end)
			hi -= end - lo
		} else {
			lo++
		}
	}
	return hi
}

// firstSpared is the first rank from lo to hi-1 whose entry t must leave, or hi.
func (s *Stream) firstSpared(t *Trim, lo, hi int) int {
	if t.References == OnlyAcknowledged && lo < hi {
		return s.firstReferenced(lo, hi)
	}
	return hi
}

func (s *Stream) firstReferenced(lo, hi int) int {
	from := s.idOf(lo)
	for _, g := range s.Groups() {
		if hi = min(hi, max(lo, s.RankAfter(g.lastDelivered))); hi > lo {
			for id := range g.pendingEntries(from, s.idOf(hi-1)) {
				hi = s.Rank(id)
				break
			}
		}
		if hi == lo {
			break
		}
	}
	return hi
}

// pendingEntries yields the pending IDs between from and to whose entries exist.
func (g *Group) pendingEntries(from, to ID) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		finder := g.stream.Finder()
		for _, row := range g.Rows(from, to) {
			if finder.Fields(row.ID) != nil && !yield(row.ID) {
				return
			}
		}
	}
}

func (s *Stream) trim(t *Trim, lo, hi int) {
	if t.References == DeleteReferences && s.GroupCount() > 0 {
		from, to := s.idOf(lo), s.idOf(hi-1)
		for _, g := range s.Groups() {
			g.Acknowledge(slices.Collect(g.pendingEntries(from, to))...)
		}
	}
	s.remove(lo, hi)
}

func (s *Stream) undelivered(id ID) bool {
	for _, g := range s.Groups() {
		if g.lastDelivered.Less(id) {
			return true
		}
	}
	return false
}

// Referenced reports whether some group has yet to read or to acknowledge id.
func (s *Stream) Referenced(id ID) bool {
	for _, g := range s.Groups() {
		if _, _, pending := g.Find(id); pending || g.lastDelivered.Less(id) {
			return true
		}
	}
	return false
}

// Unreference drops id from every group's pending list.
func (s *Stream) Unreference(id ID) {
	for _, g := range s.Groups() {
		g.Acknowledge(id)
	}
}
