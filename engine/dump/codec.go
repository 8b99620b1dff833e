package dump

import (
	"encoding/binary"
	"errors"

	"braid/engine/stream"
)

// ErrMalformed is the result of decoding bytes that an Encoder did not write.
var ErrMalformed = errors.New("malformed data")

type writer []byte

func (w writer) uint(n uint64) writer { return binary.AppendUvarint(w, n) }

func (w writer) int(n int64) writer { return binary.AppendVarint(w, n) }

func (w writer) id(id stream.ID) writer { return w.uint(id.Ms).uint(id.Seq) }

func (w writer) bytes(b []byte) writer { return append(w.uint(uint64(len(b))), b...) }

func (w writer) flag(set bool) writer {
	if set {
		return append(w, 1)
	}
	return append(w, 0)
}

// reader gives zeros after a failure.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(ok bool) {
	if !ok {
		r.rest, r.failed = nil, true
	}
}

func (r *reader) skip(width int) {
	r.rest = r.rest[max(width, 0):]
	r.require(width > 0)
}

func (r *reader) uint() uint64 {
	n, width := binary.Uvarint(r.rest)
	r.skip(width)
	return n
}

func (r *reader) below(limit uint64) uint64 {
	n := r.uint()
	if r.require(n < limit); r.failed {
		return 0
	}
	return n
}

// atLeast reads what writer.int wrote.
func (r *reader) atLeast(least int64) int64 {
	n, width := binary.Varint(r.rest)
	r.skip(width)
	r.require(n >= least)
	return n
}

// ms reads a time or duration of a schedule or policy, which writer.uint wrote.
func (r *reader) ms() int64 { return int64(r.below(stream.MaxMs + 1)) }

func (r *reader) id() stream.ID { return stream.ID{Ms: r.uint(), Seq: r.uint()} }

// bytes returns a part of the input, not a copy.
func (r *reader) bytes() []byte {
	n := r.uint()
	if r.require(n <= uint64(len(r.rest))); r.failed {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}
