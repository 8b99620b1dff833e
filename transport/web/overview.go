package web

import (
	"context"
	"time"

	"braid/cluster"
)

// noQuestion stands for a request that has no arguments.
type noQuestion struct{}

type status struct {
	cluster.Status
	Self string `json:"self"` // the name of the node that answers
}

func (c *console) status(ctx context.Context, _ noQuestion) (status, error) {
	s := status{Status: c.node.Status(ctx)}
	if topology := c.node.Topology(); topology != nil {
		s.Self = topology.Self.Name
	}
	return s, nil
}

func (c *console) census(ctx context.Context, _ noQuestion) ([]cluster.ShardCensus, error) {
	return c.node.Census(ctx), nil
}

// latencySeconds is long enough for a quantile to be more than noise.
const latencySeconds = 5

type trafficPoint struct {
	UnixMs int64     `json:"unix_ms"`
	Writes flowPoint `json:"writes"`
	Reads  flowPoint `json:"reads"`
}

type flowPoint struct {
	PerSecond float64 `json:"per_second"`
	// The latencies cover latencySeconds, and are nil if those had no commands.
	P50Ms *float64 `json:"p50_ms"`
	P99Ms *float64 `json:"p99_ms"`
}

func (c *console) traffic(ctx context.Context, _ noQuestion) ([]trafficPoint, error) {
	points, seconds := []trafficPoint{}, c.node.Traffic(ctx)
	for i, second := range seconds {
		var lately cluster.Traffic
		for _, each := range seconds[max(i+1-latencySeconds, 0) : i+1] {
			lately.Add(each.Traffic, 1)
		}
		points = append(points, trafficPoint{second.Unix * 1000, pointOf(second.Writes, lately.Writes), pointOf(second.Reads, lately.Reads)})
	}
	return points, nil
}

func pointOf(second, lately cluster.Flow) flowPoint {
	quantileMs := func(share float64) *float64 {
		if latency, known := lately.Quantile(share); known {
			return new(float64(latency.Round(time.Microsecond)) / float64(time.Millisecond))
		}
		return nil
	}
	return flowPoint{second.Commands, quantileMs(0.5), quantileMs(0.99)}
}
