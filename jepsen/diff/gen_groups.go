package diff

import (
	"slices"
	"strconv"
)

var groupNames = []string{"g1", "g2", "G\xff \r\n", ""}

func (g *generator) group() string {
	if g.chance(8) {
		return pick(g, groupNames...)
	}
	return groupNames[g.favourFirst(2)]
}

func (g *generator) consumer() string {
	return pick(g, "amy", "amy", "amy", "bob", "bob", "Zed", "amy2", "\xff\x00", "")
}

func (g *generator) keyAndGroup(string) []string { return append(g.xlen(""), g.group()) }

func (g *generator) keyGroupAndConsumer(string) []string {
	return append(g.keyAndGroup(""), g.consumer())
}

func (g *generator) pendingIDs(s *stream, group string) []string {
	return g.ids(s, func() int { return g.pendingIndex(s, group) })
}

func (g *generator) countedIDs(s *stream, group string) []string {
	ids := g.pendingIDs(s, group)
	return append(g.clause("IDS", strconv.Itoa(len(ids))), ids...)
}

func (g *generator) retryCount() []string {
	return g.maybe(20, "RETRYCOUNT", pick(g, "0", "1", "7", "-1", "9223372036854775806", maxInt64))
}

func (g *generator) xgroupPosition(name string) []string {
	key, s := g.streamKey()
	group, index := g.group(), pick(g, -1, len(s.ids)-1, g.index(s), g.index(s))
	id := g.spell(s.id(index))
	if index == len(s.ids)-1 && g.chance(70) {
		id = "$"
	}
	creates := name == "XGROUP CREATE"
	if !creates {
		s.delivered[group] = max(0, min(index+1, len(s.ids)))
	}
	return append([]string{key, group, id}, g.options(func() [][]string {
		clauses := [][]string{g.maybe(40, "ENTRIESREAD", pick(g, strconv.Itoa(index+1), "-1", g.number(0, len(s.ids)+3)))}
		if creates {
			clauses = append(clauses, g.maybe(50, "MKSTREAM"))
		}
		return clauses
	})...)
}

func (g *generator) xack(string) []string {
	key, s := g.streamKey()
	group := g.group()
	return append([]string{key, group}, g.pendingIDs(s, group)...)
}

func (g *generator) xnack(string) []string {
	key, s := g.streamKey()
	group := g.group()
	return append([]string{key, group, g.word(pick(g, "SILENT", "FAIL", "FATAL"))}, g.options(func() [][]string {
		return [][]string{g.countedIDs(s, group), g.retryCount(), g.maybe(25, "FORCE")}
	})...)
}

func (g *generator) xpending(string) []string {
	key, s := g.streamKey()
	args := []string{key, g.group()}
	if g.chance(30) {
		return args
	}
	args = slices.Concat(args, g.maybe(30, "IDLE", pick(g, idleThresholds...)), []string{g.bound(s, "-"), g.bound(s, "+"), g.count()})
	if g.chance(30) {
		args = append(args, g.consumer())
	}
	return args
}

func (g *generator) xclaim(string) []string {
	key, s := g.streamKey()
	group := g.group()
	return slices.Concat([]string{key, group, g.consumer(), pick(g, idleThresholds...)}, g.pendingIDs(s, group), g.options(func() [][]string {
		return [][]string{
			g.maybe(30, "IDLE", pick(g, idleTimes...)), g.maybe(20, "TIME", pick(g, deliveryTimes...)), g.retryCount(),
			g.maybe(30, "FORCE"), g.maybe(35, "JUSTID"), g.maybe(10, "LASTID", g.someID(s)),
		}
	}))
}

func (g *generator) xautoclaim(string) []string {
	key, s := g.streamKey()
	args := []string{key, g.group(), g.consumer(), pick(g, idleThresholds...), g.bound(s, pick(g, "0", "-", "0-0"))}
	return append(args, g.options(func() [][]string { return [][]string{g.limit(), g.maybe(35, "JUSTID")} })...)
}
