package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// machine is a data directory whose process can be restarted and whose power can be cut.
type machine struct {
	*testing.T
	vfs.FS
	hooks         *Hooks
	control, data string
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, control: t.TempDir(), data: t.TempDir()}
	m.setPlan(Plan{})
	m.restart()
	return m
}

func (m *machine) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) setPlan(plan Plan) {
	plan.Version, plan.DataDir = planVersion, m.data
	text, err := json.Marshal(plan)
	m.ok(err)
	m.ok(os.WriteFile(filepath.Join(m.control, "plan.json"), text, 0o600))
	if m.hooks != nil {
		m.ok(m.hooks.reload())
	}
}

func (m *machine) restart() {
	var err error
	m.hooks, err = Open(m.control)
	m.ok(err)
	m.FS = m.hooks.FS()
}

func (m *machine) cutPower(how string) {
	m.ok(RunPowerCut(m.control, how, io.Discard))
	m.restart()
}

func (m *machine) path(name string) string { return filepath.Join(m.data, name) }

func (m *machine) write(name string, offset int, text string) vfs.File {
	f, err := m.OpenReadWrite(m.path(name), vfs.WriteCategoryUnspecified)
	m.ok(err)
	m.Cleanup(func() { _ = f.Close() })
	_, err = f.WriteAt([]byte(text), int64(offset))
	m.ok(err)
	return f
}

func (m *machine) syncDir(name string) {
	dir, err := m.OpenDir(m.path(name))
	m.ok(err)
	m.ok(errors.Join(dir.Sync(), dir.Close()))
}

func (m *machine) durable(name, text string) {
	m.ok(m.write(name, 0, text).Sync())
	m.syncDir(filepath.Dir(name))
}

type tree map[string]string

func (m *machine) tree() tree {
	files := tree{}
	walk(m.data, func(path string, info fs.FileInfo) {
		if !info.IsDir() {
			text, err := os.ReadFile(path)
			m.ok(err)
			files[strings.TrimPrefix(path, m.data+"/")] = string(text)
		}
	})
	return files
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	before := tree{"a": "old a", "d/b": "old b"}
	for _, c := range []struct {
		name   string
		change func(m *machine)
		want   tree
	}{
		{"append", func(m *machine) { m.write("a", 5, " and more") }, before},
		{"overwrite", func(m *machine) { m.write("a", 0, "new") }, before},
		{"synced overwrite", func(m *machine) { m.ok(m.write("a", 0, "new").SyncData()) }, tree{"a": "new a", "d/b": "old b"}},
		{"lying sync", func(m *machine) {
			m.setPlan(Plan{Rules: []Rule{{ID: 1, Pattern: "^sync ", Effect: Lie}}})
			m.ok(m.write("a", 0, "new").Sync())
		}, before},
		{"SyncTo", func(m *machine) { _, _ = m.write("a", 0, "new").SyncTo(5) }, before},
		{"synced file, unsynced name", func(m *machine) { m.ok(m.write("c", 0, "c").Sync()) }, before},
		{"synced name, unsynced file", func(m *machine) { m.write("c", 0, "c"); m.syncDir(".") }, tree{"a": "old a", "c": "", "d/b": "old b"}},
		{"remove", func(m *machine) { m.ok(m.Remove(m.path("a"))) }, before},
		{"remove a tree", func(m *machine) { m.ok(m.RemoveAll(m.path("d"))) }, before},
		{"synced removal of a tree", func(m *machine) { m.ok(m.RemoveAll(m.path("d"))); m.syncDir(".") }, tree{"a": "old a"}},
		{"link", func(m *machine) { m.ok(m.Link(m.path("a"), m.path("d/a"))) }, before},
		{"rename over a file", func(m *machine) { m.ok(m.Rename(m.path("a"), m.path("d/b"))) }, before},
		{"synced rename", func(m *machine) { m.ok(m.Rename(m.path("a"), m.path("d/b"))); m.syncDir("d") }, tree{"d/b": "old a"}},
		{"create over a file", func(m *machine) {
			f, err := m.Create(m.path("a"), vfs.WriteCategoryUnspecified)
			m.ok(errors.Join(err, f.Sync(), f.Close()))
		}, before},
		{"reuse", func(m *machine) {
			f, err := m.ReuseForWrite(m.path("a"), m.path("c"), vfs.WriteCategoryUnspecified)
			m.ok(err)
			m.syncDir(".")
			_, err = f.Write([]byte("new"))
			m.ok(errors.Join(err, f.Close()))
		}, tree{"c": "old a", "d/b": "old b"}},
		{"synced file in a renamed directory", func(m *machine) {
			m.ok(m.Rename(m.path("d"), m.path("e")))
			m.durable("e/c", "c")
		}, tree{"a": "old a", "d/b": "old b", "d/c": "c"}},
		{"synced file in an unsynced directory", func(m *machine) {
			m.ok(m.MkdirAll(m.path("e/f"), 0o700))
			m.durable("e/f/c", "c")
		}, before},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			m.ok(m.MkdirAll(m.path("d"), 0o700))
			m.durable("a", "old a")
			m.durable("d/b", "old b")
			c.change(m)
			m.restart() // a kill keeps the cache
			m.cutPower("drop")
			if got := m.tree(); !maps.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTearKeepsSomeSectors(t *testing.T) {
	m := newMachine(t)
	m.durable("a", strings.Repeat("o", 4*pageBytes))
	m.write("a", 100, strings.Repeat("n", 4*pageBytes-100))
	m.cutPower("tear:1")
	got := m.tree()["a"]
	if !strings.HasPrefix(got, strings.Repeat("o", 100)) || !strings.Contains(got, "no") || !strings.Contains(got[sectorBytes:], "on") {
		t.Errorf("not torn: %q", got)
	}
}

func TestFailedSyncLosesPagesAtTheNextPowerCut(t *testing.T) {
	m := newMachine(t)
	page := func(letter string) string { return strings.Repeat(letter, pageBytes) }
	m.durable("a", page("a")+page("a")+page("a"))
	m.setPlan(Plan{Rules: []Rule{{ID: 1, Pattern: "^sync a$", Effect: Fail}}})
	if err := m.write("a", 0, page("b")+page("b")).Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("sync: %v", err)
	}
	m.restart()
	m.ok(m.write("a", pageBytes, page("c")+page("c")).Sync())
	if m.tree()["a"] != page("b")+page("c")+page("c") {
		t.Fatal("the cache should still hold the page")
	}
	m.cutPower("drop")
	if m.tree()["a"] != page("a")+page("c")+page("c") {
		t.Fatal("only the page that was not written again should be lost")
	}
}

func TestHangLastsAsLongAsItsRule(t *testing.T) {
	m := newMachine(t)
	m.setPlan(Plan{Rules: []Rule{{ID: 1, Pattern: "^sync ", Skip: 1, Effect: Hang}}})
	f := m.write("a", 0, "a")
	m.ok(f.Sync())
	done := make(chan error)
	go func() { done <- f.Sync() }()
	select {
	case <-done:
		t.Fatal("the second sync did not hang")
	case <-time.After(50 * time.Millisecond):
	}
	m.setPlan(Plan{})
	m.ok(<-done)
}

func TestCrashKillsTheProcess(t *testing.T) {
	if control := os.Getenv(ControlVariable); control != "" {
		m := &machine{T: t, control: control}
		m.restart()
		m.data = m.hooks.dataDir
		for i := range 5 {
			m.write(fmt.Sprint(i), 0, "x")
		}
		return
	}
	m := newMachine(t)
	m.setPlan(Plan{Rules: []Rule{{ID: 1, Pattern: "^create ", Skip: 2, Effect: Crash}}})
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), ControlVariable+"="+m.control)
	if err := child.Run(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("the child ended with %v", err)
	}
	if got := m.tree(); !maps.Equal(got, tree{"0": "x", "1": "x"}) {
		t.Errorf("files: %q", got)
	}
}

func TestFullDisk(t *testing.T) {
	m := newMachine(t)
	m.durable("a", strings.Repeat("a", 1000))
	m.setPlan(Plan{Space: &Space{ID: 1, FreeBytes: 100}})
	f := m.write("b", 0, strings.Repeat("b", 60))
	if usage, err := m.GetDiskUsage(m.data); err != nil || usage.AvailBytes != 40 {
		t.Fatalf("usage: %+v, %v", usage, err)
	}
	m.write("a", 0, strings.Repeat("c", 1000)) // overwriting takes no room
	if _, err := f.WriteAt(make([]byte, 41), 60); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("write: %v", err)
	}
	m.ok(m.Remove(m.path("a")))
	m.write("b", 60, strings.Repeat("b", 1000))
}

func TestClockJumps(t *testing.T) {
	m := newMachine(t)
	m.setPlan(Plan{ClockOffset: -time.Hour})
	if behind := time.Since(m.hooks.Now()).Round(time.Minute); behind != time.Hour {
		t.Errorf("the clock is %v behind", behind)
	}
}

// Pebble is known to sync all that it must, so this shows that the model takes no more than it may.
func TestPebbleSurvivesPowerCuts(t *testing.T) {
	m := newMachine(t)
	for round := range 6 {
		db, err := pebble.Open(m.path("db"), &pebble.Options{FS: m.FS, DisableWAL: true})
		m.ok(err)
		for earlier := range round {
			value, closer, err := db.Get([]byte{byte(earlier)})
			m.ok(err)
			if len(value) != 10000 {
				t.Fatalf("key %d has %d bytes", earlier, len(value))
			}
			m.ok(closer.Close())
		}
		m.ok(db.Set([]byte{byte(round)}, make([]byte, 10000), pebble.NoSync))
		m.ok(errors.Join(db.Flush(), db.Close()))
		m.cutPower([]string{"drop", fmt.Sprint("tear:", round)}[round%2])
	}
}

func TestHooksStayOutOfTheReleaseBinary(t *testing.T) {
	for tags, want := range map[string]bool{"": false, "faults": true} {
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", tags, "braid/cmd/braid").Output()
		if err != nil {
			t.Fatal(err)
		}
		if got := bytes.Contains(packages, []byte("braid/cmd/braid/faults\n")); got != want {
			t.Errorf("with tags %q, the binary imports the hooks: %v", tags, got)
		}
	}
}
