package resp

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
)

const (
	// What a read may put in memory at once, alone and with others in its request.
	readReplyBytes    = 256 << 10
	requestReplyBytes = 1<<20 + readReplyBytes
	// shortReplyBytes is how much of a batch's replies is not worth charging for.
	shortReplyBytes = 16 << 10

	maxKeptKeys = 16
)

// habit is what a connection's last reads returned, and so what to expect of the next.
type habit uint8

const (
	habitUnknown habit = iota
	habitShort
	habitLong
	habitLagging // the client was slow to take them
)

// run is a request for one shard, and how it ended.
type run struct {
	cluster.Request
	shard cluster.ShardID
	slots slots.Range // of the shard, when the run was routed
	err   error
	sent  int        // replies that have gone to the output
	rest  [][][]byte // after a split, the commands that have yet to be routed again

	conn  *conn
	reach cluster.Reach
	aside func() // carries it out on another goroutine; bound once
}

var runPool = sync.Pool{New: func() any {
	r := new(run)
	r.aside = func() {
		r.do(r.conn.batch.ctx)
		r.conn.batch.aside.Done()
	}
	return r
}}

func (r *run) do(ctx context.Context) {
	r.err = r.conn.server.node.Do(ctx, r.shard, &r.Request, r.reach)
}

// place is where one reply will be found.
type place struct {
	run   *run // nil for a reply that the connection made itself
	slot  slots.Slot
	grows bool
}

// batch is the commands of one turn, from parsing to the socket. Idle connections have none.
type batch struct {
	places  []place
	runs    []*run
	own     reply.Writer // replies that need no shard
	encoded []byte       // replies on their way to the socket

	topology *cluster.Topology // fixed while there are runs, so that one key has one run
	only     *engine.Command   // of every command in runs, or nil if they differ
	flags    engine.Flags      // of any of them
	slowRead bool              // one of the reads is not Fast
	trying   bool              // the last place is that of a read that would otherwise block: see commitTrying
	reads    int
	size     int
	charge   int // released once the replies are in the output

	ctx   context.Context
	aside sync.WaitGroup
	lap   lap
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func (c *conn) openBatch() *batch {
	if c.batch == nil {
		c.batch = batchPool.Get().(*batch)
		c.batch.own.Reset(c.proto)
	}
	return c.batch
}

// full reports whether the batch should run before it gets another command.
func (b *batch) full(h habit) bool {
	// Reads stop when their replies fill a buffer, but not those that share a log entry with a write.
	maxLoggedReads := 16
	if h == habitShort {
		maxLoggedReads = 128
	}
	return b.size >= cluster.MaxRequestBytes || b.own.Size() >= shortReplyBytes || b.flags&engine.Write != 0 && b.reads >= maxLoggedReads
}

// reply returns the writer for the connection's own answer to the current command, which endReply completes.
func (c *conn) reply() *reply.Writer { return &c.openBatch().own }

func (c *conn) endReply() {
	b := c.openBatch()
	b.own.End()
	b.places = append(b.places, place{})
}

func (c *conn) fail(err error) {
	c.reply().Error(err.Error())
	c.endReply()
}

// runFor returns the batch's run for a shard.
func (c *conn) runFor(shard cluster.ShardID, reach cluster.Reach) *run {
	b := c.batch
	for _, r := range b.runs {
		if r.shard == shard {
			return r
		}
	}
	return c.newRun(shard, reach)
}

func (c *conn) newRun(shard cluster.ShardID, reach cluster.Reach) *run {
	b, r := c.batch, runPool.Get().(*run)
	r.Reset(c.proto)
	r.conn, r.shard, r.reach = c, shard, reach
	c.expect(r)
	b.runs, b.topology = append(b.runs, r), c.routedBy
	return r
}

// add puts a command in r, which is one of b's runs.
func (b *batch) add(r *run, command *engine.Command, args [][]byte) {
	if b.size == 0 {
		b.only = command
	} else if b.only != command {
		b.only = nil
	}
	before := r.Size()
	r.Add(command, args)
	b.size += r.Size() - before
	b.flags |= command.Flags
	b.noteRead(command, args)
}

// noteRead counts a command whose reply may hold stored data, and so be far larger than the command.
func (b *batch) noteRead(command *engine.Command, args [][]byte) {
	reads := command.Flags&(engine.ReadOnly|engine.Polls) != 0
	switch command.Name {
	case "getdel", "getex", "getset", "xclaim":
		reads = true
	case "set":
		reads = slices.ContainsFunc(args[3:], func(option []byte) bool { return is(option, "get") })
	}
	if reads {
		b.reads++
		b.slowRead = b.slowRead || command.Flags&engine.Fast == 0
	}
}

// admits reports whether a command can join the batch and still take effect after those before it.
func (b *batch) admits(command *engine.Command, shard cluster.ShardID) bool {
	return len(b.runs) == 0 || len(b.runs) == 1 && b.runs[0].shard == shard || b.only == command && command.Flags&engine.Internal == 0
}

// submit adds a command for one shard to the batch.
func (c *conn) submit(command *engine.Command, args [][]byte, shard cluster.ShardID, slot slots.Slot) error {
	if c.isProxy() && !c.batch.admits(command, shard) {
		if err := c.commit(); err != nil {
			return err
		}
	}
	at := place{slot: slot, grows: command.Flags&engine.Grows != 0}
	if cause := c.fence.cause(shard); cause != nil {
		return refusalBehind(cause, at)
	}
	b := c.batch
	at.run = c.runFor(shard, c.reach)
	b.add(at.run, command, args)
	b.places = append(b.places, at)
	return nil
}

// reserveReplies waits for room for what the batch's reads may return.
func (c *conn) reserveReplies() (bytes int, err error) {
	b := c.batch
	if b.reads == 0 {
		return 0, nil
	}
	// A client that takes its replies promptly soon gives the room back, so it goes first.
	k := small
	if c.habit == habitLagging || c.habit == habitUnknown && b.slowRead || c.out.writing.Load() {
		k = medium
	}
	bytes = min(b.reads*readReplyBytes, max(len(b.runs), 1)*requestReplyBytes)
	if !c.account.reserve(bytes, k, c.ctx.Done()) {
		return 0, net.ErrClosed
	}
	b.charge += bytes
	return bytes, nil
}

// chargeReplies charges for what the runs returned beyond what was reserved.
func (c *conn) chargeReplies(runs []*run, reserved int) {
	size := 0
	for _, r := range runs {
		size += r.Replies.Size()
	}
	c.chargeLong(size - reserved)
}

func (c *conn) chargeLong(bytes int) {
	if bytes > shortReplyBytes {
		c.account.charge(bytes)
		c.batch.charge += bytes
	}
}

// launch carries out the batch's runs side by side.
func (c *conn) launch(ctx context.Context) error {
	b := c.batch
	if len(b.runs) == 0 {
		return nil
	}
	reserved, err := c.reserveReplies()
	if err != nil {
		return err
	}
	b.ctx = ctx
	b.aside.Add(len(b.runs) - 1)
	for _, r := range b.runs[1:] {
		go r.aside()
	}
	b.runs[0].do(ctx)
	b.aside.Wait()
	c.chargeReplies(b.runs, reserved)
	return nil
}

// commit carries out the batch and moves its replies to the output.
func (c *conn) commit() error {
	b := c.batch
	if b == nil {
		return nil
	}
	defer c.clearBatch()
	if err := c.launch(c.ctx); err != nil {
		return err
	}
	c.regroup()
	b.dropVainTry()
	c.chargeLong(b.own.Size())
	before, ownSent := c.produced(), 0
	for places := b.places; len(places) > 0; {
		r, count := places[0].run, 1
		for count < len(places) && places[count].run == r {
			count++
		}
		var err error
		if r == nil {
			err = c.emitReplies(&b.own, ownSent, ownSent+count)
			ownSent += count
		} else {
			err = c.emitRun(r, places[:count])
		}
		if err != nil {
			return err
		}
		places = places[count:]
	}
	if b.reads > 0 {
		c.noteHabit(before, b.reads)
	}
	return nil
}

// produced is about how many bytes of replies the connection has made so far.
func (c *conn) produced() int64 {
	return c.activity.bytesOut.Load() + c.out.size.Load() + int64(len(c.batch.encoded))
}

func (c *conn) noteHabit(producedBefore int64, reads int) {
	switch {
	case c.out.stuck:
		c.habit, c.out.stuck = habitLagging, false
	case c.produced()-producedBefore > int64(reads)*shortReplyBytes:
		c.habit = habitLong
	default:
		c.habit = habitShort
	}
}

// emitRun writes r's next replies, one for each place.
func (c *conn) emitRun(r *run, places []place) error {
	for len(places) > 0 {
		count := min(len(places), r.Replies.Len()-r.sent)
		var err error
		switch {
		case count > 0:
			err = c.emitReplies(&r.Replies, r.sent, r.sent+count)
			r.sent += count
		case errors.Is(r.err, cluster.ErrUnfinished):
			r.Advance()
			r.sent = 0
			r.do(c.ctx)
		case r.resharded():
			if r.rest == nil {
				r.rest = r.Commands()
			}
			count = len(places)
			err, r.rest = c.reroute(r.rest[:count]), r.rest[count:]
		default:
			c.raiseFence(r.shard, r.err)
			count, err = 1, c.writeError(refusal(r.err, places[0]))
		}
		if err != nil {
			return err
		}
		places = places[count:]
	}
	return nil
}

// writeError puts an error straight into the output. Its text is the server's own.
func (c *conn) writeError(err replyError) error {
	encoded := []byte("-" + err + "\r\n")
	c.server.meters.countError(encoded)
	return c.write(encoded)
}

// dropRuns releases the batch's runs, and what their replies hold.
func (c *conn) dropRuns() {
	b := c.batch
	for _, r := range b.runs {
		r.Reset(reply.None)
		r.conn, r.err, r.sent, r.rest = nil, nil, 0, nil
		runPool.Put(r)
	}
	clear(b.runs)
	b.runs, b.topology, b.ctx = b.runs[:0], nil, nil
	b.flags, b.slowRead, b.reads, b.size = 0, false, 0, 0
}

func (c *conn) clearBatch() {
	b := c.batch
	c.endLap()
	c.dropRuns()
	clear(b.places)
	b.places = b.places[:0]
	b.own.Reset(c.proto)
	c.account.release(b.charge)
	b.charge = 0
}

func (c *conn) dropBatch() {
	c.clearBatch()
	c.batch.encoded = c.batch.encoded[:0]
	batchPool.Put(c.batch)
	c.batch = nil
}

// flush ends a turn: it commits, and sends the output.
func (c *conn) flush() error {
	if c.batch == nil {
		return nil
	}
	err := c.commit()
	if c.publish(); err == nil {
		err = c.send(c.batch.encoded)
	}
	c.dropBatch()
	if clear(c.keys[:cap(c.keys)]); cap(c.keys) > maxKeptKeys {
		c.keys = nil
	}
	return err
}
