package load

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Content is what values are made of, which decides how well they compress.
type Content int

const (
	jsonContent Content = iota
	textContent
	binaryContent
	contents = iota
)

const memberBytes, jsonEnding = 200, `"note":""}`

func fitsJSON(size int) bool { return size >= memberBytes+len(jsonEnding) }

func (c Content) describe(size int) string {
	if c == jsonContent && !fitsJSON(size) {
		return "random letters and digits"
	}
	return [contents]string{"JSON", "text", "random binary"}[c]
}

func (c Content) random(size int) []byte {
	return [contents]func(int) []byte{randomJSON, randomText, randomBinary}[c](size)
}

var logWords = strings.Fields("GET POST user order payment cache miss timeout retry accepted rejected from to in ms upstream queue worker started done")

// randomText is like a log's lines.
func randomText(size int) []byte {
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "%s %s=%d ", logWords[rand.N(len(logWords))], logWords[rand.N(len(logWords))], rand.N(1<<rand.N(24)))
	}
	return text[:size]
}

func randomBinary(size int) []byte {
	value := make([]byte, size)
	for i := range value {
		value[i] = byte(rand.Uint32())
	}
	return value
}

// randomJSON is a JSON object with fixed names and random values, or a token where none fits.
func randomJSON(size int) []byte {
	if !fitsJSON(size) {
		return appendToken(nil, size)
	}
	value := []byte("{")
	for n := 0; len(value)+memberBytes+len(jsonEnding) <= size; n++ {
		value = fmt.Appendf(value, `"order%d":{"id":"%016x%016x","customer":%d,"sku":"%s","quantity":%d,"price":%d.%02d,"currency":%q,"placed_at":%d},`,
			n, rand.Uint64(), rand.Uint64(), rand.N(10_000_000), appendToken(nil, 12), 1+rand.N(20), rand.N(1000), rand.N(100),
			[]string{"EUR", "USD", "JPY", "GBP"}[rand.N(4)], 1_700_000_000_000+rand.Int64N(1e11))
	}
	padding := size - len(value) - len(jsonEnding)
	return append(appendToken(append(value, `"note":"`...), padding), `"}`...)
}

func appendToken(dst []byte, size int) []byte {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	for range size {
		dst = append(dst, alphabet[rand.N(len(alphabet))])
	}
	return dst
}
