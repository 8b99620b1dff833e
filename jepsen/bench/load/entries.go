package load

import (
	"math/rand/v2"
	"strconv"
	"sync"
)

// poolBytes is far more than any compressor here looks back over, so reuse makes nothing smaller.
const poolBytes = 16 << 20

// Shape describes an entry.
type Shape struct {
	Fields     int
	ValueBytes int // of each field
	Content    Content
}

// Entry is one random entry, ready to send.
type Entry struct {
	// Fields is the names and values, encoded as arguments.
	Fields []byte
	// Value is as many bytes of Fields as its values have, for work that takes no fields.
	Value []byte
}

// Source hands out entries. It is for one goroutine.
type Source struct {
	pool []Entry
	next int
}

var pools sync.Map // from a Shape to the func that fills its pool once

// NewSource starts at a random place in the shape's pool, which differs in every process.
func NewSource(shape Shape) *Source {
	fill, _ := pools.LoadOrStore(shape, sync.OnceValue(shape.pool))
	pool := fill.(func() []Entry)()
	return &Source{pool: pool, next: rand.N(len(pool))}
}

// Next returns an entry, which must not be changed.
func (s *Source) Next() Entry {
	if s.next++; s.next == len(s.pool) {
		s.next = 0
	}
	return s.pool[s.next]
}

// At returns the entry that lies n ahead, and may be called side by side.
func (s *Source) At(n int) Entry { return s.pool[(s.next+n)%len(s.pool)] }

// Bytes is the size of an entry's values.
func (s Shape) Bytes() int { return s.Fields * s.ValueBytes }

func (s Shape) pool() []Entry {
	var pool []Entry
	// One array, read in order, keeps the processor's cache for the servers.
	encoded := make([]byte, 0, poolBytes+2*s.Bytes()+32*s.Fields)
	for len(encoded) < poolBytes {
		start := len(encoded)
		for field := range s.Fields {
			encoded = AppendArgs(encoded, "data"+strconv.Itoa(field))
			encoded = AppendArgs(encoded, s.Content.random(s.ValueBytes))
		}
		end := len(encoded) - len("\r\n")
		pool = append(pool, Entry{Fields: encoded[start:], Value: encoded[end-s.Bytes() : end]})
	}
	return pool
}
