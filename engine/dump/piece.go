package dump

import (
	"fmt"
	"math"
)

// Version covers pieces and records. Every piece starts with it.
const Version = 1

const (
	// PieceBytes is the size at which a piece's body ends. None is more than twice that.
	PieceBytes = 256 << 10
	// MaxRecordBytes has room for the largest entry or field that a command can write.
	MaxRecordBytes = 80 << 20
)

// Kind is a key's type.
type Kind uint8

// The kinds.
const (
	String Kind = iota
	Hash
	Stream
	kinds
)

// Key is what every piece says of its key.
type Key struct {
	Name       []byte
	Kind       Kind
	DeadlineMs int64 // 0: none
	// Serial tells apart two dumps of one name that are being loaded at once.
	Serial uint64
}

// Ending is where a piece's body stops.
type Ending uint8

// The endings.
const (
	BetweenRecords Ending = iota
	WithinRecord          // the body is to be joined to the next piece's
	EndOfKey
	endings
)

// Piece is a part of one key's records.
type Piece struct {
	Key
	Number uint64 // from 0
	Ending Ending
	Body   []byte
}

// Append appends p's encoding. Pieces can be concatenated.
func (p Piece) Append(dst []byte) []byte {
	return writer(dst).uint(Version).bytes(p.Name).uint(uint64(p.Kind)).int(p.DeadlineMs).uint(p.Serial).
		uint(p.Number).uint(uint64(p.Ending)).bytes(p.Body)
}

// CutPiece decodes the first piece in encoded, whose bytes it shares.
func CutPiece(encoded []byte) (p Piece, rest []byte, err error) {
	r := reader{rest: encoded}
	if version := r.uint(); !r.failed && version != Version {
		return p, nil, fmt.Errorf("the data has format %d, and this release reads format %d", version, Version)
	}
	p.Key = Key{r.bytes(), Kind(r.below(uint64(kinds))), r.atLeast(0), r.uint()}
	p.Number, p.Ending, p.Body = r.below(math.MaxInt64), Ending(r.below(uint64(endings))), r.bytes()
	if r.failed {
		return Piece{}, nil, ErrMalformed
	}
	return p, r.rest, nil
}

// EachPiece passes the pieces in encoded to visit, each with its own encoding, until one fails.
func EachPiece(encoded []byte, visit func(p Piece, own []byte) error) error {
	for len(encoded) > 0 {
		p, rest, err := CutPiece(encoded)
		if err == nil {
			err = visit(p, encoded[:len(encoded)-len(rest)])
		}
		if err != nil {
			return err
		}
		encoded = rest
	}
	return nil
}
