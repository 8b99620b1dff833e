package engine

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"braid/slots"
)

// formatVersion covers the layout below and the encoding of every record.
const formatVersion = 1

// Data is ordered by slot within each space, so a range of slots is two ranges of keys:
//
//	'k' slot(2) hash(5) name   a key's record
//	'o' slot(2) id(8) ...      an object's own records, in the slot where it was made
//	't' due(8) serial(8)       a batch of timers
//
// The shard's bookkeeping follows:
//
//	'x' page(2)                key counts by slot
//	'y' page(2)                creation stamps, for WATCH
//	'z'                        the header
const (
	spaceKeys    = 'k'
	spaceObjects = 'o'
	spaceTimers  = 't'
	spaceCounts  = 'x'
	spaceStamps  = 'y'
	spaceHeader  = 'z'
)

const (
	// positionBits is how much of a name's hash orders it. With the slot, that
	// makes a SCAN cursor of 53 bits, which JavaScript clients can hold.
	positionBits  = 39
	positionBytes = 5
	// keyPrefixBytes is what precedes the name in the key of a key's record.
	keyPrefixBytes = 1 + 2 + positionBytes
	// maxWholeNameBytes is the longest name that goes into a store key as it is.
	maxWholeNameBytes = 512
)

// CursorSlot returns the slot at which a SCAN cursor goes on.
func CursorSlot(cursor uint64) slots.Slot {
	return slots.Slot(min(cursor>>positionBits, slots.Count-1))
}

// CursorAt returns the SCAN cursor for the start of slot s.
func CursorAt(s slots.Slot) uint64 { return uint64(s) << positionBits }

// positionOf is where a name sorts among its siblings.
func positionOf(nameHash uint64) uint64 { return nameHash >> (64 - positionBits) }

// address is all that is computed from a key's name.
type address struct {
	hash uint64
	slot slots.Slot
}

func addressOf(name []byte) address { return address{xxhash.Sum64(name), slots.Of(name)} }

func appendPosition(dst []byte, position uint64) []byte {
	return binary.BigEndian.AppendUint32(append(dst, byte(position>>32)), uint32(position))
}

func readPosition(b []byte) uint64 { return uint64(b[0])<<32 | uint64(binary.BigEndian.Uint32(b[1:])) }

func appendSpace(dst []byte, slot slots.Slot, space byte) []byte {
	return binary.BigEndian.AppendUint16(append(dst, space), uint16(slot))
}

// appendCursor appends the start of the key of a key's record. readCursor reverses it.
func appendCursor(dst []byte, cursor uint64) []byte {
	return appendPosition(appendSpace(dst, slots.Slot(cursor>>positionBits), spaceKeys), cursor&(1<<positionBits-1))
}

func readCursor(key []byte) uint64 {
	return CursorAt(slots.Slot(binary.BigEndian.Uint16(key[1:]))) | readPosition(key[3:])
}

func appendRecordKey(dst []byte, at address, name []byte) []byte {
	return appendName(appendCursor(dst, CursorAt(at.slot)|positionOf(at.hash)), name)
}

// appendName ends a store key with a name. Pebble keeps keys in its indexes and
// its MANIFEST, so a long name is cut and completed by its hash; the record's
// value must then hold it: see appendLongName.
func appendName(dst, name []byte) []byte {
	if len(name) <= maxWholeNameBytes {
		return append(dst, name...)
	}
	sum := sha256.Sum256(name)
	return append(append(dst, name[:maxWholeNameBytes]...), sum[:]...)
}

// appendLongName adds name to a value if appendName would cut it. decoder.name reads it back.
func appendLongName(dst, name []byte) []byte {
	if len(name) <= maxWholeNameBytes {
		return dst
	}
	return appendBytes(dst, name)
}
