package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"braid/internal/wake"
)

// tenure is one term of leading.
type tenure struct {
	instance *instance
	term     uint64
	opening  uint64 // the index of its first entry
	began    time.Time
	ctx      context.Context
	cancel   context.CancelFunc

	proposals   atomic.Int64 // in flight
	handingOver atomic.Bool
	partner     atomic.Pointer[follower]
	quickest    atomic.Pointer[follower] // the last to complete a confirmation

	mu        sync.Mutex
	followers map[Member]*follower
}

func (in *instance) newTenure() *tenure {
	t := &tenure{
		instance: in, term: in.raft.CurrentTerm(), opening: in.group.log.lastPosition().Index + 1,
		began: time.Now(), followers: map[Member]*follower{},
	}
	t.ctx, t.cancel = context.WithCancel(in.ctx)
	t.reconfigure()
	return t
}

// committed returns the commit index, or 0 while that may be short of an earlier
// leader's. The tenure is checked last, since afterwards the index is another's.
func (t *tenure) committed() uint64 {
	if commit := t.instance.raft.CommitIndex(); commit >= t.opening && t.ctx.Err() == nil {
		return commit
	}
	return 0
}

// reconfigure keeps one follower for every other member.
func (t *tenure) reconfigure() {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.instance.group
	latest := g.log.latest()
	t.partner.Store(nil)
	for member, f := range t.followers {
		if !latest.has(member) {
			f.cancel()
			delete(t.followers, member)
		}
	}
	for _, s := range latest.Seats {
		if s.Member != g.config.Self && t.followers[s.Member] == nil {
			t.followers[s.Member] = t.newFollower(s.Member)
		}
	}
}

// follower returns nil for one that is not a member.
func (t *tenure) follower(m Member) *follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followers[m]
}

func (t *tenure) each(visit func(*follower)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.followers {
		visit(f)
	}
}

func (t *tenure) wakeAppenders() { t.each(func(f *follower) { wake.Poke(f.wakeAppender) }) }
