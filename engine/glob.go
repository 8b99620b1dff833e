package engine

import "math"

// maxMatchSteps bounds the backtracking in one match: about a tenth of a second.
const maxMatchSteps = 50_000_000

const errPatternTooCostly replyError = "ERR the pattern takes more than 50000000 steps to match"

// Match reports whether text matches a Redis glob pattern, byte by byte.
// Its time is at most the product of their lengths.
func Match(pattern, text []byte) bool {
	m := matcher{pattern, math.MaxInt}
	return m.matches(text)
}

// matcher is a pattern with an allowance of work. Once that is spent, nothing matches.
type matcher struct {
	pattern   []byte
	stepsLeft int
}

func newMatcher(pattern []byte) matcher { return matcher{pattern, maxMatchSteps} }

func (m *matcher) spent() bool { return m.stepsLeft < 0 }

func (m *matcher) matches(text []byte) bool {
	pattern := m.pattern
	if len(pattern) == 1 && pattern[0] == '*' {
		return true
	}
	if len(text) == 0 {
		return len(pattern) == 0 // as in Redis, where "**" does not match nothing
	}
	// Only the latest star ever needs to take more: it can absorb whatever an earlier one could.
	var afterStar, starText []byte
	for m.stepsLeft--; !m.spent(); m.stepsLeft-- {
		if len(pattern) > 0 && pattern[0] == '*' {
			if pattern = pattern[1:]; len(pattern) == 0 {
				return true
			}
			afterStar, starText = pattern, text
			continue
		}
		if len(text) == 0 {
			return len(pattern) == 0
		}
		if len(pattern) > 0 {
			ok, width := matchByte(pattern, text[0])
			m.stepsLeft -= width - 1
			if ok {
				pattern, text = pattern[width:], text[1:]
				continue
			}
		}
		if afterStar == nil {
			return false
		}
		starText = starText[1:]
		pattern, text = afterStar, starText
	}
	return false
}

// matchByte tests b against the pattern's first element, and returns that element's width.
func matchByte(pattern []byte, b byte) (ok bool, width int) {
	switch {
	case pattern[0] == '?':
		return true, 1
	case pattern[0] == '[':
		return matchClass(pattern, b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[1] == b, 2
	}
	return pattern[0] == b, 1
}

// matchClass handles [...]. The end of the pattern closes a class too.
func matchClass(pattern []byte, b byte) (ok bool, width int) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	for len(rest) > 0 {
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			ok, rest = ok || rest[1] == b, rest[2:]
		case rest[0] == ']':
			return ok != negated, len(pattern) - len(rest) + 1
		case len(rest) > 2 && rest[1] == '-':
			// Redis on x86 orders bytes as signed.
			low, high := min(int8(rest[0]), int8(rest[2])), max(int8(rest[0]), int8(rest[2]))
			ok, rest = ok || low <= int8(b) && int8(b) <= high, rest[3:]
		default:
			ok, rest = ok || rest[0] == b, rest[1:]
		}
	}
	return ok != negated, len(pattern)
}
