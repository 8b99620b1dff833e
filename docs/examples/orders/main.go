// Orders is a small event-driven application, written for Redis Streams with go-redis. Nothing in
// it is particular to Braid.
//
//	go run ./cmd/braid dev
//	go run ./docs/examples/orders
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// The hash tag puts these keys in one slot, so that one transaction can change them all.
const (
	orders      = "{orders}"
	deadLetters = "{orders}:dead-letter"
	totals      = "{orders}:totals" // a hash: cents spent, by customer

	orderCount  = 2000
	poisonOrder = 1234
)

func main() {
	addr := flag.String("addr", "127.0.0.1:7001", "any node's cluster port")
	flag.Parse()
	if err := run(context.Background(), redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{*addr}}), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db *redis.ClusterClient, out io.Writer) error {
	say := log.New(out, "", 0).Printf
	if err := db.Del(ctx, orders, deadLetters, totals).Err(); err != nil { // from an earlier run
		return err
	}
	if err := db.XGroupCreateMkStream(ctx, orders, billing, "$").Err(); err != nil {
		return err
	}

	// Three workers share the orders. One of them dies with its first batch unacknowledged.
	var ids []string
	running, runningCtx := errgroup.WithContext(ctx)
	died := make(chan struct{})
	running.Go(func() error {
		defer close(died)
		batch, err := worker{db, "worker-1"}.take(runningCtx, 0)
		say("worker-1 died holding %d orders", len(batch))
		return err
	})
	for _, name := range []string{"worker-2", "worker-3"} {
		running.Go(func() error {
			<-died
			rescued, err := worker{db, name}.work(runningCtx)
			say("%s finished, and rescued %d orders", name, rescued)
			return err
		})
	}
	running.Go(func() (err error) {
		ids, err = placeOrders(runningCtx, db)
		return err
	})
	if err := running.Wait(); err != nil {
		return err
	}
	groups, err := db.XInfoGroups(ctx, orders).Result()
	if err != nil {
		return err
	}
	say("%s: lag %d, pending %d", billing, groups[0].Lag, groups[0].Pending)

	replayed, err := replay(ctx, db, "audit", ids[orderCount-501])
	if err != nil {
		return err
	}
	say("audit replayed the last %d orders", replayed)

	trimmed, err := db.XTrimMinID(ctx, orders, ids[orderCount/2]).Result()
	say("trimmed the first %d orders", trimmed)
	return err
}

// placeOrders appends in pipelines of 500, and returns the entries' IDs.
func placeOrders(ctx context.Context, db *redis.ClusterClient) ([]string, error) {
	var ids []string
	for len(ids) < orderCount {
		replies, err := db.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for n := len(ids); n < len(ids)+500; n++ {
				cents := strconv.Itoa(100 + n)
				if n == poisonOrder {
					cents = "a lot"
				}
				pipe.XAdd(ctx, &redis.XAddArgs{Stream: orders, MaxLen: 100_000, Approx: true,
					Values: []string{"customer", fmt.Sprint("customer-", n%10), "cents", cents}})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			ids = append(ids, reply.(*redis.StringCmd).Val())
		}
	}
	return ids, nil
}

// replay reads history again in a new group, which starts after an ID and disturbs no other.
func replay(ctx context.Context, db *redis.ClusterClient, group, after string) (int, error) {
	if err := db.XGroupCreate(ctx, orders, group, after).Err(); err != nil {
		return 0, err
	}
	streams, err := db.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: group, Consumer: "reader", Streams: []string{orders, ">"}, NoAck: true, Block: time.Second,
	}).Result()
	if err != nil {
		return 0, err
	}
	return len(streams[0].Messages), nil
}
