package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// A workload connects to a server and stores what its runs need, of which small asks for little.
type workload func(s server, small bool) (*job, error)

// A job is work that is ready to run, any number of times.
type job struct {
	run func(context.Context, load.Limit) (load.Outcome, error)
	// check, if any, compares what the servers hold with the number of operations in all runs so far.
	check func(ops int64) error
	// bytesPerOp is how much an operation adds to the data.
	bytesPerOp int
	// cold work gets no warm-up.
	cold bool
}

func closedLoop(steps []load.Step) func(context.Context, load.Limit) (load.Outcome, error) {
	return func(ctx context.Context, limit load.Limit) (load.Outcome, error) {
		return load.Drive(ctx, steps, limit)
	}
}

// A sample is one run of one peer.
type sample struct {
	load.Outcome
	serverCPU, loadCPU time.Duration
	// cutShort says that the run ended early, so as not to fill memory or the disk.
	cutShort bool
}

// A result is all the runs of a row.
type result struct {
	row
	samples map[peer][]sample
}

// A trial is a peer that is running, with its job.
type trial struct {
	server server
	job    *job
	ops    int64
}

func (o options) measure(ctx context.Context, row row) (_ result, err error) {
	peers := slices.DeleteFunc(row.peers(), func(p peer) bool { return !slices.Contains(o.Peers, p) })
	if o.Smoke {
		peers = slices.DeleteFunc(peers, func(p peer) bool { return !smokeTests(row, p) })
	}
	measured := result{row: row, samples: map[peer][]sample{}}
	running := map[peer]*trial{}
	finish := func(p peer) error {
		defer delete(running, p)
		defer syscall.Sync() // or the next peer would pay for this one's writes
		return running[p].server.base().close()
	}
	defer func() {
		for p := range running {
			err = errors.Join(err, finish(p))
		}
	}()

	for run := range o.Runs {
		for _, p := range peers {
			duration := o.Duration
			if row.held && p.isBraid() {
				if duration = o.Hold; run >= o.HeldRuns {
					continue
				}
			}
			if running[p] == nil {
				server, err := p.start(o.profilePrefix(row, p))
				if err != nil {
					return measured, fmt.Errorf("starting %s: %w", p, err)
				}
				running[p] = &trial{server: server}
			}
			s, err := running[p].sample(ctx, row.workOf(p), duration, o.Smoke)
			if err != nil {
				return measured, fmt.Errorf("%s on %s: %w%s", row.name, p, err, running[p].server.base().rig.Logs())
			}
			measured.samples[p] = append(measured.samples[p], s)
			fmt.Fprintf(os.Stderr, "%-18s %-13s %s\n", row.name, p, s.describe(row.metrics()))
			if !row.readOnly {
				if err := finish(p); err != nil {
					return measured, err
				}
			}
		}
	}
	return measured, nil
}

// smokeTests picks Braid in every row, and each other peer in enough rows to use all of its code.
func smokeTests(row row, p peer) bool {
	return p == braid || slices.Contains([]string{"proxy", "held-maxlen", "delivery", "xrange", "xappend-batch"}, row.name)
}

func (o options) profilePrefix(row row, p peer) string {
	if o.CPUProfile == "" {
		return ""
	}
	return filepath.Join(o.CPUProfile, row.name+"."+string(p)+".")
}

func (t *trial) sample(ctx context.Context, work workload, duration time.Duration, small bool) (s sample, err error) {
	servers := t.server.base()
	if t.job == nil {
		if t.job, err = work(t.server, small); err != nil {
			return s, err
		}
	}
	if !t.job.cold {
		warmUp, err := t.job.run(ctx, load.Limit{Duration: min(duration/10, time.Second)})
		if err != nil {
			return s, err
		}
		t.ops += warmUp.Ops
	}
	limit := load.Limit{Duration: duration}
	if t.job.bytesPerOp > 0 {
		room, err := servers.room()
		if err != nil {
			return s, err
		}
		const overheadBytes = 32
		limit.Ops = max(1, room/int64(t.job.bytesPerOp+overheadBytes))
	}
	if err := servers.settle(); err != nil {
		return s, err
	}

	serverBefore, loadBefore, err := servers.cpu()
	if err != nil {
		return s, err
	}
	if s.Outcome, err = t.job.run(ctx, limit); err != nil {
		return s, err
	}
	serverAfter, loadAfter, err := servers.cpu()
	s.serverCPU, s.loadCPU = serverAfter-serverBefore, loadAfter-loadBefore
	s.cutShort = limit.Ops > 0 && s.Elapsed < duration
	if t.ops += s.Ops; err == nil && t.job.check != nil {
		err = t.job.check(t.ops)
	}
	return s, errors.Join(err, ctx.Err())
}

// room is how many bytes of data a run may add. Each is stored three times, and for a while twice that.
func (s *servers) room() (int64, error) {
	free, err := rig.FreeDiskBytes(s.rig.Dir)
	if s.inMemory {
		return min(free/6, 2<<30), err
	}
	return free / 6, err
}

// cpu returns the time used so far by the servers, and by this process.
func (s *servers) cpu() (ofServers, ofLoad time.Duration, err error) {
	for _, process := range s.processes {
		usage, err := process.Usage()
		if err != nil {
			return 0, 0, errors.Join(process.Alive(), err)
		}
		ofServers += usage.CPU
	}
	var own syscall.Rusage
	err = syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	return ofServers, time.Duration(own.Utime.Nano() + own.Stime.Nano()), err
}

func expect(what string, got, want int64) error {
	if got != want {
		return fmt.Errorf("%s is %d, not %d", what, got, want)
	}
	return nil
}
