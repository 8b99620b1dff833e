package store

import (
	"fmt"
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
