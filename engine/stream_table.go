package engine

import "strings"

const (
	referencesSyntax = "[KEEPREF | DELREF | ACKED]"
	trimSyntax       = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count]"
	idsSyntax        = "IDS numids id [id ...]"
	streamsSyntax    = "STREAMS key [key ...] id [id ...]"

	nodesDiffer = "With ~, nodes that close by stream-node-max-bytes can be somewhat longer than Redis's, so a few more entries may stay."
	idleDiffers = "After a change of leader, a consumer that only polls can seem up to 30 seconds more idle than it is."
)

var streamCommands = grouped("stream",
	keyed("XADD key [NOMKSTREAM] "+referencesSyntax+" [IDMPAUTO pid | IDMP pid iid] ["+trimSyntax+"] <* | id> field value [field value ...]",
		-5, 1, Write|Grows|Fast, xadd, "Appends an entry, and can trim the stream.").tipped(tipVaries).differing(
		nodesDiffer+" An idempotent append that is refused does not count in pids-tracked."),
	keyed("XLEN key", 2, 1, ReadOnly|Fast, xlen, "Counts the entries."),
	keyed("XRANGE key start end [COUNT count]", -4, 1, ReadOnly, xrange, "Returns the entries in a range of IDs."),
	keyed("XREVRANGE key end start [COUNT count]", -4, 1, ReadOnly, xrevrange, "Returns the entries in a range of IDs, newest first."),
	keyed("XDEL key id [id ...]", -3, 1, Write|Fast, xdel, "Deletes entries."),
	keyed("XDELEX key "+referencesSyntax+" "+idsSyntax, -5, 1, Write|Fast, xdelex, "Deletes entries, with a choice about the groups that refer to them."),
	keyed("XTRIM key "+trimSyntax+" "+referencesSyntax, -4, 1, Write, xtrim, "Deletes the oldest entries.").tipped(tipVaries).differing(nodesDiffer),
	keyed("XSETID key last-id [ENTRIESADDED count] [MAXDELETEDID id]", -3, 1, Write|Fast, xsetid, "Sets the stream's last ID and counters."),
	keyed("XCFGSET key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", -2, 1, Write|Fast, xcfgset, "Sets how long and how many idempotent appends are remembered."),
	keyed("XIDMPRECORD key pid iid id", 5, 1, Write|Grows|Fast, xidmprecord, "Remembers an existing entry as an idempotent append."),
	keyed("XREAD [COUNT count] [BLOCK milliseconds] "+streamsSyntax, -4, 0, ReadOnly|Blocks, xread,
		"Returns the entries after given IDs, and can wait for some.").readingStreams(),

	keyed("XREADGROUP GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] "+streamsSyntax, -7, 0, Write|Polls|Blocks, xreadgroup,
		"Delivers new entries to a group's consumer, or its pending ones again.").readingStreams().differing(
		"Stops early when the reply reaches 64 MiB. The largest possible ID reads history like any other, where Redis takes it for >."),
	keyed("XACK key group id [id ...]", -4, 1, Write|Fast, xack, "Takes entries off a group's pending list."),
	keyed("XACKDEL key group "+referencesSyntax+" "+idsSyntax, -6, 1, Write|Fast, xackdel, "Acknowledges entries and deletes them."),
	keyed("XNACK key group <SILENT | FAIL | FATAL> "+idsSyntax+" [RETRYCOUNT count] [FORCE]", -7, 1, Write|Fast, xnack, "Releases pending entries for others to claim."),
	keyed("XPENDING key group [[IDLE min-idle-time] start end count [consumer]]", -3, 1, ReadOnly, xpending, "Summarizes or lists a group's pending entries.").tipped(tipVaries),
	keyed("XCLAIM key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-ms] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]", -6, 1, Write|Fast, xclaim,
		"Gives pending entries to a consumer.").tipped(tipVaries).differing("Claims no more once the reply reaches 64 MiB."),
	keyed("XAUTOCLAIM key group consumer min-idle-time start [COUNT count] [JUSTID]", -6, 1, Write|Polls|Fast, xautoclaim,
		"Scans the pending list and gives idle entries to a consumer.").tipped(tipVaries).differing(
		"Stops early, with a cursor, when the reply reaches 64 MiB. No COUNT is refused for want of memory."),

	container("xgroup", "Manages consumer groups.",
		subcommand("CREATE key group <id | $> [MKSTREAM] [ENTRIESREAD count]", -5, Write|Grows, xgroupCreate, "Creates a group."),
		subcommand("SETID key group <id | $> [ENTRIESREAD count]", -5, Write, xgroupSetID, "Sets the ID after which a group's new entries start."),
		subcommand("DESTROY key group", 4, Write, xgroupDestroy, "Deletes a group."),
		subcommand("CREATECONSUMER key group consumer", 5, Write|Grows, xgroupCreateConsumer, "Creates a consumer."),
		subcommand("DELCONSUMER key group consumer", 5, Write, xgroupDeleteConsumer, "Deletes a consumer and drops its pending entries."),
	),
	container("xinfo", "Describes streams, groups and consumers.",
		subcommand("STREAM key [FULL [COUNT count]]", -3, ReadOnly, xinfoStream, "Describes a stream.").differing(
			"radix-tree-keys counts the nodes that ~ trims by, and radix-tree-nodes the chunks in storage. "+idleDiffers),
		subcommand("GROUPS key", 3, ReadOnly, xinfoGroups, "Lists a stream's groups."),
		subcommand("CONSUMERS key group", 4, ReadOnly, xinfoConsumers, "Lists a group's consumers.").tipped(tipVaries).differing(idleDiffers),
	),
)

func (c *Command) readingStreams() *Command {
	c.findKeys, c.findTimeout = readingKeys, readingTimeout
	return c
}

// subcommand makes the row of a subcommand whose key follows its name.
func subcommand(usage string, arity int, flags Flags, run func(*call) error, summary string) *Command {
	c := keyed(usage, arity, 2, flags, run, summary)
	c.FirstKey = 2
	return c
}

// container makes the row of a command that has subcommands, and adds a HELP that lists them.
func container(name, summary string, subcommands ...*Command) *Command {
	help := &Command{Name: "help", Arity: 2, Flags: Loading | Stale, Summary: "Lists the subcommands.", Differs: "Has its own text."}
	subcommands = append(subcommands, help)
	var lines []string
	for _, sub := range subcommands {
		lines = append(lines, strings.TrimSpace(strings.ToUpper(name+" "+sub.Name)+" "+sub.Syntax), "    "+sub.Summary)
		sub.Name = name + "|" + sub.Name
	}
	help.run = func(c *call) error {
		c.w.Array(len(lines))
		for _, line := range lines {
			c.w.Simple(line)
		}
		return nil
	}
	return &Command{Name: name, Arity: -2, Summary: summary, Subcommands: subcommands}
}
