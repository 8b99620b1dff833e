// Eventstore is the Go code of docs/event-store.md: 30 buyers race for 20 units.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:6379", "any node's proxy port")
	flag.Parse()
	if err := run(redis.NewClient(&redis.Options{Addr: *addr})); err != nil {
		log.Fatal(err)
	}
}

func run(db *redis.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	key := "stock:" + rand.Text()[:8]
	if _, err := Append(ctx, db, key, "0-0", Event{"received", 20}); err != nil {
		return err
	}
	var buyers errgroup.Group
	var reserved atomic.Int64
	buyers.SetLimit(4)
	for range 30 {
		buyers.Go(func() error {
			got, err := Reserve(ctx, db, key)
			if got {
				reserved.Add(1)
			}
			return err
		})
	}
	if err := buyers.Wait(); err != nil {
		return err
	}
	fmt.Printf("%s: %d of 30 buyers got a unit\n", key, reserved.Load())
	return nil
}
