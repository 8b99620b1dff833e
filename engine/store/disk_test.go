package store

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"braid/internal/wake"
)

func TestACompactionWaitsForItsTurnAndAFlushDoesNot(t *testing.T) {
	o := testOptions(t)
	s := mustOpen(t, o)
	o.CompactionTurns <- struct{}{}
	for range 2 {
		s.Set([]byte("key"), nil)
		check(t, s.Commit())
		check(t, s.Flush())
	}
	done := make(chan error, 1)
	go func() { done <- s.db.Compact(t.Context(), []byte("a"), []byte("z"), false) }()
	select {
	case err := <-done:
		t.Fatalf("it did not wait: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	<-o.CompactionTurns
	check(t, <-done)
	o.CompactionTurns <- struct{}{} // it has been given back
	<-o.CompactionTurns
}

func TestAnyFailedSyncOfADirectoryIsAnErrorAndLosesNothing(t *testing.T) {
	write := func(o Options, key string) error {
		s, err := Open(o)
		if err != nil {
			return err
		}
		s.Set([]byte(key), nil)
		return errors.Join(s.Commit(), s.Flush(), s.Close())
	}
	for nth := int64(1); ; nth++ {
		o, memory := testOptions(t), vfs.NewCrashableMem()
		var syncsLeft atomic.Int64
		o.FS = errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpFileSync {
				return nil
			}
			if info, err := memory.Stat(op.Path); err == nil && info.IsDir() && syncsLeft.Add(-1) == 0 {
				return syscall.EIO
			}
			return nil
		}))
		check(t, write(o, "first"))
		syncsLeft.Store(nth)
		err := write(o, "second")
		if syncsLeft.Load() > 0 {
			if check(t, err); nth == 1 {
				t.Error("no sync was seen")
			}
			return
		}
		if !errors.Is(err, syscall.EIO) {
			t.Errorf("sync %d: got %v", nth, err)
		}
		o.FS = memory.CrashClone(vfs.CrashCloneCfg{})
		if found, err := mustOpen(t, o).Get([]byte("first"), func([]byte) {}); !found {
			t.Errorf("sync %d: the key is lost: %v", nth, err)
		}
	}
}

// Pebble reads a MANIFEST that was never synced, and must write a new one before anything relies on it.
func TestWhatAReopenedStoreShowsSurvivesAPowerCut(t *testing.T) {
	o, memory := testOptions(t), vfs.NewCrashableMem()
	var failing atomic.Bool
	// A store whose write has failed keeps its lock, as its process is about to end.
	o.FS = errorfs.Wrap(unlockedFS{memory}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if failing.Load() && op.Kind == errorfs.OpFileSync && strings.Contains(op.Path, "MANIFEST") {
			return syscall.EIO
		}
		return nil
	}))
	s := mustOpen(t, o)
	failing.Store(true)
	s.Set([]byte("key"), nil)
	if err := errors.Join(s.Commit(), s.Flush()); !errors.Is(err, syscall.EIO) {
		t.Fatalf("got %v", err)
	}
	want := map[string]string{"key": ""}
	o.FS = memory
	wantContent(t, &mustOpen(t, o).Reader, want, "a", "z", Ascending)
	o.FS = memory.CrashClone(vfs.CrashCloneCfg{})
	wantContent(t, &mustOpen(t, o).Reader, want, "a", "z", Ascending)
}

func TestADamagedStoreLetsGoOfItsFilesThoughItWasCompacting(t *testing.T) {
	o := testOptions(t)
	var slow atomic.Bool
	reading := make(chan struct{}, 1)
	o.FS = errorfs.Wrap(o.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if slow.Load() && op.Kind == errorfs.OpFileReadAt {
			wake.Poke(reading)
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}))
	s := mustOpen(t, o)
	for range 2 {
		for i := range 10_000 {
			s.Set(fmt.Append(nil, "key", i), make([]byte, 500))
		}
		check(t, errors.Join(s.Commit(), s.Flush()))
	}
	slow.Store(true)
	s.working.Go(func() { _ = s.db.Compact(t.Context(), []byte("a"), []byte("z"), false) })
	for range 20 {
		<-reading
	}
	_ = s.Damaged(errors.New("a record makes no sense"))
	check(t, s.Close())
	slow.Store(false)
	mustOpen(t, o)
}
