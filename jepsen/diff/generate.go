package diff

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
)

// Family is a set of commands to generate.
type Family string

// The families. Each script ends with a dump of its keys, whatever the family.
const (
	All          Family = ""
	Streams      Family = "streams"
	Keys         Family = "keys"
	Strings      Family = "strings"
	Hashes       Family = "hashes"
	Connection   Family = "connection"
	Settings     Family = "settings"
	Transactions Family = "transactions"
	Blocking     Family = "blocking"
)

// Families lists every family.
var Families = []Family{All, Streams, Keys, Strings, Hashes, Connection, Settings, Transactions, Blocking}

// Options shape generated scripts.
type Options struct {
	Family Family
	// Sharded keeps whatever must be atomic under one hash tag. Commands that may span shards still do.
	Sharded bool
}

// Scripts generates one script for each seed from the first on, until they hold the given number of commands.
func Scripts(firstSeed uint64, commands int, options Options) iter.Seq[Script] {
	return func(yield func(Script) bool) {
		for seed, left := firstSeed, commands; left > 0; seed++ {
			script := Generate(seed, options)
			if !yield(script) {
				return
			}
			left -= len(script.Steps())
		}
	}
}

// Generate makes the script for a seed. Its last unit reads back the whole state of its keys, and changes nothing.
// The server must have been through PrepareForGenerated.
func Generate(seed uint64, options Options) Script {
	g := newGenerator(seed, options)
	switch {
	case g.blocking:
		g.blockingScenario()
	case g.deep:
		g.addUnits(700)
	default:
		g.addUnits(100 + g.IntN(500))
	}
	g.dump()
	script := Script{
		Name: fmt.Sprintf("seed %d", seed), Protocol: g.protocol, Exclusive: g.exclusive, Units: g.units,
		Cleanup: []Step{{Args: append([]string{"DEL"}, g.allKeys...)}},
	}
	if g.exclusive {
		script.Cleanup = resetServer(unlimitedNodeBytes)
	}
	return script
}

// generator never sees a reply. It keeps a rough model of its streams, only to aim at IDs that exist.
type generator struct {
	*rand.Rand
	Options
	protocol  int
	prefix    string
	exclusive bool
	blocking  bool
	lastName  string // of the last step
	// deep scripts build long streams and seldom destroy them.
	deep bool
	// exhausts lets a stream reach the largest ID, and rules out IDMP: see avoidsClock.
	exhausts bool

	mutatePercent, inlinePercent, pipelinePercent int

	commands []command // each as many times as its weight
	distinct []command // each once
	keySets  []keySet
	allKeys  []string
	streams  map[string]*stream

	keys          keySet // what the current unit draws from
	inTransaction bool
	watching      bool
	conn          int
	unit          Unit
	units         []Unit
}

// keySet is keys that can share a transaction, by the type that each usually holds.
type keySet struct {
	streams, strings, hashes, wideHashes, all []string
}

func newGenerator(seed uint64, options Options) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), Options: options, streams: map[string]*stream{}}
	g.protocol = pick(g, 2, 3)
	g.prefix = fmt.Sprintf("%d:", seed)
	g.blocking = g.Family == Blocking || g.Family == All && g.chance(12)
	g.exclusive = g.blocking || g.Family == Settings || g.chance(20)
	g.deep = !g.blocking && g.generates(Streams) && g.chance(25)
	g.exhausts = g.chance(20)
	g.mutatePercent = pick(g, 3, 12, 12, 35, 70)
	g.inlinePercent = pick(g, 0, 0, 10, 100)
	g.pipelinePercent = pick(g, 0, 70, 90, 97, 99)
	if g.deep {
		g.mutatePercent, g.pipelinePercent = 3, max(g.pipelinePercent, 70)
	}
	tags := []string{""}
	if g.Sharded {
		tags = []string{fmt.Sprintf("{%da}", seed), fmt.Sprintf("{%db}", seed), fmt.Sprintf("{%dc}", seed)}
	}
	for _, tag := range tags {
		g.addKeySet(g.prefix + tag)
	}
	g.keys = g.keySets[0]
	g.chooseCommands()
	return g
}

func (g *generator) addKeySet(prefix string) {
	set := keySet{
		streams:    []string{prefix + "s1", prefix + "s2", prefix + "s3"},
		strings:    []string{prefix + "v1", prefix + "v2", prefix + "v \x00\xff\r\n*"},
		hashes:     []string{prefix + "h1", prefix + "h2"},
		wideHashes: []string{prefix + "wide1", prefix + "wide2"},
	}
	if g.exclusive && !g.Sharded {
		set.streams[2] = ""
	}
	set.all = slices.Concat(set.streams, set.strings, set.hashes, set.wideHashes, []string{prefix + "spare"})
	g.keySets = append(g.keySets, set)
	g.allKeys = append(g.allKeys, set.all...)
}

func (g *generator) generates(family Family) bool {
	switch g.Family {
	case All, Transactions, Settings:
		return true
	default:
		return g.Family == family
	}
}

// chooseCommands varies the mix between scripts: a state that one command keeps undoing is only reached without it.
func (g *generator) chooseCommands() {
	for _, c := range vocabulary() {
		if !g.generates(c.family) || c.exclusive && !g.exclusive {
			continue
		}
		weight := c.weight * pick(g, 0, 1, 1, 1, 3)
		if g.deep && c.family != Streams {
			weight = min(weight, pick(g, 0, 0, 1))
		}
		if c.family == g.Family || c.family == Settings || c.exclusive && !g.deep { // few scripts may use the last two
			weight = max(weight, c.weight)
		}
		g.distinct = append(g.distinct, c)
		g.commands = append(g.commands, slices.Repeat([]command{c}, weight)...)
	}
}

func (g *generator) addUnits(count int) {
	transactionPercent := map[Family]int{All: 5, Transactions: 60}[g.Family]
	for i := range count {
		g.keys = g.keySets[g.favourFirst(len(g.keySets))]
		switch {
		case g.generates(Streams) && (i < 2 || g.chance(3)):
			g.tendStream(g.keys.streams[g.favourFirst(3)])
		case g.deep && (i == 2 || g.IntN(250) == 0):
			g.deepen(g.keySets[0].streams[0])
		case g.chance(transactionPercent):
			g.transaction()
		case g.generates(Connection) && g.chance(1):
			g.session()
		default:
			g.anyCommand()
		}
		g.endUnit()
	}
}

// anyCommand adds one command, which may be malformed.
func (g *generator) anyCommand() {
	for {
		c := pick(g, g.commands...)
		cutShort := g.chance(2)
		if cutShort { // as often for a rare command as for a common one
			c = pick(g, g.distinct...)
		}
		args := c.make(g)
		if cutShort {
			args = args[:1+g.IntN(min(len(args), 5))]
		}
		for percent := g.mutatePercent; !c.literal && g.chance(percent); percent = 25 {
			args = g.mutate(args, c)
		}
		if g.admits(args) {
			g.add(args...)
			g.probe(c, args)
			return
		}
	}
}

// probe sometimes reads back a whole stream, before later commands can overwrite a wrong effect.
func (g *generator) probe(c command, args []string) {
	if keys := keysOf(args); c.family == Streams && len(keys) > 0 && g.chance(12) {
		count := "0"
		if g.deep && g.chance(97) {
			count = "8"
		}
		g.add("XINFO", "STREAM", keys[0], "FULL", "COUNT", count)
	}
}

// add appends a command to the unit, between the commands that keep the clock out of its effects.
func (g *generator) add(args ...string) {
	before, after := clockGuards(args)
	for _, guard := range before {
		g.addFixed(guard...)
	}
	g.addFixed(args...)
	g.unit[len(g.unit)-1].Optional = true
	for _, guard := range after {
		g.addFixed(guard...)
	}
}

// addFixed appends a command that shrinking must not take out of its unit.
func (g *generator) addFixed(args ...string) {
	const maxInlineBytes = 10_000 // before quoting
	// A run of one name goes to its shards side by side, so which of them wakes a reader first is open.
	unordered := g.Sharded && g.blocking && name(args) == g.lastName
	g.lastName = name(args)
	g.unit = append(g.unit, Step{
		// Redis never answers a wrong password that comes while it has other replies to send.
		Args: args, Conn: g.conn, Pipelined: g.chance(g.pipelinePercent) && !hasWord(args, "AUTH") && !unordered,
		Inline: g.chance(g.inlinePercent) && len(strings.Join(args, " ")) < maxInlineBytes,
	})
}

func (g *generator) addUnit(args ...string) {
	g.add(args...)
	g.endUnit()
}

func (g *generator) endUnit() {
	if len(g.unit) > 0 {
		g.units = append(g.units, g.unit)
		g.unit = nil
	}
}

func (g *generator) dump() {
	g.pipelinePercent = 100
	for _, key := range g.allKeys {
		g.add("TYPE", key)
		g.add("PEXPIRETIME", key)
		g.add("XINFO", "STREAM", key, "FULL", "COUNT", "0")
		g.add("GET", key)
		g.add("HGETALL", key)
	}
	g.add("KEYS", g.prefix+"*")
	if g.exclusive {
		g.add("DBSIZE")
		g.add("CONFIG", "GET", "stream-*")
	}
	g.endUnit()
}
