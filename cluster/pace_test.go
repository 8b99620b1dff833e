package cluster

import (
	"slices"
	"testing"
	"time"
)

func requestOf(commands, bytesEach int) *Request {
	r := new(Request)
	for range commands {
		r.admitted.Add([][]byte{make([]byte, bytesEach)})
	}
	return r
}

func TestSlowPipelinesTakeTurnsAndShortRequestsPassThem(t *testing.T) {
	first, second, short, large := requestOf(100, 1), requestOf(100, 1), requestOf(1, 1), requestOf(1, maxBatchBytes)
	q := writeQueue{queued: []*Request{first, second, large, short}}
	for range 10 {
		q.notePace(&batch{commands: 150}, maxBatchTime)
	}
	q.notePace(&batch{commands: 1}, 0)
	for i, want := range [][]*Request{{short, first}, {second}, {large}, {}} {
		if taken, _ := q.takeRequests(); !slices.Equal(taken, want) {
			t.Fatalf("batch %d has %d requests, and not the %d expected", i, len(taken), len(want))
		}
	}

	q.queued = []*Request{first, second, short}
	q.notePace(&batch{commands: 10_000}, maxBatchTime)
	if taken, commands := q.takeRequests(); len(taken) != 3 || commands != 201 {
		t.Errorf("quick commands made a batch of %d requests and %d commands", len(taken), commands)
	}
}

func TestOneLongCommandDoesNotThrottleTheShard(t *testing.T) {
	var q writeQueue
	q.notePace(&batch{commands: 1}, time.Minute)
	if size := q.partSize(1000); size != 1000 {
		t.Errorf("a pipeline of 1000 goes in parts of %d", size)
	}
}
