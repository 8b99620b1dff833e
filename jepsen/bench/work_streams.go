package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"braid/jepsen/bench/load"
)

// A lane is one of the twelve keys, with a connection of its own.
type lane struct {
	key  string
	conn *load.Conn
}

// respWork is work that only Braid and Redis can do.
type respWork func(s *respServer, lanes []lane, small bool) (*job, error)

func overRESP(work respWork) workload {
	return func(s server, small bool) (*job, error) {
		resp, ok := s.(*respServer)
		if !ok {
			return nil, fmt.Errorf("%T does not speak RESP", s)
		}
		var lanes []lane
		for _, keys := range load.Keys("orders", load.Lanes) {
			conn, err := resp.dial(keys[0])
			if err != nil {
				return nil, err
			}
			lanes = append(lanes, lane{keys[0], conn})
		}
		return work(resp, lanes, small)
	}
}

func stepsOf(lanes []lane, step func(lane) load.Step) []load.Step {
	steps := make([]load.Step, len(lanes))
	for i, l := range lanes {
		steps[i] = step(l)
	}
	return steps
}

// fill gives each stream its entries and a group that has read none, and returns their number.
func fill(s *respServer, lanes []lane, entries int, small bool) (int, error) {
	if small {
		entries = 2000
	}
	return entries, load.Each(len(lanes), func(i int) error {
		if err := load.Fill(lanes[i].conn, lanes[i].key, entries); err != nil {
			return err
		}
		_, err := s.call(lanes[i].key, "XGROUP", "CREATE", lanes[i].key, group, "0")
		return err
	})
}

func expectPending(s *respServer, lanes []lane, want int) func(int64) error {
	return func(int64) error {
		return load.Each(len(lanes), func(i int) error {
			summary, err := s.call(lanes[i].key, "XPENDING", lanes[i].key, group)
			if err != nil {
				return err
			}
			return expect("the number pending", summary.Items[0].Int(), int64(want))
		})
	}
}

// consume counts entries. A group that reaches the end of its stream starts again.
func consume(s *respServer, lanes []lane, small bool) (*job, error) {
	const count = 100
	entries, err := fill(s, lanes, 20_000, small)
	steps := stepsOf(lanes, func(l lane) load.Step {
		consumer, read := load.NewConsumer(l.conn, l.key, group, "reader", "COUNT", strconv.Itoa(count)), 0
		return func() (int, error) {
			if read == entries {
				read = 0
				l.conn.Queue("XGROUP", "SETID", l.key, group, "0")
				if err := l.conn.Exchange(func() { l.conn.Status("OK") }); err != nil {
					return 0, err
				}
			}
			n, err := consumer.Read()
			if err != nil {
				return 0, err
			}
			l.conn.Expect("the number read", n, count)
			read += n
			return n, consumer.Ack()
		}
	})
	return &job{run: closedLoop(steps), check: expectPending(s, lanes, 0)}, err
}

// autoclaim counts entries. Each pass over the pending list moves all of it to another consumer.
func autoclaim(s *respServer, lanes []lane, small bool) (*job, error) {
	const count, pipeline = 100, 10
	entries, err := fill(s, lanes, 10_000, small)
	if err != nil {
		return nil, err
	}
	err = load.Each(len(lanes), func(i int) error {
		_, err := load.NewConsumer(lanes[i].conn, lanes[i].key, group, "dead").Read()
		return err
	})
	steps := stepsOf(lanes, func(l lane) load.Step {
		claimed := 0
		return func() (int, error) {
			for range pipeline {
				owner, start := "rescuer-"+strconv.Itoa(claimed/entries%2), "1-"+strconv.Itoa(claimed%entries+1)
				l.conn.Queue("XAUTOCLAIM", l.key, group, owner, "0", start, "COUNT", strconv.Itoa(count))
				claimed += count
			}
			return count * pipeline, l.conn.Exchange(func() {
				for range pipeline {
					l.conn.Expect("the reply's length", l.conn.Array(), 3)
					l.conn.ID()
					l.conn.Expect("the number claimed", l.conn.Entries(nil), count)
					l.conn.Expect("the number found deleted", l.conn.Array(), 0)
				}
			})
		}
	})
	return &job{run: closedLoop(steps), check: expectPending(s, lanes, entries)}, err
}

const rangeCount = 1000

// readRecent counts entries, read from random places in 30 MB that was just written.
func readRecent(s *respServer, lanes []lane, small bool) (*job, error) {
	entries, err := fill(s, lanes, 10_000, small)
	steps := stepsOf(lanes, func(l lane) load.Step {
		return func() (int, error) {
			return rangeCount, load.Range(l.conn, l.key, 1+rand.N(entries-rangeCount), rangeCount)
		}
	})
	return &job{run: closedLoop(steps)}, err
}

// readFromDisk counts entries, read in order from 1.2 GB, which is over twice Braid's memory. A run
// begins with the page cache emptied, goes on from where the last ended, and makes one pass at most.
func readFromDisk(s *respServer, lanes []lane, small bool) (*job, error) {
	entries, err := fill(s, lanes, 400_000, small)
	steps := stepsOf(lanes, func(l lane) load.Step {
		read := 0
		return func() (int, error) {
			first := read%entries + 1
			read += rangeCount
			return rangeCount, load.Range(l.conn, l.key, first, rangeCount)
		}
	})
	run := func(ctx context.Context, limit load.Limit) (load.Outcome, error) {
		if err := load.Evict(s.rig.Dir); err != nil {
			return load.Outcome{}, err
		}
		limit.Ops = int64(entries * len(lanes))
		return load.Drive(ctx, steps, limit)
	}
	return &job{run: run, cold: true}, err
}
