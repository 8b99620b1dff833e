package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"braid/internal/wake"
)

// Group is one running replica. All its methods may be called at once.
type Group struct {
	*files
	host   *Host
	config Config
	tuning *tuning
	logger *slog.Logger

	ctx      context.Context // ends when the replica stops or fails
	cancel   context.CancelFunc
	running  sync.WaitGroup // whatever uses the files; joined through enter
	teardown sync.Once
	closed   chan struct{}

	instance atomic.Pointer[instance] // replaced by an install, and never nil once started
	tenure   atomic.Pointer[tenure]   // nil unless Raft leads; changed under mu

	writing, applying stopwatch
	applied           atomic.Uint64 // the last command that Raft has passed on
	appliedMore       chan struct{}
	replayBytes       atomic.Int64 // applied since the snapshot
	replayTime        atomic.Int64 // what that took, in nanoseconds
	entryTime         atomic.Int64 // the recent average of applying one entry
	snapshotDue       chan struct{}
	installs          atomic.Uint64
	catchUpIndex      atomic.Uint64 // the first commit index heard of since Start
	keep              atomic.Uint64 // from the leader's heartbeats

	// following admits one append, chunk or install at a time, and guards incoming.
	following sync.Mutex
	incoming  *incoming
	// snapshotting guards the snapshot record and the head of the log, and keeps
	// the machine's Sync, Checkpoint and Restore apart.
	snapshotting sync.Mutex

	mu        sync.Mutex
	heard     leaderNews
	votedAt   time.Time // when the term or the vote last changed
	published State
	links     map[Member]*link
	alert     chan struct{} // wakes watch
}

func openGroup(h *Host, config Config) (*Group, error) {
	g := &Group{
		host:        h,
		config:      config,
		tuning:      cmp.Or(config.tuning, defaultTuning(config.Storage.Small).withSlack(config.Slack)),
		logger:      cmp.Or(config.Logger, h.logger.With("group", config.ID)),
		closed:      make(chan struct{}),
		appliedMore: make(chan struct{}, 1),
		snapshotDue: make(chan struct{}, 1),
		links:       map[Member]*link{},
		alert:       make(chan struct{}, 1),
	}
	if config.Clock == nil {
		g.config.Clock = time.Now
	}
	var err error
	if g.files, err = openFiles(config.Storage, config.Self, g.logger); err != nil {
		return nil, err
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.published.Term = g.votes.term()
	return g, nil
}

func (g *Group) start() error {
	if g.log.snapshot().Pending == restoreMachine {
		if err := g.verifyCheckpoint(g.ctx, g.path(incomingName)); err != nil {
			return err
		}
		if err := g.restore(); err != nil {
			return err
		}
	}
	snap, applied := g.log.snapshot(), g.config.Machine.AppliedIndex()
	if applied < snap.Applied {
		return damaged(g.path(snapshotName), fmt.Errorf("the state was synced at entry %d, and is now at %d", snap.Applied, applied))
	}
	if last := max(g.log.lastPosition().Index, snap.Ceiling); applied > last {
		return damaged(g.log.store.ActivePath(), fmt.Errorf("the log ends at entry %d, and the state is at %d", last, applied))
	}
	if err := errors.Join(g.FS.RemoveAll(g.path(incomingName)), g.FS.RemoveAll(g.path(outgoingName))); err != nil {
		return err
	}
	g.applied.Store(snap.Index)
	// What the machine already has is skipped unread, and so would not be counted.
	g.replayBytes.Store(g.log.store.BytesAfter(snap.Index) - g.log.store.BytesAfter(max(applied, snap.Index)))
	return g.startInstance()
}

// enter joins g.running, unless the replica has stopped.
func (g *Group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// halt silences the replica for good, and reports whether it was still running.
func (g *Group) halt() (wasRunning bool) {
	g.update(func() {
		wasRunning = g.ctx.Err() == nil
		g.cancel()
		g.tenure.Store(nil)
		g.dropLinks()
	})
	return wasRunning
}

func (g *Group) fail(err error) {
	if g.halt() && g.config.OnFailure != nil {
		g.config.OnFailure(err)
	}
}

func (g *Group) failOn(err error) error {
	if err != nil {
		g.fail(err)
	}
	return err
}

// Stop ends the replica and closes its files, also after a failure. Once it
// returns the machine is not called again. It does not wait for a hung write
// to the log, which then keeps the files open.
func (g *Group) Stop() {
	g.halt()
	g.host.unregister(g)
	g.teardown.Do(func() { go g.release() })
	for {
		select {
		case <-g.closed:
			return
		case <-time.After(g.tuning.writeStall):
			if g.writing.overdue() > g.tuning.writeStall && !g.applying.running() {
				return
			}
		}
	}
}

func (g *Group) release() {
	defer close(g.closed)
	g.running.Wait()
	if in := g.instance.Load(); in != nil {
		in.stop()
	}
	g.dropIncoming()
	if err := g.close(); err != nil {
		g.logger.Warn("cannot close the Raft files", "error", err)
	}
}

// update changes what State depends on, and announces the result.
func (g *Group) update(change func()) {
	g.mu.Lock()
	change()
	before, state := g.published, State{Term: max(g.votes.term(), g.heard.term)}
	switch t := g.tenure.Load(); {
	case g.ctx.Err() != nil:
	case t != nil && t.term == state.Term:
		state.Leader, state.Leading = g.config.Self, true
	case g.heard.term == state.Term && !g.heard.lost:
		state.Leader = g.heard.leader
	}
	g.published = state
	g.mu.Unlock()
	if state == before {
		return
	}
	if state.Leading {
		g.logger.Info("elected leader", "term", state.Term)
	}
	wake.Poke(g.alert)
	g.announce()
}

func (g *Group) announce() {
	if g.config.OnChange != nil {
		g.config.OnChange()
	}
}

// State never waits for the disk.
func (g *Group) State() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.published
}

// Propose commits data, and returns once it is applied here. data must not be
// changed afterwards.
func (g *Group) Propose(data []byte) error {
	if len(data) > MaxEntryBytes {
		return fmt.Errorf("a log entry of %d bytes is over the limit of %d", len(data), MaxEntryBytes)
	}
	t := g.tenure.Load()
	if t == nil {
		return g.notLeading()
	}
	t.proposals.Add(1)
	defer t.proposals.Add(-1)
	if t.handingOver.Load() {
		return ErrNotLeader
	}
	future := t.instance.raft.Apply(data, 0)
	if err := t.instance.await(future); err != nil {
		return err
	}
	if future.Response() != true {
		return ErrOutcomeUnknown
	}
	return nil
}

func (g *Group) notLeading() error {
	if g.ctx.Err() != nil {
		return ErrStopped
	}
	return ErrNotLeader
}

func (g *Group) commitIndex() uint64 { return g.instance.Load().raft.CommitIndex() }

// reached returns the index up to which the log has taken effect here.
func (g *Group) reached() uint64 { return g.log.skipMarkers(g.applied.Load(), g.commitIndex()) }

// Stats never waits for a write.
func (g *Group) Stats() Stats {
	snap, commit := g.log.snapshot(), g.commitIndex()
	if t := g.tenure.Load(); t != nil {
		g.catchUpIndex.CompareAndSwap(0, t.committed())
	}
	target := g.catchUpIndex.Load()
	return Stats{
		CommitIndex:   max(commit, snap.Index),
		LastIndex:     g.log.lastPosition().Index,
		SnapshotIndex: snap.Index,
		LogBytes:      g.log.store.DiskBytes(),
		Installs:      g.installs.Load(),
		CaughtUp:      target != 0 && snap.Pending == "" && g.reached() >= target,

		MembersCommitted: g.log.latest().Index <= max(commit, snap.Index),
	}
}

// Scrub verifies the replica's files. Damage also fails the replica.
func (g *Group) Scrub(ctx context.Context) error {
	if !g.enter() {
		return ErrStopped
	}
	defer g.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.ctx, cancel)()
	err := g.bolt.check()
	if err == nil {
		_, err = loadVotes(g.bolt, g.config.Self)
	}
	if err == nil {
		_, err = g.loadSnapshot()
	}
	if err == nil {
		err = g.log.store.Scrub(ctx)
	}
	if errors.Is(err, ErrDamaged) {
		g.fail(err)
	}
	return err
}
