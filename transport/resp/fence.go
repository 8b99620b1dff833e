package resp

import (
	"errors"
	"fmt"
	"os"
	"time"

	"braid/cluster"
)

const (
	// fenceQuietTime of silence is taken as the end of a pipeline.
	fenceQuietTime = 2 * time.Millisecond
	// fenceTime is when a client that is never silent gets through again, at its next pause between commands.
	fenceTime = 250 * time.Millisecond

	everyShard cluster.ShardID = 0
)

// fence refuses the commands that a client sent before it could know that an
// earlier one had failed. Otherwise they would take effect ahead of its retry.
type fence struct {
	causes map[cluster.ShardID]error
	raised time.Time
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
	return f.causes[everyShard]
}

func (c *conn) raiseFence(shard cluster.ShardID, cause error) {
	f := &c.fence
	if !f.up() {
		f.causes = map[cluster.ShardID]error{}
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
	between := len(c.in.unparsed()) == 0
	if !between || time.Since(c.fence.raised) < fenceTime || c.hasInput() {
		for err = c.receive(fenceQuietTime); errors.Is(err, os.ErrDeadlineExceeded) && c.hasInput(); {
			err = c.receive(fenceQuietTime)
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
