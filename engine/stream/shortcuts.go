package stream

import (
	"bytes"
	"iter"
)

// Some commands would pass over the same entries again and again. What they have
// learnt is kept in memory only, since it changes how long they take and nothing else.

// heldSpan is IDs whose entries, those that exist, are all pending in some group.
type heldSpan struct {
	from, to    ID  // both included; to is zero if there is no such span
	largestNode int // no node within it has more entries
}

// released notes that a row has left a pending list, and keeps the larger side of the span.
func (s *Stream) released(id ID) {
	h := &s.extras.held
	if id.Less(h.from) || h.to.Less(id) {
		return
	}
	next, hasNext := id.Next()
	if rank := s.Rank(id); hasNext && rank-s.Rank(h.from) < s.RankAfter(h.to)-rank {
		h.from = next
	} else {
		h.to, _ = id.Previous()
	}
}

// skipHeld returns the rank after the nodes from at on that an ACKED trim would
// pass over one by one, removing nothing. It may remove allowed more entries.
func (s *Stream) skipHeld(t *Trim, at, allowed int) int {
	if t.References != OnlyAcknowledged || s.extras == nil {
		return at
	}
	h := &s.extras.held
	if node, _ := s.nodeIndex().at(at); node.first.Less(h.from) || h.to.Less(node.last) || h.largestNode > allowed {
		return at
	}
	end := s.nodeStart(s.RankAfter(h.to))
	if t.ByID {
		return min(end, s.wholeNodesEnd(t, at))
	}
	if h.largestNode > s.length-t.MaxLen {
		return at
	}
	return end
}

// noteHeld notes that an ACKED trim has found every entry below a rank pending.
func (s *Stream) noteHeld(rank, largestNode int) {
	if rank == 0 || s.extras == nil {
		return
	}
	if to := s.At(rank - 1).ID; !to.Less(s.extras.held.to) {
		s.extras.held = heldSpan{to: to, largestNode: largestNode}
	}
}

// trimmedRuns is a start of the released runs, or of the others, in the order of
// age, in which no run reaches past an ID.
type trimmedRuns struct {
	before [2*wordBytes + idBytes]byte // a key of Group.byAge
	last   ID
}

// ageClass is 0 for the key of a released run, else 1: also the least time word of its class.
func ageClass(key []byte) uint64 { return min(word(key, 0), 1) }

// noteRun keeps a new run out of the trimmedRuns.
func (g *Group) noteRun(byAge []byte) {
	if t := &g.trimmed[ageClass(byAge)]; bytes.Compare(byAge, t.before[:]) < 0 {
		copy(t.before[:], byAge)
	}
}

// ClaimableRuns is RunsByAge without the runs whose entries have all been trimmed.
func (g *Group) ClaimableRuns() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		first, more := g.stream.FirstID(), g.stream.length > 0
		for class := uint64(0); class < 2 && more; class++ {
			t, atStart := &g.trimmed[class], true
			if t.last.IsZero() || !t.last.Less(first) {
				*t = trimmedRuns{}
				setWord(t.before[:], 0, class)
			}
			from := t.before
			g.byAge.ascend(from[:], func(key, _ []byte) bool {
				if ageClass(key) != class {
					return false
				}
				if bound := idAt(key[2*wordBytes:]); !bound.Less(first) {
					run := g.run(key[2*wordBytes:])
					atStart, more = false, g.isOrphan(run) || yield(run)
				} else if atStart {
					if copy(t.before[:], key); t.last.Less(bound) {
						t.last = bound
					}
				}
				return more
			})
		}
	}
}
