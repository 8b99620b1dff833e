package cluster

import (
	"errors"
	"fmt"
	"slices"

	"braid/engine"
	"braid/engine/reply"
	"braid/fsm"
	"braid/slots"
)

// Why a request stopped short. With all but ErrOutcomeUnknown, and with a
// *MovedError, the unanswered commands did not and will not take effect.
var (
	// ErrOutcomeUnknown means that the unanswered commands took effect once or never.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrUnavailable means that the shard found no leader in time.
	ErrUnavailable = errors.New("the shard has no leader")
	// ErrDiskFull refuses a command that adds data, and those behind it.
	ErrDiskFull = errors.New("the disk is nearly full: commands that add data are refused until there is room")
	// ErrResharded asks the caller to route the commands again, by the node's present Topology.
	ErrResharded = errors.New("the shard has split")
	// ErrUnfinished asks the caller to send the replies so far, which may fill their buffer, Advance, and call Do again.
	ErrUnfinished = errors.New("some commands are still to be run")
	// ErrInterrupted is the ErrUnfinished of a leader that stopped serving between two parts of a request, as it does to split.
	ErrInterrupted = fmt.Errorf("the leader has stopped serving: %w", ErrUnfinished)
	// ErrNothing ends a Block that timed out or was cancelled with nothing to return.
	ErrNothing = errors.New("nothing arrived")
)

// MovedError says that another node leads the shard, or, if this one is cut off, should know which does.
type MovedError struct{ Leader NodeInfo }

func (e *MovedError) Error() string { return fmt.Sprintf("node %s leads the shard", e.Leader.Name) }

// Reach says what to do with a request for a shard that another node leads.
type Reach uint8

// The two client ports differ in their Reach.
const (
	Local   Reach = iota // return a *MovedError
	Forward              // send it to the leader
)

// MaxRequestBytes is the size at which a caller should stop adding commands to
// a Request. A single command may be larger.
const MaxRequestBytes = 256 << 10

// Request is a run of one connection's commands for one shard, and their
// replies. It can be reused, and belongs to one goroutine at a time.
type Request struct {
	// Replies has one reply for each command that was answered, in order.
	Replies reply.Writer

	commands  fsm.Commands
	decoder   fsm.Decoder
	lastWrite int    // one past the last command that always needs the log
	mayWrite  bool   // some command could change something
	whole     bool   // its commands must share a log entry
	token     uint64 // of the node that forwarded the request
	slotCount int    // of the shard, as its sender knew it, or 0 for any

	// While a shard serves the request:
	term     uint64
	logged   bool
	admitted fsm.Commands // those that may go into the next log entry; the queue cuts them to what does
	warmth   warmth       // of admitted
	waiter   *waiter
	done     chan error
}

// Reset empties r, and releases what its replies hold. Call it after the last use too.
func (r *Request) Reset(proto reply.Proto) {
	r.Replies.Reset(proto)
	r.commands.Reset()
	r.whole = false
	r.lastWrite, r.mayWrite, r.slotCount, r.admitted, r.waiter = 0, false, 0, fsm.Commands{}, nil
}

// Expect has r fail with ErrResharded unless its shard still has the range that it was routed by.
func (r *Request) Expect(owned slots.Range) { r.slotCount = owned.Len() }

// expects needs only the length, since a shard keeps its first slot.
func (r *Request) expects(owned slots.Range) bool {
	return r.slotCount == 0 || r.slotCount == owned.Len()
}

// Commands returns a copy of the arguments of each command.
func (r *Request) Commands() (list [][][]byte) {
	for args := range r.decoder.All(slices.Clone(r.commands.Bytes())) {
		list = append(list, slices.Clone(args))
	}
	return list
}

// Add copies a command into r. args have passed engine.Resolve, or are one of
// the engine's internal commands.
func (r *Request) Add(command *engine.Command, args [][]byte) {
	r.commands.Add(args)
	r.classify(command, r.commands.Len()-1)
}

func (r *Request) classify(command *engine.Command, position int) {
	r.whole = r.whole || command.Flags&engine.Undivided != 0
	r.mayWrite = r.mayWrite || command.Flags&engine.Write != 0
	if command.Flags&(engine.Write|engine.Polls) == engine.Write {
		r.lastWrite = position + 1
	}
}

// isDivisible reports whether r may span log entries. A large request shares its memory with a single one.
func (r *Request) isDivisible() bool { return !r.whole && r.Size() < fsm.LargeBytes }

// Writes reports whether r is sure to go into the log.
func (r *Request) Writes() bool { return r.lastWrite > 0 }

// endsInPoll reports whether commands that may only read follow r's last write.
func (r *Request) endsInPoll() bool { return r.lastWrite < r.Len() }

// Len is the number of commands.
func (r *Request) Len() int { return r.commands.Len() }

// Size is the number of bytes that the commands take.
func (r *Request) Size() int { return len(r.commands.Bytes()) }

// Advance drops the answered commands and their replies.
func (r *Request) Advance() {
	answered := r.Replies.Len()
	r.commands.DropFirst(answered)
	r.lastWrite = max(0, r.lastWrite-answered)
	r.dropReplies()
}

// DropLast removes the last command, which is unanswered and may only read.
func (r *Request) DropLast() { r.commands = r.commands.Slice(0, r.Len()-1) }

func (r *Request) dropReplies() { r.Replies.Reset(r.Replies.Proto()) }

// countBeforeGrowth counts the commands ahead of the first that adds data.
func (r *Request) countBeforeGrowth() (count int) {
	for args := range r.decoder.All(r.commands.Bytes()) {
		if command, err := engine.ResolveLogged(args); err == nil && command.Flags&engine.Grows != 0 {
			break
		}
		count++
	}
	return count
}
