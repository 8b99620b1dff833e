package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

const (
	maxResidentBytes = 512 << 20
	maxStall         = 250 * time.Millisecond

	findingFormat = "| %-7s | %-68s | %12s | %-18s | %-6s |\n"
)

// A trial is one run's cluster, and its findings.
type trial struct {
	name    string
	shrink  int
	out     io.Writer
	rig     *rig.Rig
	cluster *rig.Cluster
	missed  []string

	mu           sync.Mutex
	conns        []io.Closer
	watching     sync.WaitGroup
	peakResident int64
}

func (r run) try(shrink int, out io.Writer) error {
	t := &trial{name: r.name, shrink: shrink, out: out}
	var err error
	if t.rig, err = rig.New(); err != nil {
		return err
	}
	if t.cluster, err = t.rig.StartCluster(rig.Options{}); err == nil {
		for _, node := range t.cluster.Nodes {
			t.watchMemory(node.Process)
		}
		err = r.do(t)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w%s", r.name, err, t.rig.Logs())
	}
	for _, conn := range t.conns {
		_ = conn.Close()
	}
	err = errors.Join(err, t.rig.Close())
	t.watching.Wait()
	t.check("peak resident memory of a node", humanize.IBytes(uint64(t.peakResident)), "at most 512 MiB", t.peakResident <= maxResidentBytes)
	if len(t.missed) > 0 {
		err = errors.Join(err, fmt.Errorf("%s missed its bounds: %s", r.name, strings.Join(t.missed, "; ")))
	}
	return err
}

func (t *trial) watchMemory(process *rig.Process) {
	t.watching.Go(func() {
		for ; process.Running(); time.Sleep(50 * time.Millisecond) {
			if usage, err := process.Usage(); err == nil { // it fails once the process has ended
				t.mu.Lock()
				t.peakResident = max(t.peakResident, usage.ResidentBytes)
				t.mu.Unlock()
			}
		}
	})
}

// note prints a figure that has no bound.
func (t *trial) note(figure, measured string) {
	_, _ = fmt.Fprintf(t.out, findingFormat, t.name, figure, measured, "", "")
}

func (t *trial) check(figure, measured, bound string, holds bool) {
	result := "met"
	if !holds {
		result, t.missed = "MISSED", append(t.missed, figure)
	}
	_, _ = fmt.Fprintf(t.out, findingFormat, t.name, figure, measured, bound, result)
}

func (t *trial) checkTime(figure string, measured, bound time.Duration) {
	t.check(figure, measured.Round(time.Millisecond).String(), "at most "+bound.String(), measured <= bound)
}

func (t *trial) checkShare(figure string, part, whole, least float64) {
	t.check(figure, percent(part/whole), "at least "+percent(least), part/whole >= least)
}

func percent(share float64) string    { return fmt.Sprintf("%.1f%%", 100*share) }
func comma[T int | int64](n T) string { return humanize.Comma(int64(n)) }
func perSecond(o load.Outcome) string { return comma(int(o.Rate())) + "/s" }
func (t *trial) size(n int) int       { return max(1, n/t.shrink) }
func (t *trial) proxyAddr() string    { return t.cluster.Nodes[0].ProxyAddr() }
func (t *trial) keep(conn io.Closer)  { t.mu.Lock(); t.conns = append(t.conns, conn); t.mu.Unlock() }

func (t *trial) span(d time.Duration) time.Duration {
	return max(time.Second, d/time.Duration(t.shrink))
}

// call runs a command, given as words, through a proxy port.
func (t *trial) call(format string, args ...any) (rig.Reply, error) {
	return rig.Call(t.proxyAddr(), strings.Fields(fmt.Sprintf(format, args...))...)
}

// expect runs a command whose reply must be the integer want.
func (t *trial) expect(want int, command string) error {
	reply, err := t.call("%s", command)
	if err == nil && (reply.Kind != rig.Integer || reply.Int() != int64(want)) {
		return fmt.Errorf("%s: got %v, want %d", command, reply, want)
	}
	return err
}

// dial connects to the leader of a key.
func (t *trial) dial(key string) (*load.Conn, error) {
	leader, err := t.cluster.Leader(key)
	if err != nil {
		return nil, err
	}
	return t.dialAddr(leader.Addr())
}

func (t *trial) dialAddr(addr string) (*load.Conn, error) {
	conn, err := load.Dial(addr)
	if err == nil {
		t.keep(conn)
	}
	return conn, err
}

// steps makes a step for each key, on a connection of its own to the key's leader.
func (t *trial) steps(keys []string, step func(conn *load.Conn, key string) load.Step) ([]load.Step, error) {
	var steps []load.Step
	for _, key := range keys {
		conn, err := t.dial(key)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step(conn, key))
	}
	return steps, nil
}

// appending makes steps that append pipelines of n usual entries.
func appending(n int, options ...string) func(*load.Conn, string) load.Step {
	return func(conn *load.Conn, key string) load.Step {
		appender := load.NewAppender(conn, []string{key}, load.Usual.Entry, options...)
		return func() (int, error) { return n, appender.Append(n) }
	}
}

func appendingCapped(n int) func(*load.Conn, string) load.Step {
	return appending(n, "MAXLEN", "~", strconv.Itoa(load.Usual.MaxLen))
}

// laneKeys names one key in each lane, and shardKeys one in each of the three shards.
func laneKeys(prefix string) []string { return slices.Concat(load.Keys(prefix, load.Lanes)...) }

func shardKeys(prefix string) []string {
	keys := laneKeys(prefix)
	return []string{keys[0], keys[load.Lanes/3], keys[2*load.Lanes/3]}
}

// during drives the steps for as long as do takes.
func during(steps []load.Step, do func() error) (load.Outcome, error) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		defer stop()
		done <- do()
	}()
	outcome, err := load.Drive(ctx, steps, load.Limit{})
	return outcome, errors.Join(err, <-done)
}
