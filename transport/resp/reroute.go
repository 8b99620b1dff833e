package resp

import (
	"errors"
	"slices"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/slots"
)

// A request is good only for the range that its shard had in the topology that
// it was routed by. After a split, what is left of it is refused, and routed again here, unseen by the client.

// errRouteAgain asks for a command to be dispatched anew.
var errRouteAgain = errors.New("route the command again")

func (r *run) resharded() bool { return errors.Is(r.err, cluster.ErrResharded) }

// expect ties r to the range that the current command was routed by.
func (c *conn) expect(r *run) {
	r.slots = c.routedBy.Shard(r.shard).Slots
	r.Expect(r.slots)
}

// regroup divides each run that met a split between the halves, in a batch whose runs may go side
// by side. Their places alternate with other runs', so reroute would spend a commit on each command.
func (c *conn) regroup() {
	b, routedBy := c.batch, c.routedBy
	for i := 0; i < len(b.runs) && len(b.runs) > 1; i++ {
		if b.runs[i].resharded() || errors.Is(b.runs[i].err, cluster.ErrInterrupted) {
			c.routedBy = c.server.node.Topology()
			c.divide(b.runs[i])
		}
	}
	c.routedBy = routedBy
}

// divide leaves stale to reroute unless each of its unanswered commands has one shard.
func (c *conn) divide(stale *run) {
	b, answered := c.batch, stale.Replies.Len()
	list := stale.Commands()[answered:]
	commands, homes := make([]*engine.Command, len(list)), make([]cluster.ShardID, len(list))
	for i, args := range list {
		command, err := engine.ResolveLogged(args)
		if err != nil {
			return
		}
		s := spreadKeys(c.routedBy, command.Keys(nil, args))
		if len(s.shards) != 1 {
			return
		}
		commands[i], homes[i] = command, s.shards[0]
	}
	parts, first, next := map[cluster.ShardID]*run{}, len(b.runs), 0
	for i := range b.places {
		if at := &b.places[i]; at.run == stale && answered > 0 {
			answered--
		} else if at.run == stale {
			if parts[homes[next]] == nil {
				parts[homes[next]] = c.newRun(homes[next], stale.reach)
			}
			at.run = parts[homes[next]]
			at.run.Add(commands[next], list[next])
			next++
		}
	}
	for _, r := range b.runs[first:] {
		r.do(c.ctx)
	}
	c.chargeReplies(b.runs[first:], 0)
}

// reroute carries out commands of a batch whose replies are being written, in a batch of their own.
func (c *conn) reroute(commands [][][]byte) error {
	outer, keys, routedBy := c.batch, c.keys, c.routedBy
	c.batch, c.keys = nil, nil
	inner := c.openBatch()
	inner.encoded, outer.encoded = outer.encoded, inner.encoded
	// Waiting for memory while the outer batch holds some could last for ever.
	c.account.release(outer.charge)
	outer.charge = 0
	defer func() {
		inner.encoded, outer.encoded = outer.encoded, inner.encoded
		c.dropBatch()
		c.batch, c.keys, c.routedBy = outer, keys, routedBy
	}()
	for _, args := range commands {
		command, err := engine.ResolveLogged(args)
		if err == nil {
			err = c.report(c.dispatch(command, args))
		}
		if err != nil {
			return err
		}
	}
	return c.commit()
}

// mendScattered deals with the parts of a scattered command that met a split.
// What changes data must not run twice, so only those parts are sent again.
func (c *conn) mendScattered() error {
	b := c.batch
	for slices.ContainsFunc(b.runs, (*run).resharded) {
		someRan := slices.ContainsFunc(b.runs, func(r *run) bool { return !r.resharded() })
		if !someRan || b.only == nil || !slices.Contains([]string{"del", "unlink", "flushall", "flushdb", "braid.exec"}, b.only.Name) {
			return errRouteAgain
		}
		at := slices.IndexFunc(b.runs, (*run).resharded)
		stale := b.runs[at]
		b.runs = slices.Delete(b.runs, at, at+1)
		args := stale.Commands()[0]
		c.routedBy = c.server.node.Topology()
		for _, shard := range c.routedBy.Shards {
			part := args
			if b.only.FirstKey != 0 {
				part = slices.Concat(args[:1], slices.DeleteFunc(slices.Clone(args[1:]), func(key []byte) bool { return !shard.Slots.Contains(slots.Of(key)) }))
			}
			if stale.slots.Contains(shard.Slots.First) && len(part) > b.only.FirstKey {
				r := c.newRun(shard.ID, stale.reach)
				r.Add(b.only, part)
				r.do(c.ctx)
			}
		}
	}
	return nil
}

// blockTimeout is the command's own, less what a reader that met a split has waited already.
func (c *conn) blockTimeout(command *engine.Command, args [][]byte) (timeout time.Duration, blocks bool) {
	if timeout, blocks = command.BlockTimeout(args); timeout > 0 {
		timeout = max(timeout-c.waited, time.Nanosecond)
	}
	return timeout, blocks
}

// resume goes on with a read that met a split.
func (c *conn) resume(command *engine.Command, args [][]byte, began time.Time) error {
	c.waited += time.Since(began)
	defer func() { c.waited = 0 }()
	return c.dispatch(command, args)
}

// pinned returns the whole read, with the IDs that its parts have put in place of "$".
func (read streamRead) pinned(runs []*run) [][]byte {
	if read.ofGroup() {
		return slices.Concat(read.options, read.keys, read.ids)
	}
	ids := make([][][]byte, len(runs))
	for part, r := range runs {
		args := r.Commands()[0]
		ids[part] = args[len(args)-len(read.pick(nil, read.keys, part)):]
	}
	args := slices.Concat(read.options, read.keys)
	for _, part := range read.partOf {
		args, ids[part] = append(args, ids[part][0]), ids[part][1:]
	}
	return args
}

// mendRead reads the streams of the parts that met a split, once another part has delivered.
func (c *conn) mendRead(read *streamRead, runs []*run) []*run {
	read.partOf = slices.Clone(read.partOf)
	for stale := 0; stale < len(runs); stale++ {
		if !runs[stale].resharded() {
			continue
		}
		runs[stale].err, c.routedBy = cluster.ErrNothing, c.server.node.Topology()
		for i, key := range read.keys {
			if read.partOf[i] != stale {
				continue
			}
			shard := c.routedBy.ShardOf(slots.Of(key)).ID
			if !slices.Contains(read.shards[len(runs):], shard) {
				read.shards = append(read.shards, shard)
			}
			read.partOf[i] = len(runs) + slices.Index(read.shards[len(runs):], shard)
		}
		atOnce := *read
		atOnce.options = withoutBlock(read.options)
		for part := len(runs); part < len(read.shards); part++ {
			r := c.waitingRun(read.shards[part], read.command, atOnce.argsOf(part))
			r.do(c.ctx)
			runs = append(runs, r)
		}
	}
	return runs
}
