package engine

import "github.com/cockroachdb/pebble/v2"

// Memory divides one budget among all the engines of a process.
type Memory struct {
	blocks        *pebble.Cache // shared; Pebble takes its memtables out of it too
	memtableBytes int64         // each engine has two or three
	cacheBytes    int           // each engine's write-back cache
}

// NewMemory plans for the given number of engines.
func NewMemory(budgetBytes int64, replicas int) *Memory {
	shareBytes := budgetBytes / int64(max(replicas, 1))
	return &Memory{
		blocks:        pebble.NewCache(budgetBytes * 2 / 3),
		memtableBytes: min(max(shareBytes/6, 256<<10), 32<<20),
		cacheBytes:    int(shareBytes / 4), // the last twelfth is for changes on their way to Pebble
	}
}

// Close releases the memory, once all engines have closed.
func (m *Memory) Close() { m.blocks.Unref() }
