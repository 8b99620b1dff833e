package main

import (
	"math/rand/v2"
	"sync/atomic"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

const keyPipeline = 100

// setIfAbsent writes deduplication keys, each new, that outlive the run.
func setIfAbsent(s *respServer, lanes []lane, _ bool) (*job, error) {
	shape := load.Sized(1, 16)
	head, tail := load.AppendArgs(load.AppendArray(nil, 6), "SET"), load.AppendArgs(nil, "NX", "EX", "3600")
	steps := stepsOf(lanes, func(l lane) load.Step {
		source, prefix, n := load.NewSource(shape), "{"+l.key+"}:seen:", 0
		return func() (int, error) {
			for range keyPipeline {
				n++
				out := load.AppendName(append(l.conn.Out, head...), prefix, n)
				l.conn.Out = append(load.AppendArgs(out, source.Next().Value), tail...)
			}
			return keyPipeline, l.conn.Exchange(func() {
				for range keyPipeline {
					l.conn.Status("OK")
				}
			})
		}
	})
	check := func(ops int64) error {
		size, err := rig.Call(s.wholeAddr, "DBSIZE")
		if err != nil {
			return err
		}
		return expect("DBSIZE", size.Int(), ops)
	}
	return &job{run: closedLoop(steps), check: check, bytesPerOp: 128}, nil
}

// hashes writes usual values to random fields of one hash in each lane.
type hashes struct {
	created atomic.Int64 // by the servers' account
}

func (*hashes) key(l lane) string { return "{" + l.key + "}:snapshots" }

func (h *hashes) queuer(l lane) func() {
	source, head := load.NewSource(load.Usual.Entry), load.AppendArgs(load.AppendArray(nil, 4), "HSET", h.key(l))
	return func() {
		out := load.AppendName(append(l.conn.Out, head...), "customer:", rand.N(load.Usual.HashFields))
		l.conn.Out = load.AppendArgs(out, source.Next().Value)
	}
}

func (h *hashes) check(s *respServer, lanes []lane) error {
	var fields int64
	for _, l := range lanes {
		length, err := s.call(l.key, "HLEN", h.key(l))
		if err != nil {
			return err
		}
		fields += length.Int()
	}
	return expect("the number of fields", fields, max(1, h.created.Load()))
}

func setFields(s *respServer, lanes []lane, _ bool) (*job, error) {
	var h hashes
	steps := stepsOf(lanes, func(l lane) load.Step {
		queue := h.queuer(l)
		return func() (int, error) {
			for range keyPipeline {
				queue()
			}
			return keyPipeline, l.conn.Exchange(func() {
				for range keyPipeline {
					h.created.Add(int64(l.conn.Int()))
				}
			})
		}
	})
	return &job{run: closedLoop(steps), check: func(int64) error { return h.check(s, lanes) }}, nil
}

// transactions counts transactions, each an event and the snapshot that it leads to.
func transactions(s *respServer, lanes []lane, _ bool) (*job, error) {
	var h hashes
	multi, exec := rig.AppendCommand(nil, "MULTI"), rig.AppendCommand(nil, "EXEC")
	steps := stepsOf(lanes, func(l lane) load.Step {
		events, queueSnapshot := load.NewAppender(l.conn, []string{l.key}, load.Usual.Entry), h.queuer(l)
		return func() (int, error) {
			for range keyPipeline {
				l.conn.Out = append(l.conn.Out, multi...)
				events.Queue()
				queueSnapshot()
				l.conn.Out = append(l.conn.Out, exec...)
			}
			return keyPipeline, l.conn.Exchange(func() {
				for range keyPipeline {
					l.conn.Status("OK")
					l.conn.Status("QUEUED")
					l.conn.Status("QUEUED")
					l.conn.Expect("the length of EXEC's reply", l.conn.Array(), 2)
					l.conn.ID()
					h.created.Add(int64(l.conn.Int()))
				}
			})
		}
	})
	check := func(ops int64) error {
		if err := h.check(s, lanes); err != nil {
			return err
		}
		return appends{}.check(s, load.Keys("orders", load.Lanes), ops)
	}
	return &job{run: closedLoop(steps), check: check, bytesPerOp: load.Usual.Entry.Bytes()}, nil
}
