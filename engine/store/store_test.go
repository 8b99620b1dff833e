package store

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func testOptions(t *testing.T) Options {
	cache := pebble.NewCache(4 << 20)
	t.Cleanup(cache.Unref)
	return Options{
		Dir: "store", FS: vfs.NewMem(), Cache: cache, MemtableBytes: 1 << 20, FilterBytes: 512,
		CompactionTurns: make(chan struct{}, 1), Logger: slog.New(slog.DiscardHandler), Create: true, Format: 1,
		Busy: func() float64 { return 0 },
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Open(o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func wantContent(t *testing.T, r *Reader, model map[string]string, from, to string, d Direction) {
	t.Helper()
	var got, want []string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		if from <= key && key < to {
			want = append(want, key+"="+model[key])
		}
	}
	if d == Descending {
		slices.Reverse(want)
	}
	check(t, r.Scan([]byte(from), []byte(to), d, func(key, value []byte) bool {
		got = append(got, string(key)+"="+string(value))
		return true
	}))
	if !slices.Equal(got, want) {
		t.Fatalf("[%s, %s): got %.20q, want %.20q", from, to, got, want)
	}
}

func TestStoreMatchesAModel(t *testing.T) {
	o := testOptions(t)
	s, model, random := mustOpen(t, o), map[string]string{}, rand.New(rand.NewPCG(5, 6))
	snapshot, frozen := s.Snapshot(), maps.Clone(model)
	name := func(n int) string { return fmt.Sprintf("a long shared prefix %05d", n) }
	for step := range 60_000 {
		n := random.IntN(1000) + step/20 // moving on fills the filter with dead keys
		key, end := name(n), name(n+random.IntN(100))
		switch dice := random.IntN(1000); {
		case dice < 450:
			model[key] = strings.Repeat(fmt.Sprint(step), random.IntN(1<<random.IntN(10)))
			s.SetCopy([]byte(key), []byte(model[key]))
		case dice < 800:
			s.Delete([]byte(key))
			delete(model, key)
		case dice < 980:
			var got string
			found, err := s.Get([]byte(key), func(value []byte) { got = string(value) })
			if want, exists := model[key]; err != nil || found != exists || got != want {
				t.Fatalf("step %d: %s is %q, %v, %v; want %q", step, key, got, found, err, want)
			}
		case dice < 984:
			s.DeleteRange([]byte(key), []byte(end))
			maps.DeleteFunc(model, func(k, _ string) bool { return key <= k && k < end })
		case dice < 990:
			wantContent(t, &s.Reader, model, key, end, step%2 == 0)
		case dice < 999:
			check(t, s.Commit())
		default:
			wantContent(t, &snapshot.reader, frozen, "a", "b", step%2 == 0)
			snapshot.Close()
			if step%4 == 0 {
				check(t, s.Commit())
				check(t, s.Flush())
				check(t, s.Close())
				s = mustOpen(t, o)
			}
			snapshot, frozen = s.Snapshot(), maps.Clone(model)
		}
	}
}

func TestFilterLearnsAfterARestartAndForgetsDeletedKeys(t *testing.T) {
	o := testOptions(t)
	o.FilterBytes = 4 << 10
	s := mustOpen(t, o)
	key := func(prefix string, n int) []byte { return fmt.Append(nil, prefix, n) }
	wantSharp := func(when string) {
		t.Helper()
		passed := 0
		for n := range 1000 {
			_, err := s.Get(key("unused", n), nil)
			if check(t, err); !s.filter.excludes(key("unused", n), hashKey(key("unused", n))) {
				passed++
			}
		}
		if passed > 50 {
			t.Errorf("%s, %d of 1000 absent keys passed", when, passed)
		}
	}
	for n := range 1000 {
		s.Set(key("kept", n), nil)
	}
	check(t, s.Commit())
	check(t, s.Flush())
	check(t, s.Close())
	s = mustOpen(t, o)
	wantSharp("after a restart")
	for n := range 20_000 {
		s.Set(key("brief", n), nil)
		s.Delete(key("brief", n))
	}
	check(t, s.Commit())
	check(t, s.awaitTransit())
	wantSharp("after churn")
	for n := range 1000 {
		if s.filter.excludes(key("kept", n), hashKey(key("kept", n))) {
			t.Fatalf("the filter lost key %d", n)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	o := testOptions(t)
	o.Format = 2
	check(t, mustOpen(t, o).Close())
	o.Format = 1
	if _, err := Open(o); err == nil || isDamage(err) || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("got %v", err)
	}
}
