package stream

import (
	"math"
	"sort"
)

// Retention says which entries a stream keeps. A zero turns a limit off.
type Retention struct {
	MaxAgeMs, MaxBytes, MaxLen int64
	// Unacknowledged has entries removed even if some group has yet to read or acknowledge them.
	Unacknowledged bool
}

// retention is a stream's Retention and its progress. An entry that is spared is not
// looked at again until a group lets go of one near it.
type retention struct {
	Retention
	examined ID   // the entries up to it are pending in some group, bar those in the two spans
	revisit  span // under way
	released span // to follow
	waiting  bool // for some group to read on
}

// span is the IDs above after, up to and including last.
type span struct{ after, last ID }

func (s span) empty() bool { return !s.after.Less(s.last) }

func lesser(a, b ID) ID {
	if b.Less(a) {
		return b
	}
	return a
}

func (r *retention) ids() [5]*ID {
	return [...]*ID{&r.examined, &r.revisit.after, &r.revisit.last, &r.released.after, &r.released.last}
}

func (r *retention) encode(dst []byte) []byte {
	dst = appendUints(dst, uint64(r.MaxAgeMs), uint64(r.MaxBytes), uint64(r.MaxLen))
	for _, id := range r.ids() {
		dst = appendUints(dst, id.Ms, id.Seq)
	}
	return appendFlag(appendFlag(dst, r.Unacknowledged), r.waiting)
}

func (r *retention) decode(d *decoder) {
	r.MaxAgeMs, r.MaxBytes, r.MaxLen = int64(d.uint()), int64(d.uint()), int64(d.uint())
	for _, id := range r.ids() {
		*id = d.id()
	}
	r.Unacknowledged, r.waiting = d.flag(), d.flag()
}

// retention returns nil unless some limit is set.
func (s *Stream) retention() *retention {
	if p := s.plans(); p != nil && p.retention.MaxAgeMs|p.retention.MaxBytes|p.retention.MaxLen != 0 {
		return &p.retention
	}
	return nil
}

// Retention returns the stream's limits.
func (s *Stream) Retention() Retention {
	if p := s.plans(); p != nil {
		return p.retention.Retention
	}
	return Retention{}
}

// SetRetention sets the stream's limits. MaxAgeMs is at most MaxMs.
func (s *Stream) SetRetention(limits Retention) {
	if limits != s.Retention() {
		s.ensurePlans().retention = retention{Retention: limits}
		s.ReviewRetention()
	}
}

// ReviewRetention has Retain called soon, to look at every entry again.
func (s *Stream) ReviewRetention() {
	if r := s.retention(); r != nil {
		*r = retention{Retention: r.Retention}
		s.store.HeaderChanged()
		s.store.RetainBy(0)
	}
}

// agedMs is when id's entry becomes too old.
func (r *retention) agedMs(id ID) int64 {
	if r.MaxAgeMs == 0 || id.Ms > math.MaxInt64/2 {
		return NeverMs
	}
	return int64(id.Ms) + r.MaxAgeMs + 1
}

func (s *Stream) noteAdded(r *retention, id ID) {
	if !r.examined.Less(id) { // XSETID has taken IDs back
		r.examined, _ = id.Previous()
	}
	if r.MaxLen > 0 && int64(s.length) > r.MaxLen || r.MaxBytes > 0 && int64(s.RoughBytes()) > r.MaxBytes {
		s.store.RetainBy(0)
	} else {
		s.store.RetainBy(r.agedMs(id))
	}
}

// noteMoved notes that a group's position has changed.
func (s *Stream) noteMoved() {
	if r := s.retention(); r != nil && r.waiting {
		s.store.RetainBy(0)
	}
}

func (s *Stream) noteAcknowledged(id ID) {
	r := s.retention()
	if r == nil || r.examined.Less(id) {
		return
	}
	previous, _ := id.Previous()
	if r.released.empty() {
		r.released = span{previous, id}
	} else if r.released.after = lesser(r.released.after, previous); r.released.last.Less(id) {
		r.released.last = id
	}
	s.store.HeaderChanged()
	s.store.RetainBy(0)
}

// excess is how many of the oldest entries are beyond some limit.
func (s *Stream) excess(r *retention, nowMs int64) (count int) {
	if r.MaxLen > 0 {
		count = int(max(int64(s.length)-r.MaxLen, 0))
	}
	if over := int64(s.RoughBytes()) - r.MaxBytes; r.MaxBytes > 0 && over > 0 {
		count = max(count, s.rankPast(int(over)))
	}
	if r.MaxAgeMs > 0 && nowMs > r.MaxAgeMs {
		count = max(count, s.Rank(ID{Ms: uint64(nowMs - r.MaxAgeMs)}))
	}
	return count
}

// rankPast is how many of the oldest entries must go to take some bytes off RoughBytes.
func (s *Stream) rankPast(bytes int) (rank int) {
	for refs := s.chunks.refs; ; {
		switch r := &refs[0]; {
		case bytes > r.bytes:
			bytes, rank, refs = bytes-r.bytes, rank+r.entries, refs[1:]
		case r.level > 0:
			refs = s.chunkIndex().page(r).refs
		case r.entries == 1 && r.isExact():
			return rank + 1
		default:
			c, trimmed := s.chunkOf(r)
			return rank + sort.Search(r.entries, func(i int) bool { return len(c.data)-c.offset(trimmed+i) <= r.bytes-bytes })
		}
	}
}

// Retain removes entries that are beyond the limits, and returns when it may next have some to remove.
func (s *Stream) Retain(nowMs int64, effort *Effort) (nextMs int64) {
	r := s.retention()
	if r == nil {
		return NeverMs
	}
	excess, nextMs := s.excess(r, nowMs), int64(NeverMs)
	if excess < s.length && r.MaxAgeMs > 0 {
		nextMs = r.agedMs(s.idOf(excess))
	}
	if excess == 0 || r.Unacknowledged || s.GroupCount() == 0 {
		if *r = (retention{Retention: r.Retention}); excess > 0 {
			s.remove(0, excess)
			*effort -= removalEffort
		}
		return nextMs
	}

	lastExcess := s.idOf(excess - 1)
	last := lastExcess
	*effort -= Effort(s.GroupCount())
	for _, g := range s.Groups() {
		last = lesser(last, g.lastDelivered)
	}
	fresh := span{lesser(r.examined, last), last}
	s.removeAcknowledged(&fresh, effort)
	if r.examined, r.waiting = fresh.after, last != lastExcess; r.revisit.empty() {
		r.revisit, r.released = r.released, span{}
	}
	r.revisit.last = lesser(r.revisit.last, r.examined)
	s.removeAcknowledged(&r.revisit, effort)
	switch {
	case !fresh.empty() || !r.revisit.empty() || !r.released.empty():
		return 0
	case r.waiting:
		return NeverMs
	}
	return nextMs
}

// removalEffort is the cost of removing one stretch of entries, however long.
const removalEffort = 4

// removeAcknowledged goes through the start of todo, which every group has read, and leaves the rest there.
// It makes some progress however little effort is left.
func (s *Stream) removeAcknowledged(todo *span, effort *Effort) {
	for more := !todo.empty(); more; more = !todo.empty() && *effort > 0 {
		*effort -= Effort(removalEffort + s.GroupCount())
		lo, hi := s.RankAfter(todo.after), s.RankAfter(todo.last)
		if lo < hi {
			if end := s.firstReferenced(lo, hi); end > lo {
				s.remove(lo, end)
				hi -= end - lo
			}
		}
		if lo == hi {
			todo.after = todo.last
		} else {
			todo.after = s.sift(lo, hi, effort)
		}
	}
}

// sift removes the entries that are not pending among the first few of ranks lo to hi-1. It returns the last ID that it looked at.
func (s *Stream) sift(lo, hi int, effort *Effort) ID {
	const maxEntries, maxBytes, entriesPerEffort, bytesPerEffort = 512, 1 << 20, 16, 4 << 10
	ids, bytes := make([]ID, 0, maxEntries), 0
	for e := range s.Ascend(lo, min(hi, lo+maxEntries)) {
		if ids, bytes = append(ids, e.ID), bytes+len(e.Fields); bytes > maxBytes {
			break
		}
	}
	*effort -= Effort(len(ids)*s.GroupCount()/entriesPerEffort + bytes/bytesPerEffort)
	var pending [maxEntries]bool
	for _, g := range s.Groups() {
		i := 0
		for _, row := range g.Rows(ids[0], ids[len(ids)-1]) {
			for ids[i].Less(row.ID) {
				i++
			}
			pending[i] = pending[i] || ids[i] == row.ID
		}
	}
	for end := len(ids); end > 0; end-- {
		start := end
		for start > 0 && !pending[start-1] {
			start--
		}
		if start < end {
			s.remove(lo+start, lo+end)
			*effort -= removalEffort
		}
		end = start
	}
	return ids[len(ids)-1]
}
