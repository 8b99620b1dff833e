package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/store"
	"braid/internal/processors"
	"braid/slots"
)

// ErrDamaged marks corrupt or missing files, as opposed to a failed write.
var ErrDamaged = store.ErrDamaged

// reclaimDelay, or up to twice that, is how long deleted data may keep its disk space for want of a write-back.
const reclaimDelay = 2 * time.Second

// Options says where an engine keeps its state.
type Options struct {
	Dir    string // Restore also uses names beside it that start with Dir
	FS     vfs.FS
	Memory *Memory
	Logger *slog.Logger
	Create bool // false: a missing store is ErrDamaged
	// OnFailure hears of the first storage failure, in the background or not. It
	// must not block or call the engine.
	OnFailure func(error)
}

// Engine is the state of one shard replica.
type Engine struct {
	storeOptions store.Options
	memory       *Memory

	mu       sync.Mutex
	keyspace *keyspace
	step     Step
	stopped  error       // why the engine cannot be used, if so
	reclaim  *time.Timer // set while a write-back is scheduled

	// Copies that are read without the lock.
	store                atomic.Pointer[store.Store]
	ownership            atomic.Pointer[ownership]
	applied              atomic.Uint64
	nextDue, keys, bytes atomic.Int64
	dirtyBytes           atomic.Int64
	coldKeys             atomic.Int64
}

type ownership struct {
	owned slots.Range
	epoch uint64
}

// Stats are an engine's figures.
type Stats struct {
	DiskBytes  int64
	CacheBytes int64 // in the write-back cache
	Keys       int64
}

// Open opens the engine in o.Dir, at the last state that was made durable.
func Open(o Options) (*Engine, error) {
	e := &Engine{memory: o.Memory, storeOptions: store.Options{
		Dir: o.Dir, FS: o.FS, Create: o.Create, Format: formatVersion, OnFailure: o.OnFailure,
		Cache: o.Memory.blocks, MemtableBytes: o.Memory.memtableBytes(), FilterBytes: o.Memory.filterBytes(),
		CompactionTurns: o.Memory.compactionTurns, Busy: new(processors.Meter).Busy,
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}}
	if err := e.load(); err != nil {
		return nil, err
	}
	e.storeOptions.Create = false
	return e, nil
}

func (e *Engine) load() error {
	s, err := store.Open(e.storeOptions)
	if err != nil {
		return err
	}
	k, err := loadKeyspace(s, e.memory.cacheBytes())
	if err != nil {
		return errors.Join(s.Damaged(err), s.Close())
	}
	e.keyspace, k.replays = k, &e.memory.replays
	e.store.Store(s)
	e.publish()
	return nil
}

func (e *Engine) publish() {
	k := e.keyspace
	if known, now := e.ownership.Load(), (ownership{k.owned, k.epoch}); known == nil || *known != now {
		e.ownership.Store(&ownership{k.owned, k.epoch})
	}
	e.nextDue.Store(k.nextDueMs())
	e.keys.Store(k.totalKeys)
	e.coldKeys.Store(k.totalKeys - int64(len(k.objects)))
	e.bytes.Store(int64(k.bytes))
	e.dirtyBytes.Store(int64(k.dirtyBytes))
	e.applied.Store(k.appliedIndex)
}

// locked runs work under the lock. A storage failure in it ends the engine.
func (e *Engine) locked(work func(*keyspace)) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := cmp.Or(e.stopped, e.keyspace.store.Err()); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// The store knows its own failures, so anything new is a record that made no sense.
			err = e.keyspace.store.Damaged(err)
		}
	}()
	defer catch(&err)
	e.keyspace.budgetBytes = e.memory.cacheBytes()
	work(e.keyspace)
	return nil
}

func (e *Engine) runStep(nowMs int64, inView bool, run func(*Step)) {
	c := &e.step.call
	c.keyspace, c.nowMs, e.step.inView = e.keyspace, nowMs, inView
	run(&e.step)
	// Let go of the log entry.
	c.anticipation.forgetKeys()
	keys := c.keys[:min(cap(c.keys), 16)]
	clear(keys)
	*c = call{keys: keys[:0:len(keys)], signalled: c.signalled[:0]}
}

// Apply runs the commands of one log entry. After an error the engine is dead.
func (e *Engine) Apply(index uint64, nowMs int64, run func(*Step)) error {
	return e.locked(func(k *keyspace) {
		defer e.memory.replays.noteApply(time.Now())
		k.relieve() // reads can save the cache, too
		k.pendingAtEntry = k.pendingMemory()
		e.runStep(nowMs, false, run)
		k.appliedIndex = index
		if k.relieve(); k.store.HoldsSpace() && e.reclaim == nil {
			// At random, or all replicas of all shards would write back at once.
			e.reclaim = time.AfterFunc(reclaimDelay+rand.N(reclaimDelay), e.writeBackDeletions)
		}
		e.publish()
	})
}

func (e *Engine) writeBackDeletions() {
	// OnFailure hears of any error.
	holdsSpace := false
	_ = e.locked(func(k *keyspace) { e.reclaim, holdsSpace = nil, k.store.HoldsSpace() })
	if holdsSpace {
		_ = e.writeBackInSteps()
	}
}

// View runs commands outside the log, all of them ReadOnly.
func (e *Engine) View(nowMs int64, run func(*Step)) error {
	return e.locked(func(*keyspace) { e.runStep(nowMs, true, run) })
}

// AppliedIndex is the index of the last entry applied.
func (e *Engine) AppliedIndex() uint64 { return e.applied.Load() }

// DirtyBytes is the size of the cached items that Sync would save.
func (e *Engine) DirtyBytes() int64 { return e.dirtyBytes.Load() }

// NextDueMs is when the leader should propose a Tick, or 0 if there is no timer.
func (e *Engine) NextDueMs() int64 { return e.nextDue.Load() }

// Ownership returns the shard's slots. At epoch 0 it owns none yet.
func (e *Engine) Ownership() (r slots.Range, epoch uint64) {
	o := e.ownership.Load()
	return o.owned, o.epoch
}

// Stats returns the engine's figures.
func (e *Engine) Stats() Stats {
	return Stats{DiskBytes: e.store.Load().DiskBytes(), CacheBytes: e.bytes.Load(), Keys: e.keys.Load()}
}

// Sync makes everything applied so far durable. It may run beside Apply.
func (e *Engine) Sync() error {
	if err := e.writeBackInSteps(); err != nil {
		return err
	}
	return e.store.Load().Flush()
}

// writeBackInSteps lets log entries run between its steps.
func (e *Engine) writeBackInSteps() error {
	// Any write-back that ends from now on will do, whether Apply takes its last step or this loop.
	var first *keyspace
	var before uint64
	for done := false; !done; runtime.Gosched() {
		err := e.locked(func(k *keyspace) {
			if k != first {
				first, before = k, k.writeBacks
			}
			done = k.writeBacks > before || k.advanceWriteBack()
			e.publish()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Checkpoint makes a durable copy of the state, by hard links, in the new directory dir.
func (e *Engine) Checkpoint(dir string) error {
	if err := e.Sync(); err != nil {
		return err
	}
	return e.store.Load().Checkpoint(dir)
}

// Scrub reads every file at a gentle pace and verifies its checksums.
func (e *Engine) Scrub(ctx context.Context) error { return e.store.Load().Scrub(ctx) }

// VerifyCheckpoint reads the checkpoint in dir, and returns ErrDamaged if a file is missing or fails its checksums.
func (e *Engine) VerifyCheckpoint(ctx context.Context, dir string) error {
	return store.VerifyCheckpoint(ctx, e.storeOptions, dir)
}

// Restore replaces all state with the checkpoint in dir, which stays intact. It needs
// nothing of the engine's own files, so it revives an engine that has found them
// damaged. After a crash, Open finds either the old state or the new.
func (e *Engine) Restore(dir string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if errors.Is(e.stopped, store.ErrClosed) {
		return e.stopped
	}
	if err := store.Stage(e.storeOptions, dir); err != nil {
		return err
	}
	e.reclaim = nil // one that fired after a failure is still set
	if e.stopped = e.keyspace.store.Close(); e.stopped == nil {
		e.stopped = e.load()
	}
	return e.stopped
}

// Close makes the applied state durable, unless the engine has failed, and releases its files.
func (e *Engine) Close() error {
	err := e.Sync()
	e.mu.Lock()
	defer e.mu.Unlock()
	if errors.Is(e.stopped, store.ErrClosed) {
		return nil
	}
	e.stopped = store.ErrClosed
	if e.reclaim != nil {
		e.reclaim.Stop()
	}
	return errors.Join(err, e.keyspace.store.Close())
}
