package stream

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
)

// ID names an entry.
type ID struct{ Ms, Seq uint64 }

// MaxID is the largest ID. The zero ID is the smallest, and no entry has it.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// IsZero reports whether id is 0-0.
func (id ID) IsZero() bool { return id == ID{} }

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool { return id.Ms < other.Ms || id.Ms == other.Ms && id.Seq < other.Seq }

// Next returns the ID after id, unless that is MaxID.
func (id ID) Next() (next ID, ok bool) {
	if id.Seq == math.MaxUint64 {
		return ID{id.Ms + 1, 0}, id != MaxID
	}
	return ID{id.Ms, id.Seq + 1}, true
}

// Previous returns the ID before id, unless that is zero.
func (id ID) Previous() (previous ID, ok bool) {
	if id.Seq == 0 {
		return ID{id.Ms - 1, math.MaxUint64}, !id.IsZero()
	}
	return ID{id.Ms, id.Seq - 1}, true
}

// MaxIDTextBytes is the most that Append adds.
const MaxIDTextBytes = 20 + 1 + 20

// Append appends id as clients see it.
func (id ID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Ms, 10), '-'), id.Seq, 10)
}

func (id ID) String() string { return string(id.Append(nil)) }

// idBytes is the size of an ID in a table, where bytes sort as IDs do.
const idBytes = 16

func (id ID) appendKey(dst []byte) []byte { return appendWord(appendWord(dst, id.Ms), id.Seq) }

func idAt(b []byte) ID { return ID{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])} }

// Form is how much of an ID a client wrote.
type Form uint8

// The forms.
const (
	Invalid Form = iota
	Whole        // 5-3
	MsOnly       // 5
	AnySeq       // 5-*
)

// ParseID reads an ID as leniently as Redis does. A sequence number that is not given is 0.
func ParseID(text []byte) (ID, Form) {
	const maxTextBytes = 127
	if len(text) > maxTextBytes {
		return ID{}, Invalid
	}
	ms, rest, ok := cutNumber(text)
	if !ok || bytes.IndexByte(text[:len(text)-len(rest)], '-') >= 0 {
		return ID{}, Invalid
	}
	switch {
	case atEnd(rest):
		return ID{Ms: ms}, MsOnly
	case rest[0] != '-':
		return ID{}, Invalid
	case IsSymbol(rest[1:], '*'):
		return ID{Ms: ms}, AnySeq
	}
	text = rest[1:]
	seq, rest, ok := cutNumber(text)
	// A minus sign wraps around, unless the text is a plain negative int64.
	if !ok || !atEnd(rest) || text[0] == '-' && text[1] != '0' && -seq <= 1<<63 {
		return ID{}, Invalid
	}
	return ID{ms, seq}, Whole
}

// IsSymbol reports whether text is one of the characters that stand for an ID, such as $.
func IsSymbol(text []byte, symbol byte) bool {
	return len(text) > 0 && text[0] == symbol && atEnd(text[1:])
}

// atEnd reports whether nothing is left of an ID's text, which a zero byte also ends.
func atEnd(text []byte) bool { return len(text) == 0 || text[0] == 0 }

// cutNumber reads optional white space, an optional sign and at least one digit.
func cutNumber(text []byte) (n uint64, rest []byte, ok bool) {
	for len(text) > 0 && (text[0] == ' ' || '\t' <= text[0] && text[0] <= '\r') {
		text = text[1:]
	}
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	digits := 0
	for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		digit := uint64(text[digits] - '0')
		if n >= math.MaxUint64/10 && (n > math.MaxUint64/10 || digit > math.MaxUint64%10) {
			return 0, nil, false
		}
		n = n*10 + digit
	}
	if negative {
		n = -n
	}
	return n, text[digits:], digits > 0
}
