package group

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"braid/cluster/record"
)

// leaveBehind stops a follower and cuts the log that it would need.
func (r *rig) leaveBehind(leader, n *node) {
	n.kill()
	leader.propose(3, 0)
	eventually(r.t, "the log is cut", func() bool {
		must(r.t, leader.Snapshot())
		return leader.log.firstIndex() == leader.Stats().SnapshotIndex
	})
}

func TestSnapshotsBoundTheLogAndTheReplay(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 3, option, func(r *rig) { r.tuning.snapshotBytes, r.tuning.tidyInterval = 10*entryWeightBytes, 50*time.Millisecond })
		r.leader().propose(45, 0)
		r.settle()
		for _, n := range r.nodes {
			eventually(t, "the log is cut", func() bool { return n.Stats().LastIndex-n.log.firstIndex() <= 10 })
			if n.machine.checkpoints.Load() != 0 {
				t.Fatal("made a checkpoint that nobody needs")
			}
		}
		n := r.others(r.leader())[0]
		n.kill()
		n.start()
		r.settle()
		if replayed := n.machine.applies.Load(); replayed > 10 || n.Stats().Installs != 0 {
			t.Fatalf("replayed %d entries, with %+v", replayed, n.Stats())
		}
	})
}

func TestLogIsKeptForAnAbsentFollowerWithinALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, func(r *rig) {
		r.tuning.snapshotBytes, r.tuning.absentBytes, r.tuning.laggingBytes = 100<<10, 1<<20, 1<<20
	})
	for _, round := range []struct{ entries, installs int }{{50, 0}, {200, 1}} {
		r.settle()
		leader := r.leader()
		absent, next := r.others(leader)[0], r.others(leader)[1]
		absent.kill()
		leader.propose(round.entries, 10<<10)
		// Whoever leads next has kept it too.
		eventually(t, "another leads", func() bool { return leader.Transfer(next.self) == nil || next.State().Leading })
		must(t, next.compact(false, false))
		absent.start()
		r.settle()
		if got := absent.Stats().Installs; got != uint64(round.installs) {
			t.Fatalf("%d installs after %d entries", got, round.entries)
		}
	}
}

func TestNewReplicaCatchesUpOnASlowLinkWithOneInstall(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, func(r *rig) {
		r.tuning.snapshotBytes, r.tuning.absentBytes, r.tuning.laggingBytes = 64<<10, 64<<10, 256<<10
	})
	leader := r.leader()
	leader.machine.padding.Store(6 << 20)
	slow := r.others(leader)[0]
	r.leaveBehind(leader, slow)
	r.wire(leader, slow).setTamper(func(data []byte, _ bool) bool {
		time.Sleep(time.Duration(len(data)) * time.Second / (4 << 20))
		return true
	})
	before := leader.Stats().SnapshotIndex
	slow.start()
	// More log is kept for it once the checkpoint's size is known.
	eventually(t, "the checkpoint is on its way", func() bool {
		return leader.tenure.Load().follower(slow.self).read().checkpointBytes > 0 || slow.Stats().Installs > 0
	})
	l := r.startLoad(1, 8<<10, 10*time.Millisecond, leader)
	eventually(t, "it has caught up", func() bool { return slow.Stats().CaughtUp })
	l.check(r)
	if leader.Stats().SnapshotIndex == before {
		t.Fatal("the leader took no snapshot meanwhile")
	}
	if installs, made := slow.Stats().Installs, leader.machine.checkpoints.Load(); installs != 1 || made != 1 {
		t.Fatalf("%d installs of %d checkpoints", installs, made)
	}
	for _, n := range r.nodes {
		for _, name := range []string{incomingName, outgoingName} {
			if left, _ := n.FS.List(n.path(name)); len(left) > 0 {
				t.Fatalf("%s holds %v", n.path(name), left)
			}
		}
	}
}

func TestCheckpointCorruptedInTransitIsSentAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	leader.machine.padding.Store(3 << 20)
	n := r.others(leader)[0]
	r.leaveBehind(leader, n)
	var seen, flips atomic.Int64
	r.wire(leader, n).setTamper(func(data []byte, _ bool) bool {
		if seen.Add(int64(len(data))) > 3<<19 && len(data) > 1000 && flips.Add(1) == 1 {
			data[500] ^= 1
		}
		return true
	})
	n.start()
	r.settle()
	if made := leader.machine.checkpoints.Load(); flips.Load() == 0 || made != 1 {
		t.Fatalf("%d checkpoints, with a bit flipped: %v", made, flips.Load() > 0)
	}
}

func TestDamagedCheckpointIsNotSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	leader.machine.rotten.Store(true)
	n, sound := r.others(leader)[0], r.others(leader)[1]
	r.leaveBehind(leader, n)
	n.start()
	if err := leader.failure(); !errors.Is(err, ErrDamaged) {
		t.Fatalf("failed with %v", err)
	}
	leader.kill()
	r.settle()
	if got := n.Stats().Installs; got != uint64(sound.machine.checkpoints.Load()) {
		t.Fatalf("%d installs came from the damaged replica", got)
	}
}

// ship sends the checkpoint of a machine in state, and returns the request that installs it.
func (p puppet) ship(term uint64, snap snapshot, state machineState) request {
	data, err := record.Encode(state)
	must(p.t, err)
	r := request{kind: kindChunk, term: term, transfer: serial.Add(1)}
	for _, file := range []struct {
		name string
		data []byte
	}{{}, {"state", data}, {"padding", nil}} {
		r.name, r.data = file.name, file.data
		if !p.send(r).ok {
			p.t.Fatalf("chunk %d was refused", r.serial)
		}
		r.serial++
	}
	r.kind, r.name = kindInstall, ""
	r.data, err = record.Encode(snap)
	must(p.t, err)
	return r
}

func TestAppendsFollowAnInstall(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		follower, leader, term := loneFollower(newRig(t, 3, option))
		accept := func(what string, r request) {
			t.Helper()
			if answer := leader.send(r); !answer.ok {
				t.Fatalf("%s was refused: %+v", what, answer)
			}
		}
		shared := follower.log.lastPosition()
		accept("a tail that runs past the snapshot", request{kind: kindAppend, term: term, at: shared, entries: commands(shared, term, 20)})

		term++
		snap := snapshot{position: position{shared.Index + 10, term}, Configuration: follower.log.latest()}
		state := machineState{Applied: snap.Index}
		accept("the install", leader.ship(term, snap, state))
		first := request{kind: kindAppend, term: term, at: snap.position, entries: commands(snap.position, term, 3)}
		accept("the first append", first)
		accept("the first append again", first)
		accept("an abandoned install", leader.ship(term, snap, state))
		if stats := follower.Stats(); stats.Installs != 1 || stats.LastIndex != snap.Index+3 {
			t.Fatalf("acknowledged entries were erased: %+v", stats)
		}
	})
}

func TestRecoverAfterACheckpointThatRanAheadOfTheLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	follower, leader, term := loneFollower(r)
	snap := snapshot{position: position{10, term}, Configuration: follower.log.latest(), Applied: 10, Ceiling: 20}
	leader.send(leader.ship(term, snap, machineState{Applied: 18}))
	r.close()
	must(t, Recover(follower.storage(), follower.self, follower.self))
	follower.start()
	r.leader().propose(1, 0)
	if got := len(follower.machine.read().Serials); got != 1 {
		t.Fatal("a new command was skipped as already applied")
	}
}

func TestChunkCannotLeaveItsDirectory(t *testing.T) {
	t.Parallel()
	follower, leader, term := loneFollower(newRig(t, 3))
	leader.send(request{kind: kindChunk, term: term, transfer: 1})
	for _, name := range []string{"../snapshot", "..", ".", "", "a/b", follower.path(snapshotName)} {
		if _, err := leader.link.call(t.Context(), &request{kind: kindChunk, term: term, transfer: 1, serial: 1, name: name}, patience); err == nil {
			t.Fatalf("accepted the file %q", name)
		}
	}
	must(t, follower.Scrub(t.Context()))
}

// crashPoints returns what a power cut would leave before each sync or removal of action, and after it.
func (n *node) crashPoints(action func()) (disks []*vfs.MemFS) {
	var mu sync.Mutex
	memory := n.memory
	n.setFault(func(op errorfs.Op) error {
		if isSync(op) || op.Kind == errorfs.OpRemoveAll {
			mu.Lock()
			defer mu.Unlock()
			disks = append(disks, memory.CrashClone(vfs.CrashCloneCfg{}))
		}
		return nil
	})
	action()
	n.kill()
	n.fault.Store(nil)
	return append(disks, n.memory)
}

func TestPowerLossAtEachStepOfAnInstall(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	leader.propose(2, 0)
	r.settle()
	n := r.others(leader)[0]
	r.leaveBehind(leader, n)
	steps := map[installStep]bool{}
	for _, n.memory = range n.crashPoints(func() {
		n.start()
		r.settle()
	}) {
		snap, err := record.Load[snapshot](n.memory, n.storage().path(snapshotName))
		must(t, err)
		steps[snap.Pending] = true
		n.start()
		r.settle()
		n.kill()
	}
	if len(steps) != 3 {
		t.Fatalf("the crashes reached only the steps %v", steps)
	}
}

func TestPowerLossAtEachStepOfASnapshot(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	n := r.leader()
	n.propose(5, 0)
	want := n.machine.read()
	for _, n.memory = range n.crashPoints(func() { must(t, n.Snapshot()) }) {
		n.start()
		if got := r.settle(); got.digest() != want.digest() {
			t.Fatalf("restarted as %+v, not %+v", got, want)
		}
		n.kill()
	}
}

func TestLackOfFileDescriptorsCondemnsNoCheckpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	leader := r.leader()
	n := r.others(leader)[0]
	r.leaveBehind(leader, n)
	var refused atomic.Bool
	leader.setFault(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && strings.Contains(op.Path, outgoingName) && !refused.Swap(true) {
			return syscall.EMFILE
		}
		return nil
	})
	n.start()
	eventually(t, "a checkpoint is installed or condemned", func() bool { return n.Stats().Installs > 0 || len(leader.failures) > 0 })
	if len(leader.failures) > 0 {
		t.Fatalf("the leader failed: %v", <-leader.failures)
	}
	if !refused.Load() {
		t.Fatal("no file was refused")
	}
}
