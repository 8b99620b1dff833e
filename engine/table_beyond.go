package engine

var beyondCommands = beyond(grouped("stream",
	keyed("XAPPEND key <expected-id | *> ENTRY numpairs field value [field value ...] [ENTRY numpairs field value [field value ...] ...]",
		-7, 1, Write|Grows|Fast, xappend, "Appends several entries or none, if the stream ends at the expected ID.").tipped(tipVaries),

	container("xschedule", "Manages entries that are to be appended later.",
		subcommand("ADD key <AT unix-ms | AFTER ms> field value [field value ...]", -7, Write|Grows|Fast, xscheduleAdd,
			"Has an entry appended when its time comes, and returns a token for it.").tipped(tipVaries),
		subcommand("CANCEL key token", 4, Write|Fast, xscheduleCancel, "Drops a scheduled entry, if it is still waiting."),
		subcommand("LIST key [COUNT count]", -3, ReadOnly, xscheduleList, "Lists the waiting entries, soonest first."),
	),
))

func beyond(commands []*Command) []*Command {
	for _, c := range commands {
		c.Beyond = true
		beyond(c.Subcommands)
	}
	return commands
}
