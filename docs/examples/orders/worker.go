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
		if batch := append(fresh, abandoned...); len(batch) > 0 {
			if err := w.bill(ctx, batch); err != nil {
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

// bill charges each order once, even if a slow worker and its rescuer both hold it. The charges, their
// deduplication keys and the acknowledgements are one transaction, which fails if such a key appears.
func (w worker) bill(ctx context.Context, batch []redis.XMessage) error {
	var billedKeys []string
	for _, order := range batch {
		billedKeys = append(billedKeys, orders+":billed:"+order.ID)
	}
	err := w.db.Watch(ctx, func(tx *redis.Tx) error {
		billedBy, err := tx.MGet(ctx, billedKeys...).Result()
		if err != nil {
			return err
		}
		_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for i, order := range batch {
				if billedBy[i] == nil {
					charge(ctx, pipe, order)
					pipe.Set(ctx, billedKeys[i], w.name, billedTTL)
				}
				pipe.XAck(ctx, orders, billing, order.ID)
			}
			return nil
		})
		return err
	}, billedKeys...)
	if errors.Is(err, redis.TxFailedErr) {
		return nil // whatever is still pending will be claimed again
	}
	return err
}

// charge adds an order to its customer's total, or sets it aside if no retry could help.
func charge(ctx context.Context, pipe redis.Pipeliner, order redis.XMessage) {
	if cents, err := strconv.ParseInt(order.Values["cents"].(string), 10, 64); err == nil {
		pipe.HIncrBy(ctx, totals, order.Values["customer"].(string), cents)
	} else {
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: deadLetters, Values: []string{"original_id", order.ID, "error", err.Error()}})
	}
}
