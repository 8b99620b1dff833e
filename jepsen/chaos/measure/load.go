package measure

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/internal/wake"
	"braid/jepsen/chaos"
)

// Load is what a cluster client with its default settings got done.
type Load struct {
	Appended int
	Errors   map[string]int // by message
	Slowest  time.Duration
}

func (l Load) String() string {
	failed := 0
	for _, count := range l.Errors {
		failed += count
	}
	return fmt.Sprintf("%d entries appended, %d client errors, longest wait %v", l.Appended, failed, l.Slowest.Round(time.Millisecond))
}

// Err is nil if the client got work done and saw no error.
func (l Load) Err() error {
	if l.Appended == 0 || len(l.Errors) > 0 {
		return fmt.Errorf("%d entries were appended, with the errors %v", l.Appended, l.Errors)
	}
	return nil
}

// load has writers share one go-redis cluster client while during runs.
func load(c *chaos.Cluster, writers int, write func(ctx context.Context, client *redis.ClusterClient, key string) (int, error), during func() error) (Load, error) {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr())
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, Dialer: c.Client.Dial, PoolSize: writers})
	defer func() { _ = client.Close() }()

	result := Load{Errors: map[string]int{}}
	var mu sync.Mutex
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	for i := range writers {
		running.Go(func() {
			for ctx.Err() == nil {
				start := time.Now()
				appended, err := write(context.Background(), client, loadKey(i))
				mu.Lock()
				result.Appended += appended
				result.Slowest = max(result.Slowest, time.Since(start))
				if err != nil {
					result.Errors[err.Error()]++
				}
				mu.Unlock()
			}
		})
	}
	err := during()
	stop()
	running.Wait()
	return result, err
}

func loadKey(writer int) string { return fmt.Sprint("load-", writer) }

var entryFields = []string{"payload", strings.Repeat("0123456789abcdef", 16)}

func sleep(ctx context.Context, duration time.Duration) error {
	wake.Sleep(ctx, duration)
	return ctx.Err()
}
