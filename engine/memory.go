package engine

import (
	"runtime"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Memory divides one budget among all the engines of a process.
type Memory struct {
	blocks      *pebble.Cache // shared; Pebble takes its memtables out of it too
	budgetBytes int64
	shareBytes  atomic.Int64 // of each engine

	compactionTurns chan struct{}
}

// NewMemory plans for the given number of engines.
func NewMemory(budgetBytes int64, replicas int) *Memory {
	m := &Memory{blocks: pebble.NewCache(budgetBytes / 2), budgetBytes: budgetBytes}
	// Shards fill and empty in step, so their compactions would take every processor at once.
	m.compactionTurns = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	m.Divide(replicas)
	return m
}

// Divide plans for another number of engines. Those that are open resize their
// write-back caches, and keep their memtables and filters as they are.
func (m *Memory) Divide(replicas int) { m.shareBytes.Store(m.budgetBytes / int64(max(replicas, 1))) }

// An engine has two memtables, a filter and a write-back cache. The last eighth of its share is for changes on their way to Pebble.
func (m *Memory) memtableBytes() int64 { return min(max(m.shareBytes.Load()/8, 256<<10), 32<<20) }
func (m *Memory) filterBytes() int64   { return m.shareBytes.Load() / 16 }
func (m *Memory) cacheBytes() int      { return int(m.shareBytes.Load() * 5 / 16) }

// Close releases the memory, once all engines have closed.
func (m *Memory) Close() { m.blocks.Unref() }
