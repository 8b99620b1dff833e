package raftlog

import "github.com/hashicorp/raft"

// entryOverheadBytes stands for a raft.Log and the slack around it.
const entryOverheadBytes = 256

// cache holds a run of consecutive entries that ends at the log's last.
type cache struct {
	entries []raft.Log // live from head on
	head    int
	bytes   int64
}

func (c *cache) get(index uint64, entry *raft.Log) bool {
	live := c.entries[c.head:]
	if len(live) == 0 || index < live[0].Index || index-live[0].Index >= uint64(len(live)) {
		return false
	}
	*entry = live[index-live[0].Index]
	return true
}

func (c *cache) add(entry *raft.Log) {
	if len(c.entries) == cap(c.entries) && c.head > len(c.entries)/2 {
		n := copy(c.entries, c.entries[c.head:])
		clear(c.entries[n:])
		c.entries, c.head = c.entries[:n], 0
	}
	c.entries = append(c.entries, *entry)
	c.bytes += recordBytes(entry) + entryOverheadBytes
}

// shrink drops the oldest entries until maxBytes is met, but none from keepFrom on.
func (c *cache) shrink(maxBytes int64, keepFrom uint64) {
	for c.bytes > maxBytes && c.entries[c.head].Index < keepFrom {
		c.bytes -= recordBytes(&c.entries[c.head]) + entryOverheadBytes
		c.entries[c.head] = raft.Log{}
		c.head++
	}
}

// Uncache frees the memory of the entries before index. They can still be read, from disk.
func (l *Log) Uncache(index uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cache.shrink(0, index)
}
