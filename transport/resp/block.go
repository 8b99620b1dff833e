package resp

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/slots"
)

const errUnblocked replyError = "UNBLOCKED client unblocked via CLIENT UNBLOCK"

// wait is a command's stay in the blocked state.
type wait struct {
	conn    *conn
	ctx     context.Context // ends when the command should stop waiting
	cancel  context.CancelCauseFunc
	blocked bool
	detach  func() bool

	ended    chan struct{}
	answered bool // by something other than the end of ctx; set before ended is closed
}

func (c *conn) newWait() *wait {
	w := &wait{conn: c}
	w.ctx, w.cancel = context.WithCancelCause(c.ctx)
	return w
}

// begin marks the client as blocked. It sends the earlier replies and lets go of
// every buffer, since the wait may be long, so the command's arguments are gone afterwards.
func (w *wait) begin() {
	c := w.conn
	c.stopwatch.args = nil
	if err := c.flush(); err != nil {
		w.cancel(err)
	}
	if c.in.grown() {
		c.account.release(c.shrinkInput())
	}
	w.blocked, w.ended = true, make(chan struct{})
	w.detach = context.AfterFunc(c.server.stopping, func() { w.cancel(errHangUp) })
	c.activity.expecting.Store(true)
	c.setWaiting(w)
	c.server.stats.blocked.Add(1)
	c.startAhead(func() { w.cancel(io.EOF) })
}

// end returns what cut the wait short: a reply for the client, the end of the connection, or nil.
func (w *wait) end(answered bool) error {
	c := w.conn
	if w.blocked {
		c.stopAhead()
		c.server.stats.blocked.Add(-1)
		c.setWaiting(nil)
		c.activity.expecting.Store(false)
		w.detach()
		w.answered = answered
		close(w.ended)
	}
	w.cancel(cluster.ErrNothing)
	if cause := context.Cause(w.ctx); !errors.Is(cause, cluster.ErrNothing) {
		return cause
	}
	return nil
}

func (c *conn) setWaiting(w *wait) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = w
}

// unblock ends c's wait from another goroutine. It reports false if there was none, or its answer was already on the way.
func (c *conn) unblock(cause error) bool {
	c.mu.Lock()
	w := c.waiting
	c.waiting = nil
	c.mu.Unlock()
	if w == nil {
		return false
	}
	w.cancel(cause)
	<-w.ended
	return !w.answered
}

// waitingRun returns a run for a command that may block. It is not from the
// pool, whose large buffers thousands of waiting readers would pin.
func (c *conn) waitingRun(shard cluster.ShardID, command *engine.Command, args [][]byte) *run {
	r := &run{conn: c, shard: shard, reach: c.reach}
	r.Reset(c.proto)
	c.expect(r)
	r.Add(command, args)
	return r
}

// reserveWaiting waits for room for the replies of commands that may block. The room is given back if they do.
func (c *conn) reserveWaiting(count int) error {
	b := c.batch
	b.reads, b.slowRead = count, true
	_, err := c.reserveReplies()
	b.reads = 0
	return err
}

// commitTrying commits the batch. If that writes to the shard anyway, as with XACK, a group read is first
// tried without BLOCK at its end, which spares a busy consumer a second log entry.
func (c *conn) commitTrying(command *engine.Command, args [][]byte, shard cluster.ShardID, slot slots.Slot) (answered bool, err error) {
	b := c.openBatch()
	if command.Flags&engine.Write == 0 || len(b.runs) != 1 || b.runs[0].shard != shard || !b.runs[0].Writes() || c.fence.cause(shard) != nil {
		return false, c.commit()
	}
	firstKey := len(args) - 2*len(c.keys)
	b.add(b.runs[0], command, slices.Concat(withoutBlock(args[:firstKey]), args[firstKey:]))
	b.places = append(b.places, place{run: b.runs[0], slot: slot})
	b.trying = true
	err = c.commit()
	answered, b.trying = b.trying, false
	return answered, err
}

// dropVainTry takes back the reply's place of a tried read that is still to be served.
func (b *batch) dropVainTry() {
	if !b.trying {
		return
	}
	r := b.runs[0]
	vain := r.resharded()
	if r.Replies.Len() == r.Len() {
		vain = headerAt(r, r.Len()-1).isNil()
	} else if errors.Is(r.err, cluster.ErrUnfinished) {
		vain = true
		r.DropLast()
	}
	if vain {
		b.trying, b.places = false, b.places[:len(b.places)-1]
	}
}

// block serves a read with BLOCK whose keys are on one shard.
func (c *conn) block(command *engine.Command, args [][]byte, shard cluster.ShardID, slot slots.Slot, timeout time.Duration) error {
	if answered, err := c.commitTrying(command, args, shard, slot); answered || err != nil {
		return err
	}
	if cause := c.fence.cause(shard); cause != nil {
		return refusalBehind(cause, place{slot: slot})
	}
	if err := c.reserveWaiting(1); err != nil {
		return err
	}
	r, w := c.waitingRun(shard, command, args), c.newWait()
	defer r.Reset(c.proto)
	began := time.Now()
	r.err = c.server.node.Block(w.ctx, shard, &r.Request, c.reach, timeout, w.begin)
	cutShort := w.end(r.gotAnswer())
	switch {
	case r.err == nil:
		c.chargeReplies([]*run{r}, c.openBatch().charge)
		defer c.noteHabit(c.produced(), 1)
		return c.emitReplies(&r.Replies, 0, 1)
	case r.resharded() && cutShort == nil:
		return c.resume(command, r.Commands()[0], began)
	case !r.gotAnswer():
		return c.replyNothing(cutShort)
	}
	c.raiseFence(shard, r.err)
	return refusal(r.err, place{slot: slot})
}

func (r *run) gotAnswer() bool { return !errors.Is(r.err, cluster.ErrNothing) && !r.resharded() }

func (c *conn) replyNothing(cutShort error) error {
	if cutShort == nil {
		c.reply().NilArray()
		c.endReply()
	}
	return cutShort
}
