package group

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
)

// The keys that Raft uses.
const (
	currentTermKey = "CurrentTerm"
	voteTermKey    = "LastVoteTerm"
)

var (
	_ raft.LogStore          = raftLog{}
	_ raft.MonotonicLogStore = raftLog{}

	errOutsideRaft = errors.New("snapshots are taken and installed outside Raft")
)

// raftLog shows Raft the journal's outline.
type raftLog struct{ *Group }

func (raftLog) IsMonotonic() bool { return true }

func (l raftLog) FirstIndex() (uint64, error) { return l.log.store.FirstIndex() }
func (l raftLog) LastIndex() (uint64, error)  { return l.log.store.LastIndex() }

func (l raftLog) GetLog(index uint64, entry *raft.Log) error {
	if !l.log.describe(index, entry) {
		return raft.ErrLogNotFound
	}
	return nil
}

func (l raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l raftLog) StoreLogs(entries []*raft.Log) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	t := l.tenure.Load()
	if t != nil && size <= maxAppendBytes && len(entries) <= maxAppendEntries {
		t.sendEarly(entries, size)
	}
	if err := l.write(size, func() error { return l.log.append(entries) }); err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration }) {
		l.reconfigured()
	}
	if t != nil {
		t.wakeAppenders()
	}
	return nil
}

// DeleteRange is only asked for a tail, since Raft takes no snapshots.
func (l raftLog) DeleteRange(low, _ uint64) error {
	defer l.reconfigured()
	return l.write(0, func() error { return l.log.cutTail(low) })
}

// fetch replaces an outlined entry with the stored one. It reports false if that
// has been cut since, or cannot be read.
func (g *Group) fetch(entry *raft.Log) bool {
	var stored raft.Log
	err := g.log.store.GetLog(entry.Index, &stored)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		g.fail(err)
	}
	if err != nil || stored.Term != entry.Term {
		return false
	}
	*entry = stored
	return true
}

// raftVotes is Raft's StableStore.
type raftVotes struct {
	*Group
	voteTerm uint64 // held back until the candidate follows
}

func (v *raftVotes) GetUint64(key []byte) (uint64, error) {
	if string(key) == currentTermKey {
		return v.votes.term(), nil
	}
	return v.votes.ballot.Load().VoteTerm, nil
}

func (v *raftVotes) Get([]byte) ([]byte, error) {
	if candidate := v.votes.ballot.Load().Candidate; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}

// SetUint64 hides a failure, at which Raft would panic. The group has failed by
// then, so nothing that Raft goes on to do is heard of.
func (v *raftVotes) SetUint64(key []byte, value uint64) error {
	if string(key) == voteTermKey {
		v.voteTerm = value
	} else {
		_ = v.raiseTerm(value)
	}
	return nil
}

func (v *raftVotes) Set(_, candidate []byte) error {
	return v.writeVotes(func() error { return v.votes.setVote(v.voteTerm, string(candidate)) })
}

func (g *Group) raiseTerm(term uint64) error {
	if term <= g.votes.term() {
		return nil
	}
	return g.writeVotes(func() error { return g.votes.setTerm(term) })
}

func (g *Group) writeVotes(change func() error) error {
	return g.write(0, func() error {
		err := change()
		g.update(func() { g.votedAt = time.Now() })
		return err
	})
}

// raftSnapshots shows Raft the snapshot record. It has no content.
type raftSnapshots struct{ *Group }

func (s raftSnapshots) meta() *raft.SnapshotMeta {
	snap := s.log.snapshot()
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: snapshotName, Index: snap.Index, Term: snap.Term,
		Configuration: snap.Configuration.forRaft(), ConfigurationIndex: snap.Configuration.Index,
	}
}

func (s raftSnapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.meta(); meta.Index != 0 {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

func (s raftSnapshots) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	return s.meta(), io.NopCloser(io.MultiReader()), nil
}

func (raftSnapshots) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errOutsideRaft
}

// raftMachine is Raft's FSM.
type raftMachine struct{ *Group }

// Apply returns whether the entry is now part of the machine's state.
func (m raftMachine) Apply(entry *raft.Log) any {
	if m.ctx.Err() != nil {
		return false
	}
	if entry.Index > m.config.Machine.AppliedIndex() {
		if entry.Data == nil && !m.fetch(entry) {
			m.fail(damaged(m.log.store.ActivePath(), errors.New("a committed entry is missing")))
			return false
		}
		m.applying.start(m.tuning.applyStall)
		began := time.Now()
		err := m.config.Machine.Apply(entry.Index, entry.Term, entry.Data)
		m.noteApplyTime(time.Since(began))
		m.applying.stop()
		if err != nil {
			m.fail(err)
			return false
		}
	}
	m.applied.Store(entry.Index)
	wake.Poke(m.appliedMore)
	// The memory is worth more to the garbage collector.
	needed := entry.Index + 1
	if t := m.tenure.Load(); t != nil {
		needed = min(needed, t.firstNeeded(true))
	}
	m.log.store.Uncache(needed)
	if m.needsSnapshot(m.replayBytes.Add(int64(len(entry.Data)) + entryWeightBytes)) {
		wake.Poke(m.snapshotDue)
	}
	return true
}

func (raftMachine) Snapshot() (raft.FSMSnapshot, error) { return nil, errOutsideRaft }
func (raftMachine) Restore(io.ReadCloser) error         { return errOutsideRaft }
