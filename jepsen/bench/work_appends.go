package main

import (
	"context"
	"fmt"
	"time"

	"braid/internal/wake"
	"braid/jepsen/bench/load"
)

// trim caps each stream, unless maxLen is zero.
type trim struct {
	maxLen      int
	approximate bool
}

type appends struct {
	connections, pipeline, streams int
	shape                          load.Shape
	trim                           trim
}

func (a appends) prepare(s server, small bool) (*job, error) {
	if small {
		a.streams, a.trim.maxLen = min(a.streams, 1000), a.trim.maxLen/100
	}
	lanes := load.Keys("orders", a.streams)
	steps := make([]load.Step, a.connections)
	var seeded int64
	for i := range steps {
		keys := load.Share(lanes, i, a.connections)
		send, err := s.appender(keys, a.shape, a.trim)
		if err != nil {
			return nil, err
		}
		// Every stream exists before the clock starts.
		if err := send(len(keys)); err != nil {
			return nil, err
		}
		seeded += int64(len(keys))
		steps[i] = func() (int, error) { return a.pipeline, send(a.pipeline) }
	}
	prepared := &job{run: closedLoop(steps), check: func(ops int64) error { return a.check(s, lanes, seeded+ops) }}
	if a.trim.maxLen == 0 {
		prepared.bytesPerOp = a.shape.Bytes()
	}
	return prepared, nil
}

func (a appends) check(s server, lanes [][]string, acknowledged int64) error {
	added, kept, err := s.count(lanes)
	if err != nil {
		return err
	}
	if err := expect("the number of entries added", added, acknowledged); err != nil {
		return err
	}
	if a.trim.maxLen == 0 {
		return expect("the number of entries kept", kept, acknowledged)
	}
	most := a.trim.maxLen
	if a.trim.approximate {
		most += 100 // trimming goes by nodes of at most so many entries
	}
	if kept > int64(most*a.streams) || kept < min(added, int64(a.trim.maxLen)) {
		return fmt.Errorf("%d streams capped at %d hold %d of %d entries", a.streams, a.trim.maxLen, kept, added)
	}
	return nil
}

// delivery times each entry from when it was due to be sent until a consumer has it, so a server
// that holds up the sender is charged for the entries that waited. Redis's consumer has an entry
// once its WAIT returns: before that, a failover could undo the delivery.
func delivery(s server, _ bool) (*job, error) {
	const interval = time.Second / 5000
	lanes := load.Keys("orders", 1)
	receive, err := s.consumer(lanes[0][0])
	if err != nil {
		return nil, err
	}
	send, err := s.appender(lanes[0], load.Usual.Entry, trim{})
	if err != nil {
		return nil, err
	}
	run := func(_ context.Context, limit load.Limit) (load.Outcome, error) {
		return timeArrivals(send, receive, time.Now(), interval, limit)
	}
	return &job{run: run, check: func(ops int64) error { return appends{}.check(s, lanes, ops) }}, nil
}

// timeArrivals sends an entry at each interval from start, and times each from then until it is received.
func timeArrivals(send func(n int) error, receive load.Step, start time.Time, interval time.Duration, limit load.Limit) (load.Outcome, error) {
	total := max(1, int(limit.Duration/interval))
	latencies := make([]time.Duration, 0, total)
	sendErr := make(chan error, 1)
	go func() { sendErr <- sendOnSchedule(send, start, interval, total) }()
	for len(latencies) < total {
		n, err := receive()
		if err != nil {
			return load.Outcome{}, fmt.Errorf("receiving: %w (sending: %w)", err, <-sendErr)
		}
		for now := time.Since(start); n > 0; n-- {
			latencies = append(latencies, now-time.Duration(len(latencies))*interval)
		}
	}
	return load.Outcome{Ops: int64(len(latencies)), Elapsed: time.Since(start), Latencies: latencies}, <-sendErr
}

func sendOnSchedule(send func(n int) error, start time.Time, interval time.Duration, total int) error {
	for sent := 0; sent < total; {
		elapsed := time.Since(start)
		due := min(total, int(elapsed/interval)+1)
		if due == sent {
			wake.Nap(time.Duration(sent)*interval - elapsed)
			continue
		}
		if err := send(due - sent); err != nil {
			return err
		}
		sent = due
	}
	return nil
}
