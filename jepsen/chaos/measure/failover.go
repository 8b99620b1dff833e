package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// Failure is a way to lose a leader, and the time within which Braid's writes must resume.
type Failure struct {
	Name  string
	Fault chaos.Fault
	Bound time.Duration
}

// Failures lists what Failover is measured for.
var Failures = []Failure{
	{"kill", chaos.Kill, 500 * time.Millisecond},
	{"freeze", chaos.Pause, 1500 * time.Millisecond},
	{"isolation", chaos.Partition, 1500 * time.Millisecond},
}

// Times is sorted.
type Times []time.Duration

// Median is the middle time.
func (t Times) Median() time.Duration { return (t[(len(t)-1)/2] + t[len(t)/2]) / 2 }

// Worst is the longest time.
func (t Times) Worst() time.Duration { return t[len(t)-1] }

const probePause = 5 * time.Millisecond

// Failover applies a fault to a shard's leader, round after round, under the cluster's workload.
// Each time runs from just before the fault until another node acknowledges an XADD to that shard.
func Failover(ctx context.Context, c *chaos.Cluster, fault chaos.Fault, rounds int) (Times, error) {
	var times Times
	for round := range rounds {
		// Leaders settle, and the fault meets the timers in any phase.
		time.Sleep(time.Second + rand.N(time.Second))
		if err := c.AwaitBalance(); err != nil {
			return nil, err
		}
		key := fmt.Sprint("failover-", round)
		leader, err := c.Leader(key)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		if _, err := c.Inject(fault, leader); err != nil {
			return nil, err
		}
		resumed, err := firstWrite(ctx, key, c.Others(leader))
		if err != nil {
			return nil, fmt.Errorf("no write was accepted after %s on %s: %w", fault.Name, leader.Name, err)
		}
		times = append(times, resumed.Sub(start))
		if err := c.Heal(); err != nil {
			return nil, err
		}
	}
	slices.Sort(times)
	return times, nil
}

// firstWrite keeps offering a write to each node, so that no client's timeout or backoff is measured.
func firstWrite(ctx context.Context, key string, nodes []*chaos.Node) (time.Time, error) {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	accepted := make(chan time.Time, len(nodes))
	for _, n := range nodes {
		conn, err := n.Dial()
		if err != nil {
			return time.Time{}, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		probes.Go(func() {
			for {
				reply, err := conn.Do("XADD", key, "*", "probe", "1")
				if err != nil {
					return
				}
				if reply.Err() == nil {
					accepted <- time.Now()
					return
				}
				time.Sleep(probePause)
			}
		})
	}
	select {
	case at := <-accepted:
		return at, nil
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}
