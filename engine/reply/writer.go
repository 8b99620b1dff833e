// Package reply writes replies in RESP2 or RESP3. Commands describe a reply's
// shape once, and the Writer picks the bytes for the client's protocol.
package reply

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"
)

// Proto is a version of the protocol.
type Proto uint8

// The protocols. The zero Writer has None.
const (
	None  Proto = 0 // nobody waits for the reply: the Writer drops everything
	RESP2 Proto = 2
	RESP3 Proto = 3
)

// maxKeptBytes is the largest buffer that survives Reset.
const maxKeptBytes = 1 << 20

// Writer collects a sequence of replies. The zero Writer discards them.
type Writer struct {
	proto    Proto
	buf      []byte
	ends     []Mark
	deferred []deferral
}

// Mark is a position in a Writer.
type Mark struct{ bytes, deferred int }

// Reset empties w, closes its sources, and sets the protocol.
func (w *Writer) Reset(proto Proto) {
	w.Rewind(Mark{})
	w.proto, w.ends = proto, w.ends[:0]
	if cap(w.buf) > maxKeptBytes {
		w.buf = nil
	}
}

// Proto returns the protocol that w writes.
func (w *Writer) Proto() Proto { return w.proto }

// Discards reports whether w drops what it is given, so that building a reply can be skipped.
func (w *Writer) Discards() bool { return w.proto == None }

// End closes the current reply.
func (w *Writer) End() {
	if !w.Discards() {
		w.ends = append(w.ends, w.Mark())
	}
}

// Len is the number of replies that have ended.
func (w *Writer) Len() int { return len(w.ends) }

// Size is the number of bytes held, which leaves out deferred parts.
func (w *Writer) Size() int { return len(w.buf) }

// Mark returns the current position.
func (w *Writer) Mark() Mark { return Mark{len(w.buf), len(w.deferred)} }

// Rewind takes back what the current reply has written since m.
func (w *Writer) Rewind(m Mark) {
	for _, d := range w.deferred[m.deferred:] {
		d.close()
	}
	clear(w.deferred[m.deferred:])
	w.buf, w.deferred = w.buf[:m.bytes], w.deferred[:m.deferred]
}

// Grow makes room for n more bytes.
func (w *Writer) Grow(n int) {
	if !w.Discards() {
		w.buf = slices.Grow(w.buf, n)
	}
}

// Raw writes bytes that are already encoded.
func (w *Writer) Raw(encoded []byte) {
	if !w.Discards() {
		w.buf = append(w.buf, encoded...)
	}
}

func (w *Writer) literal(resp2, resp3 string) {
	switch w.proto {
	case RESP2:
		w.buf = append(w.buf, resp2...)
	case RESP3:
		w.buf = append(w.buf, resp3...)
	case None:
	}
}

// OK writes +OK.
func (w *Writer) OK() { w.literal("+OK\r\n", "+OK\r\n") }

// Nil writes a missing value.
func (w *Writer) Nil() { w.literal("$-1\r\n", "_\r\n") }

// NilArray writes a missing array.
func (w *Writer) NilArray() { w.literal("*-1\r\n", "_\r\n") }

// Simple writes a status line. Line breaks become spaces.
func (w *Writer) Simple(text string) {
	if !w.Discards() {
		w.buf = redcon.AppendString(w.buf, text)
	}
}

// Error writes an error, whose text starts with its code. Line breaks become spaces.
func (w *Writer) Error(text string) {
	if !w.Discards() {
		w.buf = redcon.AppendError(w.buf, text)
	}
}

// Int writes an integer.
func (w *Writer) Int(n int64) {
	if !w.Discards() {
		w.buf = redcon.AppendInt(w.buf, n)
	}
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) {
	if !w.Discards() {
		w.buf = redcon.AppendBulk(w.buf, b)
	}
}

// BulkString writes a binary-safe string.
func (w *Writer) BulkString(s string) {
	if !w.Discards() {
		w.buf = redcon.AppendBulkString(w.buf, s)
	}
}

// Text writes prose, such as INFO's: a verbatim string in RESP3.
func (w *Writer) Text(s string) {
	if w.proto != RESP3 {
		w.BulkString(s)
		return
	}
	start := len(w.buf)
	w.BulkString("txt:" + s)
	w.buf[start] = '='
}

func (w *Writer) header(kind byte, n int) {
	if !w.Discards() {
		start := len(w.buf)
		w.buf = redcon.AppendArray(w.buf, n)
		w.buf[start] = kind
	}
}

// Array starts an array of n items.
func (w *Writer) Array(n int) { w.header('*', n) }

// Map starts a map of n pairs: a flat array in RESP2.
func (w *Writer) Map(n int) {
	if w.proto == RESP3 {
		w.header('%', n)
	} else {
		w.Array(2 * n)
	}
}

// Set starts a set of n items: an array in RESP2.
func (w *Writer) Set(n int) {
	if w.proto == RESP3 {
		w.header('~', n)
	} else {
		w.Array(n)
	}
}

// ArrayAt makes the n items written since m an array, for when n is known only afterwards.
func (w *Writer) ArrayAt(m Mark, n int) { w.headerAt(m, '*', n) }

// MapAt makes the n pairs written since m a map.
func (w *Writer) MapAt(m Mark, n int) {
	if w.proto == RESP3 {
		w.headerAt(m, '%', n)
	} else {
		w.ArrayAt(m, 2*n)
	}
}

func (w *Writer) headerAt(m Mark, kind byte, n int) {
	if w.Discards() {
		return
	}
	var scratch [24]byte
	header := append(strconv.AppendInt(append(scratch[:0], kind), int64(n), 10), '\r', '\n')
	w.buf = slices.Insert(w.buf, m.bytes, header...)
	for i := range w.deferred[m.deferred:] {
		w.deferred[m.deferred+i].at += len(header)
	}
}
