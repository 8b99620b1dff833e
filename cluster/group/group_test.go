package group

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func bothLogs(t *testing.T, test func(t *testing.T, option func(*rig))) {
	t.Parallel()
	for name, option := range map[string]func(*rig){"segments": func(*rig) {}, "small": small} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, option)
		})
	}
}

func TestReplicatesFailsOverAndRestarts(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 3, option)
		first := r.leader()
		first.propose(10, 100)
		if err := r.others(first)[0].Propose(command(0)); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("a follower answered a proposal with %v", err)
		}
		first.kill()
		second := r.leader()
		second.propose(10, 100)
		must(t, second.Snapshot())
		second.propose(10, 100)
		first.start()
		r.settle()
		if got := first.Stats().Installs; got != 1 {
			t.Fatalf("%d installs", got)
		}
		for _, n := range r.nodes {
			n.kill()
		}
		for _, n := range r.nodes {
			n.start()
		}
		if got := len(r.settle().Serials); got != 30 {
			t.Fatalf("%d of 30 commands survived", got)
		}
	})
}

func TestOneReplicaIsAGroup(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 1, option)
		n := r.leader()
		n.propose(3, 0)
		if n.Remove(n.self) == nil {
			t.Fatal("removed the only voter")
		}
		n.kill()
		n.start()
		if got := len(r.settle().Serials); got != 3 {
			t.Fatalf("%d of 3 commands survived", got)
		}
	})
}

// An election's own entry never reaches the machine.
func TestIdleReplicasCatchUpAfterAnElection(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	old := r.leader()
	old.propose(3, 0)
	old.kill()
	r.leader()
	for range 2 { // the second time it has the whole log, and only has to hear of the commit
		old.start()
		for _, n := range r.nodes {
			eventually(t, "it has caught up", func() bool { return n.Stats().CaughtUp })
		}
		if got := len(old.machine.read().Serials); got != 3 {
			t.Fatalf("caught up with %d of 3 commands", got)
		}
		r.settle()
		old.kill()
	}
}

func TestIdleGroupSendsOnlyHeartbeats(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	leader.propose(1, 0)
	r.settle()
	var appends, heartbeats atomic.Int64
	time.Sleep(4 * commitDelay)
	r.wire(leader, r.others(leader)[0]).setTamper(func(data []byte, back bool) bool {
		if request, err := decodeRequest(data[min(4, len(data)):]); err == nil && !back {
			map[bool]*atomic.Int64{true: &heartbeats, false: &appends}[request.kind == kindHeartbeat].Add(1)
		}
		return true
	})
	eventually(t, "heartbeats are sent", func() bool { return heartbeats.Load() >= 5 })
	if got := appends.Load(); got > 1 {
		t.Fatalf("%d appends beside 5 heartbeats", got)
	}
}

func TestLeaderKnowsItsFollowers(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	skewed, down := r.others(leader)[0], r.others(leader)[1]
	leader.propose(1, 0)
	r.settle()
	skewed.skew.Store(int64(-time.Hour))
	down.kill()
	view := func(n *node) Replica {
		members := leader.Members()
		return members[slices.IndexFunc(members, func(m Replica) bool { return m.Member == n.self })]
	}
	eventually(t, "it sees the skew", func() bool { return (view(skewed).ClockOffset + time.Hour).Abs() < 100*time.Millisecond })
	eventually(t, "it misses a follower", func() bool { return !view(down).CaughtUp })
	if got := view(skewed); !got.Voter || got.MatchIndex != leader.Stats().LastIndex {
		t.Fatalf("%+v", got)
	}
	if got := len(skewed.Members()); got != 3 {
		t.Fatalf("a follower knows %d members", got)
	}
	absent := Member{Node: "z", Incarnation: 1}
	must(t, leader.AddLearner(absent))
	if leader.Promote(absent) == nil || leader.Transfer(absent) == nil || leader.Transfer(down.self) == nil {
		t.Fatal("relied on a replica that does not answer")
	}
}

func TestLargeEntry(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, func(r *rig) { r.direct, r.tuning.writeStall = true, patience })
	leader := r.leader()
	leader.propose(1, 65<<20)
	leader.propose(1, 0)
	if got := len(r.settle().Serials); got != 2 {
		t.Fatalf("%d of 2 commands", got)
	}
	if err := leader.Propose(make([]byte, MaxEntryBytes+1)); err == nil || errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("an entry over the limit got %v", err)
	}
}

func TestSlowMachineHoldsAppendsBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	slow := r.others(leader)[0]
	slow.machine.gate.shut()
	leader.propose(24, 1<<20)
	time.Sleep(10 * commitDelay)
	if got := slow.log.store.BytesAfter(slow.applied.Load()); got > maxUnappliedBytes+3*maxAppendBytes {
		t.Fatalf("a follower whose machine is stuck took %d bytes", got)
	}
	slow.machine.gate.open()
	r.settle()
}

func TestAFewSlowEntriesAreALongBacklog(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	slow := r.others(leader)[0]
	slow.machine.delay.Store(int64(maxUnappliedTime / 10))
	leader.propose(20, 0)
	r.settle()
	slow.machine.delay.Store(0)
	applied := slow.applied.Load()
	if slow.trailsFar(applied + 30) {
		t.Error("an idle machine holds appends back")
	}

	slow.machine.gate.shut()
	leader.propose(1, 0)
	eventually(t, "the machine is stuck", slow.applying.running)
	if few, many := slow.trailsFar(applied+5), slow.trailsFar(applied+30); few || !many {
		t.Errorf("5 entries are too many: %v; 30 are: %v", few, many)
	}
	slow.machine.gate.open()
	r.settle()
}

func TestRecoverMakesASurvivorTheOnlyVoter(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 3, option)
		r.leader().propose(5, 0)
		r.settle()
		survivor := r.others(r.leader())[0]
		for _, n := range r.nodes {
			n.kill()
		}
		must(t, Recover(survivor.storage(), survivor.self, survivor.self))
		survivor.start()
		r.leader().propose(1, 0)
		if got := len(r.settle().Serials); got != 6 || len(survivor.Members()) != 1 {
			t.Fatalf("%d of 6 commands, and members %+v", got, survivor.Members())
		}
	})
}
