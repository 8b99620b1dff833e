package cluster

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func requestOf(commands, bytesEach int) *Request {
	r := new(Request)
	for range commands {
		r.commands.Add([][]byte{make([]byte, bytesEach)})
	}
	r.admitted, r.lastWrite = r.commands, commands
	return r
}

func TestSlowPipelinesTakeTurnsAndShortRequestsPassThem(t *testing.T) {
	first, second, short, large := requestOf(100, 1), requestOf(100, 1), requestOf(1, 1), requestOf(1, maxBatchBytes)
	q := writeQueue{queued: []*Request{first, second, large, short}}
	for range 10 {
		q.notePace(work{commands: 150}, maxBatchTime)
	}
	q.notePace(work{commands: 1}, 0)
	for i, want := range [][]*Request{{short, first}, {second}, {large}, {}} {
		if taken, _ := q.takeRequests(); !slices.Equal(taken, want) {
			t.Fatalf("batch %d has %d requests, and not the %d expected", i, len(taken), len(want))
		}
	}

	q.queued = []*Request{first, second, short}
	q.notePace(work{commands: 10_000}, maxBatchTime)
	if taken, total := q.takeRequests(); len(taken) != 3 || total.commands != 201 {
		t.Errorf("quick commands made a batch of %d requests and %d commands", len(taken), total.commands)
	}
}

func TestAQueuedPipelineIsCutToThePaceOfItsTurn(t *testing.T) {
	divisible, whole := requestOf(1000, 1), requestOf(1000, 1)
	whole.whole = true
	q := writeQueue{queued: []*Request{divisible, whole}}
	q.pace.commandTime = maxBatchTime / 100
	for _, want := range []int{100, 1000} {
		if taken, _ := q.takeRequests(); len(taken) != 1 || taken[0].admitted.Len() != want {
			t.Errorf("took %d requests, the first with %d commands and not %d", len(taken), taken[0].admitted.Len(), want)
		}
	}
}

func TestOneLongCommandDoesNotThrottleTheShard(t *testing.T) {
	q := writeQueue{queued: []*Request{requestOf(1000, 1)}}
	q.notePace(work{commands: 1}, time.Minute)
	if _, total := q.takeRequests(); total.commands != 1000 {
		t.Errorf("a pipeline of 1000 goes in parts of %d", total.commands)
	}
}

func TestColdPipelinesStartSmallAndWarmOnesPassThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q writeQueue
		const lull, rest = 2 * coldMemory, coldMemory / 2
		for i, step := range []struct {
			rest           time.Duration
			each, wantCold int
		}{
			{0, 200, 32}, {0, 200, 64}, {0, 200, 128}, {0, 200, 200}, {0, 200, 400},
			{rest, 150, 300}, {rest, 150, 300}, {rest, 150, 300}, {lull, 150, 32},
		} {
			time.Sleep(step.rest)
			q.queued = []*Request{requestOf(step.each, 1), requestOf(step.each, 1), requestOf(100, 1), requestOf(1000, 1)}
			q.queued[0].warmth, q.queued[1].warmth, q.queued[2].warmth = cold, cold, unsampled
			_, total := q.takeRequests()
			if want := (work{step.wantCold + 1000, step.wantCold}); total != want {
				t.Fatalf("entry %d has %+v, and not %+v", i, total, want)
			}
			q.notePace(total, 0)
		}
	})
}

func TestAColdPipelineGetsLessTimeThanAWarmOne(t *testing.T) {
	for kind, want := range map[warmth]int{warm: 400, cold: 200} {
		q := writeQueue{queued: []*Request{requestOf(1000, 1)}}
		q.queued[0].warmth = kind
		q.pace = pace{commandTime: maxBatchTime / 400, mostCold: 1000, lastColdAt: time.Now().Add(time.Hour)}
		if _, total := q.takeRequests(); total.commands != want {
			t.Errorf("warmth %d: %d commands, and not %d", kind, total.commands, want)
		}
	}
}
