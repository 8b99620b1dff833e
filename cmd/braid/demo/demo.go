// Package demo runs a sample order workflow against a cluster, as an ordinary client.
//
//	demo:orders    -> billing   -> demo:payments, or after three failures {demo:orders}:dead
//	               -> analytics, which falls behind and catches up
//	demo:payments  -> warehouse -> demo:stock:SKU by XAPPEND, and demo:shipments by XSCHEDULE
//	demo:shipments -> tracking
//
// It keeps no state of its own, so it can stop at any moment and start on any data. Every key that
// it writes is named as above, and is capped.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/internal/wake"
)

// The streams that a newcomer is pointed to.
const (
	Orders      = "demo:orders"
	DeadLetters = "{demo:orders}:dead"
	Shipments   = "demo:shipments"
)

const payments = "demo:payments"

// A group is a consumer group, and what its consumers do.
type group struct {
	stream, name string
	consumers    int
	policy       []any
	// handle fails to leave an entry pending.
	handle func(workflow, context.Context, redis.XMessage) error
}

var (
	redeliver = []any{"REDELIVER", 30_000, "CONSUMERTTL", 3_600_000}
	giveUp    = []any{"REDELIVER", 2000, "BACKOFF", 2, 10_000, "MAXDELIVERIES", 3, "DEADLETTER", DeadLetters}

	groups = []group{
		{Orders, "billing", 3, giveUp, workflow.charge},
		{Orders, "analytics", 1, redeliver, workflow.analyse},
		{payments, "warehouse", 2, redeliver, workflow.pack},
		{Shipments, "tracking", 1, redeliver, workflow.track},
	}
)

// errDeclined is a failure that belongs to the story.
var errDeclined = errors.New("declined")

type workflow struct {
	db      *redis.Client
	log     *slog.Logger
	started time.Time
}

// Run works until ctx ends, and then closes db. It outlasts any failure.
func Run(ctx context.Context, db *redis.Client, log *slog.Logger) {
	context.AfterFunc(ctx, func() { _ = db.Close() }) // which ends the blocked reads
	w := workflow{db, log, time.Now()}
	if err := w.setUp(ctx); err != nil {
		w.repair(ctx, err)
	}
	var running sync.WaitGroup
	running.Go(func() { w.repeat(ctx, w.shop()) })
	running.Go(func() {
		// If the user deletes this stream, nothing fails: the next dead letter makes it again, uncapped.
		w.repeat(ctx, func(ctx context.Context) error {
			wake.Sleep(ctx, time.Minute)
			return w.retain(ctx, DeadLetters)
		})
	})
	for _, g := range groups {
		for i := range g.consumers {
			name := fmt.Sprintf("%s-%d", g.name, i+1)
			running.Go(func() { w.repeat(ctx, func(ctx context.Context) error { return w.consume(ctx, g, name) }) })
		}
	}
	running.Wait()
}

func (w workflow) repeat(ctx context.Context, step func(context.Context) error) {
	for ctx.Err() == nil {
		if err := step(ctx); err != nil {
			w.repair(ctx, err)
		}
	}
}

// repair sets everything up again, since the user may have deleted a stream or a group.
func (w workflow) repair(ctx context.Context, err error) {
	for ; err != nil && ctx.Err() == nil; err = w.setUp(ctx) {
		w.log.Warn("the demo will try again", "error", err)
		wake.Sleep(ctx, 2*time.Second)
	}
}

func (w workflow) setUp(ctx context.Context) error {
	for _, stream := range streams() {
		if err := w.retain(ctx, stream); err != nil {
			return err
		}
	}
	for _, g := range groups {
		if err := w.db.XGroupCreate(ctx, g.stream, g.name, "0").Err(); err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
			return err
		}
		if err := w.db.Do(ctx, append([]any{"XPOLICY", "GROUP", g.stream, g.name}, g.policy...)...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// retain caps a stream, whatever groups the user adds to it and leaves unread.
func (w workflow) retain(ctx context.Context, stream string) error {
	return w.db.Do(ctx, "XPOLICY", "SET", stream, "MAXLEN", 5000, "MAXAGE", (24 * time.Hour).Milliseconds(), "ACKED", 0).Err()
}

func (w workflow) consume(ctx context.Context, g group, consumer string) error {
	read, err := w.db.XReadGroup(ctx, &redis.XReadGroupArgs{Group: g.name, Consumer: consumer, Streams: []string{g.stream, ">"}, Count: 5}).Result()
	if err != nil {
		return err
	}
	for _, entry := range read[0].Messages {
		if err = g.handle(w, ctx, entry); err == nil {
			err = w.db.XAck(ctx, g.stream, g.name, entry.ID).Err()
		}
		if err != nil && !errors.Is(err, errDeclined) {
			return err
		}
	}
	return nil
}
