package load

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
)

// Inputs are the details of the work that no target fixes.
type Inputs struct {
	Entry Shape
	// MaxLen is the length of a capped stream.
	MaxLen     int
	HashFields int
	// nameSeed, unless zero, names keys and hash fields by UUIDs instead of numbers.
	nameSeed uint64
}

// Usual is what all work uses. It may be replaced before any work is made.
var Usual = Draw(0)

// InputsFlag is for a program's options to embed.
type InputsFlag struct {
	Inputs uint64 `help:"Draw the entries' size and content, the names and the caps from this seed. 0 is the usual inputs." placeholder:"SEED"`
}

// Draw returns the inputs of a seed. Those of 0 are the ones that Braid is profiled on.
func Draw(seed uint64) Inputs {
	if seed == 0 {
		return Inputs{Entry: Shape{Fields: 1, ValueBytes: 256}, MaxLen: 10_000, HashFields: 10_000}
	}
	random := rand.New(rand.NewPCG(seed, seed))
	between := func(least, most float64) int { return int(least * math.Pow(most/least, random.Float64())) }
	fields := between(1, 9)
	return Inputs{
		Entry:      Shape{Fields: fields, ValueBytes: between(128, 512) / fields, Content: Content(seed % contents)},
		MaxLen:     between(1000, 100_000),
		HashFields: between(1000, 100_000),
		nameSeed:   seed,
	}
}

func (in Inputs) String() string {
	return fmt.Sprintf("Entries have %d x %d bytes of %v. Streams are capped at %d, hashes have %d fields, and names end like %q.",
		in.Entry.Fields, in.Entry.ValueBytes, in.Entry.Content.describe(in.Entry.ValueBytes), in.MaxLen, in.HashFields, in.appendName(nil, ":", 1))
}

// Sized is a shape with the usual content.
func Sized(fields, valueBytes int) Shape { return Shape{fields, valueBytes, Usual.Entry.Content} }

// Name names the nth key or hash field of a kind.
func Name(prefix string, n int) string { return string(Usual.appendName(nil, prefix, n)) }

// AppendName encodes Name as an argument.
func AppendName(dst []byte, prefix string, n int) []byte {
	var scratch [128]byte
	return AppendArgs(dst, Usual.appendName(scratch[:0], prefix, n))
}

func (in Inputs) appendName(dst []byte, prefix string, n int) []byte {
	dst = append(dst, prefix...)
	if in.nameSeed == 0 {
		return strconv.AppendInt(dst, int64(n), 10)
	}
	var id [16]byte
	bits := rand.NewPCG(in.nameSeed, uint64(n))
	binary.BigEndian.PutUint64(id[:], bits.Uint64())
	binary.BigEndian.PutUint64(id[8:], bits.Uint64())
	for _, part := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}
