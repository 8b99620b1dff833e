package engine

var beyondCommands = beyond(grouped("stream",
	keyed("XAPPEND key <expected-id | *> ENTRY numpairs field value [field value ...] [ENTRY numpairs field value [field value ...] ...]",
		-7, 1, Write|Grows|Fast, xappend, "Appends several entries or none, if the stream ends at the expected ID.").tipped(tipVaries),

	container("xpolicy", "Manages what streams and groups do by themselves.",
		// Neither counts as growth: on a full disk, retention is a way to make room.
		subcommand("SET key [MAXAGE ms] [MAXBYTES bytes] [MAXLEN count] [ACKED acked]", -3, Write|Fast, xpolicySet,
			"Sets a stream's retention by age, size or length."),
		subcommand("GROUP key group [REDELIVER ms] [BACKOFF factor max-ms] [MAXDELIVERIES count DEADLETTER dead-letter-key] [CONSUMERTTL ms]", -4, Write|Fast, xpolicyGroup,
			"Sets a group's redelivery, backoff, dead letters and removal of idle consumers."),
		subcommand("GET key", 3, ReadOnly, xpolicyGet, "Returns the settings of a stream and of its groups."),
	),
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
