package store

import (
	"testing"
	"time"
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
