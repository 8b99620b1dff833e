package diff

import (
	"slices"
	"strconv"
	"strings"
)

const (
	maxUint64 = "18446744073709551615"
	maxInt64  = "9223372036854775807"
	minInt64  = "-9223372036854775808"
	// LargestID is the end of the ID space.
	LargestID = maxUint64 + "-" + maxUint64
)

// oddArguments are at or past the edge of some kind of argument.
var oddArguments = []string{
	"", " ", "0", "1", "2", "3", "-1", "-2", "-0", "+1", "01", " 1", "1 ", "1.5", "1e3", "0x10", "abc", "\x00", "\xff\xfe",
	"a\r\nb", "it's \"x\"", "%s%n", "100", "10001", "2147483648", "4294967296", "9223372036854775", maxInt64, minInt64,
	"9223372036854775808", "-9223372036854775809", maxUint64, "18446744073709551616",
	"0-0", "0-1", "1-1", "5-", "-5", "1-2-3", "1--1", "1-+1", "1- 1", "1-*", "0-*", "*-1", "*-*", "1-x", "(", "(0", "(0-0", "(1-1", "((1",
	"(-", "(+", "-", "+", "$", ">", "*", "~", "=", LargestID, "(" + LargestID, maxUint64 + "-*", "1-" + maxUint64,
	"1-18446744073709551616", strings.Repeat("0", 130) + "1",
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// favourFirst picks an index below n, and 0 most of the time.
func (g *generator) favourFirst(n int) int {
	if g.chance(55) {
		return 0
	}
	return g.IntN(n)
}

// few is how many of something a command takes.
func (g *generator) few() int { return pick(g, 1, 1, 1, 2, 2, 3, 5) }

func (g *generator) number(low, high int) string { return strconv.Itoa(low + g.IntN(high-low+1)) }

// word is a keyword, sometimes in an odd case.
func (g *generator) word(word string) string {
	switch g.IntN(20) {
	case 0, 1:
		return strings.ToLower(word)
	case 2:
		return strings.ToLower(word[:len(word)/2]) + strings.ToUpper(word[len(word)/2:])
	default:
		return word
	}
}

func (g *generator) words(words ...string) []string {
	varied := make([]string, len(words))
	for i, word := range words {
		varied[i] = g.word(word)
	}
	return varied
}

// clause is a keyword with its arguments: a command, or one of its options.
func (g *generator) clause(keyword string, args ...string) []string {
	return append([]string{g.word(keyword)}, args...)
}

// maybe is a clause or nothing.
func (g *generator) maybe(percent int, keyword string, args ...string) []string {
	if !g.chance(percent) {
		return nil
	}
	return g.clause(keyword, args...)
}

// options joins the clauses that draw returns, sometimes out of order and sometimes with a second draw's.
func (g *generator) options(draw func() [][]string) []string {
	clauses := draw()
	if g.chance(6) {
		clauses = append(clauses, draw()...)
	}
	if g.chance(30) {
		g.Shuffle(len(clauses), func(i, j int) { clauses[i], clauses[j] = clauses[j], clauses[i] })
	}
	return slices.Concat(clauses...)
}

// key is usually one of the given keys, and otherwise one of any type.
func (g *generator) key(usual []string) string {
	if g.chance(7) {
		return g.anyKey()
	}
	return usual[g.favourFirst(len(usual))]
}

func (g *generator) anyKey() string {
	key := pick(g, g.keys.all...)
	if g.deep && key == g.keySets[0].streams[0] {
		return g.anyKey()
	}
	return key
}

// anyShard moves to any set of keys, unless the unit has to stay within one slot.
func (g *generator) anyShard() {
	if !g.inTransaction && !g.watching {
		g.keys = pick(g, g.keySets...)
	}
}

// text is a value of at most 64 bytes, which keeps a Redis hash in insertion order.
func (g *generator) text() string {
	switch g.IntN(10) {
	case 0:
		return pick(g, "", " ", "\x00", "a\r\nb", "\xff\xfe", "héllo", "007", "-0", "1.5", maxInt64, minInt64, strings.Repeat("x", 64))
	case 1, 2, 3, 4:
		return g.number(-20, 300)
	default:
		return "v" + g.number(0, 999)
	}
}

// longText can be told from any other, yet compresses well in a recording.
func (g *generator) longText(bytes int) string {
	return strings.Repeat(g.number(1000, 9999), bytes/4+1)[:bytes]
}

func (g *generator) value() string {
	switch g.IntN(400) {
	case 0:
		return g.longText(30_000 + g.IntN(40_000))
	case 1, 2, 3, 4, 5, 6, 7, 8:
		return g.longText(65 + g.IntN(3000))
	default:
		return g.text()
	}
}

func (g *generator) pattern() string {
	var pattern string
	for range g.few() {
		pattern += pick(g, "*", "*", "*", "?", "s", "v", "h", "f", "1", "2", "[12]", "[^1]", "[a-v]", "[v-a]", `\s`, `\*`, `\`, "[", "[]", "[^", `[\]]`, "[1-", "S", "\xff", "")
	}
	return pick(g, pattern, "*"+pattern, "*"+pattern+"*")
}

// mutate damages a command, or pushes one of its arguments to an edge.
func (g *generator) mutate(args []string, c command) []string {
	args = slices.Clone(args)
	odd, options := pick(g, oddArguments...), strings.Fields(c.options)
	edge := pick(g, "", "0", "-1", "-2", "x", maxInt64, minInt64, "+", "-", "$", "("+LargestID, "(0-0")
	if len(options) > 0 && g.chance(30) {
		odd = pick(g, options...)
	}
	if len(args) == 1 {
		return append(args, odd)
	}
	i, j := 1+g.IntN(len(args)-1), 1+g.IntN(len(args)-1)
	switch g.IntN(17) {
	case 0:
		return args[:i]
	case 1:
		return slices.Delete(args, i, i+1)
	case 2:
		return append(args, odd)
	case 3:
		return slices.Insert(args, i, odd)
	case 4:
		return slices.Insert(args, j, slices.Clone(args[i:min(i+2, len(args))])...)
	case 5:
		args[i], args[j] = args[j], args[i]
	case 6, 7, 8: // a wrong value for one of the options
		for at := range args[1:] {
			if hasWord(options, args[at]) && g.chance(50) {
				args[at+1] = edge
				break
			}
		}
	case 9:
		args[i] = edge
	case 10:
		return slices.Insert(args, i, odd, edge)
	default:
		args[i] = odd
	}
	return args
}
