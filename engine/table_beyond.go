package engine

var beyondCommands = beyond(grouped("stream",
	keyed("XAPPEND key <expected-id | *> ENTRY numpairs field value [field value ...] [ENTRY numpairs field value [field value ...] ...]",
		-7, 1, Write|Grows|Fast, xappend, "Appends several entries or none, if the stream ends at the expected ID.").tipped(tipVaries),
))

func beyond(commands []*Command) []*Command {
	for _, c := range commands {
		c.Beyond = true
		beyond(c.Subcommands)
	}
	return commands
}
