package raftlog

import (
	"errors"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

var (
	_ raft.LogStore          = (*Log)(nil)
	_ raft.MonotonicLogStore = (*Log)(nil)
)

// Log is a raft.LogStore. All its methods may be called at once, and reads
// never wait for a sync.
type Log struct {
	options      Options
	dir          directory
	manifestFile manifestFile
	failure      atomic.Pointer[error] // the first failed write or sync
	written      chan struct{}         // wakes maintain
	closing      chan struct{}
	busy         sync.WaitGroup // calls that use files outside the locks

	writeMu sync.Mutex // taken before mu, and held across syncs
	active  *segment   // takes appends; nil if the next one must start a segment
	buffer  []byte

	// Changing state, segments or closed takes both locks, so either is enough to read them.
	mu       sync.RWMutex
	state    manifest // sealed is the last index
	segments []*segment
	closed   bool
	cache    cache
}

// IsMonotonic tells Raft that the log cannot have gaps.
func (*Log) IsMonotonic() bool { return true }

func (l *Log) empty() bool { return l.state.sealed < l.state.first }

func (l *Log) lastSegment() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// locate returns the position of the first segment that holds index or anything after it.
func (l *Log) locate(index uint64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next() > index })
}

func (l *Log) bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.empty() {
		return 0, 0
	}
	return l.state.first, l.state.sealed
}

// FirstIndex returns 0 if the log is empty.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

// LastIndex returns 0 if the log is empty.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.bounds()
	return last, nil
}

// GetLog overwrites every field of entry. Its slices may be shared with other
// callers and must not be changed.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	switch {
	case l.closed:
		l.mu.RUnlock()
		return ErrClosed
	case index < l.state.first || index > l.state.sealed:
		l.mu.RUnlock()
		return raft.ErrLogNotFound // bare: Raft compares it with ==
	case l.cache.get(index, entry):
		l.mu.RUnlock()
		return nil
	}
	s := l.segments[l.locate(index)]
	start, end := s.offsets[index-s.base], s.offsets[index-s.base+1]
	s.readers.Add(1)
	l.mu.RUnlock()
	defer s.readers.Done()
	return s.read(index, start, end, entry)
}

// BytesAfter returns the stored size of the entries above index.
func (l *Log) BytesAfter(index uint64) (total int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if index >= l.state.sealed {
		return 0
	}
	from := max(index+1, l.state.first)
	for _, s := range l.segments[l.locate(from):] {
		total += s.end() - s.offsets[max(from, s.base)-s.base]
	}
	return total
}

// DiskBytes returns the size of the segment files, spares included.
func (l *Log) DiskBytes() int64 {
	total := l.dir.spareBytes()
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		total += s.fileBytes.Load()
	}
	return total
}

// ActivePath names the last segment, or the directory if there is none. It
// answers even while a write hangs, so that the file can be reported.
func (l *Log) ActivePath() string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if s := l.lastSegment(); s != nil {
		return s.path
	}
	return l.dir.path
}

// Close syncs the seal and removes the spares. It reports an earlier failed write.
func (l *Log) Close() error {
	l.writeMu.Lock()
	l.mu.Lock()
	again := l.closed
	l.closed = true
	l.mu.Unlock()
	l.writeMu.Unlock()
	if again {
		return nil
	}
	close(l.closing)
	l.busy.Wait()
	err := l.failed()
	if err == nil {
		err = errors.Join(l.manifestFile.sync(), l.dir.releaseSpares())
	}
	return errors.Join(err, l.closeFiles())
}

func (l *Log) closeFiles() error {
	var errs []error
	for _, s := range l.segments {
		s.readers.Wait()
		errs = append(errs, s.file.Close())
	}
	if l.manifestFile.file != nil {
		errs = append(errs, l.manifestFile.file.Close())
	}
	return errors.Join(errs...)
}
