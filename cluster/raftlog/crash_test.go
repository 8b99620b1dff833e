package raftlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

func cutPower(fs *vfs.MemFS, r *rand.Rand, survivingPercent int) *vfs.MemFS {
	return fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survivingPercent, RNG: r})
}

// checkRecovery opens what an interrupted change left. The log must take an
// append, and keep all that it showed through a further loss of power.
func checkRecovery(t *testing.T, fs *vfs.MemFS, before []*raft.Log, c change) {
	t.Helper()
	l, err := Open(testOptions(fs))
	must(t, err)
	got := readAll(t, l)
	if !c.mayLeave(before, got) {
		t.Fatalf("recovered %s, during a change from %s to %s", describe(got), describe(before), describe(c.result(before)))
	}
	shown := cutPower(fs, nil, 0)
	_, last := l.bounds()
	more := entries(last+1, 1, 7, 50)
	must(t, l.StoreLogs(more))
	extended := cutPower(fs, nil, 0)
	must(t, l.Close())
	for disk, want := range map[*vfs.MemFS][]*raft.Log{shown: got, extended: slices.Concat(got, more)} {
		l, err := Open(testOptions(disk))
		must(t, err)
		wantEntries(t, l, want)
		must(t, l.Close())
	}
}

func TestPowerLossAtEveryStep(t *testing.T) {
	for seed := range 5 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, tearing, disk := seeded(seed), seeded(-seed), vfs.NewCrashableMem()
			var acknowledged []*raft.Log
			var current change
			var crashes []*vfs.MemFS
			options := testOptions(watched(disk, func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
					crashes = append(crashes, cutPower(disk, tearing, 0), cutPower(disk, tearing, 50), cutPower(disk, tearing, 100))
				}
				return nil
			}))
			l := open(t, options)
			for range 60 {
				for _, crashed := range crashes {
					checkRecovery(t, crashed, acknowledged, current)
				}
				crashes, acknowledged = nil, current.result(acknowledged)
				checkRecovery(t, cutPower(disk, nil, 0), acknowledged, change{})
				if current = randomChange(r, acknowledged); current.restarts() {
					must(t, l.Close())
					l = open(t, options)
				} else {
					must(t, current.applyTo(l))
				}
			}
		})
	}
}

func TestFailedWriteOrSyncIsFinal(t *testing.T) {
	for _, fault := range []error{syscall.EIO, syscall.ENOSPC} {
		nth := 1
		for failOnce(t, nth, fault) {
			nth++
		}
		if nth < 100 {
			t.Fatalf("only %d operations were made to fail", nth)
		}
	}
}

// failOnce fails the nth write or sync of a fixed history, and reports whether
// there were that many. The disk works again at once.
func failOnce(t *testing.T, nth int, fault error) bool {
	r, disk := seeded(1), vfs.NewCrashableMem()
	seen, failedPath := 0, ""
	var armed bool
	l := open(t, testOptions(watched(disk, func(op errorfs.Op) error {
		if armed && (isSync(op) || isWrite(op)) {
			if seen++; seen == nth {
				failedPath = op.Path
				return fault
			}
		}
		return nil
	})))
	armed = true
	defer func() { armed = false }()
	var acknowledged []*raft.Log
	for range 40 {
		c := randomChange(r, acknowledged)
		err := c.applyTo(l)
		if seen < nth {
			must(t, err)
			acknowledged = c.result(acknowledged)
			continue
		}
		for _, err := range []error{err, c.applyTo(l), l.DeleteRange(0, 1<<40), l.Close()} {
			if !errors.Is(err, fault) || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), failedPath) {
				t.Fatalf("operation %d on %s failed with %v, but the log says %v", nth, failedPath, fault, err)
			}
		}
		if seen != nth {
			t.Fatalf("%d writes and syncs followed the failure of operation %d", seen-nth, nth)
		}
		checkRecovery(t, cutPower(disk, r, 0), acknowledged, c)
		checkRecovery(t, disk, acknowledged, c)
		return true
	}
	return false
}

// After a failed sync the kernel shows pages that no later sync will store.
func TestOpenWritesAgainWhatAFailedSyncLeft(t *testing.T) {
	var failing bool
	var trace []errorfs.Op
	options := testOptions(watched(vfs.NewMem(), func(op errorfs.Op) error {
		if isSync(op) && failing {
			return syscall.EIO
		}
		if isSync(op) || isWrite(op) {
			trace = append(trace, op)
		}
		return nil
	}))
	l, run := open(t, options), entries(1, 2, 1, 100)
	storeEach(t, l, run[:1])
	failing = true
	if l.StoreLog(run[1]) == nil || l.Close() == nil {
		t.Fatal("the failure went unreported")
	}
	unsynced := trace[len(trace)-1]
	failing, trace = false, nil
	wantEntries(t, open(t, options), run)
	if len(trace) < 2 || trace[0] != unsynced || !isSync(trace[1]) || trace[1].Path != unsynced.Path {
		t.Errorf("Open began with %v, want %v and its sync", trace, unsynced)
	}
}

func TestFullDiskStillAllowsOpeningAndCutting(t *testing.T) {
	disk := vfs.NewMem()
	var full bool
	options := testOptions(watched(disk, func(op errorfs.Op) error {
		if full && isWrite(op) && op.Path != manifestPath { // which is written in place
			return syscall.ENOSPC
		}
		return nil
	}))
	l, run := open(t, options), entries(1, 21, 1, 3000)
	storeEach(t, l, run[:20])
	full = true
	if err := l.StoreLog(run[20]); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	_ = l.Close()
	l = open(t, options)
	before := l.DiskBytes()
	must(t, l.DeleteRange(1, 15))
	must(t, l.ReleaseSpares())
	if after := l.DiskBytes(); after > before/2 {
		t.Errorf("cutting left %d bytes of %d", after, before)
	}
	full = false
	must(t, l.StoreLog(run[20]))
	wantEntries(t, l, run[15:])
}
