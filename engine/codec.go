package engine

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// storageFailure is the panic that carries an error out of a handler. catch ends it.
type storageFailure struct{ err error }

var errMalformedRecord = errors.New("malformed record")

// must ends the engine if err is set.
func must(err error) {
	if err != nil {
		panic(storageFailure{err})
	}
}

// catch, when deferred, turns a storageFailure back into an error.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case storageFailure:
		*err = cause.err
	default:
		panic(cause)
	}
}

// bytesOf views s as bytes that nobody may change.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// appendBytes appends b with its length. decoder.bytes reads it back.
func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// appendUints appends uvarints. decoder.uint and decoder.int read them back.
func appendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

// decoder is the unread part of a stored record. Reading past its end is a storage failure.
type decoder []byte

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(*d)
	if n <= 0 {
		must(errMalformedRecord)
	}
	*d = (*d)[n:]
	return v
}

func (d *decoder) int() int64 { return int64(d.uint()) }

// bytes returns a part of the record, not a copy.
func (d *decoder) bytes() []byte {
	n := d.uint()
	if n > uint64(len(*d)) {
		must(errMalformedRecord)
	}
	b := (*d)[:n:n]
	*d = (*d)[n:]
	return b
}

// name returns the name that appendName stored as inKey.
func (d *decoder) name(inKey []byte) []byte {
	if len(inKey) <= maxWholeNameBytes {
		return inKey
	}
	return d.bytes()
}
