package raftlog

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

const (
	// Shorter payloads are gathered so that a batch is one write. For longer
	// ones a second system call costs less than the copy.
	directWriteBytes = 128 << 10
	gatherBytes      = 1 << 20

	// A small batch that grows the file also writes zeros ahead, which spares
	// the next ones a sync of the file's size. That at most doubles the file.
	smallBatchBytes = 128 << 10
	maxPaddingBytes = 128 << 10
)

var padding [maxPaddingBytes]byte

type segment struct {
	segmentHeader
	path      string
	file      vfs.File
	fileBytes atomic.Int64
	// offsets[i] is where entry base+i starts, and the last is where the
	// entries end. Guarded by Log.mu.
	offsets []int64
	readers sync.WaitGroup // joined under Log.mu, and awaited before the file is given up
}

func (s *segment) count() uint64 { return uint64(len(s.offsets) - 1) }
func (s *segment) next() uint64  { return s.base + s.count() }
func (s *segment) end() int64    { return s.offsets[len(s.offsets)-1] }

// write stores the batch after the last entry and syncs it. It returns buffer for reuse.
func (s *segment) write(batch []*raft.Log, buffer []byte) ([]byte, error) {
	w := gatherer{file: s.file, offset: s.end(), pending: buffer[:0]}
	for i, entry := range batch {
		w.pending = appendRecordHeader(w.pending, s.salt, entry, i)
		w.add(entry.Data)
		w.add(entry.Extensions)
	}
	w.flush()
	if w.offset > s.fileBytes.Load() && w.offset-s.end() < smallBatchBytes {
		w.write(padding[:min(w.offset, maxPaddingBytes)])
	}
	s.fileBytes.Store(max(s.fileBytes.Load(), w.offset))
	if w.err == nil {
		w.err = s.file.SyncData()
	}
	return w.pending, writeError(s.path, w.err)
}

type gatherer struct {
	file    vfs.File
	offset  int64
	pending []byte
	err     error
}

func (w *gatherer) add(p []byte) {
	if len(p) >= directWriteBytes {
		w.flush()
		w.write(p)
		return
	}
	if w.pending = append(w.pending, p...); len(w.pending) >= gatherBytes {
		w.flush()
	}
}

func (w *gatherer) flush() {
	w.write(w.pending)
	w.pending = w.pending[:0]
}

func (w *gatherer) write(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.file.WriteAt(p, w.offset)
		w.offset += int64(len(p))
	}
}

func (s *segment) read(index uint64, start, end int64, entry *raft.Log) error {
	record := make([]byte, end-start)
	n, err := s.file.ReadAt(record, start)
	if n == len(record) {
		err = parseRecord(record, s.salt, index, entry)
	}
	if err != nil {
		return entryError(s.path, index, start, err)
	}
	return nil
}

func entryError(path string, index uint64, offset int64, err error) error {
	return readError(path, fmt.Sprintf("entry %d at byte %d", index, offset), err)
}
