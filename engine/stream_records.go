package engine

import (
	"bytes"
	"encoding/binary"

	"braid/engine/store"
	"braid/engine/stream"
)

// readStreamRecords is stream.Store's Records.
func readStreamRecords(r recordReader, from, to stream.Key, count int) (records []stream.Record) {
	size, mayGoOn := 0, false
	r.ascend(streamPageKey(from), streamPageKey(to), func(key, record []byte) bool {
		pageKey := stream.Key{Space: binary.BigEndian.Uint64(key), Number: binary.BigEndian.Uint64(key[8:])}
		records = append(records, stream.Record{Key: pageKey, Bytes: bytes.Clone(record)})
		size, mayGoOn = size+len(record), len(record) == recordPartBytes
		return len(records) < count && size < pieceBytes && !mayGoOn
	})
	if len(records) == 0 {
		must(stream.ErrMalformed)
	}
	if last := &records[len(records)-1]; mayGoOn {
		r.viewLong(streamPageKey(last.Key), func(record []byte) { last.Bytes = bytes.Clone(record) })
	}
	return records
}

// Records implements stream.Store.
func (s *streamValue) Records(from, to stream.Key, count int) []stream.Record {
	return readStreamRecords(s.records().recordReader, from, to, count)
}

func (f *frozenStream) Records(from, to stream.Key, count int) (records []stream.Record) {
	must(readSnapshot(f.snapshot, func(r *store.Reader) { records = readStreamRecords(f.head.recordReader(r), from, to, count) }))
	return records
}

// RecordBytes implements stream.Store.
func (s *streamValue) RecordBytes(key stream.Key) (size int) {
	r, storeKey := s.records(), streamPageKey(key)
	if r.view(storeKey, func(record []byte) { size = len(record) }); size == recordPartBytes {
		size = max(size, int(r.longSize(storeKey)))
	}
	return size
}
