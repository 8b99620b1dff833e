package engine

import (
	"encoding/binary"
	"slices"

	"braid/engine/store"
)

// Pebble holds five copies of a value while it flushes it, so a long record is stored in
// parts. The first has the record's own key, and the others that key and a number.
// Number 0 holds the record's size. No other key may begin with such a record's.
// Compression is also faster in parts of this size.
const recordPartBytes = 62 << 10

func partKey(key []byte, number int) []byte {
	return binary.BigEndian.AppendUint16(slices.Clip(key), uint16(number))
}

// putNewLong is putNew for a record of any size.
func (r records) putNewLong(key, value []byte) {
	if len(value) <= recordPartBytes {
		r.putNew(key, value)
		return
	}
	r.putNew(partKey(key, 0), binary.AppendUvarint(nil, uint64(len(value))))
	r.putNew(key, value[:recordPartBytes:recordPartBytes])
	number := 0
	for part := range slices.Chunk(value[recordPartBytes:], recordPartBytes) {
		number++
		r.putNew(partKey(key, number), part)
	}
}

// longSize is 0 for a record that is in one part.
func (r recordReader) longSize(key []byte) (size uint64) {
	r.view(partKey(key, 0), func(value []byte) { size, _ = binary.Uvarint(value) })
	return size
}

// viewLong is view for a record that may be in parts.
func (r recordReader) viewLong(key []byte, visit func(value []byte)) {
	var whole []byte
	r.view(key, func(first []byte) {
		if len(first) != recordPartBytes {
			visit(first)
			return
		}
		whole = append(make([]byte, 0, r.longSize(key)), first...)
	})
	if whole != nil {
		r.scan(partKey(key, 1), partKey(key, 0xffff), store.Ascending, func(_, part []byte) bool {
			whole = append(whole, part...)
			return true
		})
		visit(whole)
	}
}

// deleteLong is delete for a record that may be in parts.
func (r records) deleteLong(key []byte) {
	if r.longSize(key) > 0 {
		r.deleteRange(partKey(key, 0), partKey(key, 0xffff))
	}
	r.delete(key)
}
