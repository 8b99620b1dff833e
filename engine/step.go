package engine

import (
	"errors"

	"braid/engine/reply"
	"braid/engine/stream"
	"braid/slots"
)

// Mode says under which rules a command runs.
type Mode uint8

// Modes combine with |. ReadOnly, which is also a command's flag, means that the run must change nothing.
const (
	// Woken is a retry of a command that was Blocked.
	Woken Mode = 1 << 0
)

// Outcome is how a run ended. Only Answered writes a reply.
type Outcome uint8

// The outcomes.
const (
	Answered Outcome = iota
	NeedsLog         // under ReadOnly, it would have changed state
	Blocked          // it has BLOCK and nothing to return: see Step.Wait
	NotOwned         // a key is outside the shard's range
)

// Wait describes a blocked command.
type Wait struct {
	Args [][]byte // the command, with $ and + pinned to IDs
	Keys [][]byte
	// Lane is empty for XREAD. Group readers of a key share a lane when one
	// staying Blocked implies that the next does too.
	Lane      string
	RetryAtMs int64 // 0, or when a pending entry becomes idle enough for CLAIM
}

var (
	// errNeedsLog is a handler's answer when it has changes to make and c.readOnly is set.
	errNeedsLog = errors.New("needs the log")
	errBlocked  = errors.New("blocked")
	errNotOwned = errors.New("not owned")
)

// call is what a handler works with.
type call struct {
	*keyspace
	command *Command
	args    [][]byte // they alias the log entry: copy what is kept
	w       *reply.Writer
	nowMs   int64

	readOnly      bool // only Polls handlers need look
	woken         bool
	inTransaction bool // BLOCK is ignored

	keys         [][]byte
	signalled    [][]byte
	signalledAll bool
	wait         Wait
	// deferredBytes counts, where it is known, the size of what replies have deferred.
	deferredBytes int64
	// tickEffort is what the present Tick has left for the work of streams, and waking the stream at work.
	tickEffort stream.Effort
	waking     *streamValue
	// memo saves the handler from repeating the look-up of the first key.
	memo struct {
		valid  bool
		key    []byte
		object *object
	}
}

// signal has the readers that are blocked on o try again.
func (c *call) signal(o *object) {
	if n := len(c.signalled); n == 0 || string(c.signalled[n-1]) != o.name {
		c.signalled = append(c.signalled, o.key())
	}
}

// block is a handler's answer when it must wait. wait must own its memory.
func (c *call) block(wait Wait) error {
	c.wait = wait
	return errBlocked
}

func (c *call) mustBeWritable() {
	if c.readOnly {
		panic("engine: " + c.command.Name + " changed state outside the log")
	}
}

// markDirty notes that it changes in this command, before or after the fact.
func (c *call) markDirty(it item) {
	c.mustBeWritable()
	c.cache.markDirty(it)
}

// Step runs commands, for the length of one Apply or View.
type Step struct {
	call   call
	inView bool
}

// Run runs one command. It does not call w.End.
func (s *Step) Run(args [][]byte, w *reply.Writer, mode Mode) Outcome {
	c := &s.call
	c.w, c.readOnly, c.woken = w, s.inView || mode&ReadOnly != 0, mode&Woken != 0
	c.signalled, c.signalledAll = c.signalled[:0], false
	outcome := c.run(ResolveLogged, args)
	c.betweenKeys()
	return outcome
}

// Signalled returns the keys whose blocked readers should try again after the
// last Run; all means every key. They are valid until the next Run. A run that
// ends Blocked can signal too, if it found a key expired.
func (s *Step) Signalled() (keys [][]byte, all bool) { return s.call.signalled, s.call.signalledAll }

// Wait describes the command that the last Run found Blocked.
func (s *Step) Wait() Wait { return s.call.wait }

func (c *call) run(resolve func([][]byte) (*Command, error), args [][]byte) Outcome {
	if !c.readOnly {
		c.makeRoom()
	}
	start := c.w.Mark()
	command, err := resolve(args)
	if err == nil {
		err = c.dispatch(command, args)
	}
	if err == nil {
		return Answered
	}
	c.w.Rewind(start)
	switch {
	case errors.Is(err, errNeedsLog):
		return NeedsLog
	case errors.Is(err, errBlocked):
		return Blocked
	case errors.Is(err, errNotOwned):
		return NotOwned
	}
	c.w.Error(err.Error())
	return Answered
}

func (c *call) dispatch(command *Command, args [][]byte) error {
	if command.run == nil {
		return replyError("ERR '" + command.Name + "' cannot run on a shard")
	}
	if c.restore.bars(command) {
		return errRestoring
	}
	c.command, c.args = command, args
	if c.readOnly && command.Flags&(Write|Polls) == Write {
		return errNeedsLog
	}
	if command.Flags&WholeShard != 0 && c.epoch == 0 {
		return errNotOwned
	}
	if err := c.prepareKeys(); err != nil {
		return err
	}
	if command.Flags&Write == 0 && c.w.Discards() {
		return nil
	}
	return command.run(c)
}

// prepareKeys checks that the command's keys are owned and removes those that have expired.
func (c *call) prepareKeys() error {
	c.keys, c.memo.valid = c.command.Keys(c.keys[:0], c.args), false
	if c.epoch == 0 || c.owned != slots.All {
		for _, key := range c.keys {
			if !c.owns(slots.Of(key)) {
				return errNotOwned
			}
		}
	}
	for i, key := range c.keys {
		o := c.find(key)
		if o != nil && o.expired(c.nowMs) {
			if c.readOnly {
				return errNeedsLog
			}
			c.remove(o)
			o = nil
		}
		if i == 0 {
			c.memo.valid, c.memo.key, c.memo.object = true, key, o
		}
		if len(c.keys) > 1 {
			c.betweenKeys()
		}
	}
	return nil
}

// betweenKeys lets the cache evict, since a command may name more keys than it
// holds. The caller must look its objects up again.
func (c *call) betweenKeys() {
	c.memo.valid = false
	if len(c.newcomers) >= maxNewcomers {
		c.evictNewcomers()
	}
	if c.dirtyBytes > c.budgetBytes {
		c.saveDirty()
	}
	c.settle()
}
