package workload

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos/history"
)

const claimIdle = 100 * time.Millisecond

func (c *client) appendPipeline(s *stream, count int) {
	entries := make([]history.Entry, count)
	adds := make([]*redis.StringCmd, count)
	trip := c.exchange(history.Op{Kind: history.Append}, func(ctx context.Context, _ *history.Op) error {
		pipeline := c.redis.Pipeline()
		for i := range entries {
			entries[i] = c.newEntry()
			adds[i] = pipeline.XAdd(ctx, addArgs(s, entries[i]))
		}
		_, err := pipeline.Exec(ctx)
		return err
	})
	for i := range entries {
		op := trip
		op.Entries = entries[i : i+1]
		if adds[i].Val() != "" || adds[i].Err() != nil {
			op.Outcome, op.Error = classify(takeID(&entries[i], adds[i]))
		}
		if i > 0 {
			op.Follows = entries[i-1].Value
		}
		s.record(op)
	}
	c.moveOn(trip)
}

func (c *client) transaction(s *stream) {
	op := history.Op{Kind: history.Transaction, Entries: []history.Entry{c.newEntry(), c.newEntry()}}
	c.do(s, op, func(ctx context.Context, op *history.Op) error {
		multi := c.redis.TxPipeline()
		length := multi.XLen(ctx, s.key)
		first := multi.XAdd(ctx, addArgs(s, op.Entries[0]))
		counter := multi.Incr(ctx, s.counterKey())
		second := multi.XAdd(ctx, addArgs(s, op.Entries[1]))
		if _, err := multi.Exec(ctx); err != nil {
			return err
		}
		op.Length, op.Counter = int(length.Val()), int(counter.Val())
		return errors.Join(takeID(&op.Entries[0], first), takeID(&op.Entries[1], second))
	})
}

func (c *client) watchedAppend(s *stream) {
	c.do(s, history.Op{Kind: history.Length}, func(ctx context.Context, op *history.Op) error {
		return c.redis.Watch(ctx, func(tx *redis.Tx) error {
			length, err := tx.XLen(ctx, s.key).Result()
			if err != nil {
				return err
			}
			op.Kind, op.Length, op.Entries = history.Watched, int(length), []history.Entry{c.newEntry()}
			multi := tx.TxPipeline()
			add := multi.XAdd(ctx, addArgs(s, op.Entries[0]))
			if _, err := multi.Exec(ctx); err != nil {
				return err
			}
			return takeID(&op.Entries[0], add)
		}, s.key)
	})
}

func (c *client) length(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.Length}, func(ctx context.Context, op *history.Op) error {
		length, err := c.redis.XLen(ctx, s.key).Result()
		op.Length = int(length)
		return err
	})
}

func (c *client) counter(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.Counter}, func(ctx context.Context, op *history.Op) (err error) {
		if op.Counter, err = c.redis.Get(ctx, s.counterKey()).Int(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
}

func (c *client) tail(s *stream) {
	c.do(s, history.Op{Kind: history.Tail, Limit: 3}, func(ctx context.Context, op *history.Op) error {
		messages, err := c.redis.XRevRangeN(ctx, s.key, "+", "-", int64(op.Limit)).Result()
		slices.Reverse(messages)
		return takeEntries(op, messages, err)
	})
}

func (c *client) final(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.Final}, func(ctx context.Context, op *history.Op) error {
		messages, err := c.redis.XRange(ctx, s.key, "-", "+").Result()
		return takeEntries(op, messages, err)
	})
}

// block is the BLOCK argument as go-redis takes it.
func (c *client) block(op *history.Op) time.Duration {
	if op.Blocks {
		return c.timeout / 2
	}
	return -1
}

func (c *client) read(s *stream, after history.ID, blocks bool) history.Op {
	op := history.Op{Kind: history.Read, After: after, Limit: 1 + c.random.IntN(30), Blocks: blocks}
	return c.do(s, op, func(ctx context.Context, op *history.Op) error {
		return takeStream(op, s, c.redis.XRead(ctx, &redis.XReadArgs{
			Streams: []string{s.key, after.String()}, Count: int64(op.Limit), Block: c.block(op),
		}))
	})
}

func (c *client) createGroup(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.CreateGroup}, func(ctx context.Context, _ *history.Op) error {
		if err := c.redis.XGroupCreateMkStream(ctx, s.key, history.Group, "0").Err(); !redis.HasErrorPrefix(err, "BUSYGROUP") {
			return err
		}
		return nil
	})
}

func (c *client) deliver(s *stream, limit int, blocks bool) history.Op {
	kind := history.Deliver
	if s.work == history.Jobs {
		kind = history.Take
	}
	return c.do(s, history.Op{Kind: kind, Limit: limit, Blocks: blocks}, func(ctx context.Context, op *history.Op) error {
		return takeStream(op, s, c.redis.XReadGroup(ctx, &redis.XReadGroupArgs{
			Group: history.Group, Consumer: c.name, Streams: []string{s.key, ">"}, Count: int64(limit), Block: c.block(op),
		}))
	})
}

func (c *client) claim(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.Claim, Limit: 10}, func(ctx context.Context, op *history.Op) error {
		messages, _, err := c.redis.XAutoClaim(ctx, &redis.XAutoClaimArgs{
			Stream: s.key, Group: history.Group, Consumer: c.name, MinIdle: claimIdle, Start: "0", Count: int64(op.Limit),
		}).Result()
		return takeEntries(op, messages, err)
	})
}

func (c *client) ack(s *stream, entries []history.Entry) history.Op {
	return c.do(s, history.Op{Kind: history.Ack, Entries: entries}, func(ctx context.Context, op *history.Op) error {
		ids := make([]string, len(entries))
		for i, entry := range entries {
			ids[i] = entry.ID.String()
		}
		removed, err := c.redis.XAck(ctx, s.key, history.Group, ids...).Result()
		op.Counter = int(removed)
		return err
	})
}

func (c *client) listPending(s *stream, limit int) history.Op {
	return c.do(s, history.Op{Kind: history.ListPending, Limit: limit}, func(ctx context.Context, op *history.Op) error {
		lines, err := c.redis.XPendingExt(ctx, &redis.XPendingExtArgs{
			Stream: s.key, Group: history.Group, Start: "-", End: "+", Count: int64(limit),
		}).Result()
		for _, line := range lines {
			pending := history.Pending{Consumer: line.Consumer, Deliveries: int(line.RetryCount), Idle: line.Idle}
			if err := pending.ID.UnmarshalText([]byte(line.ID)); err != nil {
				return err
			}
			op.Pending = append(op.Pending, pending)
		}
		return err
	})
}
