package group

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
)

// A reply that took longer than clockSampleTime says too little about the follower's clock.
const clockSampleTime = 500 * time.Millisecond

var errEntriesCut = errors.New("the entries have left the log")

// follower is a leader's end of replication to one replica. Raft calls it from
// two goroutines: one for heartbeats, and one for appends and installs.
type follower struct {
	group  *Group
	tenure *tenure
	member Member
	link   *link
	ctx    context.Context // ends with the tenure, or the membership
	cancel context.CancelFunc

	wakeAppender  chan struct{}
	wakeHeartbeat chan struct{}
	confirming    chan struct{} // holds a token while a confirmation is under way

	early     atomic.Pointer[earlyAppend]
	roundTrip atomic.Int64 // the recent average of an append

	mu sync.Mutex
	progress
}

type progress struct {
	match       uint64 // 0 until known
	commit      uint64 // as it last said, or 0 if it is in another term
	contact     time.Time
	lastBeat    time.Time // when the last heartbeat was due
	down        bool      // the last heartbeat failed
	caughtUpAt  time.Time // when it was last sent all that had committed
	clockOffset time.Duration
	// While it catches up from a checkpoint:
	installIndex    uint64
	checkpointBytes int64
}

func (t *tenure) newFollower(m Member) *follower {
	g := t.instance.group
	f := &follower{
		group: g, tenure: t, member: m, link: g.newLink(m),
		wakeAppender: make(chan struct{}, 1), wakeHeartbeat: make(chan struct{}, 1), confirming: make(chan struct{}, 1),
	}
	f.ctx, f.cancel = context.WithCancel(t.ctx)
	// The closed connections are also how it learns that the tenure is over.
	context.AfterFunc(f.ctx, f.link.retire)
	if g.tuning.slack > 0 {
		go f.keepPace()
	}
	return f
}

// keepPace sends heartbeats at the usual rate, since Raft spaces its own by its timeout.
func (f *follower) keepPace() {
	for wake.Sleep(f.ctx, raftTimeout/8) {
		_, _ = f.heartbeat() // fails only once f.ctx has ended
	}
}

func (f *follower) read() progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress
}

func (f *follower) change(edit func(*progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.progress)
}

func (p progress) present() bool { return !p.down && time.Since(p.contact) < presenceTime }

func (f *follower) caughtUp() bool {
	p := f.read()
	return p.present() && (p.match >= max(f.tenure.committed(), f.tenure.opening) || time.Since(p.caughtUpAt) < presenceTime)
}

// call notes what the reply says of the follower.
func (f *follower) call(r *request, timeout time.Duration) (reply, error) {
	sent := time.Now()
	answer, err := f.link.call(f.ctx, r, timeout)
	if err != nil {
		return reply{}, err
	}
	wall, now := f.group.config.Clock(), time.Now()
	if answer.ok && len(r.entries) > 0 {
		f.considerAsPartner(r.at.Index+uint64(len(r.entries)), now.Sub(sent))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contact, f.commit = now, answer.commit
	if answer.term > r.term {
		f.commit = 0
	}
	if now.Sub(sent) < clockSampleTime {
		f.clockOffset = time.Duration(int64(answer.clockNs) - wall.UnixNano())
	}
	if r.kind == kindAppend && answer.ok {
		f.match = max(f.match, r.at.Index+uint64(len(r.entries)))
		if r.commit > 0 && f.match >= r.commit {
			f.caughtUpAt, f.installIndex, f.checkpointBytes = sent, 0, 0
		}
	}
	return answer, nil
}

// heartbeat waits until the follower answers, and while this replica is stalled. Raft asks at
// random moments; the heartbeats of all groups leave together, unless one has missed its beat.
func (f *follower) heartbeat() (reply, error) {
	for wake.Await(f.ctx, f.wakeHeartbeat, min(wake.UntilBeat(heartbeatInterval), maxHeartbeatGap-time.Since(f.read().lastBeat))) {
		f.change(func(p *progress) { p.lastBeat = time.Now() })
		if f.group.stalled() {
			continue
		}
		answer, err := f.call(&request{kind: kindHeartbeat, term: f.tenure.term, keep: f.tenure.firstNeeded(false)}, callTimeout)
		if f.ctx.Err() == nil {
			f.noteReachable(err)
		}
		if err == nil {
			return answer, nil
		}
	}
	return reply{}, ErrNotLeader
}

func (f *follower) noteReachable(err error) {
	var before progress
	f.change(func(p *progress) { before, p.down = *p, err != nil })
	switch {
	case err != nil && !before.down:
		f.group.logger.Info("a replica is not answering", "replica", f.member, "error", err)
	case err == nil && before.down:
		f.group.logger.Info("a replica is answering", "replica", f.member)
	}
	if err == nil && (before.down || before.commit < f.group.log.lastPosition().Index) {
		wake.Poke(f.wakeAppender)
	}
}

// awaitRetry paces the appender after a failed call. Given the error, Raft would
// back off for up to ten seconds, and go on doing so once the follower is back.
func (f *follower) awaitRetry() bool {
	wake.Sleep(f.ctx, commitDelay)
	for f.ctx.Err() == nil && f.read().down {
		wake.Await(f.ctx, f.wakeAppender, presenceTime)
	}
	return f.ctx.Err() == nil
}

// append may shorten args.Entries, which Raft reads again to learn what was stored.
func (f *follower) append(args *raft.AppendEntriesRequest) (reply, error) {
	r := request{kind: kindAppend, term: args.Term, at: position{args.PrevLogEntry, args.PrevLogTerm}}
	if len(args.Entries) == 0 && f.idle(r.at.Index) {
		return reply{ok: true, term: r.term, last: r.at}, nil
	}
	if answer, ok := f.collectEarly(args); ok {
		return answer, nil
	}
	f.gather(args)
	for {
		size := 0
		for i, entry := range args.Entries {
			if size >= maxAppendBytes {
				args.Entries = args.Entries[:i]
				break
			}
			if !f.group.fetch(entry) {
				return reply{}, errEntriesCut
			}
			size += len(entry.Data)
		}
		// Read afresh: after a wait, a follower would take the old index for having caught up.
		r.entries, r.commit = args.Entries, f.tenure.committed()
		answer, err := f.call(&r, 0)
		for _, entry := range args.Entries {
			entry.Data = nil // Raft keeps the request, and the wait below may be long
		}
		if err == nil {
			return answer, nil
		}
		if !f.awaitRetry() {
			return reply{}, ErrNotLeader
		}
	}
}

// idle holds an empty append back for as long as the follower knows that the
// whole log, which ends at index, has committed. It reports whether the append
// can be dropped, which Raft takes for contact.
func (f *follower) idle(index uint64) bool {
	for {
		p := f.read()
		switch {
		case p.commit < index || p.match < index:
			return false
		case f.group.log.lastPosition().Index > index:
			return time.Since(p.contact) < maxHeartbeatGap
		}
		select {
		case <-f.wakeAppender:
		case <-f.ctx.Done():
			return false
		}
	}
}
