package resp

import (
	"errors"
	"fmt"
	"os"
	"time"

	"braid/cluster"
)

// Nothing marks the end of a pipeline, so a fence falls after a silence. A client
// that is never silent gets through at its first pause after a longer time.
const (
	fenceQuietTime = 2 * time.Millisecond
	fenceTime      = 250 * time.Millisecond

	// Clients write a long pipeline in pieces of bulkBytes or more, and may be slow between two of them.
	bulkBytes          = 4000
	bulkFenceQuietTime = 100 * time.Millisecond
	bulkFenceTime      = 2 * time.Second
)

const everyShard cluster.ShardID = 0

// fence refuses the commands that a client sent before it could know that an
// earlier one had failed. Otherwise they would take effect ahead of its retry.
type fence struct {
	causes map[cluster.ShardID]error
	raised time.Time
	// shards is how many there were when it was raised. A later one has keys of those.
	shards int
	bulk   bool
}

func (f *fence) up() bool { return f.causes != nil }

// cause returns the failure that bars commands for a shard, if there is one.
func (f *fence) cause(shard cluster.ShardID) error {
	if !f.up() {
		return nil
	}
	if cause := f.causes[shard]; cause != nil {
		return cause
	}
	cause := f.causes[everyShard]
	if int(shard) > f.shards {
		for _, other := range f.causes {
			if cause == nil || errors.Is(other, cluster.ErrOutcomeUnknown) {
				cause = other
			}
		}
	}
	return cause
}

func (c *conn) raiseFence(shard cluster.ShardID, cause error) {
	f := &c.fence
	if !f.up() {
		f.causes = map[cluster.ShardID]error{}
		if c.routedBy != nil {
			f.shards = len(c.routedBy.Shards)
		}
	}
	if c.isProxy() {
		shard = everyShard // this port keeps order across shards
	}
	// An unknown outcome outranks a refusal, which would have the client resend what follows.
	if f.causes[shard] == nil || errors.Is(cause, cluster.ErrOutcomeUnknown) {
		f.causes[shard], f.raised = cause, time.Now()
	}
}

// fillBehindFence looks for more of the failed pipeline, and lowers the fence if
// there is none. The failure is sent only afterwards, so that a client that waits
// for its replies never meets the fence with a new command.
func (c *conn) fillBehindFence() (arrived bool, err error) {
	f, between := &c.fence, len(c.in.unparsed()) == 0
	quiet, longest := fenceQuietTime, fenceTime
	if f.bulk = f.bulk || c.in.arrived >= bulkBytes; f.bulk {
		quiet, longest = bulkFenceQuietTime, bulkFenceTime
	}
	// A client with a backlog of replies is not reading them, so it may not have seen the failure.
	if !between || time.Since(f.raised) < longest || c.out.writing.Load() || c.hasInput() {
		for err = c.receive(quiet); errors.Is(err, os.ErrDeadlineExceeded) && c.hasInput(); {
			err = c.receive(quiet)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err == nil, err
		}
	}
	if between {
		c.fence = fence{}
	}
	return false, nil
}

func (c *conn) hasInput() bool {
	if a := c.ahead; a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.size > 0 {
			return true
		}
	}
	return c.socket.hasInput()
}

const (
	errClusterDown replyError = "CLUSTERDOWN The shard has no leader; the command was not applied"
	errUnknown     replyError = "ERR outcome unknown: the command was applied once or not at all"
	errPartial     replyError = "ERR outcome unknown: the command may have been applied on only some of its shards"
	errBehind      replyError = "ERR not applied: an earlier command of this pipeline was refused, or its outcome is unknown"
)

// refusal is the reply to a command of a request that failed with cause.
func refusal(cause error, at place) replyError {
	if moved, ok := errors.AsType[*cluster.MovedError](cause); ok {
		return replyError(fmt.Sprintf("MOVED %d %s", at.slot, address(moved.Leader)))
	}
	switch {
	case errors.Is(cause, cluster.ErrOutcomeUnknown):
		return errUnknown
	case !errors.Is(cause, cluster.ErrDiskFull):
		return errClusterDown
	case at.grows:
		return replyError("OOM " + cluster.ErrDiskFull.Error())
	}
	return errBehind
}

// refusalBehind is the reply to a command that met a fence.
func refusalBehind(cause error, at place) replyError {
	if errors.Is(cause, cluster.ErrOutcomeUnknown) {
		return errBehind
	}
	return refusal(cause, at)
}
