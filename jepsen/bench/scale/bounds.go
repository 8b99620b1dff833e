package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// maxSlowdown allows for noise, and for a read from disk. A command that walked over the data would
// take hundreds of times as long.
const maxSlowdown = 3.0

// checkFlatCost times commands when grow has made a thousandth of the n things, and again when it
// has made all. Commands are words, in which # stands for a random one of the things, from 1, and :# for its name.
func (t *trial) checkFlatCost(n int, things string, grow func(from, to int) error, commands ...string) error {
	few := max(1, n/1000)
	if err := grow(0, few); err != nil {
		return err
	}
	before, err := t.medianTimes(commands, few)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := grow(few, n); err != nil {
		return err
	}
	t.note(fmt.Sprintf("making %s %s", comma(n), things), time.Since(start).Round(time.Millisecond).String())
	after, err := t.medianTimes(commands, n)
	for i, median := range after {
		slowdown := float64(median) / float64(before[i])
		t.check("cost of "+commands[i], fmt.Sprintf("%.1fx", slowdown), fmt.Sprintf("at most %gx", maxSlowdown), slowdown <= maxSlowdown)
	}
	return err
}

func (t *trial) medianTimes(commands []string, n int) ([]time.Duration, error) {
	conn, err := rig.Dial(t.proxyAddr())
	if err != nil {
		return nil, err
	}
	t.keep(conn)
	var medians []time.Duration
	for _, command := range commands {
		calls := make([][]string, 200)
		for i := range calls {
			thing := 1 + rand.N(n)
			calls[i] = strings.Fields(strings.NewReplacer(":#", load.Name(":", thing), "#", strconv.Itoa(thing)).Replace(command))
		}
		outcome, err := load.Drive(context.Background(), []load.Step{func() (int, error) {
			_, err := conn.Call(calls[0]...)
			calls = calls[1:]
			return 1, err
		}}, load.Limit{Ops: int64(len(calls)), Duration: 5 * time.Second})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", command, err)
		}
		medians = append(medians, outcome.Latency(0.5))
	}
	return medians, nil
}

// checkBlocksNobody appends in every shard during a deletion, and while its space is reclaimed.
func (t *trial) checkBlocksNobody(deletion string, do func() error) error {
	bystanders, err := t.steps(shardKeys("bystander"), appending(1, "MAXLEN", "100"))
	if err != nil {
		return err
	}
	outcome, err := during(bystanders, func() error {
		defer time.Sleep(t.span(10 * time.Second))
		return do()
	})
	if err == nil {
		t.checkTime("longest wait of others during "+deletion, outcome.Latency(1), maxStall)
	}
	return err
}

// pipelined calls queue for from+1 to to, and read once for each, in pipelines through all proxy ports.
func (t *trial) pipelined(from, to int, queue func(conn *load.Conn, i int), read func(conn *load.Conn)) error {
	const connections, pipeline = 6, 500
	return load.Each(connections, func(c int) error {
		conn, err := t.dialAddr(t.cluster.ProxyAddrs()[c%len(t.cluster.Nodes)])
		for first := from + c*pipeline; first < to && err == nil; first += connections * pipeline {
			count := min(pipeline, to-first)
			for i := range count {
				queue(conn, first+i+1)
			}
			err = conn.Exchange(func() {
				for range count {
					read(conn)
				}
			})
		}
		return err
	})
}
