package group

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

func onDisk(r *rig) { r.direct = true }

func flipAt(offset int) func(path string, data []byte) error {
	return func(path string, data []byte) error {
		data = slices.Clone(data)
		data[offset] ^= 0x10
		return os.WriteFile(path, data, 0o600)
	}
}

func TestDamagedFileIsNamed(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 1, option, onDisk)
		n := r.leader()
		n.propose(3, 0)
		must(t, n.Snapshot())
		n.propose(3, 0)
		must(t, n.Scrub(t.Context()))
		paths := []string{n.path(votesName), n.path(snapshotName)}
		if !r.small {
			paths = append(paths, n.log.store.ActivePath())
		}
		for _, path := range paths {
			for name, damage := range map[string]func(string, []byte) error{
				"missing": func(path string, _ []byte) error { return os.Remove(path) },
				"empty":   func(path string, _ []byte) error { return os.Truncate(path, 0) },
				"truncated": func(path string, data []byte) error {
					return os.Truncate(path, int64(len(bytes.TrimRight(data, "\x00"))/2))
				},
				"flipped": flipAt(20),
			} {
				n.kill()
				sound, err := os.ReadFile(path)
				must(t, err)
				must(t, damage(path, sound))
				if err := n.tryStart(); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
					t.Fatalf("%s %s: %v", name, path, err)
				}
				must(t, os.WriteFile(path, sound, 0o600))
			}
		}
		n.start()
		if got := len(r.settle().Serials); got != 6 {
			t.Fatalf("%d of 6 commands", got)
		}
	})
}

func TestScrubFindsDamageInARunningReplica(t *testing.T) {
	t.Parallel()
	for _, locate := range []func(*node) string{
		func(n *node) string { return n.path(votesName) },
		func(n *node) string { return n.path(snapshotName) },
		func(n *node) string { return n.log.store.ActivePath() },
	} {
		n := newRig(t, 1, onDisk).leader()
		path := locate(n)
		must(t, os.Truncate(path, 10))
		if err := n.Scrub(t.Context()); !errors.Is(err, ErrDamaged) || !strings.Contains(n.failure().Error(), path) {
			t.Fatalf("%s: %v", path, err)
		}
	}
}

// Reading the mapped file past its new end is a fault, not an error.
func TestVoteFileTruncatedUnderARunningReplica(t *testing.T) {
	t.Parallel()
	n := newRig(t, 1, small, onDisk).leader()
	must(t, os.Truncate(n.path(votesName), 0))
	if n.Propose(command(0)) == nil {
		t.Fatal("acknowledged a write")
	}
	if err := n.failure(); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestMachineThatLostWhatItSyncedIsDamaged(t *testing.T) {
	t.Parallel()
	n := newRig(t, 1).leader()
	n.propose(3, 0)
	must(t, n.Snapshot())
	n.kill()
	must(t, n.memory.Remove(n.machine.path))
	if err := n.tryStart(); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestEntryDamagedAfterStartIsNeverSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, onDisk)
	leader := r.leader()
	behind := r.others(leader)[0]
	behind.kill()
	victim := append(command(0), "a damaged entry"...)
	must(t, leader.Propose(victim))
	path := leader.log.store.ActivePath()
	leader.propose(18, 1<<20) // out of the cache
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, flipAt(bytes.Index(data, victim))(path, data))
	behind.start()
	if err := leader.failure(); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Fatal(err)
	}
	leader.kill()
	r.settle()
}

// bbolt checks only its meta pages, and forgives those.
func TestNoDamageToTheVoteFileGoesUnnoticed(t *testing.T) {
	t.Parallel()
	self := Member{Node: "a", Incarnation: 1}
	s := Storage{Dir: filepath.Join(t.TempDir(), "raft"), FS: vfs.Default, Small: true}
	must(t, Create(s, self, []Member{self}))
	f, err := openFiles(s, self, nil)
	must(t, err)
	for range 6 {
		must(t, f.log.append(commands(f.log.lastPosition(), 1, 10)))
	}
	must(t, f.votes.setTerm(7))
	must(t, f.votes.setVote(7, "b/1"))
	contents := func(f *files) string {
		text := fmt.Sprint(*f.votes.ballot.Load())
		for index := f.log.firstIndex(); index <= f.log.lastPosition().Index; index++ {
			var entry raft.Log
			must(t, f.log.store.GetLog(index, &entry))
			text += fmt.Sprintf("%d %d %d %x\n", entry.Index, entry.Term, entry.Type, entry.Data)
		}
		return text
	}
	want, path := contents(f), s.path(votesName)
	must(t, f.close())
	sound, err := os.ReadFile(path)
	must(t, err)

	noticed := 0
	check := func(what string, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		// Most damage is harmless or plain, and opening the file costs two syncs.
		err := checkBolt(path)
		if err == nil {
			var f *files
			if f, err = openFiles(s, self, nil); err == nil {
				defer func() { must(t, f.close()) }()
				if contents(f) != want {
					t.Fatalf("%s went unnoticed", what)
				}
				return
			}
		}
		if noticed++; !errors.Is(err, ErrDamaged) {
			t.Fatalf("%s: %v", what, err)
		}
	}
	pages := (len(bytes.TrimRight(sound, "\x00")) + boltPageBytes - 1) / boltPageBytes
	offsets := []int{bytes.LastIndex(sound, []byte("b/1")), bytes.Index(sound, []byte("b/1"))}
	for page := range pages {
		for _, offset := range []int{0, 8, 10, 12, 16, 20, 24, 28, 64, 300} {
			offsets = append(offsets, page*boltPageBytes+offset)
		}
		zeroed := slices.Clone(sound)
		clear(zeroed[page*boltPageBytes:][:boltPageBytes])
		check(fmt.Sprint("zeroing page ", page), zeroed)
		for other := range page {
			swapped := slices.Clone(sound)
			copy(swapped[page*boltPageBytes:], sound[other*boltPageBytes:][:boltPageBytes])
			copy(swapped[other*boltPageBytes:], sound[page*boltPageBytes:][:boltPageBytes])
			check(fmt.Sprint("swapping pages ", page, other), swapped)
		}
	}
	for _, offset := range offsets {
		flipped := slices.Clone(sound)
		flipped[offset] ^= 1
		check(fmt.Sprint("flipping byte ", offset), flipped)
	}
	if noticed < 20 {
		t.Fatalf("only %d kinds of damage mattered", noticed)
	}
}

func TestLockedFilesFailFast(t *testing.T) {
	t.Parallel()
	n := newRig(t, 1, onDisk).leader()
	if err := Recover(n.storage(), n.self, n.self); err == nil || !strings.Contains(err.Error(), "in use") || errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestFailedSyncStopsTheReplicaWithoutAnAcknowledgement(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		r := newRig(t, 2) // so that neither commits alone
		r.settle()
		leader := r.leader()
		victim := map[string]*node{"leader": leader, "follower": r.others(leader)[0]}[role]
		var syncs atomic.Int64
		victim.setFault(func(op errorfs.Op) error {
			if isSync(op) && strings.HasSuffix(op.Path, ".seg") && syncs.Add(1) == 1 {
				return syscall.EIO
			}
			return nil
		})
		if err := leader.Propose(command(0)); !errors.Is(err, ErrOutcomeUnknown) {
			t.Fatalf("%s: the write got %v", role, err)
		}
		if err := victim.failure(); errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), victim.log.store.ActivePath()) {
			t.Fatalf("%s: failed with %v", role, err)
		}
		if state := victim.State(); syncs.Load() != 1 || state.Leader != (Member{}) || len(victim.failures) > 0 {
			t.Fatalf("%s: %d syncs, and then %+v", role, syncs.Load(), state)
		}
		r.close()
	}
}

func TestFailedVoteWriteStopsTheReplicaWithoutAVote(t *testing.T) {
	t.Parallel()
	follower, candidate, term := loneFollower(newRig(t, 3))
	follower.bolt.mu.Lock()
	must(t, follower.bolt.store.Close())
	follower.bolt.mu.Unlock()
	vote := request{kind: kindForcedVote, term: term, at: follower.log.lastPosition()}
	if answer, err := candidate.link.call(t.Context(), &vote, patience); err == nil {
		t.Fatalf("answered %+v", answer)
	}
	if err := follower.failure(); !strings.Contains(err.Error(), follower.path(votesName)) {
		t.Fatal(err)
	}
}

func TestFailedSnapshotKeepsTheLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	n := r.leader()
	n.propose(3, 0)
	n.setFault(func(op errorfs.Op) error {
		if isSync(op) && strings.HasPrefix(op.Path, n.machine.path) {
			return syscall.ENOSPC
		}
		return nil
	})
	if n.Snapshot() == nil || !errors.Is(n.failure(), syscall.ENOSPC) {
		t.Fatal("the failure was not reported")
	}
	n.kill()
	n.start()
	if got := len(r.settle().Serials); got != 3 {
		t.Fatalf("%d of 3 commands", got)
	}
}
