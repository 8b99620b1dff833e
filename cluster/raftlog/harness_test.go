package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

const (
	testDir          = "raft"
	testSegmentBytes = 16 << 10
)

// testOptions has tiny segments, reads from disk, and does nothing in the background.
func testOptions(fs vfs.FS) Options {
	return Options{
		Dir: testDir, FS: fs, Create: true, CacheBytes: 1,
		segmentBytes: testSegmentBytes, sealSyncDelay: time.Hour, idleDelay: time.Hour,
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, o Options) *Log {
	t.Helper()
	l, err := Open(o)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// watched shows each file operation to see, which can make it fail.
func watched(fs vfs.FS, see func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(see))
}

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func isWrite(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n+8)
	for i := 0; i < n; i += 8 {
		order.PutUint64(b[i:], r.Uint64())
	}
	return b[:n]
}

// entries returns a run whose contents depend on the term.
func entries(first uint64, count int, term uint64, dataBytes int) []*raft.Log {
	run := make([]*raft.Log, count)
	for i := range run {
		index := first + uint64(i)
		run[i] = &raft.Log{Index: index, Term: term, Data: randomBytes(rand.New(rand.NewPCG(index, term)), dataBytes)}
	}
	return run
}

func storeEach(t testing.TB, l *Log, run []*raft.Log) {
	t.Helper()
	for _, entry := range run {
		must(t, l.StoreLog(entry))
	}
}

func readAll(t testing.TB, store raft.LogStore) (run []*raft.Log) {
	t.Helper()
	first, err := store.FirstIndex()
	must(t, err)
	last, err := store.LastIndex()
	must(t, err)
	for index := first; index != 0 && index <= last; index++ {
		entry := &raft.Log{Data: []byte("stale"), Extensions: []byte("stale"), AppendedAt: time.Unix(1, 0)}
		must(t, store.GetLog(index, entry))
		run = append(run, entry)
	}
	return run
}

func same(a, b []*raft.Log) bool {
	return slices.EqualFunc(a, b, func(a, b *raft.Log) bool {
		return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && a.AppendedAt.Equal(b.AppendedAt) &&
			bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
	})
}

func describe(run []*raft.Log) string {
	if len(run) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("entries %d to %d", run[0].Index, run[len(run)-1].Index)
}

func wantEntries(t testing.TB, l *Log, want []*raft.Log) {
	t.Helper()
	if got := readAll(t, l); !same(got, want) {
		t.Fatalf("the log holds %s, which differ from the expected %s", describe(got), describe(want))
	}
}

func wantDamage(t testing.TB, err error, path string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want damage to %s", err, path)
	}
}

// files is the contents of a log's directory, by path.
type files map[string][]byte

func readFiles(t testing.TB, fs vfs.FS) files {
	t.Helper()
	names, err := fs.List(testDir)
	must(t, err)
	all := files{}
	for _, name := range names {
		path := fs.PathJoin(testDir, name)
		file, err := fs.Open(path)
		must(t, err)
		all[path], err = io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
	}
	return all
}

func (f files) clone() files {
	all := files{}
	for path, content := range f {
		all[path] = bytes.Clone(content)
	}
	return all
}

func (f files) mount(t testing.TB) *vfs.MemFS {
	t.Helper()
	fs := vfs.NewMem()
	must(t, fs.MkdirAll(testDir, 0o700))
	for path, content := range f {
		file, err := fs.Create(path, writeCategory)
		must(t, err)
		_, err = file.Write(bytes.Clone(content))
		must(t, errors.Join(err, file.Close()))
	}
	return fs
}

// change is an append, a cut, or with neither a restart.
type change struct {
	batch     []*raft.Log
	low, high uint64
}

func (c change) restarts() bool { return c.batch == nil && c.high == 0 }

func (c change) applyTo(store raft.LogStore) error {
	if c.batch != nil {
		return store.StoreLogs(c.batch)
	}
	return store.DeleteRange(c.low, c.high)
}

func (c change) result(before []*raft.Log) []*raft.Log {
	return slices.DeleteFunc(slices.Concat(before, c.batch), func(e *raft.Log) bool { return c.low <= e.Index && e.Index <= c.high })
}

// mayLeave reports whether got can come of interrupting the change. A cut is
// atomic, and an append may leave any start of its batch.
func (c change) mayLeave(before, got []*raft.Log) bool {
	after := c.result(before)
	if c.batch != nil {
		return len(before) <= len(got) && len(got) <= len(after) && same(got, after[:len(got)])
	}
	return same(got, before) || same(got, after)
}

// randomChange returns something that Raft might do to a log that holds run.
func randomChange(r *rand.Rand, run []*raft.Log) change {
	next := 1 + r.Uint64N(1000)
	if len(run) > 0 {
		first, last, some := run[0].Index, run[len(run)-1].Index, run[r.IntN(len(run))].Index
		switch n := r.IntN(100); {
		case n < 10:
			return change{low: first, high: some}
		case n < 17:
			return change{low: some, high: last}
		case n < 19:
			return change{low: first, high: last}
		}
		next = last + 1
	}
	if r.IntN(12) == 0 {
		return change{}
	}
	batch := make([]*raft.Log, 1+r.IntN(4))
	for i := range batch {
		batch[i] = &raft.Log{
			Index: next + uint64(i), Term: r.Uint64(), Type: raft.LogType(r.IntN(6)),
			Data: randomBytes(r, r.IntN([]int{1, 100, 3000, 9000}[r.IntN(4)])),
		}
		if r.IntN(3) == 0 {
			batch[i].Extensions, batch[i].AppendedAt = randomBytes(r, r.IntN(20)), time.Unix(0, r.Int64())
		}
	}
	return change{batch: batch}
}
