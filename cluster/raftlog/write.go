package raftlog

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
)

// StoreLog is StoreLogs for one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs returns once the batch is durable. The batch continues the log, or
// starts anywhere if that is empty. Its Data and Extensions are kept without
// copying, and must not be changed afterwards.
func (l *Log) StoreLogs(batch []*raft.Log) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if err := l.writable(); err != nil || len(batch) == 0 {
		return err
	}
	size, err := l.measure(batch)
	if err != nil {
		return err
	}
	return l.finishWrite(l.append(batch, size))
}

func (l *Log) measure(batch []*raft.Log) (size int64, err error) {
	next := l.state.sealed + 1
	if l.empty() {
		next = max(batch[0].Index, 1)
	}
	for _, entry := range batch {
		if entry.Index != next {
			return 0, fmt.Errorf("%s: cannot store entry %d where %d belongs", l.dir.path, entry.Index, next)
		}
		if payload := recordBytes(entry) - recordHeaderBytes; payload > MaxEntryBytes {
			return 0, fmt.Errorf("%s: entry %d has %d bytes, and the limit is %d", l.dir.path, next, payload, MaxEntryBytes)
		}
		size += recordBytes(entry)
		next++
	}
	return size, nil
}

func (l *Log) append(batch []*raft.Log, size int64) (err error) {
	base := batch[0].Index
	if s := l.active; s == nil || s.next() != base || s.count() > 0 && s.end()+size > l.options.segmentBytes {
		dropped, err := l.restartAt(base)
		if err == nil {
			err = l.dir.retire(dropped) // at most a segment without entries
		}
		if err != nil {
			return err
		}
	}
	s := l.active
	if l.buffer, err = s.write(batch, l.buffer); err != nil {
		return err
	}
	state := l.state
	state.sealed = batch[len(batch)-1].Index
	if err := l.manifestFile.write(state); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	for _, entry := range batch {
		s.offsets = append(s.offsets, s.end()+recordBytes(entry))
		l.cache.add(entry)
	}
	l.cache.shrink(l.options.CacheBytes, base)
	return nil
}

// restartAt drops the entries from base on, if any, and has a new segment follow
// the rest. It returns the segments that are no longer needed.
func (l *Log) restartAt(base uint64) (dropped []*segment, err error) {
	state, kept := l.state, 0
	header := segmentHeader{logID: state.logID, number: state.issued + 1, base: base, salt: rand.Uint64()}
	if l.empty() {
		state.first = base
	} else {
		kept = l.locate(base-1) + 1
		header.previous = l.segments[kept-1].number
	}
	s, err := l.dir.newSegment(header)
	if err != nil {
		return nil, err
	}
	state.sealed, state.lastSegment, state.issued = base-1, s.number, s.number
	if err := l.manifestFile.commit(state); err != nil {
		_ = s.file.Close()
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if base <= l.state.sealed {
		l.cache = cache{}
	}
	if kept > 0 {
		previous := l.segments[kept-1]
		previous.offsets = previous.offsets[:base-previous.base+1]
	}
	dropped = slices.Clone(l.segments[kept:])
	l.state, l.segments, l.active = state, append(l.segments[:kept], s), s
	return dropped, nil
}

// DeleteRange durably removes the entries from low to high inclusive, which must
// reach the start of the log or its end.
func (l *Log) DeleteRange(low, high uint64) error {
	dropped, err := l.cut(low, high)
	if len(dropped) == 0 {
		return err
	}
	// Removing files is slow, so appends go on meanwhile.
	defer l.busy.Done()
	return l.finishWrite(l.dir.retire(dropped))
}

// cut joins l.busy if it returns segments.
func (l *Log) cut(low, high uint64) (dropped []*segment, err error) {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if err := l.writable(); err != nil {
		return nil, err
	}
	low, high = max(low, l.state.first), min(high, l.state.sealed)
	switch {
	case low > high:
		return nil, nil
	case low == l.state.first:
		dropped, err = l.cutHead(high + 1)
	case high == l.state.sealed:
		dropped, err = l.restartAt(low)
	default:
		return nil, fmt.Errorf("%s: cannot delete entries %d to %d from the middle of the log", l.dir.path, low, high)
	}
	if len(dropped) > 0 {
		l.busy.Add(1)
	}
	return dropped, l.finishWrite(err)
}

func (l *Log) cutHead(first uint64) (dropped []*segment, err error) {
	state, gone := l.state, l.locate(first)
	if state.first = first; first > state.sealed {
		state.lastSegment, gone, l.active = 0, len(l.segments), nil
	}
	if err := l.manifestFile.commit(state); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	dropped = slices.Clone(l.segments[:gone])
	l.state, l.segments = state, slices.Delete(l.segments, 0, gone)
	l.cache.shrink(0, first)
	return dropped, nil
}

func (l *Log) writable() error {
	if l.closed {
		return ErrClosed
	}
	return l.failed()
}

func (l *Log) failed() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *Log) fail(err error) { l.failure.CompareAndSwap(nil, &err) }

// finishWrite makes a failure permanent, or has the seal synced soon.
func (l *Log) finishWrite(err error) error {
	if err != nil {
		l.fail(err)
		return err
	}
	wake.Poke(l.written)
	return nil
}
