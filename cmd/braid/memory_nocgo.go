//go:build !cgo

package main

func (memoryBudget) outsideHeap() int64 { return 0 }
