package engine

import (
	"bytes"
	"math/big"
	"regexp"
	"strconv"
)

// Redis on x86 adds in C's long double. These describe it as big.Float would.
const (
	longDoubleBits        = 64
	longDoubleMaxExponent = 16384
	longDoubleMinExponent = -16445 // anything less rounds to zero
	maxFloatTextBytes     = 5119
)

const errNotFloat replyError = "ERR value is not a valid float"

// floatSyntax is that of strtold. Its groups are the digits and the exponent, decimal or hexadecimal.
var floatSyntax = regexp.MustCompile(`(?i)^(?:(\d+\.?\d*|\.\d+)(?:e([+-]?\d+))?|(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+))(?:p([+-]?\d+))?)$`)

// parseLongDouble returns nil for text that is not a number, or is too large or too small.
func parseLongDouble(text []byte) *big.Float {
	if len(text) > maxFloatTextBytes {
		return nil
	}
	f := new(big.Float).SetPrec(longDoubleBits)
	text, negative := cutSign(text)
	if is(text, "inf") || is(text, "infinity") {
		return f.SetInf(negative)
	}
	parts := floatSyntax.FindSubmatch(text)
	if parts == nil {
		return nil
	}
	digits, exponent, maxExponent := parts[1], parts[2], 5000+len(text)
	if digits == nil {
		digits, exponent, maxExponent = parts[3], parts[4], 4*maxExponent
	}
	if len(bytes.Trim(digits, "0.xX")) == 0 {
		return f
	}
	// No digits can make up for such an exponent, and it would be slow to try.
	if n, _ := strconv.Atoi(string(exponent)); n > maxExponent || n < -maxExponent {
		return nil
	}
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil
	}
	if e := f.SetRat(exact).MantExp(nil); e > longDoubleMaxExponent || e < longDoubleMinExponent || e == longDoubleMinExponent && f.MinPrec() == 1 {
		return nil
	}
	if negative {
		f.Neg(f)
	}
	return f
}

// addLongDoubles returns the sum with at most 17 decimals.
func addLongDoubles(a, b *big.Float) ([]byte, error) {
	const errInfinite replyError = "ERR increment would produce NaN or Infinity"
	if a.IsInf() || b.IsInf() {
		return nil, errInfinite
	}
	sum := new(big.Float).Add(a, b)
	exponent := sum.MantExp(nil)
	if exponent > longDoubleMaxExponent {
		return nil, errInfinite
	}
	if exponent < -longDoubleBits { // all its decimals are zeros, and slow to work out
		return []byte("0"), nil
	}
	text := bytes.TrimSuffix(bytes.TrimRight(sum.Append(nil, 'f', 17), "0"), []byte("."))
	if string(text) == "-0" {
		text = text[1:]
	}
	return text, nil
}
