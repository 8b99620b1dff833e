package engine

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/store"
	"braid/slots"
)

const splitAt = slots.Count / 2

// half gives an engine keys of every type, with timers, and then has it keep one half of its slots.
func half(t *testing.T, budgetBytes int64, upper bool) *harness {
	h := newHarnessOn(t, vfs.NewMem(), budgetBytes)
	for i := range 300 {
		h.do(fmt.Sprintf("SET string%d v PX %d", i, 1000+i))
		h.do(fmt.Sprintf("HSET hash%d f %0*d", i%7, 2000, i))
		h.do(fmt.Sprintf("XADD stream%d * f %0*d", i%7, 2000, i))
	}
	if upper {
		h.run(Own(slots.Range{First: splitAt, Last: slots.All.Last}), 0)
	} else {
		h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) { s.KeepBelow(splitAt) }))
	}
	return h
}

func TestTheHalvesOfASplitShareTheKeysAndTheirTimers(t *testing.T) {
	var keysBefore, keysAfter int64
	for _, upper := range []bool{false, true} {
		h, cramped := half(t, roomyBytes, upper), half(t, tinyBytes, upper)
		if cramped.reopen(); h.digest() != cramped.digest() {
			t.Error("the digest depends on the cache")
		}
		owned, _ := h.Ownership()
		for i := range 7 {
			key := fmt.Sprint("stream", i)
			if got, outcome := h.run(words("XLEN "+key), 0); owned.Contains(slots.Of([]byte(key))) != (outcome == Answered && got != ":0\r\n") {
				t.Errorf("%s in %s gives %q", key, owned, got)
			}
		}
		h.check(h.keyspace.store.Scan([]byte{spaceKeys}, []byte{spaceObjects + 1}, store.Ascending, func(key, _ []byte) bool {
			if slot := slots.Slot(key[1])<<8 | slots.Slot(key[2]); !owned.Contains(slot) {
				t.Fatalf("%s keeps a record of slot %d", owned, slot)
			}
			return true
		}))
		keysBefore += h.Stats().Keys
		h.advance(2000)
		if keysAfter += h.Stats().Keys; h.NextDueMs() != 0 {
			t.Errorf("%s waits for a timer at %d", owned, h.NextDueMs())
		}
	}
	if keysBefore != 314 || keysAfter != 14 {
		t.Errorf("%d keys, and %d after expiry", keysBefore, keysAfter)
	}
}
