package resp

import (
	"context"
	"math"
	"slices"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
)

// WAIT looks at the followers again after a pause that doubles between these bounds.
const (
	firstWaitPause = 2 * time.Millisecond
	lastWaitPause  = time.Second
)

func (c *conn) wait(args [][]byte) error {
	wanted, ok := engine.ParseInt(args[1])
	if !ok {
		return errNotInteger
	}
	return c.awaitFollowers(wanted, args[2], (*reply.Writer).Int)
}

func (c *conn) waitAOF(args [][]byte) error {
	local, ok := engine.ParseInt(args[1])
	if !ok {
		return errNotInteger
	}
	if local != 0 && local != 1 {
		return replyError("ERR value is out of range, value must between 0 and 1")
	}
	wanted, ok := engine.ParseInt(args[2])
	if !ok || wanted < 0 {
		return replyError("ERR value is out of range, must be positive")
	}
	return c.awaitFollowers(wanted, args[3], func(w *reply.Writer, followers int64) {
		w.Array(2)
		w.Int(1)
		w.Int(followers)
	})
}

// awaitFollowers responds with how many followers of every shard have the connection's writes on disk.
func (c *conn) awaitFollowers(wanted int64, timeoutArg []byte, respond func(w *reply.Writer, followers int64)) error {
	timeoutMs, ok := engine.ParseInt(timeoutArg)
	switch {
	case !ok:
		return replyError("ERR timeout is not an integer or out of range")
	case timeoutMs < 0:
		return replyError("ERR timeout is negative")
	case timeoutMs > math.MaxInt64-time.Now().UnixMilli():
		return replyError("ERR timeout is out of range")
	}
	if err := c.commit(); err != nil {
		return err
	}
	topology, err := c.topology()
	if err != nil {
		return err
	}
	// A write is acknowledged only once the leader and this many more have it.
	followers := int64(math.MaxInt64)
	for _, shard := range topology.Shards {
		followers = min(followers, int64(shard.Replicas/2))
	}
	if followers < wanted && !c.splicing {
		w := c.newWait()
		ctx := w.ctx
		if timeoutMs > 0 && timeoutMs < math.MaxInt64/int64(time.Millisecond) {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(timeoutMs)*time.Millisecond)
			defer cancel()
		}
		w.begin()
		followers = max(followers, c.server.watchFollowers(ctx, wanted))
		if err := w.end(followers >= wanted); err != nil {
			return err
		}
	}
	respond(c.reply(), followers)
	c.endReply()
	return nil
}

// watchFollowers counts the followers that reach their leaders' present positions, until there are enough or ctx ends.
func (s *Server) watchFollowers(ctx context.Context, wanted int64) (followers int64) {
	targets := map[cluster.ShardID]uint64{}
	for pause := firstWaitPause; ; pause = min(2*pause, lastWaitPause) {
		var counts []int64
		for _, shard := range s.node.Status(ctx).Shards {
			var reached int64
			for _, replica := range shard.Replicas {
				if replica.Node == shard.Leader && targets[shard.ID] == 0 {
					targets[shard.ID] = replica.AppliedIndex
				}
			}
			for _, replica := range shard.Replicas {
				if target := targets[shard.ID]; target > 0 && replica.Node != shard.Leader && replica.AppliedIndex >= target {
					reached++
				}
			}
			counts = append(counts, reached)
		}
		if len(counts) > 0 {
			followers = max(followers, slices.Min(counts))
		}
		if followers >= wanted {
			return followers
		}
		select {
		case <-ctx.Done():
			return followers
		case <-time.After(pause):
		}
	}
}
