package diff

// Nodes that close by size depend on Redis's own encoding, which Braid does not imitate. So generated scripts,
// whose entries can be wide, run with no size limit. Case files have narrow entries, and run with the default.
const (
	defaultNodeBytes   = "4096"
	unlimitedNodeBytes = "0"
)

// resetServer removes every key, and puts back the settings that a script can change.
func resetServer(nodeBytes string) []Step {
	return []Step{
		{Args: []string{"FLUSHALL"}},
		{Args: []string{
			"CONFIG", "SET", "stream-node-max-bytes", nodeBytes, "stream-node-max-entries", "100",
			"stream-idmp-duration", "100", "stream-idmp-maxsize", "100",
		}},
	}
}

// PrepareForGenerated gives a server the settings that generated scripts expect.
func PrepareForGenerated(addr string) error {
	return execute(addr, resetServer(unlimitedNodeBytes))
}

var settingNames = []string{"stream-node-max-entries", "stream-node-max-bytes", "stream-idmp-duration", "stream-idmp-maxsize"}

func (g *generator) configSet() []string {
	args := g.words("CONFIG", "SET")
	for range g.few() {
		setting := pick(g, settingNames...)
		value := pick(g, "1", "2", "3", "5", "10", "50", "100", "0", "10000", "10001", "86400", "86401")
		if setting == "stream-node-max-bytes" {
			value = pick(g, unlimitedNodeBytes, "1gb", "512MB", "900000k")
		}
		if g.chance(15) {
			value = pick(g, "-1", "abc", "", "1.5", "9223372036854775808")
		}
		args = append(args, g.word(setting), value)
	}
	if g.chance(8) {
		return pick(g, args[:len(args)-1], append(args, "no-such-setting", "1"))
	}
	return args
}

func (g *generator) configGet() []string {
	args := g.words("CONFIG", "GET")
	for range g.few() {
		args = append(args, pick(g, pick(g, settingNames...), "stream-*", "stream-idmp-*", "STREAM-node-max-[be]*", "no-such-setting"))
	}
	if g.chance(15) {
		return args[:2]
	}
	return args
}
