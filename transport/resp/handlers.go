package resp

import (
	"errors"
	"fmt"
	"strings"

	"braid/engine"
	"braid/engine/reply"
)

// handler serves a command that is flagged engine.Connection.
type handler func(c *conn, args [][]byte) error

// answer writes one reply to w, or returns an error before it writes anything.
type answer func(c *conn, w *reply.Writer, args [][]byte) error

// atOnce is for an answer that does not depend on the commands before it, so the batch goes on growing.
func atOnce(a answer) handler {
	return func(c *conn, args [][]byte) error {
		err := a(c, c.reply(), args)
		if err == nil || errors.Is(err, errHangUp) {
			c.endReply()
		}
		return err
	}
}

// inTurn is for an answer that must wait until the commands before it have run.
func inTurn(a answer) handler {
	respond := atOnce(a)
	return func(c *conn, args [][]byte) error {
		if err := c.commit(); err != nil {
			return err
		}
		return respond(c, args)
	}
}

var handlers map[string]handler

func init() {
	handlers = map[string]handler{
		"auth":   inTurn((*conn).auth),
		"echo":   atOnce((*conn).ping),
		"hello":  inTurn((*conn).hello),
		"ping":   atOnce((*conn).ping),
		"quit":   inTurn((*conn).quit),
		"reset":  inTurn((*conn).reset),
		"select": atOnce((*conn).selectDatabase),

		"client|caching":      atOnce((*conn).clientCaching),
		"client|getname":      atOnce((*conn).clientGetName),
		"client|getredir":     atOnce((*conn).clientGetRedir),
		"client|id":           atOnce((*conn).clientID),
		"client|info":         inTurn((*conn).clientInfo),
		"client|kill":         inTurn((*conn).clientKill),
		"client|list":         inTurn((*conn).clientList),
		"client|no-evict":     atOnce((*conn).clientNoEvict),
		"client|no-touch":     atOnce((*conn).clientNoTouch),
		"client|setinfo":      atOnce((*conn).clientSetInfo),
		"client|setname":      atOnce((*conn).clientSetName),
		"client|tracking":     atOnce((*conn).clientTracking),
		"client|trackinginfo": atOnce((*conn).clientTrackingInfo),
		"client|unblock":      inTurn((*conn).clientUnblock),

		"discard": atOnce((*conn).discard),
		"exec":    (*conn).exec,
		"multi":   atOnce((*conn).multi),
		"unwatch": atOnce((*conn).unwatch),
		"watch":   (*conn).watch,

		"braid|export":    inTurn((*conn).openExport),
		"braid|fetch":     inTurn((*conn).fetch),
		"braid|load":      inTurn((*conn).load),
		"braid|restore":   inTurn((*conn).restore),
		"braid|remove":    inTurn((*conn).remove),
		"braid|snapshot":  inTurn((*conn).snapshot),
		"braid|status":    inTurn((*conn).status),
		"braid|verify":    inTurn((*conn).verify),
		"command":         atOnce(commandInfo),
		"command|count":   atOnce(commandCount),
		"command|docs":    atOnce(commandDocs),
		"command|getkeys": atOnce(commandGetKeys),
		"command|info":    atOnce(commandInfo),
		"command|list":    atOnce(commandList),
		"config|get":      inTurn((*conn).configGet),
		"config|set":      (*conn).configSet,
		"function|flush":  atOnce(functionFlush),
		"info":            inTurn((*conn).info),
		"slowlog|get":     inTurn((*conn).slowLogGet),
		"slowlog|len":     inTurn((*conn).slowLogLen),
		"slowlog|reset":   inTurn((*conn).slowLogReset),
		"time":            inTurn(tellTime),
		"wait":            (*conn).wait,
		"waitaof":         (*conn).waitAOF,

		"asking":          atOnce(agree),
		"readonly":        atOnce(agree),
		"readwrite":       atOnce(agree),
		"cluster|info":    inTurn((*conn).clusterInfo),
		"cluster|keyslot": atOnce(clusterKeySlot),
		"cluster|myid":    inTurn(fromTopology(clusterMyID)),
		"cluster|nodes":   inTurn(fromTopology(clusterNodes)),
		"cluster|shards":  inTurn(fromTopology(clusterShards)),
		"cluster|slots":   inTurn(fromTopology(clusterSlots)),
	}
	for _, command := range engine.Commands() {
		if command.Flags&engine.Connection != 0 && len(command.Subcommands) > 0 {
			handlers[command.Name+"|help"] = atOnce(help(command))
		}
	}
}

func (c *conn) handle(command *engine.Command, args [][]byte) error {
	if command.Group == "cluster" && c.isProxy() {
		// Clients that can work either way look for these words.
		return replyError("ERR This instance has cluster support disabled")
	}
	for {
		if err := handlers[command.Name](c, args); !errors.Is(err, errRouteAgain) {
			return err
		}
	}
}

func help(container *engine.Command) answer {
	return func(_ *conn, w *reply.Writer, _ [][]byte) error {
		w.Array(1 + 2*len(container.Subcommands))
		w.Simple(strings.ToUpper(container.Name) + " takes one of these subcommands:")
		for _, sub := range container.Subcommands {
			w.Simple(strings.TrimSpace(strings.ToUpper(sub.Name[len(container.Name)+1:]) + " " + sub.Syntax))
			w.Simple("    " + sub.Summary)
		}
		return nil
	}
}

// errorf makes a reply that quotes arguments, cut to a sensible length.
func errorf(format string, args ...[]byte) replyError {
	const maxQuotedBytes = 1024
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _, _ = strings.Cut(string(arg[:min(len(arg), maxQuotedBytes)]), "\x00")
	}
	return replyError(fmt.Sprintf(format, quoted...))
}

func subcommandSyntax(container string, args [][]byte) replyError {
	return errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try "+container+" HELP.", args[1])
}

// choice reports whether arg is the word yes, and fails if it is not the word no either.
func choice(arg []byte, yes, no string) (bool, error) {
	if !is(arg, yes) && !is(arg, no) {
		return false, errSyntax
	}
	return is(arg, yes), nil
}
