package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/docs/examples/retry"
)

// A Queue is a stream with one group.
type Queue struct {
	db  *redis.Client
	key string
}

// Create is safe to run at every start.
func (q Queue) Create(ctx context.Context, wait time.Duration) error {
	return retry.Do(ctx, func() error {
		err := q.db.XGroupCreateMkStream(ctx, q.key, "workers", "0").Err()
		if err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
			return err
		}
		err = q.db.Do(ctx, "XPOLICY", "GROUP", q.key, "workers",
			"REDELIVER", wait.Milliseconds(), "BACKOFF", 2, 8*wait.Milliseconds(),
			"MAXDELIVERIES", 5, "DEADLETTER", "{"+q.key+"}:dead", "CONSUMERTTL", 3_600_000).Err()
		if err != nil {
			return err
		}
		return q.db.Do(ctx, "XPOLICY", "SET", q.key, "MAXAGE", 86_400_000).Err()
	})
}

// Add queues a job now. IDMP makes a repeat harmless.
func (q Queue) Add(ctx context.Context, producer, id, payload string) error {
	return retry.Do(ctx, func() error {
		return q.db.Do(ctx, "XADD", q.key, "IDMP", producer, id, "*", "id", id, "payload", payload).Err()
	})
}

// AddLater queues a job after a delay. A marker, set in the same transaction, makes a repeat harmless.
func (q Queue) AddLater(ctx context.Context, delay time.Duration, id, payload string) error {
	marker := "{" + q.key + "}:added:" + id
	add := func(tx *redis.Tx) error {
		if found, err := tx.Exists(ctx, marker).Result(); err != nil || found == 1 {
			return err
		}
		multi := tx.TxPipeline()
		multi.Set(ctx, marker, 1, time.Hour)
		multi.Do(ctx, "XSCHEDULE", "ADD", q.key, "AFTER", delay.Milliseconds(), "id", id, "payload", payload)
		_, err := multi.Exec(ctx)
		return err
	}
	return retry.Do(ctx, func() error { return q.db.Watch(ctx, add, marker) })
}

// Work handles jobs until ctx ends. A job that fails is left pending, and Braid brings it back.
func (q Queue) Work(ctx context.Context, name string, handle func(id, payload string) error) error {
	next := func() error {
		read, err := q.db.XReadGroup(ctx, &redis.XReadGroupArgs{
			Group: "workers", Consumer: name, Streams: []string{q.key, ">"}, Count: 1, Block: time.Second,
		}).Result()
		if err != nil {
			return err
		}
		job := read[0].Messages[0]
		id, _ := job.Values["id"].(string)
		payload, _ := job.Values["payload"].(string)
		if err := handle(id, payload); err != nil {
			log.Printf("job %s failed: %v", id, err)
			return nil
		}
		return retry.Do(ctx, func() error { return q.db.XAck(ctx, q.key, "workers", job.ID).Err() })
	}
	for ctx.Err() == nil {
		if err := retry.Do(ctx, next); err != nil && !errors.Is(err, redis.Nil) && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
