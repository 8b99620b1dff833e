package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"braid/engine/reply"
	"braid/engine/store"
)

// noise is n bytes that do not compress.
func noise(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b)
	return b
}

// fill stores n strings that go to blob files and n that go to tables.
func (h *harness) fill(n int) {
	for i := range n {
		h.doArgs(append(words(fmt.Sprint("SET blob", i)), noise(i, 40<<10)), 0)
		h.doArgs(append(words(fmt.Sprint("SET table", i)), noise(i, 500)), 0)
	}
}

// largest returns the largest file in dir whose name contains part.
func (h *harness) largest(dir, part string) (name string, size int64) {
	h.t.Helper()
	names, err := h.options.FS.List(dir)
	h.check(err)
	for _, candidate := range names {
		if info, err := h.options.FS.Stat(path.Join(dir, candidate)); err == nil && strings.Contains(candidate, part) && info.Size() > size {
			name, size = path.Join(dir, candidate), info.Size()
		}
	}
	if name == "" {
		h.t.Fatalf("no %s file among %q", part, names)
	}
	return name, size
}

func (h *harness) flipByte(name string, offset int64) {
	h.t.Helper()
	f, err := h.options.FS.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	h.check(err)
	b := make([]byte, 1)
	_, err = f.ReadAt(b, offset)
	h.check(err)
	_, err = f.WriteAt([]byte{b[0] ^ 0x10}, offset)
	h.check(errors.Join(err, f.Close()))
}

func wantDamage(t *testing.T, what string, err error, name string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), strings.TrimSuffix(path.Base(name), path.Ext(name))) {
		t.Errorf("%s: got %v, want damage in %s", what, err, name)
	}
}

// Power fails before every write and sync of a run that goes through Sync,
// Checkpoint, Restore and an entry that is too large for memory.
func TestPowerLossAtEveryStep(t *testing.T) {
	type crash struct {
		disk   *vfs.MemFS
		synced uint64
	}
	var (
		mu      sync.Mutex
		crashes []crash
		synced  atomic.Uint64
		disk    = vfs.NewCrashableMem()
		random  = rand.New(rand.NewPCG(7, 8))
	)
	h := newHarnessOn(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if index := synced.Load(); index > 0 && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			crashes = append(crashes, crash{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: len(crashes) % 2 * 50, RNG: random}), index})
		}
		return nil
	})), 16<<10)
	indexOf := map[uint64]uint64{} // by digest
	write := func() {
		h.doArgs(append(words(fmt.Sprint("SET k", h.AppliedIndex())), noise(int(h.AppliedIndex()), 20<<10)), 0)
		indexOf[h.digest()] = h.AppliedIndex()
	}
	persist := func(step func() error) {
		write()
		h.check(step())
		synced.Store(h.AppliedIndex())
	}
	persist(h.Sync)
	persist(func() error { return h.Checkpoint("checkpoint") })
	checkpointed := h.AppliedIndex()
	persist(h.Sync)
	synced.Store(checkpointed)
	h.check(h.Restore("checkpoint"))
	var parted bool
	h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
		for i := range 10 {
			s.Run(words(fmt.Sprint("COPY k1 copy", i)), new(reply.Writer), 0)
		}
		parted = s.call.store.Partial()
		h.check(s.call.store.Flush()) // as Pebble may at any time
	}))
	if indexOf[h.digest()] = h.AppliedIndex(); !parted {
		t.Error("the large entry was held in memory")
	}
	persist(h.Close)
	synced.Store(0)

	mu.Lock()
	defer mu.Unlock()
	if len(crashes) < 50 {
		t.Fatalf("only %d crashes", len(crashes))
	}
	for i, c := range crashes {
		after := &harness{t: t, options: Options{Dir: "state", FS: c.disk, Memory: h.options.Memory}}
		after.open()
		if index := after.AppliedIndex(); index < c.synced || indexOf[after.digest()] != index {
			t.Errorf("crash %d: recovered index %d, with %d synced, or its content is wrong", i, index, c.synced)
		}
		if c.synced >= checkpointed {
			after.check(after.Restore("checkpoint"))
			if indexOf[after.digest()] != checkpointed {
				t.Errorf("crash %d: the checkpoint changed", i)
			}
		}
		after.check(after.Close())
	}
}

// Pebble flushes when it likes, so every batch must end on a log entry.
func TestACrashNeverSplitsAnEntry(t *testing.T) {
	disk := vfs.NewCrashableMem()
	h := newHarnessOn(t, disk, 256<<10)
	h.check(h.Sync())
	var recovered uint64
	for i := range 300 {
		h.transact(fmt.Sprintf("INCR a; SET k%d %x; INCR b", i, noise(i, 10<<10)), 0)
		if i%30 != 29 {
			continue
		}
		after := &harness{t: t, proto: h.proto, options: Options{Dir: "state", FS: disk.CrashClone(vfs.CrashCloneCfg{}), Memory: h.options.Memory}}
		after.open()
		if recovered = after.AppliedIndex() - 1; recovered > 0 {
			after.want("MGET a b", fmt.Sprintf(`["%d" "%[1]d"]`, recovered))
			after.want("DBSIZE", strconv.Itoa(int(recovered)+2))
		}
		after.check(after.Close())
	}
	if recovered == 0 {
		t.Error("Pebble never flushed by itself, so nothing was tested")
	}
}

func TestAFailedWriteStopsTheEngineAndNamesTheFile(t *testing.T) {
	for _, part := range []string{".sst", ".blob", "MANIFEST"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			var armed atomic.Bool
			h := newHarnessOn(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
				isSync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
				if isSync && strings.Contains(op.Path, part) && armed.Swap(false) { // a retry would succeed
					return io.ErrShortWrite
				}
				return nil
			})), roomyBytes)
			heard := make(chan error, 2)
			h.options.OnFailure = func(err error) { heard <- err }
			h.reopen()
			h.fill(3)
			armed.Store(true)
			for _, err := range []error{h.Sync(), <-heard, h.Apply(99, 0, func(*Step) {}), h.Checkpoint("checkpoint")} {
				if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), part) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestDamageIsFoundAndRestoreRepairsIt(t *testing.T) {
	ctx := context.Background()
	readAll := func(h *harness) error {
		finish, err := h.Digest()
		if err == nil {
			_, err = finish(ctx)
		}
		return err
	}
	harms := map[string]func(h *harness, name string, size int64){
		"flipped": func(h *harness, name string, size int64) { h.flipByte(name, size/2) },
		"missing": func(h *harness, name string, _ int64) { h.check(h.options.FS.Remove(name)) },
		"emptied": func(h *harness, name string, _ int64) {
			f, err := h.options.FS.Create(name, vfs.WriteCategoryUnspecified)
			h.check(errors.Join(err, f.Close()))
		},
	}
	for _, part := range []string{".sst", ".blob"} {
		for harmName, harm := range harms {
			t.Run(harmName+part, func(t *testing.T) {
				t.Parallel()
				h := newHarness(t)
				h.fill(40)
				want := h.digest()
				h.check(h.Checkpoint("linked"))
				h.check(errors.Join(h.Scrub(ctx), h.VerifyCheckpoint(ctx, "linked")))
				for _, dir := range []string{"sound", "harmed"} {
					_, err := vfs.Clone(h.options.FS, h.options.FS, "linked", dir)
					h.check(err)
				}

				name, size := h.largest("harmed", part)
				harm(h, name, size)
				wantDamage(t, "VerifyCheckpoint", h.VerifyCheckpoint(ctx, "harmed"), name)
				e, err := Open(Options{Dir: "harmed", FS: h.options.FS, Memory: h.options.Memory})
				if err == nil {
					err = readAll(&harness{Engine: e})
					_ = e.Close() // it repeats the failure
				}
				wantDamage(t, "reading", err, name)

				// The cache still holds sound copies of these blocks.
				h.check(readAll(h))
				name, size = h.largest("state", part)
				harm(h, name, size)
				wantDamage(t, "Scrub", h.Scrub(ctx), name)
				wantDamage(t, "View after Scrub", h.View(0, func(*Step) {}), name)

				h.check(h.Restore("sound"))
				if h.check(h.Scrub(ctx)); h.digest() != want {
					t.Error("Restore brought other content")
				}
			})
		}
	}
}

func TestACommandThatMeetsDamageFailsTheEngine(t *testing.T) {
	for _, part := range []string{".sst", ".blob"} {
		h := newHarness(t)
		h.fill(40)
		h.reopen()
		name, size := h.largest("state", part)
		h.flipByte(name, size/3)
		wantDamage(t, "APPEND", h.Apply(999, 0, func(s *Step) {
			for i := range 3 * 40 {
				s.Run(words(fmt.Sprint("SETRANGE blob", i/3, " ", i%3*stringPageBytes, " x")), new(reply.Writer), 0)
				s.Run(words(fmt.Sprint("APPEND table", i/3, " x")), new(reply.Writer), 0)
			}
		}), name)
	}
}

func TestAnUnreadableSectorIsDamage(t *testing.T) {
	var readsLeft atomic.Int64
	h := newHarnessOn(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && readsLeft.Load() > 0 && path.Ext(op.Path) == ".blob" && readsLeft.Add(-1) == 0 {
			return syscall.EIO
		}
		return nil
	})), roomyBytes)
	h.fill(2)
	h.doArgs(append(words("SET inline"), noise(0, 2000)), 0) // the key's own record is a blob
	h.check(h.Checkpoint("checkpoint"))
	for _, read := range []string{"GETRANGE blob1 0 -1", "COPY blob1 copy", "GET inline"} {
		for failing := range int64(5) {
			h.check(h.Restore("checkpoint"))
			readsLeft.Store(failing + 1)
			var w reply.Writer
			w.Reset(reply.RESP2)
			wantDamage(t, read, h.Apply(99, 0, func(s *Step) { s.Run(words(read), &w, 0) }), "state")
		}
	}
}

func TestAMissingStoreIsDamage(t *testing.T) {
	h := newHarness(t)
	h.fill(2)
	want := h.digest()
	h.check(h.Checkpoint("checkpoint"))
	if err := h.Restore("nowhere"); err == nil || h.digest() != want {
		t.Errorf("restoring from nowhere gave %v, or changed the state", err)
	}
	for _, part := range []string{"MANIFEST", "marker.manifest", "marker.format", ""} {
		h.check(h.Close())
		names, err := h.options.FS.List("state")
		h.check(err)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, part) }) {
			h.check(h.options.FS.Remove(path.Join("state", name)))
		}
		if _, err := Open(Options{Dir: "state", FS: h.options.FS, Memory: h.options.Memory}); !errors.Is(err, ErrDamaged) {
			t.Errorf("without %s*: got %v", part, err)
		}
		h.check(h.options.FS.RemoveAll("state"))
		h.open()
		h.check(h.options.FS.RemoveAll("state"))
		if h.check(h.Restore("checkpoint")); h.digest() != want {
			t.Error("Restore brought other content")
		}
	}
}

func TestReadsDuringRestoreAreRightOrFail(t *testing.T) {
	h := newHarness(t)
	value := noise(1, 4*pieceBytes)
	h.doArgs(append(words("SET k"), value), 0)
	h.check(h.Checkpoint("checkpoint"))
	want := fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
	read := func(meanwhile func()) error {
		var w reply.Writer
		var got strings.Builder
		w.Reset(reply.RESP2)
		err := h.View(0, func(s *Step) { s.Run(words("GET k"), &w, 0) })
		w.End()
		meanwhile()
		if err = errors.Join(err, w.Emit(0, 1, func(b []byte) error { _, err := got.Write(b); return err })); err == nil && got.String() != want {
			return errors.New("wrong value")
		}
		return err
	}
	if err := read(func() { h.check(h.Restore("checkpoint")) }); !errors.Is(err, store.ErrClosed) {
		t.Errorf("a reply that outlived its store gave %v", err)
	}

	var readers sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer readers.Wait()
	defer stop()
	for _, use := range []func() error{
		func() error { return read(func() { h.Stats() }) },
		func() error { return h.Scrub(context.Background()) },
	} {
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if err := use(); err != nil && !errors.Is(err, store.ErrClosed) {
					t.Error(err)
				}
			}
		})
	}
	for range 20 {
		h.check(h.Restore("checkpoint"))
		time.Sleep(2 * time.Millisecond)
	}
}

// awaitDiskBelow waits for space to return, and returns how long that took.
func (h *harness) awaitDiskBelow(limitBytes int64, patience time.Duration) time.Duration {
	h.t.Helper()
	began := time.Now()
	for ; h.fileBytes() >= limitBytes; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience {
			h.t.Fatalf("%d bytes on disk, want under %d", h.fileBytes(), limitBytes)
		}
	}
	return time.Since(began)
}

func (h *harness) fileBytes() (total int64) {
	names, err := h.options.FS.List("state")
	h.check(err)
	for _, name := range names {
		if info, err := h.options.FS.Stat(path.Join("state", name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

func TestAnIdleEngineReturnsDeletedSpace(t *testing.T) {
	for name, empty := range map[string]func(*harness){
		"DEL":      func(h *harness) { h.do("DEL large") },
		"FLUSHALL": func(h *harness) { h.do("FLUSHALL") },
		"expiry":   func(h *harness) { h.advance(2000) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			if name == "expiry" {
				h.pump(5000, func(i int) [][]byte { return append(words(fmt.Sprint("SETEX k", i, " 1")), noise(i, 1700)) })
			} else {
				h.doArgs(append(words("SET large"), noise(1, 8<<20)), 0)
			}
			h.check(h.Sync())
			if reported := h.Stats().DiskBytes; min(reported, h.fileBytes()) < 8<<20 {
				t.Fatalf("%d bytes reported, %d on disk", reported, h.fileBytes())
			}
			empty(h)
			h.awaitDiskBelow(1<<20, time.Minute)
		})
	}
}
