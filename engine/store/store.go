package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

var (
	// ErrDamaged marks corrupt or missing files, as opposed to a failed write.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrClosed is the result of using a store, or one of its snapshots, after Close.
	ErrClosed = errors.New("the store was closed or replaced")
)

const (
	minBlobBytes = 1024
	tableFilter  = bloom.FilterPolicy(10)
)

// formatKey sorts after every key of the caller's, which must start below 0xff.
var formatKey = []byte("\xffformat")

// Options says where a store lives and what it may use.
type Options struct {
	Dir           string
	FS            vfs.FS
	Cache         *pebble.Cache
	MemtableBytes int64
	FilterBytes   int64
	// CompactionTurns, which a node's stores share, holds a token for each table that a compaction is writing.
	CompactionTurns chan struct{}
	// Busy gives the share of the processors that has been in use since its last call.
	Busy      func() float64
	Logger    *slog.Logger
	Create    bool        // false: a missing store is ErrDamaged
	Format    uint64      // the version of the caller's records; a newer store is refused
	OnFailure func(error) // hears of the first failure after Open; must not block
}

// Store is an ordered map on disk.
type Store struct {
	Reader
	options   Options
	db        *pebble.DB
	snapshots sync.Map // of *Snapshot
	filter    *filter
	reclaimer reclaimer
	fresh     freshFiles

	compression flushCompression
	compactions atomic.Uint64 // that have ended

	queued       []queuedChange          // the newest changes
	recent       recentChanges           // newer than those in Reader
	transit      atomic.Pointer[transit] // older than all that is pending
	arena        []byte
	pendingBytes int
	batch        *pebble.Batch
	newKeys      newKeys
	earlyCommits int // since the last Commit
	// Since the reclaimer last heard of deleted keys:
	deletions   int
	deletedKeys span

	partial bool
	whole   chan struct{} // a lock, held while Pebble has part of a change, and around a checkpoint

	inUse   sync.RWMutex // read-locked around work that may run beside Close
	closed  bool
	working sync.WaitGroup // calls into Pebble that await has started

	opened   atomic.Bool
	failOnce sync.Once
	failure  error         // set before failed closes
	failed   chan struct{} // closed at the first failure
}

// Open opens the store in o.Dir, finishing an interrupted Restore first.
func Open(o Options) (*Store, error) {
	if err := finishRestore(o.FS, o.Dir); err != nil {
		return nil, err
	}
	exists, err := checkFormat(o)
	if err != nil {
		return nil, err
	}
	if !exists && !o.Create {
		return nil, fmt.Errorf("%w: %s holds no store", ErrDamaged, o.Dir)
	}
	s, err := open(o, false)
	if err != nil {
		return nil, err
	}
	if !exists {
		s.Set(formatKey, binary.AppendUvarint(nil, o.Format))
		if err := errors.Join(s.Commit(), s.Flush()); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if err := s.undoEarlyCommits(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.opened.Store(true)
	ctx, stop := context.WithCancel(context.Background())
	s.reclaimer.stop = stop
	s.working.Go(func() { s.reclaim(ctx) })
	return s, nil
}

// checkFormat reports whether o.Dir holds a store, and refuses a newer one without writing to it.
func checkFormat(o Options) (exists bool, err error) {
	if _, err := o.FS.Stat(o.Dir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if described, err := pebble.Peek(o.Dir, o.FS); err != nil {
		return false, readFailure(o.Dir, err)
	} else if !described.Exists {
		return false, nil
	} else if described.FormatMajorVersion > pebble.FormatNewest {
		return false, fmt.Errorf("%s was written by a newer version of Braid", o.Dir)
	}
	o.FS, o.FilterBytes = unlockedFS{o.FS}, 0
	s, err := open(o, true)
	if err != nil {
		return false, err
	}
	if err := s.checkBlobSizes(); err != nil {
		return false, errors.Join(err, s.Close())
	}
	var format uint64
	exists, err = s.Get(formatKey, func(value []byte) { format, _ = binary.Uvarint(value) })
	if format > o.Format {
		err = fmt.Errorf("%s has format %d, from a newer version of Braid; this one reads format %d", o.Dir, format, o.Format)
	}
	return exists, errors.Join(err, s.Close())
}

func open(o Options, readOnly bool) (*Store, error) {
	s := &Store{options: o, filter: newFilter(o.FilterBytes), whole: make(chan struct{}, 1), failed: make(chan struct{})}
	s.reclaimer.noted, s.reclaimer.stop = make(chan struct{}, 1), func() {}
	s.compression.busy = o.Busy
	options := s.pebbleOptions()
	options.ReadOnly = readOnly
	var db *pebble.DB
	err := s.await(func() (err error) {
		db, err = pebble.Open(o.Dir, options)
		return err
	})
	if err != nil && readOnly {
		err = readFailure("opening it", err)
	}
	if err != nil {
		return nil, s.fail(err)
	}
	s.db, s.Reader = db, Reader{newPending(), db, s, true}
	s.recent.reset()
	s.batch = db.NewBatch(pebble.WithMaxRetainedSizeBytes(maxKeptBatchBytes))
	return s, nil
}

func (s *Store) pebbleOptions() *pebble.Options {
	o := &pebble.Options{
		FS:                 strictFS{s.options.FS, s},
		Cache:              s.options.Cache,
		Logger:             pebbleLogger{s},
		FormatMajorVersion: pebble.FormatValueSeparation,
		DisableWAL:         true,
		MemTableSize:       uint64(s.options.MemtableBytes),
		// Range tombstones slow every read of their memtable.
		FlushDelayDeleteRange: 5 * time.Second,
		// Random keys overlap everything below, so the more files a compaction takes, the less it rewrites.
		L0CompactionThreshold: 32,
		// A stalled write stalls the shard, which is worse than a deep level 0.
		L0StopWritesThreshold: 200,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				_ = s.fail(err)
				time.Sleep(10 * time.Millisecond) // Pebble retries at once, until it is closed
			},
			CompactionEnd: func(pebble.CompactionInfo) { s.compactions.Add(1) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				_ = s.fail(fmt.Errorf("%w: %s: %w", ErrDamaged, info.Path, info.Details))
			},
		},
	}
	// A store runs one compaction at a time, and the end of one starts the next. So the default
	// scheduler's ticker has nothing to do, and it is a third of what an idle node costs.
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	o.Levels[0].FilterPolicy = tableFilter
	// A table's size counts the blobs that it refers to, so a stream's keys make tables of a few kilobytes,
	// and each costs a creation and a sync. Larger ones would make compactions that outgrow the disk's reserve.
	for level := range o.TargetFileSizes {
		o.TargetFileSizes[level] = 16 << 20
	}
	o.TargetFileSizes[0] = 2 * MaxMemtableBytes
	o.Levels[0].Compression = s.compression.profile
	o.Levels[1].Compression = func() *sstable.CompressionProfile { return sstable.MinLZCompression }
	// Long values go to blob files, which compaction does not rewrite.
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           minBlobBytes,
			MaxBlobReferenceDepth: 100,
			RewriteMinimumAge:     blobRewriteAge,
			TargetGarbageRatio:    0.3,
		}
	}
	return o
}

type pebbleLogger struct{ store *Store }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.store.options.Logger.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.store.options.Logger.Warn("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf must not return, or Pebble would carry on with a broken MANIFEST.
func (l pebbleLogger) Fatalf(format string, args ...any) { l.store.halt(fmt.Errorf(format, args...)) }

// halt fails the store and parks one of Pebble's goroutines for good. A panic would pre-empt the orderly stop.
func (s *Store) halt(err error) {
	_ = s.fail(err)
	select {}
}

func isDamage(err error) bool {
	return errors.Is(err, ErrDamaged) || pebble.IsCorruptionError(err) || errors.Is(err, fs.ErrNotExist)
}

// fail records err, if it is one, and returns the store's first failure.
func (s *Store) fail(err error) error {
	if err == nil {
		return nil
	}
	s.failOnce.Do(func() {
		if !errors.Is(err, ErrDamaged) && isDamage(err) {
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		s.failure = fmt.Errorf("%s: %w", s.options.Dir, err)
		close(s.failed)
		if s.opened.Load() && s.options.OnFailure != nil {
			s.options.OnFailure(s.failure)
		}
	})
	return s.failure
}

// Damaged fails the store because a record in it makes no sense.
func (s *Store) Damaged(cause error) error { return s.fail(fmt.Errorf("%w: %w", ErrDamaged, cause)) }

// Err returns the first failure, if there has been one.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

// await runs work, but gives up on it when the store fails: calls into Pebble may then block for ever.
func (s *Store) await(work func() error) error {
	if err := s.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	s.working.Go(func() { done <- work() })
	select {
	case err := <-done:
		return err
	case <-s.failed:
		return s.failure
	}
}

// use runs work while holding Close off.
func (s *Store) use(work func() error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return ErrClosed
	}
	if err := s.Err(); err != nil {
		return err
	}
	return work()
}

// DiskBytes is the size of the store's files, or 0 once it has closed or failed.
func (s *Store) DiskBytes() (n int64) {
	_ = s.use(func() error {
		n = int64(s.db.Metrics().DiskSpaceUsage())
		return nil
	})
	return n
}

// Close drops whatever has not been flushed and releases the files.
func (s *Store) Close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.reclaimer.stop()
	done := make(chan error, 1)
	go func() {
		s.working.Wait() // Pebble panics under calls that are still in it
		var err error
		s.snapshots.Range(func(snapshot, _ any) bool {
			err = errors.Join(err, snapshot.(*Snapshot).release())
			return true
		})
		done <- errors.Join(err, s.db.Close())
	}()
	select {
	case err := <-done:
		if s.Err() == nil {
			return err
		}
	case <-s.failed:
		select {
		case <-done:
		case <-time.After(time.Second): // a failed database may never let go
		}
	}
	return nil
}
