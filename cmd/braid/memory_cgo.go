//go:build cgo

package main

// outsideHeap is Pebble's cache and memtables, which cgo hides from the collector.
func (m memoryBudget) outsideHeap() int64 { return m.forEngines() * 2 / 3 }
