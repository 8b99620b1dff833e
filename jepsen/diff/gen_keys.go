package diff

import (
	"slices"
	"strings"
)

func (g *generator) nothing(string) []string { return nil }
func (g *generator) oneKey(string) []string {
	return []string{g.key([]string{g.anyKey(), g.keys.strings[0]})}
}

func (g *generator) keysAnywhere(name string) []string {
	var keys []string
	for range g.few() {
		g.anyShard()
		key := g.anyKey()
		if name == "DEL" || name == "UNLINK" {
			delete(g.streams, key)
		}
		keys = append(keys, key)
	}
	return keys
}

// lifetime is an argument for a command or option such as EXPIRE or PXAT: far off, or already past.
func (g *generator) lifetime(keyword string) string {
	switch {
	case g.chance(8):
		return pick(g, "0", "-1", "1", "1000")
	case !strings.HasSuffix(keyword, "AT"):
		return pick(g, "10000000", "20000000", "10000000000", "10000000000000")
	case strings.HasPrefix(keyword, "P"):
		return pick(g, future, "9000000000499", "9000000000500", "9000000001000", maxInt64)
	default:
		return pick(g, "9000000000", "9000000001", "9000000002")
	}
}

func (g *generator) expire(name string) []string {
	return slices.Concat(g.oneKey(""), []string{g.lifetime(name)}, g.options(func() [][]string {
		return [][]string{g.maybe(30, pick(g, "NX", "XX")), g.maybe(35, pick(g, "GT", "LT"))}
	}))
}

func (g *generator) rename(name string) []string {
	usual := pick(g, g.keys.streams, g.keys.streams, g.keys.strings, g.keys.hashes, g.keys.wideHashes)
	from, to := g.key(usual), pick(g, pick(g, usual[1:]...), g.anyKey())
	if name != "RENAMENX" {
		g.streams[to] = g.stream(from).clone()
	}
	if name == "COPY" {
		return append([]string{from, to}, g.options(func() [][]string {
			return [][]string{g.maybe(15, "DB", pick(g, "0", "0", "0", "1")), g.maybe(65, "REPLACE")}
		})...)
	}
	if g.deep && from == g.keySets[0].streams[0] { // the long stream moves away and back
		g.add("RENAME", from, to)
		return []string{to, from}
	}
	return []string{from, to}
}

func (g *generator) keysPattern(string) []string {
	if g.exclusive && g.chance(50) {
		return []string{g.pattern()}
	}
	return []string{g.prefix + g.pattern()}
}

func (g *generator) scan(string) []string {
	args := append([]string{"0"}, g.clause("MATCH", g.keysPattern("")...)...)
	if g.exclusive && g.chance(50) {
		args = args[:1]
	}
	return append(args, g.options(func() [][]string {
		return [][]string{
			g.maybe(70, "COUNT", pick(g, "3", "50", "1000", "1000")),
			g.maybe(35, "TYPE", g.word(pick(g, "stream", "string", "hash", "list"))),
		}
	})...)
}

func (g *generator) flush(string) []string {
	clear(g.streams)
	return g.flushMode("")
}

func (g *generator) flushMode(string) []string {
	return g.maybe(80, pick(g, "SYNC", "ASYNC", "SYNC", "ASYNC", "LATER"))
}

func (g *generator) echo(string) []string {
	return []string{g.value(), g.text()}[:pick(g, 0, 1, 1, 1, 2)]
}

func (g *generator) database(string) []string { return []string{pick(g, "0", "0", "1", "-1")} }
