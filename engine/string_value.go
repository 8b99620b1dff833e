package engine

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"unsafe"

	"braid/engine/reply"
	"braid/engine/store"
)

// stringPageBytes is the longest string that lives in its key's record, and the
// size of the pages that hold a longer one. What a page lacks is zeros.
const stringPageBytes = 16 << 10

type stringValue struct {
	inline     []byte
	pagedBytes int // the length, if it is in pages
}

var stringType = objectType{name: "string", decode: func(d decoder) value {
	pagedBytes := int(d.uint())
	return &stringValue{bytes.Clone(d), pagedBytes}
}}

func (*stringValue) kind() kind           { return kindString }
func (s *stringValue) memoryBytes() int   { return int(unsafe.Sizeof(*s)) + cap(s.inline) }
func (s *stringValue) hasRecords() bool   { return s.pagedBytes > 0 }
func (s *stringValue) recordBytes() int64 { return int64(s.pagedBytes) }
func (s *stringValue) length() int        { return len(s.inline) + s.pagedBytes }

func (s *stringValue) encode(dst []byte) []byte {
	return append(appendUints(dst, uint64(s.pagedBytes)), s.inline...)
}

func stringPageKey(offset int) []byte {
	return binary.BigEndian.AppendUint32(nil, uint32(offset/stringPageBytes))
}

// overwrite copies data into b at offset, growing b with zeros as needed.
func overwrite(b []byte, offset int, data []byte) []byte {
	if offset > len(b) {
		b = append(b, make([]byte, offset-len(b))...)
	}
	return append(b, data[copy(b[offset:], data):]...)
}

// emptied returns b for reuse, unless it is much too large for the n bytes to come.
func emptied(b []byte, n int) []byte {
	if cap(b) > 2*n+32 {
		return nil
	}
	return b[:0]
}

// writeString puts data at offset in o's string.
func (c *call) writeString(o *object, s *stringValue, offset int, data []byte) {
	c.modified(o)
	end := offset + len(data)
	if !s.hasRecords() && end <= stringPageBytes {
		s.inline = overwrite(s.inline, offset, data)
		return
	}
	pages, oldBytes := c.records(o), s.length()
	if len(s.inline) > 0 {
		pages.put(stringPageKey(0), s.inline)
	}
	s.inline, s.pagedBytes = nil, max(oldBytes, end)
	for len(data) > 0 {
		within := offset % stringPageBytes
		n := min(len(data), stringPageBytes-within)
		var page []byte
		if n < stringPageBytes && offset-within < oldBytes {
			page, _ = pages.get(stringPageKey(offset))
		}
		pages.put(stringPageKey(offset), overwrite(page, within, data[:n]))
		offset, data = offset+n, data[n:]
	}
}

// recycle keeps an evicted newcomer for createString, since its memory is still in the processor's cache.
// Only a short string will do: a deferred reply may hold any other object.
func (k *keyspace) recycle(o *object) {
	const maxRecycledBytes = 256
	if s, ok := o.value.(*stringValue); ok && !s.hasRecords() && cap(s.inline) <= maxRecycledBytes && len(k.spare) < maxNewcomers {
		o.name = ""
		k.spare = append(k.spare, o)
	}
}

// createString makes an empty string under key, which must be free.
func (c *call) createString(key []byte) (*object, *stringValue) {
	last := len(c.spare) - 1
	if last < 0 {
		s := new(stringValue)
		return c.create(key, s), s
	}
	o := c.spare[last]
	c.spare[last], c.spare = nil, c.spare[:last]
	s := o.value.(*stringValue)
	s.inline = s.inline[:0]
	return c.createIn(o, key, s), s
}

// storeString makes key hold data, whatever old, its object, holds. It returns the object, with its deadline unchanged.
func (c *call) storeString(key []byte, old *object, data []byte) *object {
	var deadlineMs int64
	if old != nil {
		if s, ok := old.value.(*stringValue); ok && !s.hasRecords() {
			s.inline = emptied(s.inline, len(data))
			c.writeString(old, s, 0, data)
			return old
		}
		deadlineMs = old.deadlineMs
		c.remove(old)
	}
	o, s := c.createString(key)
	c.writeString(o, s, 0, data)
	if deadlineMs != 0 {
		c.setDeadline(o, deadlineMs)
	}
	return o
}

// replyString writes bytes from to end-1 of o's string.
func (c *call) replyString(o *object, s *stringValue, from, end int) {
	if s.hasRecords() {
		c.replyInPieces(int64(end-from), pagedStringWriter(o, from, end))
	} else {
		c.w.Bulk(s.inline[from:end])
	}
}

var zeroPage [stringPageBytes]byte

func pagedStringWriter(o *object, from, end int) pieceWriter {
	offset := from
	return func(r *store.Reader, w *reply.Writer) bool {
		if offset == from {
			w.Raw([]byte("$" + strconv.Itoa(end-from) + "\r\n"))
		}
		for stop := min(end, offset+pieceBytes); offset < stop; {
			within := offset % stringPageBytes
			n := min(end-offset, stringPageBytes-within)
			zeros := n
			o.recordReader(r).view(stringPageKey(offset), func(page []byte) {
				held := page[min(within, len(page)):min(within+n, len(page))]
				w.Raw(held)
				zeros -= len(held)
			})
			w.Raw(zeroPage[:zeros])
			offset += n
		}
		if offset == end {
			w.Raw([]byte("\r\n"))
		}
		return offset < end
	}
}
