package engine

import (
	"fmt"
	"math"
)

const (
	// maxValueBytes bounds a value, a COPY, and what one write or EXEC returns.
	maxValueBytes = 64 << 20
	// pieceBytes is about the most that a read writes at once. The rest comes from a reply.Source.
	pieceBytes = 256 << 10
)

// replyError is an error for the client. Its text starts with its code.
type replyError string

func (e replyError) Error() string { return string(e) }

func errorf(format string, args ...any) error { return replyError(fmt.Sprintf(format, args...)) }

const (
	errSyntax     replyError = "ERR syntax error"
	errNotInteger replyError = "ERR value is not an integer or out of range"
	errWrongType  replyError = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errNoSuchKey  replyError = "ERR no such key"
)

func toLower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// is reports whether arg is word, in any ASCII case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if toLower(b) != toLower(word[i]) {
			return false
		}
	}
	return true
}

// parseInt reads an integer as strictly as Redis does: no plus sign, spaces or leading zeros.
func parseInt(arg []byte) (int64, bool) {
	digits, limit := arg, uint64(math.MaxInt64)
	negative := len(arg) > 0 && arg[0] == '-'
	if negative {
		digits, limit = arg[1:], limit+1
	}
	const maxDigits = 19 // so the sum below cannot wrap
	if len(digits) == 0 || len(digits) > maxDigits || digits[0] == '0' && len(arg) > 1 {
		return 0, false
	}
	var n uint64
	for _, b := range digits {
		if b < '0' || b > '9' {
			return 0, false
		}
		n = n*10 + uint64(b-'0')
	}
	if n > limit {
		return 0, false
	}
	if negative {
		n = -n
	}
	return int64(n), true
}

// intArg is parseInt with Redis's usual error.
func intArg(arg []byte) (int64, error) {
	n, ok := parseInt(arg)
	if !ok {
		return 0, errNotInteger
	}
	return n, nil
}

// IsWord reports whether arg is word, in any ASCII case, for the commands that a connection serves.
func IsWord(arg []byte, word string) bool { return is(arg, word) }

// ParseInt is parseInt for the commands that a connection serves.
func ParseInt(arg []byte) (n int64, ok bool) { return parseInt(arg) }
