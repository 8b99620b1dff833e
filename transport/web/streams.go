package web

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"braid/cluster"
	"braid/engine"
	"braid/engine/inspect"
	"braid/slots"
)

const (
	maxSummaries = 4 * pageStreams
	// summariesAtOnce lets reads share their quorum rounds.
	summariesAtOnce = 16
)

type inspectQuestion struct {
	Key []byte `json:"key"`
	inspect.Query
}

type inspection struct {
	inspect.Report
	Shard cluster.ShardID `json:"shard"`
}

func (c *console) inspect(ctx context.Context, q inspectQuestion) (answer inspection, err error) {
	slot := slots.Of(q.Key)
	encoded, err := c.run(ctx, slot, engine.Inspect(q.Key, q.Query)...)
	if err != nil {
		return answer, err
	}
	answer.Shard = c.node.Topology().ShardOf(slot).ID
	return answer, json.Unmarshal(encoded.Data, &answer.Report)
}

type summariesQuestion struct {
	Keys [][]byte `json:"keys"`
}

// summaries has nil for a key that is not a stream, or whose shard has no leader.
func (c *console) summaries(ctx context.Context, q summariesQuestion) ([]*inspection, error) {
	if len(q.Keys) > maxSummaries {
		return nil, refusal(fmt.Sprintf("ask for at most %d keys", maxSummaries))
	}
	topology, err := c.node.AwaitTopology(ctx)
	if err != nil {
		return nil, errNoCluster
	}
	answers := make([]*inspection, len(q.Keys))
	var all errgroup.Group
	all.SetLimit(summariesAtOnce)
	for i, key := range q.Keys {
		if topology.ShardOf(slots.Of(key)).HasLeader {
			all.Go(func() error {
				if answer, err := c.inspect(ctx, inspectQuestion{Key: key}); err == nil {
					answers[i] = &answer
				}
				return ctx.Err()
			})
		}
	}
	return answers, all.Wait()
}
