package group

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"braid/transport/peer"
)

func TestLogsAgreeAfterPartitionsUnderLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, noSlack)
	random := rand.New(rand.NewPCG(1, 2))
	l := r.startLoad(3, 64, 2*time.Millisecond, r.nodes...)
	for range 4 {
		leader := r.leader()
		l.advance(t, 20)
		r.isolate(leader)
		r.leader(r.others(leader)...)
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		r.heal()
	}
	l.check(r)
	first := r.nodes[0]
	for index, last := uint64(1), r.settle().Applied; index <= last; index++ {
		var want, got raft.Log
		must(t, first.log.store.GetLog(index, &want))
		for _, n := range r.others(first) {
			must(t, n.log.store.GetLog(index, &got))
			if got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
				t.Fatalf("entry %d differs: %+v and %+v", index, want, got)
			}
		}
	}
}

// The replies that are released were made while the old leader still led.
func TestConfirmIgnoresRepliesFromBeforeTheCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.settle()
	old := r.leader()
	term, others := old.State().Term, r.others(old)
	for _, n := range others {
		r.wire(old, n).back.shut()
		r.wire(n, old).there.shut()
	}
	if old.confirm(term, 50*time.Millisecond) == nil {
		t.Fatal("confirmed without a reply")
	}
	if !others[0].campaign(term) {
		t.Fatal("no election began")
	}
	r.leader(others...).propose(1, 0)
	result := make(chan error)
	go func() { result <- old.confirm(term, time.Second) }()
	time.Sleep(4 * hedgeDelay)
	for _, n := range others {
		r.wire(old, n).back.open()
	}
	if <-result == nil {
		t.Fatal("a deposed leader was confirmed")
	}
}

func TestConfirmDoesNotCountLearners(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	voters := r.nodes
	r.addLearner()
	r.settle()
	leader := r.leader()
	term := leader.State().Term
	for _, n := range voters {
		if n != leader {
			r.sever(leader, n)
		}
	}
	if leader.confirm(term, 200*time.Millisecond) == nil {
		t.Fatal("a learner made up the majority")
	}
}

func TestConfirmNeedsOnlyAMajority(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	term := leader.State().Term
	for _, n := range r.others(leader) {
		r.sever(leader, n)
		must(t, leader.confirm(term, patience))
		r.heal()
	}
	if err := leader.confirm(term+1, patience); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("another term gave %v", err)
	}
}

// Raft writes the term, the term of the vote and the candidate, in that order.
func TestCrashWithinAVoteLetsNoStaleCandidateWin(t *testing.T) {
	t.Parallel()
	for writes := range 4 {
		r := newRig(t, 3)
		stale := r.leader()
		stale.propose(3, 0)
		r.settle()
		voter, fresh := r.others(stale)[0], r.others(stale)[1]
		fresh.kill()
		stale.Stop()
		term := voter.State().Term + 10
		last := voter.log.lastPosition()
		if !stale.puppet(voter).send(request{kind: kindForcedVote, term: term, at: last}).ok {
			t.Fatal("a candidate with the whole log was refused")
		}

		voter.instance.Load().stop()
		store := &raftVotes{Group: voter.Group}
		for _, write := range []func() error{
			func() error { return store.SetUint64([]byte(currentTermKey), term+1) },
			func() error { return store.SetUint64([]byte(voteTermKey), term+1) },
			func() error { return store.Set([]byte("LastVoteCand"), []byte(fresh.self.address())) },
		}[:writes] {
			must(t, write())
		}
		voter.kill()
		voter.start()
		if stale.puppet(voter).send(request{kind: kindForcedVote, term: term + 1, at: position{1, 1}}).ok {
			t.Fatalf("after %d writes, a candidate without the log got the vote", writes)
		}
		if granted := stale.puppet(voter).send(request{kind: kindForcedVote, term: term + 1, at: last}).ok; granted != (writes < 3) {
			t.Fatalf("after %d writes, a second vote in the term was granted: %v", writes, granted)
		}
		r.close()
	}
}

// loneFollower returns a replica that hears only from a puppet, and a term for that to lead.
func loneFollower(r *rig) (follower *node, leader puppet, term uint64) {
	r.settle()
	follower = r.others(r.leader())[0]
	others := r.others(follower)
	r.isolate(follower)
	others[1].kill()
	leader = others[0].puppet(follower)
	r.heal()
	return follower, leader, follower.State().Term + 10
}

func TestEmptyAppendCommitsNoStaleEntry(t *testing.T) {
	t.Parallel()
	follower, leader, term := loneFollower(newRig(t, 3))
	shared := follower.log.lastPosition()
	if !leader.send(request{kind: kindAppend, term: term, at: shared, commit: shared.Index, entries: commands(shared, term, 2)}).ok {
		t.Fatal("the append was refused")
	}
	// The next leader has committed other entries at those indexes.
	answer := leader.send(request{kind: kindAppend, term: term + 1, at: shared, commit: shared.Index + 2})
	if !answer.ok || answer.commit != shared.Index {
		t.Fatalf("%+v after the shared entry %+v", answer, shared)
	}
	entries := commands(shared, term+1, 2)
	leader.send(request{kind: kindAppend, term: term + 1, at: shared, commit: shared.Index + 2, entries: entries})
	eventually(t, "the entries apply", func() bool { return follower.machine.AppliedIndex() == shared.Index+2 })
	if got := follower.machine.read().Serials[0]; got != order.Uint64(entries[0].Data) {
		t.Fatalf("applied the stale command %d", got)
	}
}

func TestWipedReplicaDoesNotCountAsItsOldSelf(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	a := r.leader()
	b, c := r.others(a)[0], r.others(a)[1]
	c.kill()
	a.propose(5, 0)
	a.kill()
	b.kill()
	forgotten := b.self
	b.wipe()
	b.self.Incarnation++
	must(t, Create(b.storage(), b.self, nil))
	b.start()
	c.start()
	if _, err := c.newLink(forgotten).call(context.Background(), &request{}, patience); !errors.Is(err, peer.ErrGone) {
		t.Fatalf("a call to the old incarnation gave %v", err)
	}
	for end := time.Now().Add(3 * r.tuning.electionTimeout()); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if b.State().Leading || c.State().Leading {
			t.Fatal("elected a leader that lacks committed entries")
		}
	}

	a.start()
	leader := r.leader()
	must(t, leader.Remove(forgotten))
	must(t, leader.AddLearner(b.self))
	eventually(t, "it is promoted", func() bool { return r.leader().Promote(b.self) == nil })
	r.settle()
	a.kill()
	if got := len(r.settle().Serials); got != 5 {
		t.Fatalf("%d of 5 commands survived", got)
	}
}

func TestChangeDecidedOnAnOldConfigurationIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	b, c := r.others(leader)[0], r.others(leader)[1]
	err := leader.changeMembers(func(current *tenure, old configuration) (raft.Future, error) {
		must(t, leader.Remove(b.self))
		return current.instance.raft.RemoveServer(c.self.serverID(), old.Index, patience), nil
	})
	if members := leader.Members(); err == nil || len(members) != 2 {
		t.Fatalf("two changes of one configuration gave %v and %+v", err, members)
	}
}

func TestIsolatedLeaderChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	old := r.leader()
	others := r.others(old)
	r.isolate(old)
	if old.Remove(others[0].self) == nil {
		t.Fatal("removed a member without a majority")
	}
	r.leader(others...).propose(1, 0)
	r.heal()
	r.settle()
	if got := len(old.Members()); got != 3 {
		t.Fatalf("%d members after the change was overruled", got)
	}
}

func TestEntrySentEarlyIsNotAcknowledgedBeforeTheLeaderHasSynced(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, func(r *rig) { r.tuning.writeStall = patience })
	r.settle()
	leader := r.leader()
	leader.propose(1, 0)
	follower, last := r.others(leader)[0], leader.Stats().LastIndex
	leader.logGate.shut()
	result := make(chan error, 1)
	go func() { result <- leader.Propose(command(0)) }()
	eventually(t, "the follower has it", func() bool { return follower.Stats().LastIndex > last })
	time.Sleep(5 * commitDelay)
	if len(result) > 0 || leader.commitIndex() > last || follower.commitIndex() > last {
		t.Fatal("it committed on one disk of two")
	}
	leader.logGate.open()
	must(t, <-result)
}

type failedFuture struct {
	ShutdownCh chan struct{}
	err        error
}

func (f *failedFuture) Error() error { return f.err }

// A replica that stops after it has sent an entry early answers Raft's write with ErrStopped.
func TestEntryThatRaftTookIsNeverReportedAsRefused(t *testing.T) {
	t.Parallel()
	err := new(instance).await(&failedFuture{err: ErrStopped})
	if !errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrStopped) {
		t.Fatalf("got %v, and only ErrOutcomeUnknown should match it", err)
	}
}
