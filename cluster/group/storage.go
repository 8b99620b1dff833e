package group

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"syscall"

	"github.com/hashicorp/raft"

	"braid/cluster/raftlog"
	"braid/cluster/record"
)

const (
	votesName    = "votes.db"
	snapshotName = "snapshot"
	logName      = "log"
	incomingName = "incoming"
	outgoingName = "outgoing"
)

func (s Storage) path(name string) string { return s.FS.PathJoin(s.Dir, name) }

// files is a replica's open storage.
type files struct {
	Storage
	bolt  *boltFile
	votes *votes
	log   *journal
}

// Create makes the files of a new replica, in place of any that are there. With
// no founders it waits to be added to a group. The caller must note that Create
// has finished before it starts the replica, and never repeat it for that member.
func Create(s Storage, self Member, founders []Member) error {
	return create(s, self, founders, snapshot{})
}

// CreateAt is Create for founders whose machines begin as equal copies, at index
// applied. The log begins after index, so a later member is sent a checkpoint.
func CreateAt(s Storage, self Member, founders []Member, index, applied uint64) error {
	c := votersOf(founders)
	c.Index = index
	return create(s, self, founders, snapshot{position: position{Index: index, Term: 1}, Configuration: c, Applied: applied})
}

func create(s Storage, self Member, founders []Member, start snapshot) (err error) {
	if len(founders) > 0 && !slices.Contains(founders, self) {
		return fmt.Errorf("%s is not among the founders", self)
	}
	if err := s.FS.RemoveAll(s.Dir); err != nil {
		return err
	}
	if err := record.MakeDir(s.FS, s.Dir); err != nil {
		return err
	}
	f := &files{Storage: s}
	defer func() { err = errors.Join(err, f.close()) }()
	if f.bolt, err = createBolt(s.path(votesName)); err != nil {
		return err
	}
	f.votes = &votes{file: f.bolt}
	if err := f.votes.save(ballot{Self: self, Term: start.Term}); err != nil {
		return err
	}
	if err := record.Save(s.FS, s.path(snapshotName), start); err != nil {
		return err
	}
	if err := f.openLog(start, true, nil); err != nil || len(founders) == 0 || start.Index != 0 {
		return err
	}
	return f.impose(founders)
}

// Recover makes a stopped replica the only voter of its group. All of its log
// will commit, and whatever only the others had is lost. The replica that was one
// member goes on as self, which differs if its files have come from another node.
func Recover(s Storage, was, self Member) error {
	f, err := openFiles(s, was, nil)
	if err != nil && was != self {
		f, err = openFiles(s, self, nil) // an earlier attempt came this far
	}
	if err != nil {
		return err
	}
	renamed := *f.votes.ballot.Load()
	renamed.Self = self
	if err = f.votes.save(renamed); err == nil {
		err = f.impose([]Member{self})
	}
	return errors.Join(err, f.close())
}

// impose appends a configuration, in a term of its own.
func (f *files) impose(voters []Member) error {
	term := f.votes.term() + 1
	if err := f.votes.setTerm(term); err != nil {
		return err
	}
	var entries []*raft.Log
	index := f.log.lastPosition().Index + 1
	// The machine would skip new entries at indexes that its checkpoint covered.
	for ; index <= f.log.snapshot().Ceiling; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: term, Type: raft.LogNoop})
	}
	data := raft.EncodeConfiguration(votersOf(voters).forRaft())
	return f.log.append(append(entries, &raft.Log{Index: index, Term: term, Type: raft.LogConfiguration, Data: data}))
}

func openFiles(s Storage, self Member, logger *slog.Logger) (*files, error) {
	f := &files{Storage: s}
	if err := f.open(self, logger); err != nil {
		_ = f.close()
		return nil, err
	}
	return f, nil
}

func (f *files) open(self Member, logger *slog.Logger) (err error) {
	if f.bolt, err = openBolt(f.path(votesName)); err != nil {
		return err
	}
	if f.votes, err = loadVotes(f.bolt, self); err != nil {
		return err
	}
	snap, err := f.loadSnapshot()
	if err != nil {
		return err
	}
	if err := f.openLog(snap, false, logger); err != nil {
		return err
	}
	if last := f.log.lastPosition(); last.Term > f.votes.term() {
		return damaged(f.bolt.path, fmt.Errorf("is at term %d, and the log at %d", f.votes.term(), last.Term))
	}
	return nil
}

func (f *files) loadSnapshot() (snapshot, error) {
	snap, err := record.Load[snapshot](f.FS, f.path(snapshotName))
	if record.Lost(err) || isUnreadable(err) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return snap, err
}

func (f *files) openLog(snap snapshot, create bool, logger *slog.Logger) (err error) {
	var store logStore
	if f.Small {
		store, err = openSmallLog(f.bolt, create)
	} else {
		store, err = raftlog.Open(raftlog.Options{Dir: f.path(logName), FS: f.FS, Create: create, Logger: logger})
	}
	if err != nil {
		return err
	}
	f.log = &journal{store: store}
	return f.adopt(snap)
}

// adopt makes the log continue from a stored snapshot.
func (f *files) adopt(snap snapshot) error {
	if snap.Pending == resetLog {
		if err := f.log.erase(); err != nil {
			return err
		}
		snap.Pending = restoreMachine
		if err := record.Save(f.FS, f.path(snapshotName), snap); err != nil {
			return err
		}
	}
	return f.log.load(snap, f.path(snapshotName))
}

// saveSnapshot records a snapshot that the log reaches.
func (f *files) saveSnapshot(snap snapshot) error {
	if err := record.Save(f.FS, f.path(snapshotName), snap); err != nil {
		return err
	}
	f.log.setSnapshot(snap)
	return nil
}

func (f *files) close() (err error) {
	if f.log != nil {
		err = f.log.store.Close()
	}
	if f.bolt != nil {
		err = errors.Join(err, f.bolt.close())
	}
	return err
}

// readError tells a failed read that condemns the file from one that does not,
// such as a lack of file descriptors.
func readError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || isUnreadable(err) {
		return damaged(path, err)
	}
	return fmt.Errorf("read %s: %w", path, err)
}

func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write and sync %s: %w", path, err)
}

func isUnreadable(err error) bool { return errors.Is(err, syscall.EIO) }
