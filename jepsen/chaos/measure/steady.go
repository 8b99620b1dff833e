package measure

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos"
)

const (
	steadyWriters = 12
	pipelineDepth = 100
	// Capped streams keep the run's disk use level.
	steadyMaxLen = 100_000
)

// Steady appends as fast as the machine allows, with no fault, and counts the elections: how far
// the shards' terms rose.
func Steady(ctx context.Context, c *chaos.Cluster, duration time.Duration) (result Load, elections int, err error) {
	if err := c.AwaitBalance(); err != nil {
		return Load{}, 0, err
	}
	before, err := sumOfTerms(c)
	if err != nil {
		return Load{}, 0, err
	}
	if result, err = load(c, steadyWriters, appendMany, func() error { return sleep(ctx, duration) }); err != nil {
		return result, 0, err
	}
	if err := c.AwaitHealth(); err != nil {
		return result, 0, err
	}
	after, err := sumOfTerms(c)
	return result, after - before, err
}

func sumOfTerms(c *chaos.Cluster) (sum int, err error) {
	status, err := c.Nodes[0].Status()
	for _, shard := range status.Shards {
		sum += int(shard.Term)
	}
	return sum, err
}

func appendMany(ctx context.Context, client *redis.ClusterClient, key string) (int, error) {
	pipeline := client.Pipeline()
	for range pipelineDepth {
		pipeline.XAdd(ctx, &redis.XAddArgs{Stream: key, MaxLen: steadyMaxLen, Approx: true, Values: entryFields})
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return 0, err
	}
	return pipelineDepth, nil
}
