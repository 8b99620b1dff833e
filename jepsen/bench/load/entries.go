package load

import (
	"fmt"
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
}

// Order is the usual entry: one field with 256 bytes of JSON.
var Order = Shape{Fields: 1, ValueBytes: 256}

// Entry is one random entry, ready to send.
type Entry struct {
	// Fields is the names and values, encoded as arguments.
	Fields []byte
	// Value is the last field's value, bare.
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
			encoded = AppendArgs(encoded, randomValue(s.ValueBytes))
		}
		end := len(encoded) - len("\r\n")
		pool = append(pool, Entry{Fields: encoded[start:], Value: encoded[end-s.ValueBytes : end]})
	}
	return pool
}

// randomValue is a JSON object with fixed names and random values, or a token where none fits.
func randomValue(size int) []byte {
	const memberBytes, ending = 200, `"note":""}`
	if size < memberBytes+len(ending) {
		return appendToken(nil, size)
	}
	value := []byte("{")
	for n := 0; len(value)+memberBytes+len(ending) <= size; n++ {
		value = fmt.Appendf(value, `"order%d":{"id":"%016x%016x","customer":%d,"sku":"%s","quantity":%d,"price":%d.%02d,"currency":%q,"placed_at":%d},`,
			n, rand.Uint64(), rand.Uint64(), rand.N(10_000_000), appendToken(nil, 12), 1+rand.N(20), rand.N(1000), rand.N(100),
			[]string{"EUR", "USD", "JPY", "GBP"}[rand.N(4)], 1_700_000_000_000+rand.Int64N(1e11))
	}
	padding := size - len(value) - len(ending)
	return append(appendToken(append(value, `"note":"`...), padding), `"}`...)
}

func appendToken(dst []byte, size int) []byte {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	for range size {
		dst = append(dst, alphabet[rand.N(len(alphabet))])
	}
	return dst
}
