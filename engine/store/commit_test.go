package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

func TestALargeCommitShowsWhileItIsInTransit(t *testing.T) {
	const keys = 2 * maxKeptBatchPoints
	o := testOptions(t)
	o.FilterBytes = 1 << 20
	s, model, seenInTransit := mustOpen(t, o), map[string]string{}, false
	name := func(n int) string { return fmt.Sprintf("k%06d", n) }
	for round := range 4 {
		for n := range keys {
			if n == keys/4 { // moves what precedes it to the tree
				s.DeleteRange([]byte(name(0)), []byte(name(round*10)))
			}
			if model[name(n)] = fmt.Sprint(round); n%7 == round || n < round*10 {
				delete(model, name(n))
			}
			if n%7 == round {
				s.Delete([]byte(name(n)))
			} else {
				s.Set([]byte(name(n)), []byte(fmt.Sprint(round)))
			}
		}
		check(t, s.Commit())
		for n := 0; n < keys; n += 1 + n/2 {
			var got string
			_, err := s.Get([]byte(name(n)), func(value []byte) { got = string(value) })
			if check(t, err); got != model[name(n)] {
				t.Fatalf("round %d: %s is %q", round, name(n), got)
			}
		}
		switch seenInTransit = seenInTransit || s.transit.Load() != nil; round {
		case 1:
			wantContent(t, &s.Reader, model, "k", name(100), Ascending)
		case 2:
			snapshot := s.Snapshot()
			wantContent(t, &snapshot.reader, model, "k", name(100), Ascending)
			snapshot.Close()
		}
	}
	check(t, s.Flush())
	check(t, s.Close())
	wantContent(t, &mustOpen(t, o).Reader, model, "k", "l", Ascending)
	if !seenInTransit {
		t.Error("no commit ran in the background")
	}
}

// The transit is held up, so a scan that waited for it would never end.
func TestNarrowReadsDoNotWaitForATransit(t *testing.T) {
	s, model, random := mustOpen(t, testOptions(t)), map[string]string{}, rand.New(rand.NewPCG(7, 8))
	stretch := func() (from, to string) {
		n := random.IntN(2000)
		return fmt.Sprintf("k%04d", n), fmt.Sprintf("k%04d", n+random.IntN(20))
	}
	change := func() {
		switch key, end := stretch(); {
		case random.IntN(100) == 0:
			s.DeleteRange([]byte(key), []byte(end))
			maps.DeleteFunc(model, func(k, _ string) bool { return key <= k && k < end })
		case random.IntN(3) == 0:
			s.Delete([]byte(key))
			delete(model, key)
		default:
			model[key] = fmt.Sprint(random.Int())
			s.Set([]byte(key), []byte(model[key]))
		}
	}
	scans := 0
	for round := range 20 {
		for range 1000 {
			change()
		}
		held := s.depart()
		s.recent.reset()
		for range 50 {
			change()
			from, to := stretch()
			if _, few := held.changesIn(from, to); few {
				wantContent(t, &s.Reader, model, from, to, round%2 == 0)
				scans++
			}
			// A miss must not teach the filter that the keys in transit are absent.
			_, err := s.Get([]byte("absent"), nil)
			check(t, err)
			found, err := s.Get([]byte(from), func([]byte) {})
			if _, exists := model[from]; err != nil || found != exists {
				t.Fatalf("round %d: finding %s gave %v, %v", round, from, found, err)
			}
		}
		s.arrive(held)
	}
	wantContent(t, &s.Reader, model, "k", "l", Ascending)
	if scans < 500 {
		t.Errorf("only %d of 1000 scans could go ahead", scans)
	}
}
