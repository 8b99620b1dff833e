package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"braid/jepsen/bench/load"
)

// events is an event store's load. A writer needs each reply before its next append to that stream,
// so a pipeline of 100 entries gives one batch to each of a connection's streams.
type events struct{ batch int }

const eventsPerPipeline = 100

// checked uses XAPPEND, with the ID that the stream's last append was given.
func (e events) checked(s server, small bool) (*job, error) {
	return overRESP(e.with(func(conn *load.Conn, keys []string) func() error {
		shape := load.Usual.Entry
		source, entry := load.NewSource(shape), load.AppendArgs(nil, "ENTRY", strconv.Itoa(shape.Fields))
		heads, last := make([][]byte, len(keys)), make([][]byte, len(keys))
		for i, key := range keys {
			heads[i], last[i] = load.AppendArgs(load.AppendArray(nil, 3+(2+2*shape.Fields)*e.batch), "XAPPEND", key), []byte("0-0")
		}
		return func() error {
			for i := range keys {
				conn.Out = load.AppendArgs(append(conn.Out, heads[i]...), last[i])
				for range e.batch {
					conn.Out = append(append(conn.Out, entry...), source.Next().Fields...)
				}
			}
			return conn.Exchange(func() {
				for i := range keys {
					conn.Expect("the number of IDs", conn.Array(), e.batch)
					for range e.batch {
						last[i] = append(last[i][:0], conn.ID()...)
					}
				}
			})
		}
	}))(s, small)
}

// unchecked sends the same entries to the same streams in the same order, with XADD.
func (e events) unchecked(s server, small bool) (*job, error) {
	return overRESP(e.with(func(conn *load.Conn, keys []string) func() error {
		var turns []string
		for _, key := range keys {
			turns = append(turns, slices.Repeat([]string{key}, e.batch)...)
		}
		appender := load.NewAppender(conn, turns, load.Usual.Entry)
		return func() error { return appender.Append(eventsPerPipeline) }
	}))(s, small)
}

func (e events) with(sender func(conn *load.Conn, keys []string) func() error) respWork {
	return func(s *respServer, lanes []lane, _ bool) (*job, error) {
		keys := load.Keys("orders", len(lanes)*eventsPerPipeline/e.batch)
		steps := make([]load.Step, len(lanes))
		for i, l := range lanes {
			send := sender(l.conn, keys[i])
			steps[i] = func() (int, error) { return eventsPerPipeline, send() }
		}
		check := func(ops int64) error { return appends{}.check(s, keys, ops) }
		return &job{run: closedLoop(steps), check: check, bytesPerOp: load.Usual.Entry.Bytes()}, nil
	}
}

// underPolicy gives the work's streams retention, and their groups redelivery and dead letters. The
// wait is short enough for its timers to fall due during a run.
func underPolicy(work respWork, maxLen int) workload {
	return overRESP(func(s *respServer, lanes []lane, small bool) (*job, error) {
		prepared, err := work(s, lanes, small)
		if err != nil {
			return nil, err
		}
		return prepared, load.Each(len(lanes), func(i int) error {
			key, conn := lanes[i].key, lanes[i].conn
			conn.Queue("XPOLICY", "SET", key, "MAXLEN", strconv.Itoa(maxLen), "MAXBYTES", strconv.Itoa(1<<30))
			conn.Queue("XPOLICY", "GROUP", key, group, "REDELIVER", "1000", "BACKOFF", "2", "60000", "MAXDELIVERIES", "5", "DEADLETTER", "{"+key+"}:dead")
			return conn.Exchange(func() {
				conn.Status("OK")
				conn.Status("OK")
			})
		})
	})
}

// flow counts entries, each appended, read and acknowledged. Unlike consume, it gives retention work to do.
func flow(s *respServer, lanes []lane, _ bool) (*job, error) {
	const count = 100
	err := load.Each(len(lanes), func(i int) error {
		_, err := s.call(lanes[i].key, "XGROUP", "CREATE", lanes[i].key, group, "0", "MKSTREAM")
		return err
	})
	steps := stepsOf(lanes, func(l lane) load.Step {
		appender := load.NewAppender(l.conn, []string{l.key}, load.Usual.Entry)
		consumer := load.NewConsumer(l.conn, l.key, group, "reader", "COUNT", strconv.Itoa(count))
		return func() (int, error) {
			if err := appender.Append(count); err != nil {
				return 0, err
			}
			n, err := consumer.Read()
			l.conn.Expect("the number read", n, count)
			return n, errors.Join(err, consumer.Ack())
		}
	})
	return &job{run: closedLoop(steps), check: expectPending(s, lanes, 0), bytesPerOp: load.Usual.Entry.Bytes()}, err
}

// lateness times each scheduled entry from when it was due until a blocked group reader has it. Its
// stream and eleven others hold a million more that are not due.
func lateness(s *respServer, lanes []lane, small bool) (*job, error) {
	const interval, notice = time.Millisecond, 100 * time.Millisecond
	waiting := 1_000_000
	if small {
		waiting = 2000
	}
	err := load.Each(len(lanes), func(i int) error {
		return load.Schedule(lanes[i].conn, lanes[i].key, waiting/len(lanes)+1, load.Tomorrow)
	})
	if err != nil {
		return nil, err
	}
	receive, err := s.consumer(lanes[0].key)
	run := func(_ context.Context, limit load.Limit) (load.Outcome, error) {
		start := time.Now().Truncate(interval) // on the wall clock, as the servers' times are
		dueMs := int(start.Add(notice).UnixMilli()) - 1
		send := func(n int) error {
			return load.Schedule(lanes[0].conn, lanes[0].key, n, func() int { dueMs++; return dueMs })
		}
		outcome, err := timeArrivals(send, receive, start, interval, limit)
		for i := range outcome.Latencies {
			outcome.Latencies[i] -= notice
		}
		if err == nil && outcome.Latency(0) < 0 {
			err = fmt.Errorf("an entry came %v early", -outcome.Latency(0))
		}
		return outcome, err
	}
	return &job{run: run, check: func(ops int64) error { return appends{}.check(s, load.Keys("orders", load.Lanes), ops) }}, err
}
