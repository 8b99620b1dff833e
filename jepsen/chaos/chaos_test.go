//go:build heavy

package chaos

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/report"
	"braid/jepsen/rig"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func broke(r *report.Report, rule check.Rule) bool {
	return slices.ContainsFunc(r.Violations, func(v check.Violation) bool { return v.Rule == rule })
}

func TestBraidSurvivesRandomFaults(t *testing.T) {
	options := Options{Namespaces: true, Seed: rand.Uint64N(1e9)}
	schedule := Schedule{Faults: Faults, Count: 1000, Hold: DefaultHold(options)}
	if testing.Short() {
		// The same faults on every machine and at any speed, so that a failure comes of a change. Full runs explore.
		options.Seed, schedule.Count = 1, 4*len(Faults)
	}
	c := ForTest(t, options)
	c.StartWorkload()
	must(0, c.Torment(t.Context(), schedule))
	r := c.MustPass(t)
	b := r.Beyond
	if r.Struck() < schedule.Count || r.Appended < 1000 || min(b.Won, b.Conflicts, b.Acked, b.Dead, b.Appeared, b.Cancelled) < 20 {
		t.Error("too little happened")
	}
}

func TestRedisClusterPassesWithoutFaults(t *testing.T) {
	c := ForTest(t, Options{Redis: true, Pause: 2 * time.Millisecond})
	for _, n := range c.Nodes { // or a stall of the machine would be a fault
		must(n.Call(rig.Patience, "CONFIG", "SET", "cluster-node-timeout", "60000"))
	}
	c.StartWorkload()
	for range 350 { // each adds three entries or more
		must(0, c.AwaitWrites())
	}
	if r := c.MustPass(t); r.Appended < 1000 {
		t.Error("too little happened")
	}
}

func TestRedisClusterLosesWrites(t *testing.T) {
	c := ForTest(t, Options{Redis: true, Namespaces: true})
	c.StartWorkload()
	must(0, c.AwaitWrites())
	key := c.Keys()[0]
	master := must(c.Leader(key))
	must(c.Inject(Partition, master))
	for must(c.Leader(key)) == master {
		time.Sleep(100 * time.Millisecond)
	}
	if r := must(c.Check()); r.Lost() == 0 {
		t.Error(r.Summary())
	}
}

// A disk that only pretends to sync plants the bug of acknowledging before fsync.
func TestPowerLossExposesAMissingSync(t *testing.T) {
	c := ForTest(t, Options{})
	c.StartWorkload()
	must(0, c.AwaitWrites())
	for _, n := range c.Nodes {
		must(c.Inject(DiskRule(Rule{Pattern: `^sync shard-\d+/raft/`, Effect: Lie}), n))
	}
	must(0, c.AwaitWrites())
	must(c.Inject(Fault{"power-loss", strikesAll, func(i *Injection) error { return cutPower(i, false) }}, c.Nodes[0]))
	if r := must(c.Check()); r.Lost() == 0 {
		t.Error(r.Summary())
	}
}

func TestAnUnexplainedExitIsAViolation(t *testing.T) {
	c := ForTest(t, Options{})
	must(0, c.Nodes[0].Signal(syscall.SIGABRT))
	<-c.Nodes[0].Exited()
	if r := must(c.Check()); len(r.Violations) != 1 || !broke(r, check.StaysUp) {
		t.Error(r.Violations)
	}
}

func TestAClusterThatCannotHealIsAViolation(t *testing.T) {
	c := ForTest(t, Options{})
	c.patience = 3 * time.Second
	must(0, errors.Join(c.Nodes[0].Wipe(), c.Nodes[1].Wipe()))
	if r := must(c.Check()); !broke(r, check.Heals) {
		t.Error(r.Violations)
	}
}
