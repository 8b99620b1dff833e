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
	t := &crcTables
	for ; len(key) >= 8; key = key[8:] {
		rest := t[5][key[2]] ^ t[4][key[3]] ^ t[3][key[4]] ^ t[2][key[5]] ^ t[1][key[6]] ^ t[0][key[7]]
		crc = t[7][byte(crc>>8)^key[0]] ^ t[6][byte(crc)^key[1]] ^ rest
	}
	for ; len(key) >= 2; key = key[2:] {
		crc = t[1][byte(crc>>8)^key[0]] ^ t[0][byte(crc)^key[1]]
	}
	for _, b := range key {
		crc = crc<<8 ^ t[0][byte(crc>>8)^b]
	}
	return Slot(crc % Count)
}

// crcTables serve CRC-16/XMODEM, which cluster clients compute too. Table n is for a byte that n more follow.
var crcTables = func() (tables [8][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ (crc>>15)*polynomial
			}
			tables[n][b] = crc
		}
	}
	return tables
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
