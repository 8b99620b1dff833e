package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos"
)

const rollingWriters = 12

// RollingRestart stops each node with SIGTERM and starts it again, waiting for health in between,
// while a cluster client appends, reads from a group and acknowledges. It is an error if the
// streams do not then hold each acknowledged entry exactly once.
func RollingRestart(ctx context.Context, c *chaos.Cluster, rounds int) (Load, error) {
	if err := eachStream(c, func(n *chaos.Node, key string) error {
		_, err := n.Call(time.Minute, "XGROUP", "CREATE", key, "group", "0", "MKSTREAM")
		return err
	}); err != nil {
		return Load{}, err
	}
	result, err := load(c, rollingWriters, appendAndConsume, func() error {
		for i := range rounds * len(c.Nodes) {
			if err := errors.Join(sleep(ctx, time.Second), c.Nodes[i%len(c.Nodes)].Stop(), c.Heal()); err != nil {
				return err
			}
		}
		return c.AwaitBalance()
	})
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
	for i := range rollingWriters {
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
