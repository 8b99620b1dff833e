package engine

import "github.com/cockroachdb/pebble/v2"

// Memory divides one budget among all the engines of a process.
type Memory struct {
	blocks *pebble.Cache // shared; Pebble takes its memtables out of it too
	// For each engine:
	memtableBytes int64 // of which it has two
	filterBytes   int64
	cacheBytes    int // the write-back cache
}

// NewMemory plans for the given number of engines.
func NewMemory(budgetBytes int64, replicas int) *Memory {
	shareBytes := budgetBytes / int64(max(replicas, 1))
	// The last eighth is for changes on their way to Pebble.
	return &Memory{
		blocks:        pebble.NewCache(budgetBytes / 2),
		memtableBytes: min(max(shareBytes/8, 256<<10), 32<<20),
		filterBytes:   shareBytes / 16,
		cacheBytes:    int(shareBytes * 5 / 16),
	}
}

// Close releases the memory, once all engines have closed.
func (m *Memory) Close() { m.blocks.Unref() }
