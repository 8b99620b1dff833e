// Package slots maps keys to Redis Cluster's hash slots, and slots to ranges.
package slots

import (
	"bytes"
	"fmt"
)

// Count is the number of hash slots.
const Count = 16384

// Slot is a hash slot, below Count.
type Slot uint16

// Of returns the slot of key. Only the hash tag counts, if there is one: the
// non-empty text between the first "{" and the next "}".
func Of(key []byte) Slot {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1 : open+1+length]
		}
	}
	var crc uint16
	for _, b := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return Slot(crc % Count)
}

// crcTable serves CRC-16/XMODEM, which cluster clients compute too.
var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*polynomial
		}
		table[i] = crc
	}
	return table
}()

// Range is a run of slots, both ends included.
type Range struct {
	First Slot `json:"first"`
	Last  Slot `json:"last"`
}

// All is the range of every slot.
var All = Range{Last: Count - 1}

// Contains reports whether s is in r.
func (r Range) Contains(s Slot) bool { return r.First <= s && s <= r.Last }

// Len is the number of slots in r.
func (r Range) Len() int { return int(r.Last-r.First) + 1 }

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Divide splits all slots into n nearly equal ranges, in order. n is from 1 to Count.
func Divide(n int) []Range {
	ranges := make([]Range, n)
	for i := range ranges {
		ranges[i] = Range{First: Slot(i * Count / n), Last: Slot((i+1)*Count/n - 1)}
	}
	return ranges
}
