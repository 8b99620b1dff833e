// Jobqueue is the Go code of docs/job-queue.md. It queues ten jobs, half of them for later, and
// works until Ctrl-C. One job fails once, and one always.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:6379", "any node's proxy port")
	flag.Parse()
	if err := run(Queue{redis.NewClient(&redis.Options{Addr: *addr}), "jobs"}); err != nil {
		log.Fatal(err)
	}
}

func run(queue Queue) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := queue.Create(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	for _, payload := range []string{"flaky", "broken", "resize", "resize", "resize"} {
		err := errors.Join(queue.Add(ctx, "shop", rand.Text(), payload), queue.AddLater(ctx, time.Second, rand.Text(), "remind"))
		if err != nil {
			return err
		}
	}
	tried := map[string]bool{}
	return queue.Work(ctx, "worker-1", func(id, payload string) error {
		again := tried[id]
		if tried[id] = true; payload == "broken" || payload == "flaky" && !again {
			return errors.New(payload)
		}
		fmt.Println("done", id, payload)
		return nil
	})
}
