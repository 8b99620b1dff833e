package stream

import "iter"

const (
	maxChunkBytes   = 32 << 10
	maxChunkEntries = 1024

	// The tail is written again with each write-back of the header. Where many
	// streams take turns, it is therefore sealed early: once it has minChunkBytes,
	// and the shard has taken in about maxTailAgeBytes since it was opened.
	minChunkBytes   = 256
	maxTailAgeBytes = 2 << 20
	// A chunk under minHeldBytes was sealed early, so its stream is not busy.
	minHeldBytes = maxChunkBytes / 4
	// changeBytes is what a change is taken to weigh besides its entry.
	changeBytes = 64
)

// NodeLimits say when a node closes. 0 is no limit.
type NodeLimits struct{ Entries, Bytes int }

func (s *Stream) chunkIndex() pagedIndex { return pagedIndex{&s.chunks, s.store, ChunkSpace} }

func (s *Stream) nodeIndex() pagedIndex { return pagedIndex{&s.nodes, s.store, nodeSpace} }

// Len is the number of live entries.
func (s *Stream) Len() int { return s.length }

// FirstID is the first live entry's ID, or zero.
func (s *Stream) FirstID() ID {
	if s.length == 0 {
		return ID{}
	}
	return s.idOf(0)
}

// startsBy reports whether FirstID is id or less. It seldom has to load a chunk.
func (s *Stream) startsBy(id ID) bool {
	return s.length > 0 && !id.Less(s.chunks.refs[0].last) || !id.Less(s.FirstID())
}

// LastLiveID is the last live entry's ID, or zero.
func (s *Stream) LastLiveID() ID {
	if s.length == 0 {
		return ID{}
	}
	return s.chunks.lastLeaf().last
}

// Add appends an entry whose ID is above LastID. stamp counts the changes to the whole shard.
func (s *Stream) Add(id ID, fields [][]byte, limits NodeLimits, stamp uint64) {
	size := encodedSize(fields)
	if s.tail.len() > 0 && (len(s.tail.data)+maxEntryHeadBytes+size > maxChunkBytes || s.tail.len() == maxChunkEntries) {
		s.seal()
		s.tail.data = make([]byte, 0, max(maxChunkBytes, maxEntryHeadBytes+size))
	}
	if s.tail.len() == 0 {
		s.chunkIndex().push(id)
		s.tailOpened = stamp
	}
	s.tail.add(id, fields, size)
	leaf := s.chunks.lastLeaf()
	leaf.last, leaf.entries, leaf.bytes = id, s.tail.len(), len(s.tail.data)
	if ageBytes := (stamp - s.tailOpened) * uint64(changeBytes+size); leaf.bytes >= maxChunkBytes ||
		leaf.bytes >= minChunkBytes && ageBytes >= maxTailAgeBytes {
		s.seal()
	}

	if x := s.extras; x != nil && !x.held.to.Less(id) { // XSETID has taken IDs back
		x.held = heldSpan{}
	}
	s.addToNode(id, fields, limits)
	s.LastID = id
	s.length++
	s.EntriesAdded++
	if r := s.retention(); r != nil {
		s.noteAdded(r, id)
	}
}

// seal spares the disk a busy capped stream's chunks, most of which are trimmed before the next write-back.
// Whether they are held must not change what is stored, so one that Put would divide never is.
func (s *Stream) seal() {
	key, starts := Key{ChunkSpace, s.chunks.next}, s.tail.starts[:0]
	if size := len(s.tail.data); s.chunks.isCapped() && size >= minHeldBytes && size <= maxChunkBytes &&
		s.store.Hold(key, new(s.tail), s.RoughBytes()) {
		starts = make([]uint32, 0, s.tail.len())
	} else {
		s.store.Put(key, s.tail.data)
	}
	s.chunks.next++
	s.tail = chunk{starts: starts}
}

func (s *Stream) addToNode(id ID, fields [][]byte, limits NodeLimits) {
	weight := nodeWeight(fields)
	if s.emptied != nil || len(s.nodes.refs) == 0 || s.nodes.lastLeaf().closesBefore(weight, limits) {
		s.nodeIndex().push(id)
		if node := s.nodes.lastLeaf(); s.emptied != nil && !s.emptied.closesBefore(weight, limits) {
			node.added, node.bytes = s.emptied.added, s.emptied.bytes
		}
		s.emptied = nil
	}
	node := s.nodes.lastLeaf()
	node.last = id
	node.entries++
	node.added++
	node.bytes += weight
}

func (node *ref) closesBefore(weight int, limits NodeLimits) bool {
	return limits.Entries > 0 && int(node.added) >= limits.Entries || limits.Bytes > 0 && node.bytes+weight >= limits.Bytes
}

// nodeWeight is never more than an entry takes in Redis, which packs numbers
// and repeated names. So a node that closes by count there does so here too.
func nodeWeight(fields [][]byte) (weight int) {
	const maxNumberBytes = 20
	for i := 1; i < len(fields); i += 2 {
		if n := len(fields[i]); n > maxNumberBytes {
			weight += n
		} else {
			weight += n / 2
		}
	}
	return weight
}

// chunkOf returns a leaf's chunk, and how many entries at its front have been trimmed.
func (s *Stream) chunkOf(leaf *ref) (c *chunk, trimmed int) {
	if leaf.number == s.chunks.next {
		return &s.tail, 0
	}
	c = s.store.Load(Key{ChunkSpace, leaf.number}, decodeChunk).(*chunk)
	return c, c.len() - leaf.entries
}

// locate returns the number of entries below id, and id's own entry if it has one.
func (s *Stream) locate(id ID) (rank int, fields []byte) {
	leaf, start := s.chunkIndex().seek(id)
	if leaf == nil || id.Less(leaf.first) {
		return start, nil
	}
	c, trimmed := s.chunkOf(leaf)
	i := c.search(trimmed, id)
	if e := c.entry(i); e.ID == id {
		fields = e.Fields
	}
	return start + i - trimmed, fields
}

// Rank is the number of entries below id.
func (s *Stream) Rank(id ID) int {
	leaf, start := s.chunkIndex().seek(id)
	if leaf == nil || !leaf.first.Less(id) {
		return start
	}
	c, trimmed := s.chunkOf(leaf)
	return start + c.search(trimmed, id) - trimmed
}

// RankAfter is the number of entries up to and including id.
func (s *Stream) RankAfter(id ID) int {
	if !id.Less(s.LastLiveID()) {
		return s.length
	}
	next, _ := id.Next()
	return s.Rank(next)
}

// Has reports whether id's entry exists.
func (s *Stream) Has(id ID) bool {
	_, fields := s.locate(id)
	return fields != nil
}

// At returns the entry of a rank that exists.
func (s *Stream) At(rank int) Entry {
	leaf, start := s.chunkIndex().at(rank)
	c, trimmed := s.chunkOf(leaf)
	return c.entry(trimmed + rank - start)
}

// idOf is At for the ID alone. It never loads a long entry, which has a chunk to itself.
func (s *Stream) idOf(rank int) ID {
	if leaf, start := s.chunkIndex().at(rank); rank == start && leaf.isExact() {
		return leaf.first
	}
	return s.At(rank).ID
}

// Ascend yields the entries of ranks lo to hi-1.
func (s *Stream) Ascend(lo, hi int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for rank := lo; rank < hi; {
			leaf, start := s.chunkIndex().at(rank)
			c, trimmed := s.chunkOf(leaf)
			for end := min(hi, start+leaf.entries); rank < end; rank++ {
				if !yield(c.entry(trimmed + rank - start)) {
					return
				}
			}
		}
	}
}

// Descend is Ascend from the other end.
func (s *Stream) Descend(lo, hi int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for rank := hi - 1; rank >= lo; {
			leaf, start := s.chunkIndex().at(rank)
			c, trimmed := s.chunkOf(leaf)
			for ; rank >= max(lo, start); rank-- {
				if !yield(c.entry(trimmed + rank - start)) {
					return
				}
			}
		}
	}
}

// Finder looks entries up by ID, quickest if each follows the last. The stream must not change meanwhile.
type Finder struct {
	stream *Stream
	chunk  *chunk
	next   int
}

// Finder returns a new Finder.
func (s *Stream) Finder() Finder { return Finder{stream: s} }

// Fields returns the fields of id's entry, or nil if there is none.
func (f *Finder) Fields(id ID) []byte {
	if f.chunk != nil && f.next < f.chunk.len() {
		if e := f.chunk.entry(f.next); e.ID == id {
			f.next++
			return e.Fields
		}
	}
	rank, fields := f.stream.locate(id)
	if fields != nil {
		leaf, start := f.stream.chunkIndex().at(rank)
		c, trimmed := f.stream.chunkOf(leaf)
		f.chunk, f.next = c, trimmed+rank-start+1
	}
	return fields
}

// DeleteEntry removes id's entry, and reports whether there was one.
func (s *Stream) DeleteEntry(id ID) bool {
	rank, fields := s.locate(id)
	if fields == nil {
		return false
	}
	s.remove(rank, rank+1)
	if s.MaxDeletedID.Less(id) {
		s.MaxDeletedID = id
	}
	return true
}

// remove takes out the entries of ranks lo to hi-1, of which there is at least one.
func (s *Stream) remove(lo, hi int) {
	if hi == s.length && lo <= s.length-s.tail.len() {
		s.tail = chunk{}
	}
	cut := s.cutChunk
	if lo == 0 {
		cut = s.trimChunk
	}
	s.chunkIndex().remove(lo, hi, cut)
	s.nodeIndex().remove(lo, hi, func(node *ref, lo, hi int) { node.entries -= hi - lo })
	s.length -= hi - lo
}

// trimChunk is cutChunk for the front of the stream, where a sealed chunk is not even read.
func (s *Stream) trimChunk(leaf *ref, lo, hi int) {
	if leaf.number == s.chunks.next {
		s.cutChunk(leaf, lo, hi)
		return
	}
	leaf.entries -= hi
	leaf.added += uint32(hi)
}

// isExact reports whether a chunk's first ID and bytes leave out all that has been trimmed.
func (leaf *ref) isExact() bool { return leaf.added == 0 }

func (s *Stream) cutChunk(leaf *ref, lo, hi int) {
	c, trimmed := s.chunkOf(leaf)
	leaf.entries -= hi - lo
	switch {
	case c == &s.tail:
		c.cut(lo, hi)
	case lo > 0: // a sealed chunk's front goes without rewriting it
		c.cut(trimmed+lo, trimmed+hi)
		s.store.Changed(Key{ChunkSpace, leaf.number}, c)
	}
	start := c.len() - leaf.entries
	leaf.first, leaf.last = c.entry(start).ID, c.entry(c.len()-1).ID
	leaf.bytes, leaf.added = len(c.data)-c.offset(start), 0
}
