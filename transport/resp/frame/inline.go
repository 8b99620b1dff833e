package frame

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	separators = " \t\r"
	blanks     = separators + "\v\f" // skipped between words, yet ordinary inside one
)

func (p *Parser) inline(in []byte) (args [][]byte, size int, err error) {
	end := p.partial.find(in, '\n')
	switch {
	case p.Guest && end > MaxGuestBytes:
		return nil, 0, errGuestInline
	case end > MaxLineBytes:
		return nil, 0, errLongInline
	case end == len(in):
		return nil, 0, nil
	}
	p.partial = progress{}
	// No word outgrows its source, so p.words does not move under p.args.
	p.args, p.words = p.args[:0], slices.Grow(p.words[:0], end)
	for line := in[:end]; ; {
		if line = bytes.TrimLeft(line, blanks); len(line) == 0 {
			return p.args, end + 1, nil
		}
		start := len(p.words)
		if line, err = p.word(line); err != nil {
			return nil, 0, err
		}
		p.args = append(p.args, slices.Clip(p.words[start:]))
	}
}

// word appends the first word of line to p.words. A quoted part may start anywhere, and ends the word.
func (p *Parser) word(line []byte) (rest []byte, err error) {
	end := bytes.IndexAny(line, separators+`"'`)
	if end < 0 {
		end = len(line)
	}
	p.words, rest = append(p.words, line[:end]...), line[end:]
	if len(rest) == 0 || rest[0] != '"' && rest[0] != '\'' {
		return rest, nil
	}
	quote := rest[0]
	for rest = rest[1:]; len(rest) > 0 && rest[0] != quote; {
		char, width := unescape(rest, quote)
		p.words, rest = append(p.words, char), rest[width:]
	}
	if len(rest) == 0 || len(rest) > 1 && strings.IndexByte(blanks, rest[1]) < 0 {
		return nil, errQuotes
	}
	return rest[1:], nil
}

// unescape decodes the first character of quoted text.
func unescape(text []byte, quote byte) (char byte, width int) {
	if text[0] != '\\' || len(text) == 1 || quote == '\'' && text[1] != quote {
		return text[0], 1
	}
	if text[1] == 'x' && len(text) >= len(`\xff`) {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], len(`\xff`)
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
