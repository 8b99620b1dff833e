// Package report sums a run up, as a line of text and as an HTML page that needs no other file.
package report

import (
	"fmt"
	"math"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/history"
)

// Report is the outcome of a run. Its size grows with the run's length, not with its operations.
type Report struct {
	System     string
	Seed       uint64
	Duration   time.Duration
	Nodes      []string
	Faults     []Fault
	Violations []check.Violation

	Total Tally
	// Appended counts the entries that were acknowledged.
	Appended int
	Beyond   Beyond

	intervals []interval
}

// Fault is a bar on the timeline.
type Fault struct {
	Name, Detail string
	Nodes        []string
	Start, End   time.Duration
	Struck       bool // it met a packet, a file or a file operation
}

// Tally counts operations by outcome.
type Tally struct{ OK, Refused, Unknown int }

func (t *Tally) add(op history.Op) {
	switch op.Outcome {
	case history.OK:
		t.OK++
	case history.Refused:
		t.Refused++
	default:
		t.Unknown++
	}
}

// Latencies fall into classes, each about 1.4 times as wide as the last.
const (
	intervalWidth      = 250 * time.Millisecond
	fastest            = 100 * time.Microsecond
	classesPerDoubling = 2
	classes            = 17 * classesPerDoubling
)

type interval struct {
	Tally
	latencies [classes]int32 // of the answered operations that do not block
}

// Count adds operations to the totals and the timeline.
func (r *Report) Count(ops []history.Op) {
	for _, op := range ops {
		index := int(op.Return / intervalWidth)
		if index >= len(r.intervals) {
			r.intervals = append(r.intervals, make([]interval, index+1-len(r.intervals))...)
		}
		r.Total.add(op)
		r.intervals[index].add(op)
		if op.Outcome != history.OK {
			continue
		}
		r.Appended += len(op.Added())
		if !op.Blocks {
			r.intervals[index].latencies[classOf(op.Return-op.Call)]++
		}
	}
}

func classOf(latency time.Duration) int {
	return min(classes-1, int(classesPerDoubling*math.Log2(float64(max(latency, fastest))/float64(fastest))))
}

// quantile returns the class that holds a share of the latencies at or below it.
func (i interval) quantile(share float64) (class int, found bool) {
	var total, below int32
	for _, count := range i.latencies {
		total += count
	}
	for class, count := range i.latencies {
		if below += count; count > 0 && float64(below) >= share*float64(total) {
			return class, true
		}
	}
	return 0, false
}

// Struck counts the faults that had an effect.
func (r *Report) Struck() (count int) {
	for _, f := range r.Faults {
		if f.Struck {
			count++
		}
	}
	return count
}

// Lost counts the entries that were acknowledged or read, and are gone.
func (r *Report) Lost() (count int) {
	for _, v := range r.Violations {
		if v.Rule == check.NoLoss {
			count += v.Cases
		}
	}
	return count
}

// Summary is the report in one line.
func (r *Report) Summary() string {
	return fmt.Sprintf("%s, seed %d: %d faults in %v; operations: %d answered, %d refused, %d unknown; entries: %d acknowledged, %d lost; %sviolations: %d",
		r.System, r.Seed, r.Struck(), r.Duration.Round(time.Second), r.Total.OK, r.Total.Refused, r.Total.Unknown, r.Appended, r.Lost(), r.Beyond.summary(), len(r.Violations))
}
