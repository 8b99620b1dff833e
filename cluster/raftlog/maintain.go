package raftlog

import (
	"context"
	"math"
	"slices"
	"time"
)

const scrubBytesPerSecond = 128 << 20

// maintain syncs the seal soon after a write, and gives back disk and memory
// when writes stop. It does not wake on an idle log.
func (l *Log) maintain() {
	var seal, idle <-chan time.Time
	for {
		written := l.written
		if seal != nil {
			written = nil // so that a busy log does not wake this at every append
		}
		var err error
		select {
		case <-written:
			seal, idle = time.After(l.options.sealSyncDelay), nil
		case <-seal:
			seal, idle = nil, time.After(l.options.idleDelay)
			err = l.manifestFile.sync()
		case <-idle:
			l.Uncache(math.MaxUint64)
			err = l.ReleaseSpares()
		case <-l.closing:
			return
		}
		if err != nil {
			l.options.Logger.Error("the Raft log takes no more writes", "error", err)
			l.fail(err)
			return
		}
	}
}

// ReleaseSpares frees the disk held by files that wait for reuse. An idle log
// does so by itself.
func (l *Log) ReleaseSpares() error { return l.dir.releaseSpares() }

// Scrub verifies every file at a gentle pace, beside reads and writes.
func (l *Log) Scrub(ctx context.Context) error {
	l.mu.RLock()
	segments, logID := slices.Clone(l.segments), l.state.logID
	l.mu.RUnlock()
	if err := l.manifestFile.verify(l.dir.fs, logID); err != nil {
		return err
	}
	r := newScanner()
	for _, s := range segments {
		if err := l.scrubSegment(r, s); err != nil {
			return err
		}
		select {
		case <-time.After(time.Duration(s.fileBytes.Load()) * time.Second / scrubBytesPerSecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (l *Log) scrubSegment(r scanner, s *segment) error {
	l.mu.RLock()
	switch {
	case l.closed:
		l.mu.RUnlock()
		return ErrClosed
	case !slices.Contains(l.segments, s):
		l.mu.RUnlock()
		return nil
	}
	limit := s.next()
	s.readers.Add(1)
	l.mu.RUnlock()
	defer s.readers.Done()

	// By name: the open file would hide that it was deleted or replaced.
	file, err := l.dir.fs.Open(s.path)
	if err != nil {
		return readError(s.path, "open", err)
	}
	defer func() { _ = file.Close() }()
	if _, err := r.header(file, s.logID, s.number); err != nil {
		return readError(s.path, "header", err)
	}
	if offsets, err := r.records(s.segmentHeader, limit); err != nil {
		valid := len(offsets) - 1
		return entryError(s.path, s.base+uint64(valid), offsets[valid], err)
	}
	return nil
}
