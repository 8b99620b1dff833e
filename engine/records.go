package engine

import (
	"bytes"
	"encoding/binary"

	"braid/engine/store"
)

const objectPrefixBytes = 2 + 1 + 8

// recordReader reads one object's own records. Their keys are the type's to
// choose, but are short and do not start with 0xff. Bytes passed to a visitor
// are valid during that call only, and must not be changed.
type recordReader struct {
	reader *store.Reader
	prefix [objectPrefixBytes]byte
}

func (o *object) recordReader(reader *store.Reader) recordReader {
	r := recordReader{reader: reader}
	binary.BigEndian.AppendUint64(appendSpace(r.prefix[:0], o.home, spaceObjects), o.id)
	return r
}

func (r recordReader) storeKey(key []byte) []byte {
	return append(append(make([]byte, 0, objectPrefixBytes+len(key)), r.prefix[:]...), key...)
}

func (r recordReader) storeEnd(to []byte) []byte {
	if to == nil {
		to = []byte{0xff}
	}
	return r.storeKey(to)
}

// view passes the record under key to visit, and reports whether there is one.
func (r recordReader) view(key []byte, visit func(value []byte)) bool {
	found, err := r.reader.Get(r.storeKey(key), visit)
	must(err)
	return found
}

// get returns a copy of the record under key.
func (r recordReader) get(key []byte) (value []byte, found bool) {
	found = r.view(key, func(stored []byte) { value = bytes.Clone(stored) })
	return value, found
}

// ascend visits the records in [from, to) until visit returns false. A nil bound is open.
// visit may put or delete the records that it has been shown.
func (r recordReader) ascend(from, to []byte, visit func(key, value []byte) bool) {
	r.scan(from, to, store.Ascending, visit)
}

func (r recordReader) scan(from, to []byte, d store.Direction, visit func(key, value []byte) bool) {
	must(r.reader.Scan(r.storeKey(from), r.storeEnd(to), d, func(key, value []byte) bool {
		return visit(key[objectPrefixBytes:], value)
	}))
}

// records reads and changes one object's own records. Reads see changes at once.
type records struct {
	recordReader
	store *store.Store
}

func (k *keyspace) records(o *object) records {
	return records{o.recordReader(&k.store.Reader), k.store}
}

// put keeps value, which must never change again.
func (r records) put(key, value []byte) { r.store.Set(r.storeKey(key), value) }

// putNew is put for a key that the object has never had.
func (r records) putNew(key, value []byte) { r.store.SetNew(r.storeKey(key), value) }

func (r records) delete(key []byte) { r.store.Delete(r.storeKey(key)) }

// deleteRange removes the records in [from, to), however many, at a fixed cost.
// Repeated trims should pass ranges that touch rather than overlap.
func (r records) deleteRange(from, to []byte) { r.store.DeleteRange(r.storeKey(from), r.storeEnd(to)) }

func readSnapshot(snapshot *store.Snapshot, visit func(*store.Reader)) error {
	return snapshot.Read(func(r *store.Reader) (err error) {
		defer catch(&err)
		visit(r)
		return nil
	})
}
