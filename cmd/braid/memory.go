package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
)

// memoryBudget is what a node's process may keep resident, in bytes.
type memoryBudget int64

const leastMemory = 128 * humanize.MByte

func (m *memoryBudget) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	if err != nil || size < leastMemory || size > humanize.PiByte {
		return fmt.Errorf("%q is not a size of 128MiB or more, such as 512MiB or 2GiB", text)
	}
	*m = memoryBudget(size)
	return nil
}

func (m memoryBudget) forEngines() int64 { return int64(m) / 2 }

func (m memoryBudget) forClients() int64 { return int64(m) / 4 }

// limitHeap leaves a part of the budget for the binary, and for overshooting between two collections.
func (m memoryBudget) limitHeap() {
	const binaryBytes = 10 << 20
	debug.SetMemoryLimit(int64(m)*7/8 - binaryBytes - m.outsideHeap())
}
