package engine

import (
	"runtime"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"braid/engine/store"
	"braid/internal/processors"
)

// Memory divides one budget among all the engines of a process.
type Memory struct {
	blocks      *pebble.Cache // shared; Pebble takes its memtables out of it too
	budgetBytes int64
	shareBytes  atomic.Int64 // of each engine

	compactionTurns chan struct{}
	replays         replayPace
}

// NewMemory plans for the given number of engines.
func NewMemory(budgetBytes int64, replicas int) *Memory {
	m := &Memory{blocks: pebble.NewCache(budgetBytes / 2), budgetBytes: budgetBytes}
	// Shards fill and empty in step, so their compactions would take every processor at once.
	m.compactionTurns = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	m.replays.busy = new(processors.Meter).Busy
	m.Divide(replicas)
	return m
}

// Divide plans for another number of engines. Those that are open resize their
// write-back caches, and keep their memtables and filters as they are.
func (m *Memory) Divide(replicas int) { m.shareBytes.Store(m.budgetBytes / int64(max(replicas, 1))) }

// An engine's share goes to two memtables, a filter, a write-back cache, and changes on their way to Pebble.
const memtableSixteenths, filterSixteenths, cacheSixteenths, transitSixteenths = 2, 1, 5, 2

func (m *Memory) sixteenths(n int64) int64 { return m.shareBytes.Load() * n / 16 }
func (m *Memory) filterBytes() int64       { return m.sixteenths(filterSixteenths) }
func (m *Memory) cacheBytes() int          { return int(m.sixteenths(cacheSixteenths)) }

func (m *Memory) memtableBytes() int64 {
	return min(max(m.sixteenths(memtableSixteenths), 256<<10), store.MaxMemtableBytes)
}

// Close releases the memory, once all engines have closed.
func (m *Memory) Close() { m.blocks.Unref() }
