package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	billing = "billing"

	// Real applications use minutes and hours for these.
	abandonedAfter = 500 * time.Millisecond
	heartbeatTTL   = time.Second
	billedTTL      = 3 * time.Second
)

// A worker is one consumer in the billing group.
type worker struct {
	db   *redis.ClusterClient
	name string
}

// work bills orders until all are done, and returns how many it took over from other workers.
func (w worker) work(ctx context.Context) (rescued int, err error) {
	for {
		fresh, err := w.take(ctx, 100*time.Millisecond)
		if err != nil {
			return rescued, err
		}
		abandoned, _, err := w.db.XAutoClaim(ctx, &redis.XAutoClaimArgs{
			Stream: orders, Group: billing, Consumer: w.name, MinIdle: abandonedAfter, Start: "0", Count: 100,
		}).Result()
		if err != nil {
			return rescued, err
		}
		rescued += len(abandoned)
		for _, order := range append(fresh, abandoned...) {
			if err := w.bill(ctx, order); err != nil {
				return rescued, err
			}
		}
		groups, err := w.db.XInfoGroups(ctx, orders).Result()
		if err != nil || groups[0].EntriesRead == orderCount && groups[0].Pending == 0 {
			return rescued, err
		}
	}
}

// take shows that the worker lives, then waits for new orders: for ever, if patience is zero.
func (w worker) take(ctx context.Context, patience time.Duration) ([]redis.XMessage, error) {
	if err := w.db.Set(ctx, "heartbeat:"+w.name, time.Now().Unix(), heartbeatTTL).Err(); err != nil {
		return nil, err
	}
	streams, err := w.db.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: billing, Consumer: w.name, Streams: []string{orders, ">"}, Count: 20, Block: patience,
	}).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return streams[0].Messages, nil
}

// bill has its effect once, even if a slow worker and its rescuer both hold the order: the effect,
// the deduplication key and the acknowledgement are one transaction, which fails if that key appears.
func (w worker) bill(ctx context.Context, order redis.XMessage) error {
	billed := orders + ":billed:" + order.ID
	err := w.db.Watch(ctx, func(tx *redis.Tx) error {
		if done, err := tx.Exists(ctx, billed).Result(); err != nil || done == 1 {
			return err
		}
		_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			if cents, err := strconv.ParseInt(order.Values["cents"].(string), 10, 64); err == nil {
				pipe.HIncrBy(ctx, totals, order.Values["customer"].(string), cents)
			} else {
				pipe.XAdd(ctx, &redis.XAddArgs{Stream: deadLetters, Values: []string{"original_id", order.ID, "error", err.Error()}})
			}
			pipe.Set(ctx, billed, w.name, billedTTL)
			pipe.XAck(ctx, orders, billing, order.ID)
			return nil
		})
		return err
	}, billed)
	if errors.Is(err, redis.TxFailedErr) {
		return nil
	}
	return err
}
