package resp

import (
	"bytes"
	"slices"
	"strconv"

	"braid/engine"
	"braid/engine/reply"
	"braid/transport/resp/frame"
)

type setting struct{ name, value string }

// fixedSettings says in Redis's terms how Braid always works.
var fixedSettings = []setting{
	{"appendfsync", "always"},
	{"appendonly", "yes"},
	{"databases", "1"},
	{"maxclients", strconv.Itoa(maxClients)},
	{"maxmemory-policy", "noeviction"},
	{"notify-keyspace-events", ""},
	{"proto-max-bulk-len", strconv.Itoa(frame.MaxCommandBytes)},
	{"save", ""},
	{"slowlog-entry-max-argc", strconv.Itoa(maxSlowArgs)},
	{"slowlog-entry-max-string-len", strconv.Itoa(maxSlowArgBytes)},
	{"timeout", "0"},
}

func isPattern(arg []byte) bool { return bytes.ContainsAny(arg, "*?[") }

func (c *conn) configGet(w *reply.Writer, args [][]byte) (err error) {
	var replicated []setting
	if slices.ContainsFunc(args[2:], func(arg []byte) bool { return isPattern(arg) || engine.IsSetting(arg) }) {
		if replicated, err = c.replicatedSettings(); err != nil {
			return err
		}
	}
	c.writeSettings(w, args[2:], replicated)
	return nil
}

func (c *conn) writeSettings(w *reply.Writer, patterns [][]byte, replicated []setting) {
	settings := slices.Concat(fixedSettings, c.server.slowLog.settings(), replicated)
	start, count := w.Mark(), 0
	for _, pattern := range patterns {
		glob, lower := isPattern(pattern), bytes.ToLower(pattern)
		settings = slices.DeleteFunc(settings, func(s setting) bool {
			switch {
			case !glob && is(pattern, s.name):
				textField(w, string(pattern), s.value) // Redis repeats the client's spelling
			case glob && engine.Match(lower, []byte(s.name)):
				textField(w, s.name, s.value)
			default:
				return false
			}
			count++
			return true
		})
	}
	w.MapAt(start, count)
}

func readSettings(pairs *replyReader) (settings []setting) {
	for range pairs.header().n / 2 {
		settings = append(settings, setting{string(pairs.bulk()), string(pairs.bulk())})
	}
	return settings
}

func (c *conn) replicatedSettings() (settings []setting, err error) {
	topology, err := c.topology()
	if err != nil {
		return nil, err
	}
	command, args := engine.GetSettings()
	err = c.scatter(func() { c.addAnywhere(c.anyShard(topology).ID, command, args) }, func(runs []*run) error {
		pairs := readReply(runs[0])
		defer pairs.close()
		settings = readSettings(pairs)
		return pairs.err
	})
	return settings, err
}

const configSetFailed = "ERR CONFIG SET failed (possibly related to argument '%s') - "

// settingChanges checks a whole CONFIG SET, and returns the commands that each shard must run for it.
func settingChanges(args [][]byte) (changes [][][]byte, err error) {
	if len(args)%2 != 0 {
		return nil, errSyntax
	}
	pairs := slices.Collect(slices.Chunk(args[2:], 2))
	for i, pair := range pairs {
		switch name := pair[0]; {
		case slices.ContainsFunc(fixedSettings, func(s setting) bool { return is(name, s.name) }):
			return nil, errorf(configSetFailed+"can't set immutable config", name)
		case !engine.IsSetting(name) && findNodeSetting(name) == nil:
			return nil, errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", name)
		case slices.ContainsFunc(pairs[:i], func(earlier [][]byte) bool { return bytes.EqualFold(earlier[0], name) }):
			return nil, errorf(configSetFailed+"duplicate parameter", name)
		}
	}
	for _, pair := range pairs {
		if s := findNodeSetting(pair[0]); s != nil {
			if _, err := s.parse(pair[1]); err != nil {
				return nil, err
			}
			continue
		}
		if err := engine.CheckSetting(pair[0], pair[1]); err != nil {
			return nil, replyError(err.Error())
		}
		_, change := engine.SetSetting(pair[0], pair[1])
		changes = append(changes, change)
	}
	return changes, nil
}

// configSet changes every shard from either port, so that streams behave alike wherever they are.
func (c *conn) configSet(args [][]byte) error {
	changes, err := settingChanges(args)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		if err := c.commit(); err != nil {
			return err
		}
		return c.finishConfigSet(args)
	}
	topology, err := c.topology()
	if err != nil {
		return err
	}
	command, packed := engine.Transaction(nil, changes)
	return c.scatter(func() {
		for _, shard := range topology.Shards {
			c.addAnywhere(shard.ID, command, packed)
		}
	}, func([]*run) error { return c.finishConfigSet(args) })
}

// finishConfigSet changes the node's own settings, once the shards have changed theirs.
func (c *conn) finishConfigSet(args [][]byte) error {
	c.server.slowLog.configure(args)
	return c.writeWith((*reply.Writer).OK)
}
