package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"braid/internal/wake"
)

// trafficSeconds is how far back a node remembers its clients' traffic.
const trafficSeconds = 300

// Traffic counts clients' commands.
type Traffic struct{ Writes, Reads Flow }

// Flow counts commands of one kind.
type Flow struct {
	Commands float64 `json:",omitempty"`
	// Took counts those that did not block, by the latency bucket that they fell in.
	Took map[LatencyBucket]float64 `json:",omitempty"`
}

// LatencyBucket is a position in LatencyBounds, or one past it.
type LatencyBucket int

// LatencyBounds are the upper bounds of the buckets that commands are counted in.
var LatencyBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Add adds other, times weight, to t.
func (t *Traffic) Add(other Traffic, weight float64) {
	t.Writes.add(other.Writes, weight)
	t.Reads.add(other.Reads, weight)
}

func (f *Flow) add(other Flow, weight float64) {
	if f.Commands += other.Commands * weight; f.Took == nil {
		f.Took = map[LatencyBucket]float64{}
	}
	for bucket, count := range other.Took {
		f.Took[bucket] += count * weight
	}
	maps.DeleteFunc(f.Took, func(_ LatencyBucket, count float64) bool { return count == 0 })
}

// Quantile estimates the latency that a share of the commands stayed within, as Prometheus does.
func (f Flow) Quantile(share float64) (latency time.Duration, known bool) {
	var total float64
	for _, count := range f.Took {
		total += count
	}
	left, lower := share*total, time.Duration(0)
	for i, upper := range LatencyBounds {
		count := f.Took[LatencyBucket(i)]
		if count > 0 && left <= count {
			return lower + time.Duration(float64(upper-lower)*left/count), true
		}
		left, lower = left-count, upper
	}
	return lower, total > 0
}

// TrafficSecond is the traffic of the second that ended at Unix.
type TrafficSecond struct {
	Unix int64
	Traffic
}

type trafficHistory struct {
	mu      sync.Mutex
	seconds []TrafficSecond // oldest first; an element is never modified
}

type trafficReport struct {
	Now     time.Time
	Seconds []TrafficSecond
}

// RecordTraffic notes each second how far the counts that total returns have grown, until the node stops.
func (n *Node) RecordTraffic(total func() Traffic) {
	before, since := total(), time.Now().Unix()
	for wake.Sleep(n.ctx, wake.UntilBeat(time.Second)) {
		counted, now := total(), time.Now().Unix()
		n.traffic.note(before, counted, since, now)
		before, since = counted, now
	}
}

// note spreads the growth evenly over the seconds, which on a busy machine may be several.
func (h *trafficHistory) note(before, after Traffic, since, now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now < since { // the clock has been set back
		h.seconds = nil
	}
	var grown Traffic
	grown.Add(after, 1)
	grown.Add(before, -1)
	for unix := max(since, now-trafficSeconds) + 1; unix <= now; unix++ {
		second := TrafficSecond{Unix: unix}
		second.Add(grown, 1/float64(now-since))
		h.seconds = append(h.seconds[max(len(h.seconds)+1-trafficSeconds, 0):], second)
	}
}

func (h *trafficHistory) report() *trafficReport {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &trafficReport{time.Now(), slices.Clone(h.seconds)}
}

// Traffic adds up the last few minutes of every node that answers, oldest first, by this node's clock.
func (n *Node) Traffic(ctx context.Context) []TrafficSecond {
	asked := time.Now()
	var reports []*trafficReport
	for _, answer := range n.askAll(ctx, controlRequest{Traffic: true}) {
		if answer.Traffic != nil {
			reports = append(reports, answer.Traffic)
		}
	}
	return mergeTraffic(reports, asked)
}

func mergeTraffic(reports []*trafficReport, asked time.Time) (merged []TrafficSecond) {
	last := asked.Unix() - 1 // some node may not have noted the next yet
	sums := map[int64]Traffic{}
	for _, r := range reports {
		aheadSeconds := int64(r.Now.Sub(asked) / time.Second)
		for _, second := range r.Seconds {
			if unix := second.Unix - aheadSeconds; unix <= last {
				sum := sums[unix]
				sum.Add(second.Traffic, 1)
				sums[unix] = sum
			}
		}
	}
	for _, unix := range slices.Sorted(maps.Keys(sums)) {
		merged = append(merged, TrafficSecond{unix, sums[unix]})
	}
	return merged
}
