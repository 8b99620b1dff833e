package diff

import (
	"slices"
	"strconv"
)

// The methods in the gen_ files return the arguments of the named command, without the name.

func (g *generator) streamKey() (string, *stream) {
	key := g.key(g.keys.streams)
	return key, g.stream(key)
}

func (g *generator) count() string {
	if g.deep && g.chance(10) {
		return g.number(90, 260)
	}
	return pick(g, "1", "1", "2", "2", "3", "5", "10", "20", g.number(-1, 30))
}

// limit is a COUNT option, which a deep script seldom leaves out: its replies would take all the time.
func (g *generator) limit() []string {
	if g.deep {
		return g.maybe(93, "COUNT", g.count())
	}
	return g.maybe(55, "COUNT", g.count())
}

func (g *generator) referencePolicy(percent int) []string {
	return g.maybe(percent, pick(g, "KEEPREF", "DELREF", "ACKED", "ACKED"))
}

func (g *generator) producer() string { return pick(g, "p1", "p1", "p1", "p2", "p\x00") }
func (g *generator) message() string  { return "m" + g.number(0, pick(g, 3, 200)) }

func (g *generator) xadd(string) []string {
	key, s := g.streamKey()
	automatic := s.top.ms >= futureMs && g.chance(55)
	options := g.options(func() [][]string {
		clauses := [][]string{g.maybe(8, "NOMKSTREAM"), g.referencePolicy(12)}
		if automatic && g.chance(60) || g.chance(1) {
			clauses = append(clauses, pick(g, g.clause("IDMP", g.producer(), g.message()), g.clause("IDMPAUTO", g.producer())))
		}
		if g.chance(14) {
			clauses = append(clauses, g.trim(s)...)
		}
		return clauses
	})
	var id string
	switch {
	case automatic:
		id = "*"
		s.push(entryID{s.top.ms, s.top.seq + 1})
	case g.chance(4):
		id = g.someID(s)
	case g.exhausts && g.chance(1):
		id = LargestID
	case g.chance(1):
		s.push(entryID{s.top.ms + 1, 1<<64 - 1})
		id = s.top.String()
		s.top = entryID{s.top.ms + 1, 0}
	default:
		id = g.nextID(s)
	}
	args := slices.Concat([]string{key}, options, []string{id})
	repeats := automatic && g.chance(60) // so that IDMPAUTO meets duplicates
	for range g.few() {
		if repeats {
			args = append(args, pick(g, "a", "b", "ab", ""), pick(g, "", "b"))
		} else {
			args = append(args, g.hashField(), g.value())
		}
	}
	return args
}

// trim returns the clauses of a trim that usually removes little.
func (g *generator) trim(s *stream) [][]string {
	removed := pick(g, -3, -1, 0, 0, 1, 1, 2, 3)
	if g.chance(15) {
		removed = g.IntN(min(s.length(), 220) + 2)
	}
	removed = min(removed, s.length())
	precision := pick(g, nil, nil, []string{"="}, []string{"~"}, []string{"~"})
	approximate := slices.Contains(precision, "~")
	bound := pick(g,
		g.clause("MAXLEN", append(precision, strconv.Itoa(s.length()-removed))...),
		g.clause("MINID", append(precision, g.spell(s.id(s.first+removed)))...))
	if !approximate {
		s.first += max(0, removed)
		return [][]string{bound, g.maybe(2, "LIMIT", "10")}
	}
	s.first += max(0, removed) / 100 * 100
	return [][]string{bound, g.maybe(40, "LIMIT", pick(g, "0", "1", "3", "99", "100", "200", g.number(0, 150)))}
}

func (g *generator) xtrim(string) []string {
	key, s := g.streamKey()
	return append([]string{key}, g.options(func() [][]string { return append(g.trim(s), g.referencePolicy(50)) })...)
}

func (g *generator) xlen(string) []string { return []string{g.key(g.keys.streams)} }

func (g *generator) xrange(name string) []string {
	key, s := g.streamKey()
	args := []string{key, g.bound(s, "-"), g.bound(s, "+")}
	if name == "XREVRANGE" {
		args[1], args[2] = args[2], args[1]
	}
	return append(args, g.options(func() [][]string { return [][]string{g.limit()} })...)
}

func (g *generator) xdel(string) []string {
	key, s := g.streamKey()
	return append([]string{key}, g.ids(s, func() int { return g.index(s) })...)
}

func (g *generator) xdelex(name string) []string {
	key, s := g.streamKey()
	args, group := []string{key}, g.group()
	if name == "XACKDEL" {
		args = append(args, group)
	}
	return append(args, g.options(func() [][]string { return [][]string{g.referencePolicy(75), g.countedIDs(s, group)} })...)
}

func (g *generator) xsetid(string) []string {
	key, s := g.streamKey()
	id := g.someID(s)
	if g.chance(60) {
		s.top.ms += uint64(g.IntN(3))
		id = g.spell(s.top)
	}
	return append([]string{key, id}, g.options(func() [][]string {
		return [][]string{
			g.maybe(40, "ENTRIESADDED", pick(g, g.number(len(s.ids), len(s.ids)+20), g.number(0, len(s.ids)))),
			g.maybe(35, "MAXDELETEDID", pick(g, "0", g.someID(s), g.someID(s))),
		}
	})...)
}

func (g *generator) xcfgset(string) []string {
	return append(g.xlen(""), g.options(func() [][]string {
		return [][]string{
			g.maybe(50, "IDMP-DURATION", pick(g, "100", "100", "1", "86400", "86401")),
			g.maybe(70, "IDMP-MAXSIZE", pick(g, "100", "1", "2", "3", "10000")),
		}
	})...)
}

func (g *generator) xidmprecord(string) []string {
	key, s := g.streamKey()
	return []string{key, g.producer(), g.message(), g.someID(s)}
}

func (g *generator) xinfoStream(string) []string {
	if g.chance(50) {
		return g.xlen("")
	}
	return slices.Concat(g.xlen(""), g.clause("FULL"), g.maybe(60, "COUNT", g.count()))
}

func (g *generator) xread(name string) []string {
	grouped, group := name == "XREADGROUP", g.group()
	limit := g.limit()
	options := g.options(func() [][]string {
		clauses := [][]string{limit, g.maybe(4, "BLOCK", "1")}
		if g.inTransaction {
			clauses[1] = g.maybe(40, "BLOCK", pick(g, "0", "100000"))
		}
		if grouped || g.chance(2) {
			clauses = append(clauses,
				g.clause("GROUP", group, g.consumer()), g.maybe(8, "NOACK"), g.maybe(25, "CLAIM", pick(g, idleThresholds...)))
		}
		return clauses
	})
	var keys, ids []string
	for i := range pick(g, 1, 1, 1, 1, 2, 3) {
		if i > 0 {
			g.anyShard()
		}
		key, s := g.streamKey()
		id := pick(g, "0", g.someID(s), g.someID(s))
		switch {
		case grouped && g.chance(75):
			id = ">"
			count := len(s.ids)
			if limit != nil {
				count, _ = strconv.Atoi(limit[1])
			}
			s.delivered[group] = min(len(s.ids), max(s.first, s.delivered[group])+max(count, 1))
		case !grouped && g.chance(30):
			id = pick(g, "$", "+")
		}
		keys, ids = append(keys, key), append(ids, id)
	}
	return slices.Concat(options, g.clause("STREAMS", keys...), ids)
}
