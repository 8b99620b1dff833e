package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"braid/cluster/raftlog"
	"braid/transport/peer"
)

// MaxEntryBytes is the most that Propose accepts. It leaves room for the rest
// of an append in one peer frame.
const MaxEntryBytes = min(peer.MaxFrameBytes-maxAppendBytes-1<<20, raftlog.MaxEntryBytes)

var (
	// ErrNotLeader means that the request never entered the log.
	ErrNotLeader = errors.New("this replica does not lead its group")
	// ErrOutcomeUnknown means that the request may yet commit.
	ErrOutcomeUnknown = errors.New("leadership was lost before the outcome was known")
	// ErrDamaged marks missing or corrupt files, as opposed to a failed write.
	ErrDamaged = raftlog.ErrDamaged
	// ErrStopped means that the replica had stopped or failed before the
	// request, which never entered the log.
	ErrStopped = errors.New("this replica has stopped")
)

// ID names a Raft group. Group 0 holds the cluster's metadata.
type ID uint32

// Member names one replica. The incarnation is new whenever the replica's files
// are made, so one that has forgotten its votes never counts as its old self.
type Member struct {
	Node        peer.NodeID
	Incarnation uint64
}

func (m Member) String() string {
	return string(m.Node) + "/" + strconv.FormatUint(m.Incarnation, 16)
}

func (m Member) serverID() raft.ServerID { return raft.ServerID(m.String()) }

// address is the ID too, because Raft records votes by address.
func (m Member) address() raft.ServerAddress { return raft.ServerAddress(m.String()) }

// memberOf reverses serverID. Any other text gives a member that no node answers to.
func memberOf(id raft.ServerID) Member {
	node, digits, _ := strings.Cut(string(id), "/")
	incarnation, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return Member{}
	}
	return Member{Node: peer.NodeID(node), Incarnation: incarnation}
}

// Machine is the replicated state. Any error from it fails the group.
type Machine interface {
	// Apply gets committed commands in order, only those above AppliedIndex.
	// data is never reused.
	Apply(index, term uint64, data []byte) error
	// AppliedIndex runs beside Apply.
	AppliedIndex() uint64
	// Sync makes everything applied so far durable. It runs beside Apply.
	Sync() error
	// Checkpoint makes dir, a flat directory of files that holds at least what
	// has been applied so far. It runs beside Apply and Sync.
	Checkpoint(dir string) error
	// Restore durably replaces all state with a checkpoint. It runs beside no
	// other method, leaves dir intact, and is repeated after a crash.
	Restore(dir string) error
}

// WriteBackMachine is a Machine that keeps changes in memory, where later ones
// may replace them. The more it has, the longer a snapshot is put off.
type WriteBackMachine interface {
	// DirtyBytes is about what Sync would have to save. It runs beside Apply.
	DirtyBytes() int64
}

// CheckpointVerifier is a Machine whose files carry checksums. A checkpoint is
// verified before it is sent, so that damage does not reach another replica.
// An error is reported as ErrDamaged, unless ctx has ended or the system gives
// another reason, such as too many open files.
type CheckpointVerifier interface {
	VerifyCheckpoint(ctx context.Context, dir string) error
}

// Storage says where a replica keeps its votes, log and snapshot record.
type Storage struct {
	Dir string
	FS  vfs.FS
	// Small keeps the log in the votes' bbolt file instead of in segments.
	Small bool
}

// Config describes a replica to start.
type Config struct {
	ID      ID
	Self    Member
	Storage Storage
	Machine Machine
	Logger  *slog.Logger
	// Clock is the wall clock, used only for Replica.ClockOffset. Nil means time.Now.
	Clock func() time.Time
	// Slack is how much longer than usual a replica may pause without causing an election.
	Slack time.Duration
	// HoldsLog, if set, prevents snapshots while it is true, so that no replica skips what has been applied.
	HoldsLog func() bool
	// OnChange is called when State or Members has changed. It must not block.
	OnChange func()
	// OnFailure is called once, after the replica has stopped acknowledging,
	// voting and leading for good. It must not block.
	OnFailure func(error)

	tuning *tuning // set by tests only
}

// State is a replica's view of who leads.
type State struct {
	Term uint64
	// Leader is zero when none is known, or the last one is gone or silent.
	Leader Member
	// Leading, once it has turned false, never turns true again in the same term.
	Leading bool
}

// Replica is one member of the latest configuration, which may not have committed yet.
type Replica struct {
	Member
	Voter bool

	// The rest is known only on the leader.
	MatchIndex uint64
	// CaughtUp means that it answers, and stores what was committed a moment ago.
	CaughtUp    bool
	LastContact time.Time
	// ClockOffset is its wall clock minus the leader's.
	ClockOffset time.Duration
}

// Stats describes a replica's progress.
type Stats struct {
	CommitIndex   uint64
	LastIndex     uint64
	SnapshotIndex uint64
	// LogBytes is the disk space that the log takes.
	LogBytes int64
	// MembersCommitted means that the latest configuration has committed.
	MembersCommitted bool
	// Installs counts the checkpoints received and restored since Start.
	Installs uint64
	// CaughtUp means that the replica has applied what its leader had committed
	// at some moment since Start.
	CaughtUp bool
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrDamaged, path, cause)
}
