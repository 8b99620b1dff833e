package diff

import (
	"slices"
	"strconv"
)

// blockingScenario parks readers, each on a connection of its own, among writes that may or may not wake them.
func (g *generator) blockingScenario() {
	for _, g.keys = range g.keySets {
		for _, key := range g.keys.streams[:2] {
			g.createGroups(key)
		}
	}
	readers := 0
	for range 60 {
		g.keys = g.keySets[g.favourFirst(len(g.keySets))]
		switch {
		case g.chance(35):
			readers++
			g.park(readers)
		case g.chance(6):
			g.add(slices.Concat([]string{"CLIENT", "UNBLOCK", "@" + g.number(1, readers+1)}, g.maybe(60, pick(g, "TIMEOUT", "ERROR", "ERROR", "LATER")))...)
		case g.chance(3):
			g.add(g.blockingRead("2")...)
		case g.chance(20):
			g.inTransaction = true
			g.addFixed("MULTI")
			for range 1 + g.few() {
				g.disturbReaders()
			}
			g.addFixed("EXEC")
			g.inTransaction = false
		default:
			g.disturbReaders()
		}
		g.endUnit()
	}
	for reader := range readers {
		g.addUnit("CLIENT", "UNBLOCK", "@"+strconv.Itoa(reader+1))
	}
}

func (g *generator) createGroups(key string) {
	for _, group := range groupNames[:2] {
		g.add("XGROUP", "CREATE", key, group, "$", "MKSTREAM")
	}
	if !g.inTransaction {
		g.endUnit()
	}
}

func (g *generator) watchedStream() (string, *stream) {
	key := g.keys.streams[g.favourFirst(2)]
	return key, g.stream(key)
}

func (g *generator) park(conn int) {
	g.unit = append(g.unit, Step{Args: g.blockingRead(pick(g, "0", "3600000")), Conn: conn, Parks: true})
}

func (g *generator) blockingRead(timeoutMs string) []string {
	args := slices.Concat([]string{"XREAD", "BLOCK", timeoutMs}, g.maybe(50, "COUNT", g.number(1, 2)))
	grouped := g.chance(60)
	if grouped {
		args[0] = "XREADGROUP"
		args = slices.Concat(args, []string{"GROUP", groupNames[g.favourFirst(2)], g.consumer()}, g.maybe(10, "NOACK"), g.maybe(35, "CLAIM", "86400000"))
	}
	var keys, ids []string
	for i := range pick(g, 1, 1, 1, 2, 3) {
		if i > 0 {
			g.anyShard()
		}
		key, s := g.watchedStream()
		id := pick(g, "$", "$", "$", "+", s.top.String(), s.id(len(s.ids)+1).String())
		if grouped {
			id = ">"
		}
		keys, ids = append(keys, key), append(ids, id)
	}
	return slices.Concat(args, []string{"STREAMS"}, keys, ids)
}

func (g *generator) disturbReaders() {
	key, s := g.watchedStream()
	group, other := groupNames[g.favourFirst(2)], pick(g, g.keys.streams[0], g.keys.streams[1], g.keys.streams[2])
	switch g.IntN(30) {
	case 0:
		g.add(pick(g, []string{"DEL", key}, []string{"PEXPIREAT", key, "1"}, []string{"XGROUP", "DESTROY", key, group})...)
		g.createGroups(key)
	case 1:
		g.add("SET", key, "v")
		g.add("UNLINK", key)
		g.createGroups(key)
	case 2, 3:
		g.add(pick(g, []string{"RENAME", key, other}, []string{"COPY", key, other, "REPLACE"})...)
		g.streams[other] = s.clone()
		g.createGroups(key)
	case 4:
		if flush := []string{"FLUSHALL"}; g.admits(flush) && g.chance(40) {
			g.add(flush...)
			g.createGroups(key)
		}
	case 5:
		g.add("XGROUP", "SETID", key, group, pick(g, "0", "$", g.someID(s)))
	case 6:
		g.add("XGROUP", "DELCONSUMER", key, group, g.consumer())
	case 7:
		s.top.ms++
		g.add("XSETID", key, s.top.String())
	case 8:
		g.add("XADD", key, "MAXLEN", "0", g.nextID(s), "f", "v")
	case 9:
		g.add("XDEL", key, s.top.String())
	case 10, 11, 12, 13:
		s.delivered[group] = len(s.ids)
		g.add(slices.Concat([]string{"XNACK", key, group, "FAIL"}, g.countedIDs(s, group), g.maybe(40, "FORCE"))...)
	case 14:
		g.add("XREADGROUP", "GROUP", group, g.consumer(), "STREAMS", key, ">")
	default:
		g.add("XADD", key, g.nextID(s), "f", g.text())
		if g.chance(40) { // the readers have been served by the time the writer's next command runs
			g.add("XPENDING", key, group)
		}
	}
}
