package raftlog

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/durable"
)

const (
	defaultCacheBytes   = 16 << 20
	defaultSegmentBytes = 16 << 20
	sealSyncDelay       = 200 * time.Millisecond
	idleDelay           = 5 * time.Second
)

// Options says where a log is.
type Options struct {
	Dir    string
	FS     vfs.FS
	Create bool // make the log if there is none; otherwise that is ErrDamaged
	Logger *slog.Logger
	// CacheBytes bounds the recent entries kept in memory (default 16 MiB). The
	// latest batch is kept whatever its size, until Uncache: it is about to be sent and applied.
	CacheBytes int64

	// Set by tests only.
	segmentBytes             int64
	sealSyncDelay, idleDelay time.Duration
}

// Open verifies the whole log and cuts a torn tail. A log that is damaged or of
// a newer format is left as it was found.
func Open(o Options) (*Log, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.CacheBytes = cmp.Or(o.CacheBytes, defaultCacheBytes)
	o.segmentBytes = cmp.Or(o.segmentBytes, defaultSegmentBytes)
	o.sealSyncDelay = cmp.Or(o.sealSyncDelay, sealSyncDelay)
	o.idleDelay = cmp.Or(o.idleDelay, idleDelay)
	l := &Log{
		options:      o,
		dir:          directory{fs: o.FS, path: o.Dir, segmentBytes: o.segmentBytes},
		manifestFile: manifestFile{path: o.FS.PathJoin(o.Dir, manifestName)},
		written:      make(chan struct{}, 1),
		closing:      make(chan struct{}),
	}
	if err := l.load(); err != nil {
		_ = l.closeFiles()
		return nil, err
	}
	l.busy.Go(l.maintain)
	return l, nil
}

func (l *Log) load() error {
	names, err := l.dir.fs.List(l.dir.path)
	if err != nil && (!l.options.Create || !errors.Is(err, fs.ErrNotExist)) {
		return readError(l.dir.path, "list", err)
	}
	if l.options.Create && !slices.ContainsFunc(names, isLogFile) {
		if err := l.create(); err != nil {
			return err
		}
	}
	if l.state, err = readManifest(l.dir.fs, l.manifestFile.path); err != nil {
		return err
	}
	r := newScanner()
	if err := l.loadSegments(r); err != nil {
		return err
	}
	garbage, err := l.findGarbage(r, names)
	if err != nil {
		return err
	}
	if err := l.secureTail(); err != nil {
		return err
	}
	for _, path := range garbage {
		if err := l.dir.remove(path); err != nil {
			return err
		}
	}
	return nil
}

func isLogFile(name string) bool {
	_, isSegment := parseFileName(name, segmentSuffix)
	return isSegment || name == manifestName
}

func (l *Log) create() error {
	fs, draft := l.dir.fs, l.manifestFile.path+".new"
	if err := fs.MkdirAll(l.dir.path, 0o700); err != nil {
		return writeError(l.dir.path, err)
	}
	file, err := fs.Create(draft, writeCategory)
	if err != nil {
		return writeError(draft, err)
	}
	_, err = file.Write(manifest{logID: rand.Uint64(), first: 1}.appendTo(nil))
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = fs.Rename(draft, l.manifestFile.path)
	}
	return writeError(draft, err)
}

// loadSegments walks back from the last segment. Each says where the one before
// it must end; that one may hold more, which a tail cut left behind.
func (l *Log) loadSegments(r scanner) error {
	limit := uint64(math.MaxUint64)
	for number := l.state.lastSegment; number != 0 && limit > l.state.first; {
		s, err := l.openSegment(r, number)
		if err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		if s.base >= limit || s.previous >= number || s.previous == 0 && s.base > l.state.first {
			return readError(s.path, "header", errInvalid)
		}
		s.offsets, err = r.records(s.segmentHeader, limit)
		if err != nil && number == l.state.lastSegment {
			err = l.excuseTail(r, s, err)
		}
		if err != nil {
			return entryError(s.path, s.next(), s.end(), err)
		}
		number, limit = s.previous, s.base
	}
	slices.Reverse(l.segments)
	return nil
}

func (l *Log) openSegment(r scanner, number uint64) (*segment, error) {
	s := &segment{path: l.dir.file(number, segmentSuffix)}
	info, err := l.dir.fs.Stat(s.path) // first, since opening would create it
	if err == nil {
		s.file, err = l.dir.fs.OpenReadWrite(s.path, writeCategory)
	}
	if err != nil {
		return nil, readError(s.path, "open", err)
	}
	s.fileBytes.Store(info.Size())
	if s.segmentHeader, err = r.header(s.file, l.state.logID, number); err != nil {
		_ = s.file.Close()
		return nil, readError(s.path, "header", err)
	}
	return s, nil
}

// excuseTail returns nil if the last segment may end where its scan stopped.
func (l *Log) excuseTail(r scanner, s *segment, stop error) error {
	if s.next() <= l.state.sealed || !isDamage(stop) || errors.Is(stop, syscall.EIO) {
		return stop
	}
	switch found, err := r.remains(s); {
	case err != nil:
		return err
	case found == laterBatch:
		return stop
	case found == tornBatch:
		l.options.Logger.Info("ignoring a write that a crash cut short", "file", s.path, "index", s.next())
	}
	return nil
}

// findGarbage lists spares, and segments that a crash left half made or half retired.
func (l *Log) findGarbage(r scanner, names []string) ([]string, error) {
	var garbage []string
	for _, name := range names {
		number, isSegment := parseFileName(name, segmentSuffix)
		_, isSpare := parseFileName(name, spareSuffix)
		if isSegment && number > l.state.issued && l.holdsEntries(r, number) {
			return nil, readError(l.manifestFile.path, "older than "+name, errInvalid)
		}
		if isSpare || isSegment && !slices.ContainsFunc(l.segments, func(s *segment) bool { return s.number == number }) {
			garbage = append(garbage, l.dir.fs.PathJoin(l.dir.path, name))
		}
	}
	return garbage, nil
}

func (l *Log) holdsEntries(r scanner, number uint64) bool {
	s, err := l.openSegment(r, number)
	if err != nil {
		return false
	}
	defer func() { _ = s.file.Close() }()
	_, err = r.record(s.salt, s.base)
	return err == nil
}

// secureTail makes all that was loaded durable. A sync alone would not: after a
// failed one the kernel marks the pages clean, and goes on serving them.
func (l *Log) secureTail() (err error) {
	if s := l.lastSegment(); s != nil && s.next()-1 > l.state.sealed {
		start := s.offsets[max(l.state.sealed+1, s.base)-s.base]
		_, err := io.Copy(io.NewOffsetWriter(s.file, start), io.NewSectionReader(s.file, start, s.end()-start))
		if err == nil {
			err = s.file.SyncData()
		}
		if err != nil {
			return writeError(s.path, err)
		}
		l.state.sealed = s.next() - 1
	}
	if l.manifestFile.file, err = l.dir.fs.OpenReadWrite(l.manifestFile.path, writeCategory); err != nil {
		return writeError(l.manifestFile.path, err)
	}
	if err := l.manifestFile.commit(l.state); err != nil || l.state.issued > 0 {
		return err
	}
	// A log that was never written may have been made by a call that did not finish.
	return writeError(l.dir.path, cmp.Or(durable.SyncDir(l.dir.fs, l.dir.path), durable.SyncDir(l.dir.fs, l.dir.fs.PathDir(l.dir.path))))
}
