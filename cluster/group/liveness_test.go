package group

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestReturningFollowerIsUsedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	b, c := r.others(leader)[0], r.others(leader)[1]
	c.kill()
	leader.propose(3, 0)
	time.Sleep(12 * time.Second) // Raft's backoff would now sleep until 20 s
	c.start()
	b.kill()
	began := time.Now()
	eventually(t, "a write commits", func() bool { return leader.Propose(command(0)) == nil || c.Propose(command(0)) == nil })
	if took := time.Since(began); took > 4*time.Second {
		t.Fatalf("the write took %v", took)
	}
}

func TestFirstLeaderFollowsTheGroupID(t *testing.T) {
	t.Parallel()
	for id := range ID(3) {
		r := newRig(t, 3, noTimeouts, func(r *rig) { r.id = id })
		if leader := r.leader(); leader != r.nodes[id] {
			t.Fatalf("%s leads group %d", leader.self, id)
		}
		r.close()
	}
}

func TestSlowFollowerDisksDeposeNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.settle()
	leader := r.leader()
	for _, n := range r.others(leader) {
		n.logGate.shut()
	}
	result := make(chan error, 1)
	go func() { result <- leader.Propose(command(0)) }()
	r.stable(leader, 3*r.tuning.electionTimeout())
	must(t, leader.confirm(leader.State().Term, patience))
	if len(result) > 0 {
		t.Fatalf("answered %v before a majority had synced", <-result)
	}
	for _, n := range r.others(leader) {
		n.logGate.open()
	}
	must(t, <-result)
}

func TestKilledLeaderIsReplacedAtOnceByTheFollowerThatIsAhead(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, noTimeouts)
	r.settle()
	old := r.leader()
	behind, ahead := r.others(old)[0], r.others(old)[1]
	r.wire(old, behind).setTamper(func(data []byte, _ bool) bool { return len(data) < 1000 })
	old.propose(1, 2000)
	old.kill()
	if r.leader() != ahead {
		t.Fatal("elected the follower that is behind")
	}
	ahead.propose(1, 0)
}

func TestOnlyALaterAnswerClearsASuspectedLeader(t *testing.T) {
	now := time.Now()
	news := leaderNews{at: now.Add(-time.Second), suspectedAt: now}
	for after, cleared := range map[time.Duration]bool{-time.Millisecond: false, time.Millisecond: true} {
		if judged := news.after(opinion{reply: reply{leading: true}, asked: now.Add(after)}); judged.suspectedAt.IsZero() != cleared {
			t.Errorf("asked %v after a connection ended: %+v", after, judged)
		}
	}
}

func TestSilentLeaderIsReplacedWithoutRaftsTimers(t *testing.T) {
	t.Parallel()
	if silenceLimit >= raftTimeout {
		t.Fatal("Raft's timers would come first")
	}
	r := newRig(t, 3)
	r.settle()
	old := r.leader()
	for _, n := range r.others(old) {
		library := n.instance.Load().raft
		config := library.ReloadableConfig()
		config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
		must(t, library.ReloadConfig(config))
	}
	r.isolate(old)
	r.leader(r.others(old)...).propose(1, 0)
	eventually(t, "the old leader steps down", func() bool { return old.State().Leader == Member{} })
}

func TestResetConnectionsCauseNoElection(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	before := leader.State()
	l := r.startLoad(2, 100<<10, time.Millisecond, leader)
	for range 10 {
		l.advance(t, 3)
		for _, n := range r.others(leader) {
			r.wire(leader, n).reset() // in the middle of an append, as often as not
		}
	}
	l.check(r)
	if after := leader.State(); after != before {
		t.Fatalf("went from %+v to %+v", before, after)
	}
}

func TestOneBrokenLinkLeavesTheLeaderAlone(t *testing.T) {
	t.Parallel()
	for name, breakLink := range map[string]func(r *rig, leader, follower *node){
		"both ways":       func(r *rig, leader, follower *node) { r.sever(leader, follower) },
		"from the leader": func(r *rig, leader, follower *node) { r.cut(leader, follower) },
		"to the leader":   func(r *rig, leader, follower *node) { r.cut(follower, leader) },
		"isolated":        func(r *rig, _, follower *node) { r.isolate(follower) },
		"refused": func(r *rig, leader, follower *node) {
			for _, w := range []*wire{r.wire(leader, follower), r.wire(follower, leader)} {
				_ = w.listener.Close()
				w.reset()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 3)
			r.settle()
			leader := r.leader()
			follower, term := r.others(leader)[0], leader.State().Term
			breakLink(r, leader, follower)
			r.stable(leader, 3*r.tuning.electionTimeout())
			if state := follower.State(); state.Term != term || name != "to the leader" && state.Leader != (Member{}) {
				t.Fatalf("the follower is at %+v in term %d", state, term)
			}
			leader.propose(1, 0)
			r.heal()
			r.stable(leader, raftTimeout/2)
		})
	}
}

func TestTransferUnderLoadLeavesNothingInDoubt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, noTimeouts)
	l := r.startLoad(2, 100, time.Millisecond, r.nodes...)
	for range 3 {
		l.advance(t, 10)
		from := r.leader()
		to := r.others(from)[0]
		eventually(t, "the transfer succeeds", func() bool { return from.Transfer(to.self) == nil })
	}
	l.check(r)
	if applied := len(r.settle().Serials); applied != l.count() {
		t.Fatalf("%d commands were applied, and %d acknowledged", applied, l.count())
	}
}

func TestFailedTransfersDoNotBlockWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.settle()
	leader := r.leader()
	stuck, other := r.others(leader)[0], r.others(leader)[1]
	stuck.logGate.shut()
	leader.propose(1, 0)
	for range 2 {
		if leader.Transfer(stuck.self) == nil {
			t.Fatal("handed over to a replica that lacks an entry")
		}
	}
	leader.propose(1, 0)
	eventually(t, "it is deposed", func() bool { return leader.Transfer(other.self) == nil || other.State().Leading })
	eventually(t, "it is elected again", func() bool { return other.Transfer(leader.self) == nil || leader.State().Leading })
	leader.propose(1, 0)
}

func TestLeaderThatRemovesItselfIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	old := r.leader()
	must(t, old.Remove(old.self))
	r.leader(r.others(old)...).propose(1, 0)
}

func TestHungDiskCostsTheLeadAndThenTheReplica(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	old := r.leader()
	old.logGate.shut()
	result := make(chan error, 1)
	go func() { result <- old.Propose(command(0)) }()
	leader := r.leader(r.others(old)...)
	if len(old.failures) > 0 {
		t.Fatal("no other replica led until the hung one had failed")
	}
	leader.propose(1, 0)
	eventually(t, "it points to its successor", func() bool { return old.State().Leader == leader.self })
	old.writing.start(-r.tuning.writeTimeout) // as if that time had passed
	if err := old.failure(); !strings.Contains(err.Error(), ".seg") || errors.Is(err, ErrDamaged) {
		t.Fatalf("failed with %v", err)
	}
	if err := <-result; !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("the write got %v", err)
	}
	old.Stop()
}

func TestHungMachineCostsTheLead(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, func(r *rig) { r.tuning.applyStall = 100 * time.Millisecond })
	old := r.leader()
	old.machine.gate.shut()
	go func() { _ = old.Propose(command(0)) }()
	r.leader(r.others(old)...)
	// It would win a tie, and fall silent again.
	r.isolate(old)
	eventually(t, "it knows no leader", func() bool { return old.State().Leader == Member{} })
	time.Sleep(2*electionTime + r.tuning.voteSlack)
	if old.status(true).leaderless {
		t.Fatal("it offers to stand")
	}
}

func TestStopAnswersEveryProposal(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	// These commit, and queue up for the machine, where Raft forgets them.
	leader.machine.gate.shut()
	const proposals = 20
	var answered atomic.Int64
	for range proposals {
		before := leader.commitIndex()
		go func() {
			if err := leader.Propose(command(0)); err == nil || errors.Is(err, ErrOutcomeUnknown) {
				answered.Add(1)
			}
		}()
		eventually(t, "it commits", func() bool { return leader.commitIndex() > before })
	}
	leader.halt()
	<-leader.instance.Load().done
	leader.machine.gate.open()
	leader.Stop()
	eventually(t, "every proposal is answered", func() bool { return answered.Load() == proposals })
	if err := leader.Propose(command(0)); !errors.Is(err, ErrStopped) {
		t.Fatalf("a proposal after Stop got %v", err)
	}
	// Its node is still up, and tells the others that the replica is not.
	r.leader(r.others(leader)...).propose(1, 0)
}

func TestVoterThatMissedAPromotionElectsThePromoted(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	promoted := r.addLearner()
	r.settle()
	old := r.leader()
	behind := r.others(old)[0]
	behind.logGate.shut()
	eventually(t, "the promotion commits", func() bool { return old.Promote(promoted.self) == nil })
	behind.kill()
	old.kill()
	behind.start()
	r.leader(behind, promoted).propose(1, 0)
}
