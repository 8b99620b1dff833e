package group

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
)

const (
	// changeTimeout is how long a change of members waits for the one before it.
	changeTimeout = 2 * time.Second
	// drainTimeout is how long a handover holds writes back for its target to catch up.
	drainTimeout = 500 * time.Millisecond
)

// reconfigured follows a change to the latest configuration.
func (g *Group) reconfigured() {
	if t := g.tenure.Load(); t != nil {
		t.reconfigure()
	}
	g.update(g.dropLinks)
	wake.Poke(g.alert)
	g.announce()
}

// Members returns the latest configuration. It never waits for the disk.
func (g *Group) Members() []Replica {
	t := g.tenure.Load()
	var replicas []Replica
	for _, s := range g.log.latest().Seats {
		r := Replica{Member: s.Member, Voter: s.Voter}
		switch {
		case t == nil:
		case s.Member == g.config.Self:
			r.MatchIndex, r.CaughtUp, r.LastContact = g.log.lastPosition().Index, true, time.Now()
		default:
			if f := t.follower(s.Member); f != nil {
				p := f.read()
				r.MatchIndex, r.CaughtUp, r.LastContact, r.ClockOffset = p.match, f.caughtUp(), p.contact, p.clockOffset
			}
		}
		replicas = append(replicas, r)
	}
	return replicas
}

// AddLearner adds a member that gets the log and has no vote. One that is there already stays as it is.
func (g *Group) AddLearner(m Member) error {
	return g.changeMembers(func(t *tenure, c configuration) (raft.Future, error) {
		return t.instance.raft.AddNonvoter(m.serverID(), m.address(), c.Index, changeTimeout), nil
	})
}

// Promote gives a vote to a learner that has caught up.
func (g *Group) Promote(m Member) error {
	return g.changeMembers(func(t *tenure, c configuration) (raft.Future, error) {
		if f := t.follower(m); !c.isVoter(m) && (f == nil || !f.caughtUp()) {
			return nil, fmt.Errorf("%s is not a learner that has caught up", m)
		}
		return t.instance.raft.AddVoter(m.serverID(), m.address(), c.Index, changeTimeout), nil
	})
}

// Remove drops a member, which is not told.
func (g *Group) Remove(m Member) error {
	return g.changeMembers(func(t *tenure, c configuration) (raft.Future, error) {
		if voters := c.voters(); len(voters) == 1 && voters[0] == m {
			return nil, fmt.Errorf("%s is the only voter", m)
		}
		return t.instance.raft.RemoveServer(m.serverID(), c.Index, changeTimeout), nil
	})
}

// changeMembers returns once the change has committed. Raft refuses it if the
// configuration is no longer the one that it was decided on.
func (g *Group) changeMembers(change func(*tenure, configuration) (raft.Future, error)) error {
	t := g.tenure.Load()
	if t == nil {
		return g.notLeading()
	}
	future, err := change(t, g.log.latest())
	if err != nil {
		return err
	}
	return t.instance.await(future)
}

// Transfer hands leadership to a voter that has caught up, and returns once a
// new leader is known. Proposals in flight commit first; new ones get ErrNotLeader.
func (g *Group) Transfer(to Member) error {
	t := g.tenure.Load()
	if t == nil {
		return g.notLeading()
	}
	f := t.follower(to)
	if f == nil || !g.log.latest().isVoter(to) || !f.caughtUp() {
		return fmt.Errorf("%s is not another voter that has caught up", to)
	}
	if !t.handingOver.CompareAndSwap(false, true) {
		return ErrNotLeader
	}
	defer t.handingOver.Store(false)
	if !await(t.ctx, drainTimeout, func() bool { return t.proposals.Load() == 0 && f.read().match == g.log.lastPosition().Index }) {
		return fmt.Errorf("%s did not store the whole log in time", to)
	}
	// The request may have been acted on even if the call failed.
	answer, err := f.call(&request{kind: kindTakeOver, term: t.term, at: g.log.lastPosition()}, drainTimeout+g.tuning.slack)
	if err == nil && !answer.ok {
		return fmt.Errorf("%s declined to take over", to)
	}
	var state State
	await(g.ctx, g.tuning.electionTimeout(), func() bool {
		state = g.State()
		return state.Term > t.term && state.Leader != Member{} || err != nil && state.Leading
	})
	if state.Leader != to {
		return fmt.Errorf("%s did not take over", to)
	}
	return nil
}

// await polls for a condition that is expected within milliseconds.
func await(ctx context.Context, timeout time.Duration, done func() bool) bool {
	for end := time.Now().Add(timeout); !done(); {
		if time.Now().After(end) || !wake.Sleep(ctx, time.Millisecond) {
			return false
		}
	}
	return true
}
