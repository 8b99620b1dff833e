package frame

import (
	"bytes"
	"math"
)

// Limits on what a client sends.
const (
	MaxCommandBytes = 64 << 20 // the sum of a command's arguments
	MaxArgs         = 1 << 20
	MaxLineBytes    = 64 << 10 // an inline command or a length line

	MaxGuestBytes = 16 << 10 // before AUTH
	MaxGuestArgs  = 10
)

const (
	// Redis refuses lengths above these too, so they get its words alone.
	redisMaxBulkBytes = 512 << 20
	redisMaxArgs      = math.MaxInt32

	maxKeptArgs = 64
	maxDigits   = 18 // cannot overflow
)

// Error is a protocol error, as the client is told it. The connection cannot go on after one.
type Error string

func (e Error) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errCount        Error = "invalid multibulk length"
	errLength       Error = "invalid bulk length"
	errTooManyArgs  Error = errCount + ": a command is limited to 1048576 arguments"
	errTooManyBytes Error = errLength + ": a command is limited to 64 MiB"
	errUnterminated Error = errLength + ": no CRLF follows the argument"
	errGuestCount   Error = "unauthenticated multibulk length"
	errGuestLength  Error = "unauthenticated bulk length"
	errGuestInline  Error = "unauthenticated inline request: the limit before AUTH is 16 KiB"
	errLongCount    Error = "too big mbulk count string"
	errLongLength   Error = "too big bulk count string"
	errLongInline   Error = "too big inline request"
	errQuotes       Error = "unbalanced quotes in request"
)

// Parser reads one connection's commands. The zero Parser is ready.
type Parser struct {
	// Guest applies the limits that hold before AUTH.
	Guest bool

	args    [][]byte
	words   []byte // the unquoted arguments of an inline command
	partial progress
}

// progress is how far the scan of an incomplete command got.
type progress struct {
	at       int // where the next length line starts
	count    int // arguments declared
	left     int // arguments to come
	payload  int // bytes of the arguments before at
	searched int // no line ends before here
	need     int
}

// Next parses the command at the start of in, and returns its size in bytes.
//
// Size 0 means that it is incomplete: call again with the same bytes, which may
// have moved, and more. A blank line or an empty array has a size but no
// arguments. The arguments are valid until the next call, if in is left alone.
func (p *Parser) Next(in []byte) (args [][]byte, size int, err error) {
	switch {
	case len(in) == 0:
		return nil, 0, nil
	case IsInline(in):
		return p.inline(in)
	}
	resumed := p.partial.at > 0
	size, err = p.array(in)
	if resumed && size > 0 {
		// Slices from earlier calls would point into a buffer that has since moved.
		size, err = p.array(in)
	}
	if size == 0 {
		return nil, 0, err
	}
	return p.args, size, nil
}

// IsInline reports whether in, which is not empty, starts with an inline command.
func IsInline(in []byte) bool { return in[0] != '*' }

// Need returns what is known of an incomplete command: a lower bound on its size,
// and the number of its arguments.
func (p *Parser) Need() (size, args int) { return p.partial.need, p.partial.count }

// Release lets go of the input and of the memory that a large command took.
func (p *Parser) Release() {
	p.words = nil
	if cap(p.args) > maxKeptArgs {
		p.args = nil
	}
	clear(p.args[:cap(p.args)])
}

func (p *Parser) array(in []byte) (size int, err error) {
	s := p.partial
	p.args = p.args[:0]
	if s.at == 0 {
		count, next, err := s.header(in, errCount, errLongCount)
		if next == 0 {
			p.partial = s
			return 0, err
		}
		if err := p.checkCount(count); err != nil {
			return 0, err
		}
		s.at, s.count, s.left = next, count, count
	}
	for ; s.left > 0; s.left-- {
		if s.at < len(in) && in[s.at] != '$' {
			return 0, Error("expected '$', got '" + string(in[s.at:s.at+1]) + "'")
		}
		length, start, err := s.header(in, errLength, errLongLength)
		if start == 0 {
			p.partial = s
			return 0, err
		}
		if err := p.checkLength(length, s.payload); err != nil {
			return 0, err
		}
		end := start + length
		if s.need = end + len("\r\n"); s.need > len(in) {
			p.partial = s
			return 0, nil
		}
		if in[end] != '\r' || in[end+1] != '\n' {
			return 0, errUnterminated
		}
		p.args = append(p.args, in[start:end:end])
		s.at, s.payload = s.need, s.payload+length
	}
	p.partial = progress{}
	return s.at, nil
}

func (p *Parser) checkCount(count int) error {
	switch {
	case count > redisMaxArgs:
		return errCount
	case p.Guest && count > MaxGuestArgs:
		return errGuestCount
	case count > MaxArgs:
		return errTooManyArgs
	}
	return nil
}

func (p *Parser) checkLength(length, earlierBytes int) error {
	switch {
	case length < 0 || length > redisMaxBulkBytes:
		return errLength
	case p.Guest && earlierBytes+length > MaxGuestBytes:
		return errGuestLength
	case earlierBytes+length > MaxCommandBytes:
		return errTooManyBytes
	}
	return nil
}

// header reads the line at s.at: a type byte, a number in canonical form, CRLF.
// next is where the line ends, or 0 if it is incomplete or wrong.
func (s *progress) header(in []byte, invalid, tooLong Error) (number, next int, err error) {
	first := s.at + 1
	negative := first < len(in) && in[first] == '-'
	if negative {
		first++
	}
	end := first
	for ; end < len(in) && end-first < maxDigits && in[end]-'0' <= 9; end++ {
		number = number*10 + int(in[end]-'0')
	}
	if end+1 >= len(in) || in[end] != '\r' {
		return 0, 0, s.awaitLine(in, invalid, tooLong)
	}
	if in[end+1] != '\n' || end == first || in[first] == '0' && (negative || end > first+1) {
		return 0, 0, invalid
	}
	if negative {
		number = -number
	}
	return number, end + len("\r\n"), nil
}

// awaitLine judges a line that is not a number so far. As in Redis, it is wrong only once it ends.
func (s *progress) awaitLine(in []byte, invalid, tooLong Error) error {
	end := s.find(in, '\r')
	switch {
	case end-s.at > MaxLineBytes:
		return tooLong
	case end+1 < len(in):
		return invalid
	}
	return nil
}

// find returns the position of the next terminator, or len(in), and does not search any byte twice.
func (s *progress) find(in []byte, terminator byte) int {
	from := max(s.at, s.searched)
	if i := bytes.IndexByte(in[from:], terminator); i >= 0 {
		return from + i
	}
	s.searched = len(in)
	return len(in)
}
