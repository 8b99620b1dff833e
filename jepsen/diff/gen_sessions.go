package diff

import (
	"slices"
	"strconv"
)

// transaction adds a whole one, which may be watched, disturbed from this or another connection, or misused.
func (g *generator) transaction() {
	if g.chance(50) {
		g.watch()
	}
	g.addFixed(g.word("MULTI"))
	g.inTransaction = true
	for range g.IntN(7) {
		if g.chance(4) {
			g.add(pick(g, []string{"MULTI"}, []string{"MULTI", "now"}, []string{"WATCH", g.anyKey()}, []string{"UNWATCH"}, []string{"DISCARD", "now"})...)
		}
		g.anyCommand()
	}
	g.inTransaction, g.watching = false, false
	switch g.IntN(30) {
	case 0, 1:
		g.addFixed(g.word("DISCARD"))
	case 2:
		g.addFixed("EXEC", "now")
	case 3:
		g.addFixed("RESET")
		g.restoreProtocol()
	default:
		g.addFixed(g.word("EXEC"))
	}
}

func (g *generator) watch() {
	g.watching = true
	for range pick(g, 1, 1, 2) {
		g.add(g.clause("WATCH", g.key(g.keys.streams), g.key(pick(g, g.keys.streams, g.keys.strings, g.keys.hashes)))[:pick(g, 2, 3)]...)
		g.conn = g.IntN(2)
		for range g.IntN(4) {
			g.anyCommand()
		}
		g.conn = 0
	}
	if g.chance(8) {
		g.add(g.word("UNWATCH"))
	}
}

// session adds commands that change the connection, then changes it back.
func (g *generator) session() {
	for range 1 + g.IntN(6) {
		clientName := pick(g, "worker", "worker-2", "", "two words", "new\nline", "é")
		g.add(pick(g,
			g.clause("HELLO", pick(g, "2", "3")),
			g.clause("HELLO", pick(g, "2", "3"), g.word("SETNAME"), clientName),
			g.clause("HELLO", pick(g, nil, []string{"1"}, []string{"4"}, []string{"x"}, []string{"3", "SETNAME"}, []string{"2", "AUTH", "default"}, []string{"3", "x"})...),
			g.clause("AUTH", pick(g, nil, []string{"secret"}, []string{"nobody", "secret"}, []string{"default", "secret"}, []string{"a", "b", "c"})...),
			g.clause("CLIENT", g.word("SETNAME"), clientName),
			g.words("CLIENT", "GETNAME"),
			g.clause("CLIENT", g.word("SETINFO"), g.word(pick(g, "LIB-NAME", "LIB-VER", "COLOUR")), clientName),
			g.words("CLIENT", pick(g, "NO-EVICT", "NO-TOUCH"), pick(g, "ON", "OFF", "MAYBE")),
			g.words("CLIENT", pick(g, "NOSUCH", "SETNAME", "UNBLOCK")),
			g.words(pick(g, "RESET", "EXEC", "DISCARD", "UNWATCH", "WATCH", "CLIENT")),
			g.words(pick(g, "RESET", "UNWATCH"), "NOW"),
		)...)
		if g.chance(50) {
			g.anyCommand()
		}
	}
	if g.chance(40) {
		g.tracking()
	}
	g.add("CLIENT", "GETNAME")
	g.addFixed("RESET")
	g.add("CLIENT", "TRACKINGINFO")
	g.addFixed("CLIENT", "SETNAME", "")
	g.restoreProtocol()
}

// tracking reads no key: Braid would invalidate it at once, as the protocol allows, and Redis only when it changes.
func (g *generator) tracking() {
	for range 2 + g.IntN(6) {
		mode := slices.Concat(g.words("CLIENT", "TRACKING", pick(g, "ON", "ON", "ON", "OFF", "MAYBE")),
			g.maybe(50, "OPTIN"), g.maybe(30, "OPTOUT"), g.maybe(30, "NOLOOP"), g.maybe(5, "PREFIX"))
		g.add(pick(g, mode, mode,
			g.words("CLIENT", "CACHING", pick(g, "YES", "YES", "NO", "MAYBE")),
			g.words("CLIENT", pick(g, "TRACKINGINFO", "TRACKINGINFO", "GETREDIR")),
		)...)
	}
}

// commandGetKeys asks about any other command, which may be malformed.
func (g *generator) commandGetKeys() []string {
	c := pick(g, g.distinct...)
	args := c.make(g)
	if !c.literal && g.chance(30) {
		args = g.mutate(args, c)
	}
	return append(g.words("COMMAND", "GETKEYS"), args...)
}

func (g *generator) restoreProtocol() {
	g.addFixed("HELLO", strconv.Itoa(g.protocol))
}
