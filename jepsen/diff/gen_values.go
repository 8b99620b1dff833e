package diff

import "slices"

func (g *generator) stringKey(string) []string { return []string{g.key(g.keys.strings)} }

func (g *generator) stringKeyAndValue(string) []string { return append(g.stringKey(""), g.value()) }

func (g *generator) deadlineOption(other string) []string {
	keyword := pick(g, "EX", "PX", "EXAT", "PXAT", other)
	if keyword == other {
		return g.maybe(60, other)
	}
	return g.maybe(50, keyword, g.lifetime(keyword))
}

func (g *generator) set(string) []string {
	return append(g.stringKeyAndValue(""), g.options(func() [][]string {
		return [][]string{g.maybe(25, pick(g, "NX", "XX")), g.maybe(25, "GET"), g.deadlineOption("KEEPTTL")}
	})...)
}

func (g *generator) setex(name string) []string {
	return append(g.stringKey(""), g.lifetime(name), g.value())
}

func (g *generator) getex(string) []string {
	return append(g.stringKey(""), g.options(func() [][]string { return [][]string{g.deadlineOption("PERSIST")} })...)
}

func (g *generator) mset(string) []string {
	var args []string
	for range g.few() {
		args = append(args, g.stringKeyAndValue("")...)
	}
	return args
}

func (g *generator) increment(float bool) string {
	if float {
		return pick(g, "1", "-2", "0.5", "-0.25", "0.1", "3.14159", "1e2", "5.0E-3", ".5", "7.", "1e-20", "1e17", "-0", "inf", "nan", g.number(-50, 50))
	}
	return pick(g, g.number(-50, 50), g.number(-50, 50), g.number(-50, 50), maxInt64, minInt64)
}

func (g *generator) incrby(name string) []string {
	return append(g.stringKey(""), g.increment(name == "INCRBYFLOAT"))
}

func (g *generator) stringRange(name string) []string {
	if name == "SETRANGE" {
		return append(g.stringKey(""), pick(g, "0", g.number(0, 10), g.number(-1, 300)), g.text())
	}
	return append(g.stringKey(""), g.number(-6, 4), g.number(-6, 8))
}

func (g *generator) hashKey(string) []string {
	return []string{g.key(pick(g, g.keys.hashes, g.keys.hashes, g.keys.wideHashes))}
}

func (g *generator) hashField() string {
	return pick(g, "f1", "f1", "f1", "f2", "f2", "f3", "s", "F1", "12", "", "\x00\r\n")
}

func (g *generator) hset(string) []string {
	args := g.hashKey("")
	if isWideHash(args[0]) && g.chance(8) {
		for range 100 + g.IntN(600) {
			args = append(args, "f"+g.number(0, 2000), g.text())
		}
	}
	for range g.few() {
		args = append(args, g.hashField(), g.value())
	}
	return args
}

func (g *generator) hashUpdate(name string) []string {
	if name == "HSETNX" {
		return append(g.hashKey(""), g.hashField(), g.text())
	}
	return append(g.hashKey(""), g.hashField(), g.increment(name == "HINCRBYFLOAT"))
}

func (g *generator) hashFields(name string) []string {
	args := append(g.hashKey(""), g.hashField())
	if name == "HMGET" || name == "HDEL" {
		for range g.few() - 1 {
			args = append(args, g.hashField())
		}
	}
	return args
}

func (g *generator) hscan(string) []string {
	return slices.Concat(g.hashKey(""), []string{"0"}, g.options(func() [][]string {
		return [][]string{g.maybe(40, "MATCH", g.pattern()), g.maybe(60, "COUNT", pick(g, "3", "100", "1000")), g.maybe(30, "NOVALUES")}
	}))
}
