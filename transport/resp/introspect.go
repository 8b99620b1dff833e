package resp

import (
	"bytes"
	"slices"
	"strings"

	"braid/engine"
	"braid/engine/reply"
)

// maxDescribed bounds a reply that is a thousand times the size of the names that ask for it.
const maxDescribed = 1024

const errTooManyNames replyError = "ERR COMMAND is limited to 1024 names"

var flagNames = []struct {
	flag engine.Flags
	name string
}{
	{engine.Write, "write"}, {engine.ReadOnly, "readonly"}, {engine.Grows, "denyoom"}, {engine.Admin, "admin"},
	{engine.NoScript, "noscript"}, {engine.Blocks, "blocking"}, {engine.Loading, "loading"}, {engine.Stale, "stale"},
	{engine.Fast, "fast"}, {engine.NoAuth, "no_auth"}, {engine.AllowBusy, "allow_busy"},
}

func flagsOf(command *engine.Command) (names []string) {
	for _, f := range flagNames {
		if command.Flags&f.flag != 0 {
			names = append(names, f.name)
		}
	}
	if command.MovableKeys() {
		names = append(names, "movablekeys")
	}
	return names
}

func categoriesOf(command *engine.Command) (names []string) {
	has := func(flag engine.Flags) bool { return command.Flags&flag != 0 }
	for _, category := range []struct {
		name    string
		applies bool
	}{
		{"@keyspace", command.Group == "generic" || has(engine.WholeShard)}, {"@read", has(engine.ReadOnly)}, {"@write", has(engine.Write)},
		{"@hash", command.Group == "hash"}, {"@string", command.Group == "string"}, {"@stream", command.Group == "stream"},
		{"@admin", has(engine.Admin)}, {"@fast", has(engine.Fast)}, {"@slow", !has(engine.Fast)}, {"@blocking", has(engine.Blocks)},
		{"@dangerous", has(engine.Admin)}, {"@connection", command.Group == "connection"}, {"@transaction", command.Group == "transactions"},
	} {
		if category.applies {
			names = append(names, category.name)
		}
	}
	return names
}

func writeSet(w *reply.Writer, items []string, write func(string)) {
	w.Set(len(items))
	for _, item := range items {
		write(item)
	}
}

// named returns the commands that args name after the subcommand, with nil for an unknown one, or else all.
func named(args [][]byte) (commands []*engine.Command, err error) {
	if len(args) <= 2 {
		return engine.Commands(), nil
	}
	if len(args)-2 > maxDescribed {
		return nil, errTooManyNames
	}
	for _, name := range args[2:] {
		container, _, isSub := bytes.Cut(name, []byte("|"))
		command := engine.Find(container)
		if command != nil && isSub {
			subs := command.Subcommands
			if command = nil; len(subs) > 0 {
				if i := slices.IndexFunc(subs, func(sub *engine.Command) bool { return is(name, sub.Name) }); i >= 0 {
					command = subs[i]
				}
			}
		}
		commands = append(commands, command)
	}
	return commands, nil
}

func commandInfo(_ *conn, w *reply.Writer, args [][]byte) error {
	commands, err := named(args)
	if err == nil {
		writeInfos(w, commands)
	}
	return err
}

func writeInfos(w *reply.Writer, commands []*engine.Command) {
	w.Array(len(commands))
	for _, command := range commands {
		if command == nil {
			w.Nil()
			continue
		}
		w.Array(10)
		w.BulkString(command.Name)
		w.Int(int64(command.Arity))
		writeSet(w, flagsOf(command), w.Simple)
		w.Int(int64(command.FirstKey))
		w.Int(int64(command.LastKey))
		w.Int(int64(command.KeyStep))
		writeSet(w, categoriesOf(command), w.Simple)
		writeSet(w, command.Tips, w.BulkString)
		writeKeySpecs(w, command)
		if len(command.Subcommands) == 0 {
			w.Set(0)
		} else {
			writeInfos(w, command.Subcommands)
		}
	}
}

func writeKeySpecs(w *reply.Writer, command *engine.Command) {
	if command.FirstKey == 0 && !command.MovableKeys() {
		w.Set(0)
		return
	}
	spec := func(name, kind string, fields int) {
		w.BulkString(name)
		w.Map(2)
		textField(w, "type", kind)
		w.BulkString("spec")
		w.Map(fields)
	}
	keyRange := func(last, step, limit int) {
		spec("find_keys", "range", 3)
		intField(w, "lastkey", int64(last))
		intField(w, "keystep", int64(step))
		intField(w, "limit", int64(limit))
	}
	access := "RO"
	if command.Flags&engine.Write != 0 {
		access = "RW"
	}
	w.Set(1)
	w.Map(3)
	w.BulkString("flags")
	writeSet(w, []string{access}, w.Simple)
	switch {
	case !command.MovableKeys():
		spec("begin_search", "index", 1)
		intField(w, "index", int64(command.FirstKey))
		last := command.LastKey
		if last > 0 {
			last -= command.FirstKey
		}
		keyRange(last, command.KeyStep, 0)
	case strings.Contains(command.Syntax, "STREAMS"):
		spec("begin_search", "keyword", 2)
		textField(w, "keyword", "STREAMS")
		// The shortest command ends with the keyword, a key and an ID.
		intField(w, "startfrom", int64(-command.Arity-3))
		keyRange(-1, 1, 2)
	default:
		spec("begin_search", "unknown", 0)
		spec("find_keys", "unknown", 0)
	}
}

func commandCount(_ *conn, w *reply.Writer, _ [][]byte) error {
	w.Int(int64(len(engine.Commands())))
	return nil
}

func commandDocs(_ *conn, w *reply.Writer, args [][]byte) error {
	commands, err := named(args)
	if err == nil {
		writeDocs(w, slices.DeleteFunc(slices.Clone(commands), func(command *engine.Command) bool { return command == nil }))
	}
	return err
}

func writeDocs(w *reply.Writer, commands []*engine.Command) {
	w.Map(len(commands))
	for _, command := range commands {
		w.BulkString(command.Name)
		start, fields := w.Mark(), 2
		textField(w, "summary", command.Summary)
		textField(w, "group", command.Group)
		if arguments := parseSyntax(command.Syntax); len(arguments) > 0 {
			fields++
			writeArguments(w, arguments)
		}
		if len(command.Subcommands) > 0 {
			fields++
			w.BulkString("subcommands")
			writeDocs(w, command.Subcommands)
		}
		w.MapAt(start, fields)
	}
}

func commandGetKeys(_ *conn, w *reply.Writer, args [][]byte) error {
	args = args[2:]
	command, err := engine.Resolve(args)
	if err != nil {
		name := args[0]
		if container := engine.Find(name); container != nil && len(container.Subcommands) > 0 && len(args) > 1 {
			name = slices.Concat(name, []byte("|"), args[1])
		}
		found, _ := named([][]byte{nil, nil, name})
		command = found[0]
	}
	switch {
	case command == nil:
		return replyError("ERR Invalid command specified")
	case command.FirstKey == 0 && !command.MovableKeys():
		return replyError("ERR The command has no key arguments")
	case err != nil:
		return replyError("ERR Invalid number of arguments specified for command")
	}
	keys := keysByKeyword(command, args)
	if len(keys) == 0 {
		keys = command.Keys(nil, args)
	}
	if len(keys) == 0 {
		return replyError("ERR Invalid arguments specified for command")
	}
	w.Array(len(keys))
	for _, key := range keys {
		w.Bulk(key)
	}
	return nil
}

// keysByKeyword finds a read's keys as Redis does for GETKEYS, where even a malformed one has some.
func keysByKeyword(command *engine.Command, args [][]byte) [][]byte {
	from, reads := map[string]int{"xread": 1, "xreadgroup": 4}[command.Name]
	at := slices.IndexFunc(args[from:], func(arg []byte) bool { return is(arg, "streams") })
	if !reads || at < 0 {
		return nil
	}
	rest := args[from+at+1:]
	return rest[:len(rest)/2]
}

func commandList(_ *conn, w *reply.Writer, args [][]byte) error {
	var matches func(*engine.Command) bool
	switch {
	case len(args) == 2:
		matches = func(*engine.Command) bool { return true }
	case len(args) != 5 || !is(args[2], "filterby"):
		return errSyntax
	case is(args[3], "module"):
		matches = func(*engine.Command) bool { return false }
	case is(args[3], "aclcat"):
		category := "@" + strings.ToLower(string(args[4]))
		matches = func(command *engine.Command) bool { return slices.Contains(categoriesOf(command), category) }
	case is(args[3], "pattern") && len(args[4]) > maxLabelBytes:
		return replyError("ERR a pattern for command names is limited to 1024 bytes")
	case is(args[3], "pattern"):
		pattern := bytes.ToLower(args[4])
		matches = func(command *engine.Command) bool { return engine.Match(pattern, []byte(command.Name)) }
	default:
		return errSyntax
	}
	start, count := w.Mark(), 0
	for _, container := range engine.Commands() {
		for _, command := range append([]*engine.Command{container}, container.Subcommands...) {
			if matches(command) {
				w.BulkString(command.Name)
				count++
			}
		}
	}
	w.ArrayAt(start, count)
	return nil
}
