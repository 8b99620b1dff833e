package stream

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the result of decoding bytes that this package did not write.
var ErrMalformed = errors.New("malformed stream record")

func appendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func appendFlag(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// A word is a number of fixed width, which sorts as bytes and can change in place.
const wordBytes = 8

func appendWord(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint64(dst, v) }

func word(b []byte, i int) uint64 { return binary.BigEndian.Uint64(b[i*wordBytes:]) }

func setWord(b []byte, i int, v uint64) { binary.BigEndian.PutUint64(b[i*wordBytes:], v) }

// decoder reads a record. After a failure it gives zeros.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.failed = nil, true
	}
}

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	d.rest = d.rest[max(n, 0):]
	d.require(n > 0)
	return v
}

func (d *decoder) int() int { return int(d.uint()) }

func (d *decoder) flag() bool { return d.uint() != 0 }

func (d *decoder) id() ID { return ID{d.uint(), d.uint()} }

// count reads the number of things that follow, each of at least one byte.
func (d *decoder) count() int {
	n := d.uint()
	d.require(n <= uint64(len(d.rest)))
	return int(min(n, uint64(len(d.rest))))
}

// bytes returns a part of the record, not a copy.
func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) finish() error {
	if d.failed || len(d.rest) > 0 {
		return ErrMalformed
	}
	return nil
}
