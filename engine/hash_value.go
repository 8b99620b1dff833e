package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"braid/engine/store"
)

// A hash is packed into its key's record, in insertion order, at least as long as
// Redis keeps that order. Beyond that each field is a record of its own.
const (
	maxPackedFields    = 512
	maxShortEntryBytes = 64
	maxLongPackedBytes = 8 << 10 // a longer name or value is packed only up to this total
	// fieldOverheadBytes is about what a field's record takes besides its name and value.
	fieldOverheadBytes = objectPrefixBytes + positionBytes + 8
)

type hashValue struct {
	count        int
	packed       []byte
	spilledBytes int64 // 0 while it is packed
	// hot holds the fields of a spilled hash that have been written lately.
	// Its key is a hash of the name, which spares a cache miss. Of two names with one hash, one stays out.
	hot     map[uint64]*hashField
	hotPeak int // a map keeps its largest size
}

var hashType = objectType{name: "hash", decode: func(d decoder) value {
	h := &hashValue{count: int(d.uint()), spilledBytes: d.int()}
	h.packed = bytes.Clone(d)
	return h
}}

func (*hashValue) kind() kind           { return kindHash }
func (h *hashValue) hasRecords() bool   { return h.spilledBytes > 0 }
func (h *hashValue) recordBytes() int64 { return h.spilledBytes }

func (h *hashValue) memoryBytes() int {
	const mapSlotBytes = 32
	return int(unsafe.Sizeof(*h)) + cap(h.packed) + h.hotPeak*mapSlotBytes
}

func (h *hashValue) encode(dst []byte) []byte {
	return append(appendUints(dst, uint64(h.count), uint64(h.spilledBytes)), h.packed...)
}

// hashField is a field in the cache.
type hashField struct {
	cached
	hash      *hashValue
	data      []byte // the name, then the value
	nameBytes int32
	lent      bool // a record shares data
}

func (f *hashField) name() []byte  { return f.data[:f.nameBytes] }
func (f *hashField) value() []byte { return f.data[f.nameBytes:] }

// hotField returns name's field if it is in the cache. If not, vacant says whether it may join.
func (h *hashValue) hotField(name []byte) (f *hashField, vacant bool) {
	if f = h.hot[xxhash.Sum64(name)]; f != nil && bytes.Equal(f.name(), name) {
		return f, false
	}
	return nil, f == nil
}

func (f *hashField) memoryBytes() int { return int(unsafe.Sizeof(*f)) + cap(f.data) }

func (f *hashField) save(r records) {
	f.lent = true
	r.store.Set(fieldRecord(r, make([]byte, 0, 128), f.name(), f.value()))
}

func (f *hashField) evicted() {
	if delete(f.hash.hot, xxhash.Sum64(f.name())); len(f.hash.hot) == 0 {
		f.hash.hot, f.hash.hotPeak = nil, 0
	}
}

func appendFieldKey(dst, name []byte) []byte {
	return appendName(appendPosition(dst, positionOf(xxhash.Sum64(name))), name)
}

func putField(r records, name, value []byte) {
	r.store.SetCopy(fieldRecord(r, make([]byte, 0, 128), name, value))
}

// fieldRecord appends a field's store key to dst, and returns its record too.
func fieldRecord(r records, dst, name, value []byte) (key, record []byte) {
	if len(name) > maxWholeNameBytes {
		value = append(appendLongName(nil, name), value...)
	}
	return appendFieldKey(append(dst, r.prefix[:]...), name), value
}

// findPacked returns where a field's name starts, where its value starts, and the value.
func (h *hashValue) findPacked(name []byte) (nameAt, valueAt int, value []byte, found bool) {
	for d := decoder(h.packed); len(d) > 0; {
		nameAt = len(h.packed) - len(d)
		found = string(d.bytes()) == string(name)
		valueAt = len(h.packed) - len(d)
		if value = d.bytes(); found {
			return nameAt, valueAt, value, true
		}
	}
	return 0, 0, nil, false
}

// packedBytes is the size of what appendBytes appends.
func packedBytes(b []byte) int {
	var length [binary.MaxVarintLen64]byte
	return binary.PutUvarint(length[:], uint64(len(b))) + len(b)
}

// viewField passes a field's value to visit, and reports whether there is one. A nil hash is empty.
func (h *hashValue) viewField(o *object, r *store.Reader, name []byte, visit func(value []byte)) bool {
	if h == nil {
		return false
	}
	if !h.hasRecords() {
		_, _, value, found := h.findPacked(name)
		if found {
			visit(value)
		}
		return found
	}
	if f, _ := h.hotField(name); f != nil {
		f.used = true
		visit(f.value())
		return true
	}
	return o.recordReader(r).view(appendFieldKey(make([]byte, 0, 64), name), func(record []byte) {
		d := decoder(record)
		d.name(name)
		visit(d)
	})
}

// eachPacked visits the fields of a packed hash in order.
func (h *hashValue) eachPacked(visit func(name, value []byte)) {
	for d := decoder(h.packed); len(d) > 0; {
		visit(d.bytes(), d.bytes())
	}
}

// scanFields visits the stored fields of a spilled hash, from a position on, until visit returns false.
func scanFields(r recordReader, from uint64, visit func(position uint64, name, value []byte) bool) {
	r.ascend(appendPosition(nil, min(from, 1<<positionBits)), nil, func(key, record []byte) bool {
		d := decoder(record)
		name := d.name(key[positionBytes:])
		return visit(readPosition(key), name, d)
	})
}

// setField reports whether the field is new.
func (c *call) setField(o *object, h *hashValue, name, value []byte) (added bool) {
	c.modified(o)
	if !h.hasRecords() {
		_, at, old, found := h.findPacked(name)
		fits := max(len(name), len(value)) <= maxShortEntryBytes || len(h.packed)+len(name)+len(value) <= maxLongPackedBytes
		switch {
		case found && len(old) == len(value):
			copy(old, value)
			return false
		case found && fits:
			c.scratch = appendBytes(c.scratch[:0], value)
			h.packed = slices.Replace(h.packed, at, at+packedBytes(old), c.scratch...)
			return false
		case fits && h.count < maxPackedFields:
			h.packed = appendBytes(appendBytes(slices.Grow(h.packed, packedBytes(name)+packedBytes(value)), name), value)
			h.count++
			return true
		}
		c.spill(o, h)
	}
	return c.setSpilledField(o, h, name, value)
}

func (c *call) spill(o *object, h *hashValue) {
	h.spilledBytes = 1 // never 0 again
	h.eachPacked(func(name, value []byte) {
		putField(c.records(o), name, value)
		h.spilledBytes += int64(fieldOverheadBytes + len(name) + len(value))
	})
	h.packed = nil
}

func (c *call) setSpilledField(o *object, h *hashValue, name, value []byte) (added bool) {
	h.spilledBytes += int64(len(value))
	f, vacant := h.hotField(name)
	if f != nil {
		h.spilledBytes -= int64(len(f.value()))
	} else {
		if added = !h.viewField(o, &c.store.Reader, name, func(old []byte) { h.spilledBytes -= int64(len(old)) }); added {
			h.count++
			h.spilledBytes += int64(fieldOverheadBytes + len(name))
		}
		// A new field may never be used again, so it gets only spare room.
		if !vacant || added && !c.hasRoom() {
			putField(c.records(o), name, value)
			return added
		}
		f = &hashField{hash: h, nameBytes: int32(len(name))}
		if h.hot == nil {
			h.hot = map[uint64]*hashField{}
		}
		h.hot[xxhash.Sum64(name)] = f
		h.hotPeak = max(h.hotPeak, len(h.hot))
		c.attach(o, f)
	}
	if f.lent {
		f.data, f.lent = nil, false
	}
	size := len(name) + len(value)
	f.data = append(append(slices.Grow(emptied(f.data, size), size), name...), value...)
	c.markDirty(f)
	return added
}

// deleteField reports whether there was such a field.
func (c *call) deleteField(o *object, h *hashValue, name []byte) (found bool) {
	if h.hasRecords() {
		found = h.viewField(o, &c.store.Reader, name, func(old []byte) {
			h.spilledBytes -= int64(fieldOverheadBytes + len(name) + len(old))
		})
		if f, _ := h.hotField(name); f != nil {
			c.detach(f)
			f.evicted()
		}
		if found {
			c.records(o).delete(appendFieldKey(nil, name))
		}
	} else if nameAt, valueAt, value, ok := h.findPacked(name); ok {
		h.packed, found = slices.Delete(h.packed, nameAt, valueAt+packedBytes(value)), true
	}
	if found {
		h.count--
		c.modified(o)
	}
	return found
}
