package stream

import (
	"slices"
	"unsafe"
)

const (
	indexFanout = 8
	// What is trimmed off the front is deleted once it reaches this, or garbagePages.
	maxGarbageBytes = 4 << 20
	// Trimming soon reaches the new pages of an index that it has kept shorter than this.
	maxCappedPages = 4 << 10
)

// ref describes consecutive entries: a leaf (a chunk or a node), or a page of further refs.
type ref struct {
	first, last            ID
	entries, bytes, leaves int
	// number is its page, if it has one. Pages below it have the span numbers before, and nothing else does.
	number, span uint64
	// added is, for a node, the entries added to it, deleted ones included. For a chunk it is
	// those that were trimmed unread, which first and bytes still take in.
	added uint32
	level uint8 // 0: a leaf
}

// index is a sequence of leaves that finds any of them by rank or by ID, and
// removes any stretch, in logarithmic time. It is a finger tree: refs holds the
// leaves at both ends and ever larger subtrees towards the middle, so appending
// and trimming seldom touch a page. The first and the last ref are always leaves.
type index struct {
	refs         []ref
	next         uint64 // the next page's number
	reclaimed    uint64 // no page below this number exists
	garbageBytes int
}

// pagedIndex is an index with the way to its pages.
type pagedIndex struct {
	*index
	store Store
	space uint64
}

type indexPage struct{ refs []ref }

func decodeIndexPage(record []byte) (Page, error) {
	d := decoder{rest: record}
	page := &indexPage{decodeRefs(&d)}
	d.require(len(page.refs) > 0)
	return page, d.finish()
}

func (p *indexPage) Encode() []byte { return appendRefs(make([]byte, 0, 20*len(p.refs)), p.refs) }

func (p *indexPage) MemoryBytes() int { return refsBytes(p.refs) }

func refsBytes(refs []ref) int { return cap(refs) * int(unsafe.Sizeof(ref{})) }

// appendRefs stores times and numbers as differences, which may wrap around.
func appendRefs(dst []byte, refs []ref) []byte {
	dst = appendUints(dst, uint64(len(refs)))
	var ms, number uint64
	for i := range refs {
		r := &refs[i]
		dst = appendUints(dst, r.first.Ms-ms, r.first.Seq, r.last.Ms-r.first.Ms, r.last.Seq,
			uint64(r.entries), uint64(r.bytes), r.number-number, uint64(r.level))
		if r.level == 0 {
			dst = appendUints(dst, uint64(r.added))
		} else {
			dst = appendUints(dst, uint64(r.leaves), r.span)
		}
		ms, number = r.last.Ms, r.number
	}
	return dst
}

func decodeRefs(d *decoder) []ref {
	count := d.count()
	refs := make([]ref, count, count+min(count, 1)) // a header is mostly decoded for an append
	var ms, number uint64
	for i := range refs {
		r := &refs[i]
		r.first = ID{ms + d.uint(), d.uint()}
		r.last = ID{r.first.Ms + d.uint(), d.uint()}
		r.entries, r.bytes, r.number, r.level = d.int(), d.int(), number+d.uint(), uint8(d.uint())
		if r.level == 0 {
			r.leaves, r.added = 1, uint32(d.uint())
		} else {
			r.leaves, r.span = d.int(), d.uint()
		}
		ms, number = r.last.Ms, r.number
	}
	return refs
}

func (x *index) encode(dst []byte) []byte {
	return appendRefs(appendUints(dst, x.next, x.reclaimed, uint64(x.garbageBytes)), x.refs)
}

func (x *index) decode(d *decoder) {
	x.next, x.reclaimed, x.garbageBytes, x.refs = d.uint(), d.uint(), d.int(), decodeRefs(d)
}

// summarize describes the page that holds refs.
func summarize(refs []ref, number uint64) ref {
	first := &refs[0]
	sum := ref{first: first.first, number: number, span: number - first.number + first.span, level: first.level + 1}
	for i := range refs {
		r := &refs[i]
		sum.entries, sum.bytes, sum.leaves = sum.entries+r.entries, sum.bytes+r.bytes, sum.leaves+r.leaves
		// After XSETID a node can end in a deleted ID that is above the next node's.
		if sum.last.Less(r.last) {
			sum.last = r.last
		}
	}
	return sum
}

func (x *index) totals() (bytes, leaves int) {
	for i := range x.refs {
		bytes, leaves = bytes+x.refs[i].bytes, leaves+x.refs[i].leaves
	}
	return bytes, leaves
}

func (x *index) isCapped() bool { return x.reclaimed > 0 && x.next-x.reclaimed < maxCappedPages }

func (x *index) lastLeaf() *ref { return &x.refs[len(x.refs)-1] }

func (x pagedIndex) key(number uint64) Key { return Key{x.space, number} }

func (x pagedIndex) page(r *ref) *indexPage {
	return x.store.Load(x.key(r.number), decodeIndexPage).(*indexPage)
}

// push appends an empty leaf that starts at first.
func (x pagedIndex) push(first ID) {
	for at := len(x.refs) - indexFanout; at > 0 && sameLevel(x.refs[at:]); at = len(x.refs) - indexFanout {
		page := indexPage{x.refs[at:]}
		x.store.Put(x.key(x.next), page.Encode())
		if x.isCapped() {
			x.store.Keep(x.key(x.next), &indexPage{slices.Clone(page.refs)})
		}
		x.refs = append(x.refs[:at], summarize(page.refs, x.next))
		x.next++
	}
	x.refs = append(x.refs, ref{first: first, leaves: 1, number: x.next})
}

func sameLevel(refs []ref) bool {
	return !slices.ContainsFunc(refs, func(r ref) bool { return r.level != refs[0].level })
}

// at returns the leaf that holds the entry of a rank that exists, and the rank of the leaf's first.
func (x pagedIndex) at(rank int) (leaf *ref, start int) {
	for refs := x.refs; ; {
		switch leaf = &refs[0]; {
		case rank >= start+leaf.entries:
			start, refs = start+leaf.entries, refs[1:]
		case leaf.level > 0:
			refs = x.page(leaf).refs
		default:
			return leaf, start
		}
	}
}

// seek returns the first leaf that ends at or after id, if any, and how many entries precede it.
func (x pagedIndex) seek(id ID) (leaf *ref, start int) {
	for refs := x.refs; len(refs) > 0; {
		switch leaf = &refs[0]; {
		case leaf.last.Less(id):
			start, refs = start+leaf.entries, refs[1:]
		case leaf.level > 0:
			refs = x.page(leaf).refs
		default:
			return leaf, start
		}
	}
	return nil, start
}

// remove takes out the entries of ranks lo to hi-1. cut does so for a leaf that keeps some of its own.
func (x pagedIndex) remove(lo, hi int, cut func(leaf *ref, lo, hi int)) {
	if first := &x.refs[0]; hi < first.entries {
		cut(first, lo, hi)
		return
	}
	x.refs = x.removeFrom(x.refs, lo, hi, lo == 0, cut)
	for len(x.refs) > 0 && x.refs[0].level > 0 {
		x.unfold(0)
	}
	for len(x.refs) > 0 && x.lastLeaf().level > 0 {
		x.unfold(len(x.refs) - 1)
	}
	x.reclaim()
}

func (x pagedIndex) removeFrom(refs []ref, lo, hi int, atFront bool, cut func(leaf *ref, lo, hi int)) []ref {
	for i := 0; i < len(refs) && hi > 0; i++ {
		r := &refs[i]
		entries := r.entries
		switch {
		case lo <= 0 && entries <= hi:
			x.discard(r, atFront)
			refs = slices.Delete(refs, i, i+1)
			i--
		case lo >= entries:
		case r.level == 0:
			cut(r, max(lo, 0), min(hi, entries))
		default:
			page := x.page(r)
			page.refs = x.removeFrom(page.refs, lo, hi, atFront, cut)
			x.store.Changed(x.key(r.number), page)
			*r = summarize(page.refs, r.number)
		}
		lo, hi = lo-entries, hi-entries
	}
	return refs
}

// discard sees to the pages of a ref that is being removed.
func (x pagedIndex) discard(r *ref, atFront bool) {
	switch isChunk := x.space == ChunkSpace; {
	case atFront && isChunk:
		x.garbageBytes += r.bytes
	case atFront:
	case r.level > 0:
		x.store.DeleteRange(x.key(r.number-r.span), x.key(r.number+1))
	case isChunk && r.number != x.next:
		x.store.Delete(x.key(r.number))
	}
}

// unfold replaces a page's ref by those in the page.
func (x pagedIndex) unfold(i int) {
	number := x.refs[i].number
	x.refs = slices.Replace(x.refs, i, i+1, x.page(&x.refs[i]).refs...)
	x.store.Delete(x.key(number))
}

// garbagePages is how many trimmed pages are worth a range deletion, beside so many live leaves.
// It decides what is stored, so replicas must agree on it.
func garbagePages(leaves int) uint64 { return uint64(min(leaves/2, 8+leaves/16, 256)) }

// reclaim deletes what lies before the first leaf, in ranges that touch and do not overlap.
func (x pagedIndex) reclaim() {
	oldest := x.next
	if len(x.refs) > 0 {
		oldest = x.refs[0].number
	}
	if oldest == x.reclaimed {
		x.garbageBytes = 0
		return
	}
	if _, leaves := x.totals(); x.garbageBytes >= maxGarbageBytes || oldest-x.reclaimed >= garbagePages(leaves) {
		x.store.DeleteRange(x.key(x.reclaimed), x.key(oldest))
		x.reclaimed, x.garbageBytes = oldest, 0
	}
}
