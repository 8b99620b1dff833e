package group

import (
	"context"
	"slices"
	"time"
)

// hedgeDelay is how long a bare majority gets, before the other voters are asked too.
const hedgeDelay = 5 * time.Millisecond

// Confirm returns nil if no leader after that of term had been elected when the
// call began: it asks, after that moment, and a majority of the voters is still
// at term. Raft's own VerifyLeader counts older replies, and learners.
func (g *Group) Confirm(ctx context.Context, term uint64) error {
	t := g.tenure.Load()
	if t == nil || t.term != term {
		return g.notLeading()
	}
	voters := g.log.latest().voters()
	needed, quickest := majority(voters), t.quickest.Load()
	others := make([]*follower, 0, len(voters))
	for _, m := range voters {
		switch f := t.follower(m); {
		case m == g.config.Self:
			needed--
		case f == nil:
		case f == quickest:
			others = slices.Insert(others, 0, f)
		default:
			others = append(others, f)
		}
	}
	if needed > 0 {
		if err := t.gather(ctx, others, needed); err != nil {
			return err
		}
	}
	if state := g.State(); !state.Leading || state.Term != term {
		return g.notLeading()
	}
	return nil
}

func (t *tenure) gather(ctx context.Context, voters []*follower, needed int) error {
	agreed, over := make(chan *follower, len(voters)), make(chan struct{})
	defer close(over)
	ask := func(voters []*follower) {
		for _, f := range voters {
			go f.confirm(agreed, over)
		}
	}
	first := min(needed, len(voters))
	ask(voters[:first])
	hedge := time.NewTimer(hedgeDelay)
	defer hedge.Stop()
	for {
		select {
		case f := <-agreed:
			if needed--; needed == 0 {
				t.quickest.Store(f)
				return nil
			}
		case <-hedge.C:
			ask(voters[first:])
		case <-t.ctx.Done():
			return t.instance.group.notLeading()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// confirm asks until it has an answer. A call that is no longer needed runs to
// its end, since giving it up would cost its connection.
func (f *follower) confirm(agreed chan<- *follower, over <-chan struct{}) {
	select {
	case f.confirming <- struct{}{}:
	case <-over:
		return
	}
	defer func() { <-f.confirming }()
	for {
		answer, err := f.link.call(f.ctx, &request{kind: kindStatus}, callTimeout)
		if err == nil {
			if answer.term <= f.tenure.term {
				agreed <- f
			}
			return
		}
		select {
		case <-time.After(pollInterval):
		case <-over:
			return
		}
	}
}
