package raftlog

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

func TestBehavesLikeInmemStore(t *testing.T) {
	for seed := range 30 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, model, options := seeded(seed), raft.NewInmemStore(), testOptions(vfs.NewMem())
			options.CacheBytes = []int64{1, 20 << 10, 1 << 20}[seed%3]
			l := open(t, options)
			var want []*raft.Log
			for range 200 {
				if c := randomChange(r, want); c.restarts() {
					must(t, l.Close())
					l = open(t, options)
				} else {
					must(t, c.applyTo(model))
					must(t, c.applyTo(l))
				}
				want = readAll(t, model)
				wantEntries(t, l, want)
				wantNothingOutside(t, l)
				wantBytesAfter(t, l, want[r.IntN(len(want)+1):])
			}
		})
	}
}

func wantNothingOutside(t *testing.T, l *Log) {
	t.Helper()
	first, last := l.bounds()
	for _, index := range []uint64{0, first - 1, last + 1} {
		if err := l.GetLog(index, new(raft.Log)); err != raft.ErrLogNotFound { //nolint:errorlint // as Raft compares it
			t.Fatalf("entry %d, outside %d to %d: got %v", index, first, last, err)
		}
	}
}

func wantBytesAfter(t *testing.T, l *Log, tail []*raft.Log) {
	t.Helper()
	var want int64
	for _, entry := range tail {
		want += recordBytes(entry)
	}
	_, last := l.bounds()
	if got := l.BytesAfter(last - uint64(len(tail))); got != want {
		t.Fatalf("%s take %d bytes, want %d", describe(tail), got, want)
	}
}

func TestTailCutAtEveryIndexSurvivesReopening(t *testing.T) {
	run := entries(1, 20, 1, 3000)
	for cut := range run {
		options := testOptions(vfs.NewMem())
		l := open(t, options)
		storeEach(t, l, run)
		must(t, l.DeleteRange(run[cut].Index, 20))
		must(t, l.Close())
		l = open(t, options)
		wantEntries(t, l, run[:cut])
		rewritten := entries(run[cut].Index, 1, 2, 3000)
		storeEach(t, l, rewritten)
		must(t, l.Close())
		wantEntries(t, open(t, options), slices.Concat(run[:cut], rewritten))
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	l, run := open(t, testOptions(vfs.NewMem())), entries(1, 6, 1, 10)
	must(t, l.StoreLogs(run[:5]))
	for want, err := range map[string]error{
		"entry 7 where 6": l.StoreLogs(entries(7, 1, 1, 10)),
		"entry 5 where 6": l.StoreLogs(entries(5, 2, 2, 10)),
		"entry 8 where 7": l.StoreLogs([]*raft.Log{{Index: 6}, {Index: 8}}),
		"the limit is":    l.StoreLog(&raft.Log{Index: 6, Data: make([]byte, MaxEntryBytes+1)}),
		"the middle":      l.DeleteRange(2, 4),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	must(t, l.StoreLog(run[5]))
	wantEntries(t, l, run)
	must(t, l.Close())
	for _, err := range []error{l.StoreLog(&raft.Log{Index: 7}), l.GetLog(1, new(raft.Log)), l.DeleteRange(1, 2), l.Scrub(t.Context())} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: got %v", err)
		}
	}
}

func allocatedBy(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestHugeEntryIsNeverCopied(t *testing.T) {
	options := Options{Dir: filepath.Join(t.TempDir(), testDir), FS: vfs.Default, Create: true}
	run := slices.Concat(entries(1, 1, 1, 10), entries(2, 1, 1, 65<<20), entries(3, 1, 1, 10))
	var l *Log
	if n := allocatedBy(func() {
		l = open(t, options)
		storeEach(t, l, run)
		must(t, l.Close())
		l = open(t, options)
	}); n > 2<<20 {
		t.Errorf("storing and verifying allocated %d bytes", n)
	}
	wantEntries(t, l, run)
	must(t, l.DeleteRange(1, 2))
	if n := l.DiskBytes(); n > 4096 {
		t.Errorf("%d bytes remain on disk", n)
	}
}

func TestAppendIsOneWriteOneSyncAndTheSeal(t *testing.T) {
	var trace []errorfs.Op
	options := testOptions(watched(vfs.NewMem(), func(op errorfs.Op) error {
		trace = append(trace, errorfs.Op{Kind: op.Kind, Path: op.Path})
		return nil
	}))
	options.segmentBytes = 0
	l := open(t, options)
	storeEach(t, l, entries(1, 1, 1, 300))
	trace = nil
	must(t, l.StoreLogs(entries(2, 10, 1, 30<<10)))
	want := []errorfs.Op{
		{Kind: errorfs.OpFileWriteAt, Path: l.ActivePath()},
		{Kind: errorfs.OpFileSyncData, Path: l.ActivePath()},
		{Kind: errorfs.OpFileWriteAt, Path: manifestPath},
	}
	if !slices.Equal(trace, want) {
		t.Errorf("got %v, want %v", trace, want)
	}
}

func TestSteadyLogReusesItsFiles(t *testing.T) {
	fs := vfs.NewMem()
	l := open(t, testOptions(fs))
	var settled int64
	for round := range uint64(20) {
		storeEach(t, l, entries(1+20*round, 20, 1, 3000))
		must(t, l.DeleteRange(1, 20*round+19))
		var actual int64
		for _, content := range readFiles(t, fs) {
			actual += int64(len(content))
		}
		if got := l.DiskBytes(); got != actual-2*blockBytes {
			t.Fatalf("DiskBytes is %d, but the files have %d", got, actual)
		}
		if round == 1 {
			settled = actual
		} else if round > 1 && actual != settled {
			t.Fatalf("round %d: the files have %d bytes, and had %d", round, actual, settled)
		}
	}
	if l.dir.spareBytes() == 0 {
		t.Error("no file waits for reuse")
	}
}

// The old records have the very indexes and offsets that the next ones would have.
func TestRecordsOfAReusedFileStayDead(t *testing.T) {
	fs := vfs.NewMem()
	l := open(t, testOptions(fs))
	storeEach(t, l, entries(1, 5, 1, 3000))
	must(t, l.DeleteRange(1, 5))
	fresh := entries(1, 2, 2, 3000)
	storeEach(t, l, fresh)
	found := readFiles(t, fs)
	if !strings.Contains(string(found[l.ActivePath()]), string(entries(3, 1, 1, 3000)[0].Data)) {
		t.Fatal("the file was not reused")
	}
	wantEntries(t, open(t, testOptions(found.mount(t))), fresh)
}

func TestIdleLogGivesBackDiskAndMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var operations atomic.Int64
		options := Options{Dir: testDir, Create: true, CacheBytes: 50 << 10, segmentBytes: testSegmentBytes}
		options.FS = watched(vfs.NewMem(), func(errorfs.Op) error { operations.Add(1); return nil })
		l, run := open(t, options), entries(1, 101, 1, 3000)
		storeEach(t, l, run[:1])
		if n := l.DiskBytes(); n > 8<<10 {
			t.Errorf("one small entry takes %d bytes", n)
		}
		storeEach(t, l, run[1:])
		if n := l.cache.bytes; n > options.CacheBytes || n < options.CacheBytes/2 {
			t.Errorf("the cache has %d bytes of %d", n, options.CacheBytes)
		}
		if l.Uncache(100); l.cache.bytes > 7000 {
			t.Errorf("the last two entries take %d bytes of memory", l.cache.bytes)
		}
		must(t, l.DeleteRange(1, 95))
		time.Sleep(time.Minute)
		synctest.Wait()
		if disk, cached := l.DiskBytes(), l.cache.bytes; disk > 3*testSegmentBytes || cached > 0 {
			t.Errorf("idle with %d bytes on disk and %d in memory", disk, cached)
		}
		before := operations.Load()
		time.Sleep(time.Hour)
		if n := operations.Load() - before; n != 0 {
			t.Errorf("%d file operations while idle", n)
		}
	})
}

func TestHungSyncHoldsUpNoReader(t *testing.T) {
	var hang atomic.Bool
	hung, release := make(chan string), make(chan struct{})
	l := open(t, testOptions(watched(vfs.NewMem(), func(op errorfs.Op) error {
		if isSync(op) && hang.Swap(false) {
			hung <- op.Path
			<-release
		}
		return nil
	})))
	run := entries(1, 3, 1, 100)
	storeEach(t, l, run[:2])
	hang.Store(true)
	stored := make(chan error)
	go func() { stored <- l.StoreLog(run[2]) }()
	if path := <-hung; path != l.ActivePath() {
		t.Errorf("%s hangs, but ActivePath is %s", path, l.ActivePath())
	}
	wantEntries(t, l, run[:2])
	close(release)
	must(t, <-stored)
}

func TestReadsCutsAndScrubsRunBesideAppends(t *testing.T) {
	l, run := open(t, testOptions(vfs.NewMem())), entries(1, 3000, 1, 1000)
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	repeat := func(step func(first, last uint64) error) {
		others.Go(func() {
			for ctx.Err() == nil {
				if err := step(l.bounds()); err != nil && !errors.Is(err, raft.ErrLogNotFound) && !errors.Is(err, ctx.Err()) {
					t.Error(err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	repeat(func(first, _ uint64) error {
		var entry raft.Log
		err := l.GetLog(first, &entry)
		if err == nil && !same([]*raft.Log{&entry}, run[first-1:first]) {
			return fmt.Errorf("entry %d is wrong", first)
		}
		return err
	})
	repeat(func(first, last uint64) error { return l.DeleteRange(first, max(last, 40)-40) })
	repeat(func(_, _ uint64) error { return l.Scrub(ctx) })
	for _, entry := range run {
		must(t, l.StoreLog(entry))
		runtime.Gosched()
	}
}
