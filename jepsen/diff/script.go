package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"braid/jepsen/rig"
)

// Step is one command, and how to send it.
type Step struct {
	// Args is the command. In CLIENT UNBLOCK, @N stands for the ID of connection N.
	Args []string
	Conn int
	// Inline sends a line of text in place of a RESP array.
	Inline bool
	// Pipelined sends the command in the same write as the one before it.
	Pipelined bool
	// Parks lets the script go on while the command is blocked. Its connection is not used again.
	Parks bool
	// Optional marks a step that its unit does not need in order to end cleanly and stay free of the clock.
	Optional bool
}

// Unit is a run of steps that leaves each connection as it found it, such as a whole transaction.
// A script can lose any of its units, or be cut between two, and still have one right set of replies.
type Unit []Step

// Script is what is sent to both servers. Its keys are absent when it starts.
type Script struct {
	Name     string
	Protocol int
	// Exclusive scripts see or change the whole server. Others keep to their own keys, and run side by side.
	Exclusive bool
	Units     []Unit
	// Cleanup undoes the script. Its replies are not compared.
	Cleanup []Step
}

// Steps returns the steps of all units, in order.
func (s Script) Steps() []Step {
	return slices.Concat(s.Units...)
}

// name is the command in upper case, with its subcommand if it takes one.
func name(args []string) string {
	command := strings.ToUpper(args[0])
	if len(args) > 1 && slices.Contains([]string{"XGROUP", "XINFO", "CLIENT", "CONFIG", "COMMAND", "FUNCTION", "MEMORY", "CLUSTER"}, command) {
		return command + " " + strings.ToUpper(args[1])
	}
	return command
}

// String is the step as a line of a case file.
func (s Step) String() string {
	var marks string
	if s.Conn != 0 {
		marks += "@" + strconv.Itoa(s.Conn) + " "
	}
	if s.Parks {
		marks += "& "
	}
	if s.Pipelined {
		marks += "| "
	}
	if s.Inline {
		marks += "! "
	}
	return marks + quoteAll(s.Args)
}

func (s Step) appendWire(dst []byte) []byte {
	if s.Inline {
		return append(append(dst, quoteAll(s.Args)...), "\r\n"...)
	}
	return rig.AppendCommand(dst, s.Args...)
}

// quoteAll writes arguments as both redis-cli and the inline protocol read them.
func quoteAll(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = quote(arg)
	}
	return strings.Join(quoted, " ")
}

func quote(arg string) string {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\'' || r == '\\' }
	if !strings.ContainsFunc(arg, needsEscape) {
		if arg == "" || strings.Contains(arg, " ") {
			return "'" + arg + "'"
		}
		return arg
	}
	text := []byte{'"'}
	for _, b := range []byte(arg) {
		switch {
		case b == '\n':
			text = append(text, `\n`...)
		case b == '"' || b == '\\':
			text = append(text, '\\', b)
		case b < ' ' || b > '~':
			text = fmt.Appendf(text, `\x%02x`, b)
		default:
			text = append(text, b)
		}
	}
	return string(append(text, '"'))
}
