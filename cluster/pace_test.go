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

func allCached(*Request) bool { return false }

func TestSlowPipelinesTakeTurnsAndShortRequestsPassThem(t *testing.T) {
	first, second, short, large := requestOf(100, 1), requestOf(100, 1), requestOf(1, 1), requestOf(1, maxBatchBytes)
	q := writeQueue{queued: []*Request{first, second, large, short}}
	for range 10 {
		q.notePace(load{commands: 150}, maxBatchTime)
	}
	q.notePace(load{commands: 1}, 0)
	for i, want := range [][]*Request{{short, first}, {second}, {large}, {}} {
		if taken, _ := q.takeRequests(allCached); !slices.Equal(taken, want) {
			t.Fatalf("batch %d has %d requests, and not the %d expected", i, len(taken), len(want))
		}
	}

	q.queued = []*Request{first, second, short}
	q.notePace(load{commands: 10_000}, maxBatchTime)
	if taken, total := q.takeRequests(allCached); len(taken) != 3 || total.commands != 201 {
		t.Errorf("quick commands made a batch of %d requests and %d commands", len(taken), total.commands)
	}
}

func TestAQueuedPipelineIsCutToThePaceOfItsTurn(t *testing.T) {
	divisible, whole := requestOf(1000, 1), requestOf(1000, 1)
	whole.whole = true
	q := writeQueue{queued: []*Request{divisible, whole}}
	q.commandTime = maxBatchTime / 100
	for _, want := range []int{100, 1000} {
		if taken, _ := q.takeRequests(allCached); len(taken) != 1 || taken[0].admitted.Len() != want {
			t.Errorf("took %d requests, the first with %d commands and not %d", len(taken), taken[0].admitted.Len(), want)
		}
	}
}

func TestOneLongCommandDoesNotThrottleTheShard(t *testing.T) {
	q := writeQueue{queued: []*Request{requestOf(1000, 1)}}
	q.notePace(load{commands: 1}, time.Minute)
	if _, total := q.takeRequests(allCached); total.commands != 1000 {
		t.Errorf("a pipeline of 1000 goes in parts of %d", total.commands)
	}
}

func TestPipelinesThatReadFromDiskStartSmallAndOthersPassThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q writeQueue
		for _, step := range []struct {
			rest     time.Duration
			wantCold int
		}{{0, 32}, {0, 64}, {0, 128}, {0, 200}, {0, 400}, {2 * coldMemory, 32}} {
			time.Sleep(step.rest)
			hot := requestOf(1000, 1)
			q.queued = []*Request{requestOf(200, 1), requestOf(200, 1), hot}
			taken, total := q.takeRequests(func(r *Request) bool { return r != hot })
			if want := (load{step.wantCold + 1000, step.wantCold}); total != want || !slices.Contains(taken, hot) {
				t.Fatalf("an entry has %+v, and not %+v", total, want)
			}
			q.notePace(total, 0)
		}
	})
}
