package stream

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"strconv"
)

// Entry is a stream's entry. Its bytes are valid until the stream changes.
type Entry struct {
	ID ID
	// Fields is the array of names and values in RESP, which is the same in both protocols.
	Fields []byte
}

// chunk is consecutive entries. Each is stored as three uvarints (ms, sequence
// number, size) and its fields, and depends on no other, so any can be cut out.
type chunk struct {
	data []byte
	// starts places the entries, relative to starts[0]: dropping the first ones needs no renumbering.
	starts []uint32
	// droppedBytes is what has been cut off the front of data, and is still in its memory.
	droppedBytes int
	lent         bool // a record shares data
}

func decodeChunk(record []byte) (Page, error) {
	if len(record) == 0 {
		return nil, ErrMalformed
	}
	c := new(chunk)
	return c, c.decode(bytes.Clone(record))
}

// decode keeps data.
func (c *chunk) decode(data []byte) error {
	var scratch [maxChunkEntries]uint32
	starts, d := scratch[:0], decoder{rest: data}
	for previous := (ID{}); len(d.rest) > 0; {
		starts = append(starts, uint32(len(data)-len(d.rest)))
		id := d.id()
		d.bytes()
		d.require(previous.Less(id))
		previous = id
	}
	c.data, c.starts = data, slices.Clone(starts)
	return d.finish()
}

func (c *chunk) Encode() []byte {
	c.lent = true
	return c.data
}

func (c *chunk) MemoryBytes() int { return c.droppedBytes + cap(c.data) + 4*cap(c.starts) }

func (c *chunk) len() int { return len(c.starts) }

// offset is where entry i starts, or the end of the data.
func (c *chunk) offset(i int) int {
	if i == len(c.starts) {
		return len(c.data)
	}
	return int(c.starts[i] - c.starts[0])
}

func (c *chunk) entry(i int) Entry {
	b := c.data[c.offset(i):c.offset(i+1)]
	ms, n := binary.Uvarint(b)
	seq, m := binary.Uvarint(b[n:])
	for n += m; b[n] >= 0x80; {
		n++
	}
	return Entry{ID{ms, seq}, b[n+1:]}
}

// search returns the first entry from lo on whose ID is at least id.
func (c *chunk) search(lo int, id ID) int {
	return lo + sort.Search(c.len()-lo, func(i int) bool { return !c.entry(lo + i).ID.Less(id) })
}

// maxEntryHeadBytes is the most that precedes an entry's fields.
const maxEntryHeadBytes = 2*binary.MaxVarintLen64 + binary.MaxVarintLen32

// add appends an entry. size is what encodedSize gives for its fields.
func (c *chunk) add(id ID, fields [][]byte, size int) {
	start := uint32(len(c.data))
	if len(c.starts) > 0 {
		start += c.starts[0]
	}
	c.starts = append(c.starts, start)
	if room := maxEntryHeadBytes + size; cap(c.data)-len(c.data) < room {
		c.data, c.droppedBytes = slices.Grow(c.data, room), 0
	}
	c.data = appendFields(appendUints(c.data, id.Ms, id.Seq, uint64(size)), fields)
}

func appendFields(dst []byte, fields [][]byte) []byte {
	dst = appendLength(dst, '*', len(fields))
	for _, field := range fields {
		dst = append(append(appendLength(dst, '$', len(field)), field...), '\r', '\n')
	}
	return dst
}

// cut removes entries lo to hi-1.
func (c *chunk) cut(lo, hi int) {
	from, to := c.offset(lo), c.offset(hi)
	if lo == 0 {
		c.data, c.starts, c.droppedBytes = c.data[to:], c.starts[hi:], c.droppedBytes+to
		return
	}
	if c.lent {
		c.data, c.droppedBytes, c.lent = bytes.Clone(c.data), 0, false
	}
	c.data, c.starts = append(c.data[:from], c.data[to:]...), slices.Delete(c.starts, lo, hi)
	for i := lo; i < len(c.starts); i++ {
		c.starts[i] -= uint32(to - from)
	}
}

func encodedSize(fields [][]byte) int {
	size := lengthSize(len(fields))
	for _, field := range fields {
		size += lengthSize(len(field)) + len(field) + 2
	}
	return size
}

func lengthSize(n int) int {
	size := len("$0\r\n")
	for ; n >= 10; n /= 10 {
		size++
	}
	return size
}

func appendLength(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendUint(append(dst, kind), uint64(n), 10), '\r', '\n')
}
