package stream

import (
	"bytes"
	"unsafe"
)

// Stream is a stream's header.
type Stream struct {
	LastID       ID // the top: the last ID given out, whether or not its entry still exists
	MaxDeletedID ID
	EntriesAdded int64

	store         Store
	length        int
	chunks, nodes index
	tail          chunk  // the last chunk, unless that is sealed
	tailOpened    uint64 // the stamp of the tail's first entry
	// emptied is the last node, if a trim by ID took its live entries but stopped
	// short of its deleted ones. Redis keeps such a node, and goes on filling it.
	emptied *ref
	window  Window
	extras  *extras
}

// extras is what only a stream with groups, idempotent producers or plans has.
type extras struct {
	space
	groups     table // name: space
	sweeps     table // space and consumer's number: group's name. See Sweep
	groupCount int
	nextSpace  uint64
	tablePages int // in all spaces
	producers  producers
	plans      *plans
	held       heldSpan
}

// New returns an empty stream.
func New(store Store, window Window) Stream { return Stream{store: store, window: window} }

func (s *Stream) ensureExtras() *extras {
	if s.extras == nil {
		x := &extras{space: space{stream: s, id: directorySpace}, nextSpace: firstFreeSpace}
		x.groups.space, x.sweeps.space = &x.space, &x.space
		x.producers.init(s)
		s.extras = x
	}
	return s.extras
}

func (x *extras) newSpace() uint64 {
	x.nextSpace++
	return x.nextSpace - 1
}

// Encode appends the header.
func (s *Stream) Encode(dst []byte) []byte {
	dst = appendUints(dst, s.LastID.Ms, s.LastID.Seq, s.MaxDeletedID.Ms, s.MaxDeletedID.Seq, uint64(s.EntriesAdded),
		uint64(s.length), s.tailOpened, uint64(s.window.Seconds), uint64(s.window.Records))
	var emptied []ref
	if s.emptied != nil {
		emptied = []ref{*s.emptied}
	}
	dst = appendBytes(appendRefs(s.nodes.encode(s.chunks.encode(dst)), emptied), s.tail.data)
	if x := s.extras; x != nil {
		dst = appendUints(x.encode(dst), uint64(x.groupCount), x.nextSpace, uint64(x.tablePages))
		dst = x.producers.encode(x.sweeps.encode(x.groups.encode(dst)))
		if x.plans != nil {
			dst = x.plans.encode(dst)
		}
	}
	return dst
}

// Decode reads a header into a new Stream, which must not be moved afterwards. It copies what it keeps.
func (s *Stream) Decode(store Store, record []byte) error {
	d := decoder{rest: record}
	s.store, s.LastID, s.MaxDeletedID, s.EntriesAdded = store, d.id(), d.id(), int64(d.uint())
	s.length, s.tailOpened, s.window = d.int(), d.uint(), Window{int32(d.uint()), int32(d.uint())}
	s.chunks.decode(&d)
	s.nodes.decode(&d)
	if emptied := decodeRefs(&d); len(emptied) > 0 {
		s.emptied = &emptied[0]
	}
	d.require(s.tail.decode(bytes.Clone(d.bytes())) == nil)
	if len(d.rest) > 0 {
		d.rest = bytes.Clone(d.rest)
		x := s.ensureExtras()
		x.decode(&d)
		x.groupCount, x.nextSpace, x.tablePages = d.int(), d.uint(), d.int()
		x.groups.decode(&d)
		x.sweeps.decode(&d)
		if x.producers.decode(&d); len(d.rest) > 0 {
			s.ensurePlans().decode(&d)
		}
	}
	return d.finish()
}

// MemoryBytes is the heap that the header points to. It takes constant time.
func (s *Stream) MemoryBytes() int {
	n := refsBytes(s.chunks.refs) + refsBytes(s.nodes.refs) + s.tail.MemoryBytes()
	if x := s.extras; x != nil {
		n += int(unsafe.Sizeof(*x)) + x.groups.memoryBytes() + x.sweeps.memoryBytes() + x.producers.memoryBytes()
	}
	if p := s.plans(); p != nil {
		n += p.memoryBytes()
	}
	return n
}

// HasPages is false only if the stream surely has nothing but its header.
func (s *Stream) HasPages() bool {
	return s.chunks.next > s.chunks.reclaimed || s.nodes.next > s.nodes.reclaimed || s.extras != nil
}

// PageBytes is about the size of the stream's pages, leaving out what has been trimmed.
func (s *Stream) PageBytes() int {
	n := s.RoughBytes() - len(s.tail.data)
	if x := s.extras; x != nil {
		const usualGroupBytes = 256
		n += x.groupCount*usualGroupBytes + x.tablePages*maxPageBytes/2
	}
	if p := s.plans(); p != nil {
		n += p.schedule.recordsBytes
	}
	return n
}

// EntryBytes is the size of the live entries as they are stored, before compression.
func (s *Stream) EntryBytes() int {
	n := s.RoughBytes()
	if s.length > 0 && !s.chunks.refs[0].isExact() {
		c, trimmed := s.chunkOf(&s.chunks.refs[0])
		n -= s.chunks.refs[0].bytes - (len(c.data) - c.offset(trimmed))
	}
	return n
}

// RoughBytes is EntryBytes without loading a page. It may be up to a chunk more.
func (s *Stream) RoughBytes() int {
	n, _ := s.chunks.totals()
	return n
}

// Nodes is the number of nodes.
func (s *Stream) Nodes() int {
	_, n := s.nodes.totals()
	return n
}

// Chunks is the number of chunks.
func (s *Stream) Chunks() int {
	_, n := s.chunks.totals()
	return n
}
