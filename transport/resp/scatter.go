package resp

import (
	"errors"
	"slices"
	"strconv"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
)

// scatter carries out one client command that takes several requests, or whose
// reply needs work. It commits what came before, has fill add the requests, runs
// them, and lets merge write the reply.
func (c *conn) scatter(fill func(), merge func(runs []*run) error) error {
	if err := c.commit(); err != nil {
		return err
	}
	defer c.dropRuns()
	fill()
	b := c.batch
	at := place{grows: b.flags&engine.Grows != 0}
	if len(c.keys) > 0 {
		at.slot = slots.Of(c.keys[0])
	}
	for _, r := range b.runs {
		if cause := c.fence.cause(r.shard); cause != nil && (r.reach == c.reach || !isMoved(cause)) {
			return refusalBehind(cause, at)
		}
	}
	if err := c.launch(c.ctx); err != nil {
		return err
	}
	if err := c.mendScattered(); err != nil {
		return err
	}
	if cause := c.failure(b.runs); cause != nil {
		if b.flags&engine.Write != 0 && slices.ContainsFunc(b.runs, func(r *run) bool { return r.Replies.Len() > 0 }) {
			c.raiseFence(everyShard, cluster.ErrOutcomeUnknown)
			return errPartial
		}
		return refusal(cause, at)
	}
	return merge(b.runs)
}

func isMoved(err error) bool {
	_, moved := errors.AsType[*cluster.MovedError](err)
	return moved
}

// failure raises the fence for each run that failed, and returns the gravest cause.
func (c *conn) failure(runs []*run) (cause error) {
	for _, r := range runs {
		if r.err == nil || !r.gotAnswer() {
			continue
		}
		if c.raiseFence(r.shard, r.err); cause == nil || errors.Is(r.err, cluster.ErrOutcomeUnknown) {
			cause = r.err
		}
	}
	return cause
}

// addAnywhere adds a command that is forwarded on either port, having no key to redirect by.
func (c *conn) addAnywhere(shard cluster.ShardID, command *engine.Command, args [][]byte) {
	c.batch.add(c.runFor(shard, cluster.Forward), command, args)
}

func (c *conn) emitFirst(runs []*run) error { return c.emitReplies(&runs[0].Replies, 0, 1) }

// runAnywhere serves a command that names no keys: HELP, or a read with bad arguments.
func (c *conn) runAnywhere(topology *cluster.Topology, command *engine.Command, args [][]byte) error {
	shard := c.anyShard(topology)
	if c.isProxy() {
		return c.submit(command, args, shard.ID, shard.Slots.First)
	}
	return c.scatter(func() { c.addAnywhere(shard.ID, command, args) }, c.emitFirst)
}

// coverShards serves a command that is about whole shards.
func (c *conn) coverShards(topology *cluster.Topology, command *engine.Command, args [][]byte) error {
	shards := c.covered(topology)
	if command.Name == "scan" {
		return c.scan(shards, command, args)
	}
	if len(shards) == 0 {
		return c.coverNothing(command)
	}
	return c.scatter(func() {
		for _, shard := range shards {
			c.addAnywhere(shard.ID, command, args)
		}
	}, c.combine)
}

// coverNothing answers on the cluster port of a node that leads no shard.
func (c *conn) coverNothing(command *engine.Command) error {
	switch w := c.reply(); command.Name {
	case "keys":
		w.Array(0)
	case "dbsize":
		w.Int(0)
	case "scan":
		w.Array(2)
		w.BulkString("0")
		w.Array(0)
	default:
		w.OK()
	}
	c.endReply()
	return nil
}

// combine makes one reply of those of several shards: counts add up, lists are joined, and a status is the same on all.
func (c *conn) combine(runs []*run) error {
	if len(runs) == 1 {
		return c.emitFirst(runs)
	}
	var first header
	parts, total := make([]*replyReader, len(runs)), 0
	for i, r := range runs {
		parts[i] = readReply(r)
		defer parts[i].close()
		if first = parts[i].header(); parts[i].err != nil {
			return parts[i].err
		} else if first.isError() {
			return first.asError()
		}
		total += first.n
	}
	switch first.kind {
	case ':':
		return c.writeWith(func(w *reply.Writer) { w.Int(int64(total)) })
	case '*':
		err := c.writeWith(func(w *reply.Writer) { w.Array(total) })
		for i := 0; i < len(parts) && err == nil; i++ {
			err = parts[i].copyRest(c.emit)
		}
		return err
	}
	return c.write(first.line)
}

// scan walks the shards in slot order. A cursor starts with its slot, so it needs no state.
func (c *conn) scan(shards []cluster.ShardInfo, command *engine.Command, args [][]byte) error {
	cursor, valid := engine.ParseCursor(args[1])
	if !valid {
		cursor = 0 // any shard gives the error
	}
	i := slices.IndexFunc(shards, func(s cluster.ShardInfo) bool { return s.Slots.Last >= engine.CursorSlot(cursor) })
	if i < 0 {
		return c.coverNothing(command)
	}
	if start := engine.CursorAt(shards[i].Slots.First); valid && cursor < start {
		args[1] = strconv.AppendUint(nil, start, 10)
	}
	return c.scatter(func() { c.addAnywhere(shards[i].ID, command, args) }, func(runs []*run) error {
		page := readReply(runs[0])
		defer page.close()
		if h := page.header(); h.isError() {
			return h.asError()
		}
		next, err := strconv.ParseUint(string(page.bulk()), 10, 64)
		if err != nil {
			return errBadReply
		}
		if next == 0 || !shards[i].Slots.Contains(engine.CursorSlot(next)) {
			if next = 0; i+1 < len(shards) {
				next = engine.CursorAt(shards[i+1].Slots.First)
			}
		}
		page.note(c.writeWith(func(w *reply.Writer) {
			w.Array(2)
			w.BulkString(strconv.FormatUint(next, 10))
		}))
		return page.copyRest(c.emit)
	})
}
