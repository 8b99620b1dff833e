package load

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Step is one turn of a connection's work. It returns how many operations succeeded.
type Step func() (int, error)

// Limit ends a run at whichever of its bounds comes first. A zero bound is none.
type Limit struct {
	Duration time.Duration
	Ops      int64
}

// Outcome is what a run did.
type Outcome struct {
	Ops       int64
	Elapsed   time.Duration
	Latencies []time.Duration
}

// Rate is in operations a second.
func (o Outcome) Rate() float64 { return float64(o.Ops) / o.Elapsed.Seconds() }

// Latency returns a quantile: 0.5 for the median, 1 for the longest.
func (o Outcome) Latency(quantile float64) time.Duration {
	slices.Sort(o.Latencies)
	return o.Latencies[int(quantile*float64(len(o.Latencies)-1))]
}

// Drive repeats the steps side by side, each at least once, until the limit or the end of ctx.
// Steps in flight then finish, and count towards both the operations and the time.
func Drive(ctx context.Context, steps []Step, limit Limit) (Outcome, error) {
	group, ctx := errgroup.WithContext(ctx)
	var ops atomic.Int64
	latencies := make([][]time.Duration, len(steps))
	start := time.Now()
	for i, step := range steps {
		group.Go(func() error {
			for before := time.Since(start); ; {
				n, err := step()
				if err != nil {
					return err
				}
				now, total := time.Since(start), ops.Add(int64(n))
				latencies[i], before = append(latencies[i], now-before), now
				if ctx.Err() != nil || limit.Duration > 0 && now >= limit.Duration || limit.Ops > 0 && total >= limit.Ops {
					return nil
				}
			}
		})
	}
	err := group.Wait()
	return Outcome{Ops: ops.Load(), Elapsed: time.Since(start), Latencies: slices.Concat(latencies...)}, err
}

// Each calls do for 0 to n-1 side by side.
func Each(n int, do func(i int) error) error {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
