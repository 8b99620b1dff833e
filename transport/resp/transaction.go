package resp

import (
	"errors"
	"net"
	"slices"
	"strings"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
	"braid/transport/resp/frame"
)

const (
	errTransactionTooLarge replyError = "ERR a transaction is limited to 64 MiB and 1048576 arguments"

	// freeTransactionBytes is how much of a transaction is not charged for.
	freeTransactionBytes = 2 << 10
	// argOverheadBytes is what keeping an argument costs beyond its bytes.
	argOverheadBytes = 32
)

// transaction is what a connection has watched and queued.
type transaction struct {
	open    bool
	spoiled bool // a command was rejected, so EXEC will be
	members []member
	watches map[string][]byte // tokens by key

	payload, args int
	charge        int
}

type member struct {
	command *engine.Command
	args    [][]byte
	// For a connection command, how many replies of the shard stand behind its own.
	shardReplies int
}

func bypassesQueue(command *engine.Command) bool {
	switch command.Name {
	case "exec", "discard", "multi", "watch", "quit", "reset":
		return true
	}
	return false
}

// reject answers a command that cannot even be queued.
func (c *conn) reject(args [][]byte, err error) {
	if is(args[0], "exec") {
		c.endTransaction()
		err = replyError("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(err.Error(), "ERR "))
	}
	if !is(args[0], "client") {
		c.spendException()
	}
	c.transaction.spoiled = c.transaction.open
	c.fail(err)
}

// endTransaction forgets the transaction. Its charge lasts as long as the batch, which may have a copy.
func (c *conn) endTransaction() {
	c.openBatch().charge += c.transaction.charge
	c.transaction = transaction{}
}

// keep copies args for the transaction, within its limits.
func (c *conn) keep(args [][]byte) ([][]byte, error) {
	t := &c.transaction
	payload, count := t.payload, t.args+len(args)
	for _, arg := range args {
		payload += len(arg)
	}
	if payload > frame.MaxCommandBytes || count > frame.MaxArgs {
		return nil, errTransactionTooLarge
	}
	size := payload + count*argOverheadBytes
	// Twice, since EXEC copies it into a request.
	if more := 2*(size-freeTransactionBytes) - t.charge; more > 0 {
		if !c.account.reserve(more, classOf(size), c.ctx.Done()) {
			return nil, net.ErrClosed
		}
		t.charge += more
	}
	t.payload, t.args = payload, count
	return cloneArgs(args), nil
}

func cloneArgs(args [][]byte) [][]byte {
	joined, clone := slices.Concat(args...), make([][]byte, len(args))
	for i, arg := range args {
		clone[i], joined = joined[:len(arg):len(arg)], joined[len(arg):]
	}
	return clone
}

func (c *conn) enqueue(command *engine.Command, args [][]byte) error {
	t := &c.transaction
	err := c.checkMember(command, args)
	if err == nil && !t.spoiled {
		if args, err = c.keep(args); err == nil {
			t.members = append(t.members, member{command: command, args: args})
		}
	}
	if err != nil {
		t.spoiled = true
		return err
	}
	c.reply().Simple("QUEUED")
	c.endReply()
	return nil
}

// checkMember refuses a command whose own keys are apart or elsewhere, as Redis Cluster does before EXEC.
// It also refuses a change of protocol, since the shard writes all of EXEC's reply in one.
func (c *conn) checkMember(command *engine.Command, args [][]byte) error {
	if command.Name == "hello" && len(args) > 1 && (c.proto == reply.RESP2 && is(args[1], "3") || c.proto == reply.RESP3 && is(args[1], "2")) {
		return replyError("ERR HELLO cannot change the protocol inside MULTI")
	}
	if c.keys = command.Keys(c.keys[:0], args); len(c.keys) == 0 {
		return nil
	}
	topology, err := c.topology()
	if err != nil {
		return err
	}
	slot, together := c.slotOf(topology, c.keys)
	if !together {
		return c.crossSlot()
	}
	if shard := topology.ShardOf(slot); !c.isProxy() && shard.HasLeader && shard.Leader.ID != topology.Self.ID {
		moved := &cluster.MovedError{Leader: shard.Leader}
		c.raiseFence(shard.ID, moved)
		return refusalBehind(c.fence.cause(shard.ID), place{slot: slot})
	}
	return nil
}

func (c *conn) multi(w *reply.Writer, _ [][]byte) error {
	if c.transaction.open {
		return replyError("ERR MULTI calls can not be nested")
	}
	c.transaction.open = true
	w.OK()
	return nil
}

func (c *conn) discard(w *reply.Writer, _ [][]byte) error {
	if !c.transaction.open {
		return replyError("ERR DISCARD without MULTI")
	}
	return c.unwatch(w, nil)
}

func (c *conn) unwatch(w *reply.Writer, _ [][]byte) error {
	c.endTransaction()
	w.OK()
	return nil
}

func (c *conn) watch(args [][]byte) error {
	t := &c.transaction
	topology, err := c.topology()
	if err != nil {
		return err
	}
	c.keys = append(c.keys[:0], args[1:]...)
	slot, together := c.slotOf(topology, c.keys)
	switch {
	case !together:
		return c.crossSlot()
	case t.open:
		return replyError("ERR WATCH inside MULTI is not allowed")
	}
	// A key that is watched already keeps its first token.
	keys, err := c.keep(slices.DeleteFunc(slices.Clone(c.keys), func(key []byte) bool { return t.watches[string(key)] != nil }))
	if err != nil {
		return err
	}
	// One transaction takes all the tokens, so that the request has one reply however many there are.
	reads := make([][][]byte, len(keys))
	for i, key := range keys {
		_, reads[i] = engine.WatchToken(key)
	}
	command, packed := engine.Transaction(nil, reads)
	return c.scatter(func() { c.batch.add(c.runFor(topology.ShardOf(slot).ID, c.reach), command, packed) }, func(runs []*run) error {
		tokens := readReply(runs[0])
		defer tokens.close()
		if tokens.header().n != len(keys) {
			return errBadReply
		}
		if t.watches == nil {
			t.watches = map[string][]byte{}
		}
		for _, key := range keys {
			t.watches[string(key)] = tokens.bulk()
		}
		tokens.note(c.writeWith((*reply.Writer).OK))
		return tokens.err
	})
}

func (c *conn) exec([][]byte) error {
	t := c.transaction
	if !t.open {
		return replyError("ERR EXEC without MULTI")
	}
	// The charge passes to the batch only now, when no commit can release it before the transaction has run.
	c.transaction = transaction{}
	defer func() { c.openBatch().charge += t.charge }()
	if t.spoiled {
		return replyError("EXECABORT Transaction discarded because of previous errors.")
	}
	for {
		if err := c.runTransaction(t); !errors.Is(err, errRouteAgain) {
			return err
		}
	}
}

func (c *conn) runTransaction(t transaction) error {
	topology, err := c.topology()
	if err != nil {
		return err
	}
	watches := make([]engine.Watch, 0, len(t.watches))
	for key, token := range t.watches {
		watches = append(watches, engine.Watch{Key: []byte(key), Token: token})
	}
	commands, scope, mixed := c.shardCommands(topology, t.members)
	command, packed := engine.Transaction(watches, commands)
	c.keys = command.Keys(c.keys[:0], packed)

	shard, slot := c.anyShard(topology), slots.Slot(0)
	if len(c.keys) > 0 {
		var together bool
		if slot, together = c.slotOf(topology, c.keys); !together {
			return c.crossSlot()
		}
		shard = *topology.ShardOf(slot)
	}
	if scope != nil && (len(scope) != 1 || scope[0].ID != shard.ID) {
		return replyError("CROSSSLOT A transaction runs on one shard, and one of its commands is about others; send that command outside MULTI")
	}
	switch {
	case len(commands)+len(watches) == 0:
		if err := c.commit(); err != nil {
			return err
		}
		return c.splice(t.members, nil)
	case !mixed && (len(c.keys) > 0 || c.isProxy()):
		err := c.submit(command, packed, shard.ID, slot)
		for _, m := range t.members {
			c.batch.noteRead(m.command, m.args)
		}
		return err
	}
	reach := c.reach
	if len(c.keys) == 0 {
		reach = cluster.Forward
	}
	var result *run
	err = c.scatter(func() { c.batch.add(c.runFor(shard.ID, reach), command, packed) }, func(runs []*run) error {
		// The run leaves the batch, which the connection's own commands are about to use.
		result, c.batch.runs = runs[0], runs[:0]
		return nil
	})
	if err != nil {
		return err
	}
	defer result.Reset(reply.None)
	if h := headerOf(result); h.kind != '*' || h.isNil() {
		return c.emitFirst([]*run{result})
	}
	results := readReply(result)
	defer results.close()
	results.header()
	return c.splice(t.members, results)
}

// shardCommands returns what a shard must run for members, the shards that their
// whole-shard commands are about if they have any, and whether some member is the connection's own.
func (c *conn) shardCommands(topology *cluster.Topology, members []member) (commands [][][]byte, scope []cluster.ShardInfo, mixed bool) {
	commands = make([][][]byte, 0, len(members))
	changesSettings := slices.ContainsFunc(members, func(m member) bool { return m.command.Name == "config|set" })
	for i, m := range members {
		if m.command.Flags&engine.Connection == 0 {
			commands = append(commands, m.args)
			if m.command.Flags&engine.WholeShard != 0 && scope == nil {
				scope = append([]cluster.ShardInfo{}, c.covered(topology)...)
			}
			continue
		}
		mixed = true
		if m.command.Name == "config|get" && changesSettings {
			// It must see the settings as they are at its place in the transaction.
			_, read := engine.GetSettings()
			commands, members[i].shardReplies = append(commands, read), 1
		}
		if m.command.Name != "config|set" {
			continue
		}
		if changes, err := settingChanges(m.args); err == nil && len(changes) > 0 {
			commands, scope, members[i].shardReplies = append(commands, changes...), topology.Shards, len(changes)
		}
	}
	return commands, scope, mixed
}

// splice writes EXEC's reply, running the connection's own commands in their places among the shard's results.
func (c *conn) splice(members []member, results *replyReader) error {
	c.splicing = true
	defer func() { c.splicing = false }()
	err := c.writeWith(func(w *reply.Writer) { w.Array(len(members)) })
	hangUp := false
	for i := 0; i < len(members) && err == nil; i++ {
		switch m := members[i]; {
		case m.command.Flags&engine.Connection == 0:
			err = results.copyValues(1, c.emit)
		case m.shardReplies > 0 && m.command.Name == "config|get":
			replicated := readSettings(results)
			err = errors.Join(results.err, c.writeWith(func(w *reply.Writer) { c.writeSettings(w, m.args[2:], replicated) }))
		case m.shardReplies > 0:
			err = errors.Join(results.copyValues(m.shardReplies, func([]byte) error { return nil }), c.finishConfigSet(m.args))
		default:
			err = c.report(c.handle(m.command, m.args))
			if errors.Is(err, errHangUp) {
				hangUp, err = true, nil
			}
			if err == nil {
				err = c.commit()
			}
		}
	}
	if err == nil && hangUp {
		return errHangUp
	}
	return err
}
