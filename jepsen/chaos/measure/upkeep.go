package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos"
)

const upkeepWriters = 12

// RollingRestart stops each node with SIGTERM and starts it again, waiting for health in between.
func RollingRestart(ctx context.Context, c *chaos.Cluster, rounds int) (Load, error) {
	return consumeThrough(c, func() error {
		for i := range rounds * len(c.Nodes) {
			if err := errors.Join(sleep(ctx, time.Second), c.Nodes[i%len(c.Nodes)].Stop(), c.Heal()); err != nil {
				return err
			}
		}
		return c.AwaitBalance()
	})
}

// ResizeBound is the longest that a client may wait while a cluster grows or shrinks.
const ResizeBound = time.Second

// Resize takes a cluster from three nodes to five, which splits two shards, and back.
// With full, the client appends as fast as the machine allows, and consumes nothing.
func Resize(ctx context.Context, c *chaos.Cluster, full bool) (Load, error) {
	resize := func() error {
		for _, fault := range []chaos.Fault{chaos.Grow, chaos.Shrink} {
			err := sleep(ctx, 3*time.Second) // for data to gather
			for range 2 {
				_, failed := c.Inject(fault, c.Nodes[len(c.Nodes)-1])
				err = errors.Join(err, failed)
			}
			if err := errors.Join(err, c.Heal()); err != nil {
				return err
			}
		}
		return nil
	}
	if full {
		return load(c, steadyWriters, appendMany, resize)
	}
	return consumeThrough(c, resize)
}

// consumeThrough has a cluster client append, read from a group and acknowledge while upset runs.
// It is an error if the streams do not then hold each acknowledged entry exactly once.
func consumeThrough(c *chaos.Cluster, upset func() error) (Load, error) {
	if err := eachStream(c, func(n *chaos.Node, key string) error {
		if _, err := n.Call(time.Minute, "DEL", key); err != nil { // which an earlier measurement may have filled
			return err
		}
		_, err := n.Call(time.Minute, "XGROUP", "CREATE", key, "group", "0", "MKSTREAM")
		return err
	}); err != nil {
		return Load{}, err
	}
	result, err := load(c, upkeepWriters, appendAndConsume, upset)
	if err != nil || len(result.Errors) > 0 {
		return result, err
	}
	held := 0
	err = eachStream(c, func(n *chaos.Node, key string) error {
		length, err := n.Call(time.Minute, "XLEN", key)
		held += int(length.Int())
		return err
	})
	if err == nil && held != result.Appended {
		err = fmt.Errorf("%d entries were acknowledged, and the streams hold %d", result.Appended, held)
	}
	return result, err
}

func eachStream(c *chaos.Cluster, visit func(leader *chaos.Node, key string) error) error {
	if err := c.AwaitBalance(); err != nil {
		return err
	}
	for i := range upkeepWriters {
		leader, err := c.Leader(loadKey(i))
		if err == nil {
			err = visit(leader, loadKey(i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func appendAndConsume(ctx context.Context, client *redis.ClusterClient, key string) (int, error) {
	id, err := client.XAdd(ctx, &redis.XAddArgs{Stream: key, Values: entryFields}).Result()
	if err != nil {
		return 0, err
	}
	read := &redis.XReadGroupArgs{Group: "group", Consumer: "consumer", Streams: []string{key, ">"}, Block: time.Second}
	if err := client.XReadGroup(ctx, read).Err(); err != nil {
		return 1, err
	}
	return 1, client.XAck(ctx, key, "group", id).Err()
}
