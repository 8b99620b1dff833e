package fsm

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed reports bytes that are not a log entry or a list of commands.
var ErrMalformed = errors.New("malformed log entry")

// maxKeptBytes is the largest buffer that survives Reset.
const maxKeptBytes = 1 << 20

// Commands is a list of commands as the log stores them: for each, the number
// of arguments, then each argument behind its length, all lengths as uvarints.
type Commands struct {
	encoded []byte
	count   int
}

// ParseCommands checks encoded, and returns a list that aliases it.
func ParseCommands(encoded []byte) (Commands, error) {
	list := Commands{encoded: encoded}
	for r := NewReader(encoded); r.More(); list.count++ {
		if _, err := r.Next(); err != nil {
			return Commands{}, err
		}
	}
	return list, nil
}

// Add copies a command to the end of the list.
func (c *Commands) Add(args [][]byte) {
	c.encoded = AppendCommand(c.encoded, args)
	c.count++
}

// AppendCommand appends the encoding of one command to dst.
func AppendCommand(dst []byte, args [][]byte) []byte {
	size := binary.MaxVarintLen32
	for _, arg := range args {
		size += binary.MaxVarintLen32 + len(arg)
	}
	dst = binary.AppendUvarint(slices.Grow(dst, size), uint64(len(args)))
	for _, arg := range args {
		dst = append(binary.AppendUvarint(dst, uint64(len(arg))), arg...)
	}
	return dst
}

// Len is the number of commands.
func (c *Commands) Len() int { return c.count }

// Bytes returns the encoded list.
func (c *Commands) Bytes() []byte { return c.encoded }

// Reset empties the list.
func (c *Commands) Reset() {
	c.encoded, c.count = c.encoded[:0], 0
	if cap(c.encoded) > maxKeptBytes {
		c.encoded = nil
	}
}

// Slice returns commands first to end-1, as a list that aliases c.
func (c *Commands) Slice(first, end int) Commands {
	return Commands{c.encoded[c.offset(first):c.offset(end)], end - first}
}

// DropFirst removes the first n commands.
func (c *Commands) DropFirst(n int) {
	c.encoded, c.count = slices.Delete(c.encoded, 0, c.offset(n)), c.count-n
}

func (c *Commands) offset(position int) int {
	if position == c.count {
		return len(c.encoded)
	}
	r := NewReader(c.encoded)
	for range position {
		_, _ = r.Next() // a list is well formed
	}
	return len(c.encoded) - len(r.rest)
}

// Reader decodes commands one at a time.
type Reader struct {
	rest []byte
	args [][]byte
}

// NewReader reads the commands in encoded.
func NewReader(encoded []byte) Reader { return Reader{rest: encoded} }

// More reports whether a command is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Next returns a command's arguments, which alias the input. The next call reuses the outer slice.
func (r *Reader) Next() ([][]byte, error) {
	count, ok := r.length()
	if !ok || count == 0 {
		return nil, ErrMalformed
	}
	r.args = r.args[:0]
	for range count {
		size, ok := r.length()
		if !ok {
			return nil, ErrMalformed
		}
		r.args, r.rest = append(r.args, r.rest[:size:size]), r.rest[size:]
	}
	return r.args, nil
}

// length reads a uvarint that cannot exceed the number of bytes left.
func (r *Reader) length() (int, bool) {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 || n > uint64(len(r.rest)-width) {
		return 0, false
	}
	r.rest = r.rest[width:]
	return int(n), true
}
