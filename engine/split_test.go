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
	h.keepHalf(upper)
	return h
}

func (h *harness) keepHalf(upper bool) {
	if upper {
		h.run(Own(slots.Range{First: splitAt, Last: slots.All.Last}), 0)
	} else {
		h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) { s.KeepBelow(splitAt) }))
	}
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

func TestEachHalfOfASplitActsOnItsOwnSchedulesAndPolicies(t *testing.T) {
	const streams = 20
	acted := 0
	for _, upper := range []bool{false, true} {
		h := newHarness(t)
		for i := range streams {
			for _, line := range []string{
				"XADD %s 1 f v", "XGROUP CREATE %s g 0", "XREADGROUP GROUP g amy STREAMS %s >", "XSCHEDULE ADD %s AFTER 100 f v",
				"XPOLICY GROUP %s g REDELIVER 100 MAXDELIVERIES 1 DEADLETTER {%[1]s}:dead", "XPOLICY SET %s MAXLEN 1",
			} {
				h.do(fmt.Sprintf(line, fmt.Sprint("s", i)))
			}
		}
		h.keepHalf(upper)
		h.advance(1000)
		h.wantIdle()
		own := 0
		for i := range streams {
			if key := fmt.Sprint("s", i); h.do("EXISTS "+key) == "1" {
				h.want("XRANGE "+key+" - +", `[["1001000-0" ["f" "v"]]]`)
				h.want("XLEN {"+key+"}:dead", "1")
				own++
			}
		}
		if acted += own; own == 0 || h.Stats().Keys != int64(2*own) {
			t.Errorf("%d keys for %d streams", h.Stats().Keys, own)
		}
	}
	if acted != streams {
		t.Errorf("the halves have %d streams", acted)
	}
}

func TestAnEntryWaitsForADeadLetterKeyOfAnotherShard(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100 MAXDELIVERIES 1 DEADLETTER {s}:dead", 1)
	moved, upper := "moved", slots.Of([]byte("s")) < splitAt
	for (slots.Of([]byte(moved)) >= splitAt) != upper {
		moved += "!"
	}
	h.want("RENAME s "+moved, "+OK")
	pieces := h.export()
	h = newHarness(t)
	h.keepHalf(upper)
	h.loadPieces("0", pieces...)
	h.advance(5000)
	h.want("DBSIZE", "1")
	h.want("XPOLICY GROUP "+moved+" g DEADLETTER {"+moved+"}:dead", "+OK")
	h.advance(0)
	h.want("XLEN {"+moved+"}:dead", "1")
}
