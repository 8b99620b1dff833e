package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Flags describe a command.
type Flags uint32

// ReadOnly is untyped because it serves twice: as the flag of a command that
// only reads, and as the Mode of a run that must change nothing.
const ReadOnly = 1 << 1

// The other flags.
const (
	Write      Flags = 1 << 0
	Grows      Flags = 1 << (iota + 1) // adds data, so a full disk refuses it
	Blocks                             // may block
	Polls                              // a write that often has nothing to do, and then needs no log entry
	WholeShard                         // has no keys and runs on every shard
	Connection                         // served by the connection, not by the engine
	Internal                           // made by the server; clients cannot send it
	Undivided                          // a pipeline that has it takes effect all or none

	// These only show in COMMAND.
	Fast
	Admin
	NoScript
	Loading
	Stale
	NoAuth
	AllowBusy
)

// Command is a row of the command table.
type Command struct {
	Name  string // lower case; a subcommand's is like "xgroup|create"
	Arity int    // the number of arguments with the name; -n means at least n
	Flags Flags
	// FirstKey is 0 if there are no keys or they move. A negative LastKey counts from the end.
	FirstKey, LastKey, KeyStep int
	Subcommands                []*Command
	Tips                       []string // routing hints for cluster clients

	Group   string
	Summary string
	Syntax  string // the arguments, without the name
	Differs string // how it differs from Redis, if it does
	Beyond  bool   // Redis has no such command

	run func(*call) error
	// findKeys, for keys that move, appends them. It must accept any arguments of the right arity.
	findKeys func(dst, args [][]byte) [][]byte
	// findTimeout implements BlockTimeout for a command that Blocks.
	findTimeout func(args [][]byte) (time.Duration, bool)
}

// MovableKeys reports whether the keys' positions depend on the arguments.
func (c *Command) MovableKeys() bool { return c.findKeys != nil }

// Keys appends the keys in args, which have passed Resolve.
func (c *Command) Keys(dst, args [][]byte) [][]byte {
	if c.findKeys != nil {
		return c.findKeys(dst, args)
	}
	if c.FirstKey == 0 {
		return dst
	}
	last := c.LastKey
	if last < 0 {
		last += len(args)
	}
	for i := c.FirstKey; i <= last && i < len(args); i += max(c.KeyStep, 1) {
		dst = append(dst, args[i])
	}
	return dst
}

// BlockTimeout reports whether args have a valid BLOCK option. A timeout of 0 means for ever.
func (c *Command) BlockTimeout(args [][]byte) (timeout time.Duration, blocks bool) {
	if c.findTimeout == nil {
		return 0, false
	}
	return c.findTimeout(args)
}

const maxCommandNameBytes = 32

var (
	publicCommands []*Command
	commandsByName = map[string]*Command{}
)

func init() {
	publicCommands = slices.Concat(keyCommands, stringCommands, hashCommands, streamCommands, beyondCommands, connectionCommands)
	slices.SortFunc(publicCommands, func(a, b *Command) int { return strings.Compare(a.Name, b.Name) })
	for _, c := range slices.Concat(publicCommands, internalCommands) {
		if commandsByName[c.Name] != nil {
			panic("engine: two commands are named " + c.Name)
		}
		commandsByName[c.Name] = c
	}
}

// Commands returns what clients may send, sorted by name.
func Commands() []*Command { return publicCommands }

// Find returns the command that clients know by name, in any case, or nil.
func Find(name []byte) *Command {
	if c := findLogged(name); c != nil && c.Flags&Internal == 0 {
		return c
	}
	return nil
}

func findLogged(name []byte) *Command {
	var lower [maxCommandNameBytes]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, b := range name {
		lower[i] = toLower(b)
	}
	return commandsByName[string(lower[:len(name)])]
}

// Resolve finds the command or subcommand that a client's args name, and checks
// its arity. The error's text is the reply to send.
func Resolve(args [][]byte) (*Command, error) { return resolve(Find, args) }

// ResolveLogged is Resolve for arguments that the server may have made itself.
func ResolveLogged(args [][]byte) (*Command, error) { return resolve(findLogged, args) }

func resolve(find func([]byte) *Command, args [][]byte) (*Command, error) {
	if len(args) == 0 {
		return nil, unknownCommand([][]byte{nil})
	}
	c := find(args[0])
	if c == nil {
		return nil, unknownCommand(args)
	}
	if len(c.Subcommands) > 0 && len(args) > 1 {
		i := slices.IndexFunc(c.Subcommands, func(sub *Command) bool { return is(args[1], sub.Name[len(c.Name)+1:]) })
		if i < 0 {
			return nil, errorf("ERR unknown subcommand '%s'. Try %s HELP.", quotable(args[1], maxQuotedBytes), strings.ToUpper(c.Name))
		}
		c = c.Subcommands[i]
	}
	if c.Arity > 0 && len(args) != c.Arity || len(args) < -c.Arity {
		return nil, wrongArity(c)
	}
	return c, nil
}

const maxQuotedBytes = 128

// quotable is as much of arg as Redis repeats in an error: up to a zero byte or the limit.
func quotable(arg []byte, limitBytes int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), limitBytes)], []byte{0})
	return arg
}

func unknownCommand(args [][]byte) error {
	text := fmt.Sprintf("ERR unknown command '%s'", quotable(args[0], maxQuotedBytes))
	if len(args) == 1 {
		return replyError(text)
	}
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= maxQuotedBytes {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", quotable(arg, maxQuotedBytes-len(quoted)))
	}
	return errorf("%s, with args beginning with: %s", text, quoted)
}

func wrongArity(c *Command) error {
	return errorf("ERR wrong number of arguments for '%s' command", c.Name)
}
