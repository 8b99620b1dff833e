package fsm

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
)

// ErrMalformed reports bytes that are not a log entry or a list of commands.
var ErrMalformed = errors.New("malformed log entry")

// LargeBytes is the size from which the copies of a request or an entry matter to a node's memory budget.
const LargeBytes = 8 << 20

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
	prefetch(encoded)
	for rest := encoded; len(rest) > 0; list.count++ {
		var ok bool
		if rest, ok = skipCommand(rest); !ok {
			return Commands{}, ErrMalformed
		}
	}
	return list, nil
}

// prefetch brings data into the processor's cache. Loads that depend on no other overlap
// their misses, where a walk from one length to the next would wait for each in turn.
//
//go:noinline
func prefetch(data []byte) (sum byte) {
	const lineBytes, cacheBytes = 64, 1 << 20
	for i := 0; i < min(len(data), cacheBytes); i += lineBytes {
		sum += data[i]
	}
	return sum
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

// Alias swaps the list's bytes for an equal copy of LargeBytes or more, which it will not change.
func (c *Commands) Alias(encoded []byte) { c.encoded = slices.Clip(encoded) }

// Slice returns commands first to end-1, as a list that aliases c.
func (c *Commands) Slice(first, end int) Commands {
	return Commands{c.encoded[c.offset(first):c.offset(end)], end - first}
}

// DropFirst removes the first n commands.
func (c *Commands) DropFirst(n int) {
	if cap(c.encoded) > maxKeptBytes { // it may be an alias
		c.encoded, c.count = slices.Clone(c.encoded[c.offset(n):]), c.count-n
		return
	}
	c.encoded, c.count = slices.Delete(c.encoded, 0, c.offset(n)), c.count-n
}

func (c *Commands) offset(position int) int {
	if position == c.count {
		return len(c.encoded)
	}
	rest := c.encoded
	for range position {
		rest, _ = skipCommand(rest)
	}
	return len(c.encoded) - len(rest)
}

func skipCommand(encoded []byte) (rest []byte, ok bool) {
	count, rest, ok := cutLength(encoded)
	for i := 0; ok && i < count; i++ {
		var size int
		size, rest, ok = cutLength(rest)
		rest = rest[size:]
	}
	return rest, ok && count > 0
}

// cutLength reads a uvarint that cannot exceed the number of bytes behind it.
func cutLength(encoded []byte) (length int, rest []byte, ok bool) {
	n, width := binary.Uvarint(encoded)
	if width <= 0 || n > uint64(len(encoded)-width) {
		return 0, nil, false
	}
	return int(n), encoded[width:], true
}

// Decoder splits well-formed lists into commands, without allocating once warm.
type Decoder struct{ args [][]byte }

// All yields the arguments of each command in encoded, which they alias. The outer slice is reused.
func (d *Decoder) All(encoded []byte) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		defer d.release()
		for rest := encoded; len(rest) > 0; {
			var count, size int
			count, rest, _ = cutLength(rest)
			d.args = d.args[:0]
			for range count {
				size, rest, _ = cutLength(rest)
				d.args, rest = append(d.args, rest[:size:size]), rest[size:]
			}
			if !yield(d.args) {
				return
			}
		}
	}
}

// release keeps an idle Decoder from holding a large entry in memory.
func (d *Decoder) release() {
	const maxKeptArgs = 256
	if cap(d.args) > maxKeptArgs {
		d.args = nil
	}
	clear(d.args[:cap(d.args)])
}
