package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"braid/engine/store"
)

// storedIn counts the records in one space of the layout.
func (h *harness) storedIn(space byte) (records int) {
	h.t.Helper()
	h.check(h.locked(func(k *keyspace) {
		k.saveDirty()
		must(k.store.Scan([]byte{space}, []byte{space + 1}, store.Ascending, func(_, _ []byte) bool {
			records++
			return true
		}))
	}))
	return records
}

func TestExpiryActsThroughTheLog(t *testing.T) {
	h := newHarness(t)
	h.want("SET k v PX 100", "+OK")
	h.nowMs += 100
	h.want("PTTL k", "0")
	h.nowMs++
	if got := h.doArgs(words("GET k"), ReadOnly); got != "(needs log)" {
		t.Errorf("a read outside the log gave %s", got)
	}
	h.script(`
		KEYS * => []
		SCAN 0 => ["0" []]
		GET k => nil`)
	h.nowMs -= 50
	h.want("GET k", "nil")
	if due := h.NextDueMs(); due != 0 {
		t.Errorf("an empty engine wants a Tick at %d", due)
	}
}

func TestKeysExpireOnTime(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		random, deadlines := rand.New(rand.NewPCG(3, 4)), map[string]int64{}
		for step := range 3000 {
			key, other := fmt.Sprint("k", random.IntN(900)), fmt.Sprint("k", random.IntN(900))
			switch _, exists := deadlines[key]; {
			case step%9 == 0 && exists && key != other:
				h.want("RENAME "+key+" "+other, "+OK")
				deadlines[other] = deadlines[key]
				delete(deadlines, key)
			case step%9 == 1:
				h.do("DEL " + key)
				delete(deadlines, key)
			default:
				deadlines[key] = h.nowMs + 1 + random.Int64N(1<<random.IntN(23))
				h.want(fmt.Sprint("SET ", key, " v PXAT ", deadlines[key]), "+OK")
			}
			if step > 600 {
				h.advance(random.Int64N(1 << random.IntN(14)))
			}
			if step%1000 == 999 {
				h.reopen()
			}
			for key, deadlineMs := range deadlines {
				if deadlineMs < h.nowMs {
					delete(deadlines, key)
				}
			}
			if got := h.do("DBSIZE"); got != strconv.Itoa(len(deadlines)) {
				t.Fatalf("step %d: %s keys, want %d", step, got, len(deadlines))
			}
		}
	})
}

func TestATickIsBounded(t *testing.T) {
	h := newHarness(t)
	h.pump(10*maxTimersPerTick, numbered("SET k# v EX 1", inOrder))
	h.nowMs += 2000
	h.run(Tick(), 0)
	if gone := 10*maxTimersPerTick - h.Stats().Keys; gone < maxTimersPerTick || gone > 2*maxTimersPerTick {
		t.Errorf("one Tick removed %d keys", gone)
	}
	h.advance(0)
	h.want("DBSIZE", "0")
	if n := h.storedIn(spaceTimers); n != 0 {
		t.Errorf("%d batches of timers remain", n)
	}
}

func TestCancelledTimersAreSwept(t *testing.T) {
	h := newHarness(t)
	set, remove := numbered("SET k# v PXAT 99000000", inOrder), numbered("DEL k#", inOrder)
	h.pump(100, numbered("SET stays# v PXAT 99000000", inOrder))
	for range 6 {
		h.pump(staleTimerSlack, set)
		h.pump(staleTimerSlack, remove)
		h.advance(1)
	}
	const timerBytes = 16
	if n := h.storedIn(spaceTimers); n > 2*staleTimerSlack*timerBytes/timerBatchBytes {
		t.Errorf("%d batches for 100 timers", n)
	}
	h.want("DBSIZE", "100")
	h.advance(99_000_000)
	h.want("DBSIZE", "0")
}

// Keys that nobody has touched expire unread; the others must not be taken for them.
func TestChangedKeysOutliveTheirOldTimers(t *testing.T) {
	h := newHarness(t)
	h.pump(100, numbered("SET k# v EX 1", inOrder))
	h.script(`
		PERSIST k0 => 1
		EXPIRE k1 9 => 1
		DEL k2 => 1
		HSET k2 f v => 1
		RENAME k3 moved => +OK
		SETRANGE k4 100000 v => 100001`)
	h.check(h.locked(func(k *keyspace) {
		k.saveDirty()
		for _, o := range k.objects {
			k.detach(o)
			o.evicted()
		}
	}))
	h.advance(2000)
	h.script(`
		DBSIZE => 3
		EXISTS k0 k1 k2 => 3`)
	if n := h.storedIn(spaceObjects); n != 0 {
		t.Errorf("%d pages of an expired string remain", n)
	}
}

func TestTimerListsKeepAnyNames(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var timers []timer
		var name []byte
		for i := range 1 + random.IntN(30) {
			name = slices.Clone(name[:random.IntN(len(name)+1)])
			for range random.IntN(1 << random.IntN(10)) {
				name = append(name, byte(random.IntN(2)))
			}
			timers = append(timers, timer{random.Int64(), random.Uint64() >> 1, name, i%2 == 0})
		}
		same := func(a, b timer) bool {
			return a.dueMs == b.dueMs && a.serial == b.serial && a.plain == b.plain && string(a.name) == string(b.name)
		}
		if got := decodeTimers(encodeTimers(timers)); !slices.EqualFunc(got, timers, same) {
			t.Fatalf("got %v, want %v", got, timers)
		}
	}
}

func TestARecycledStringKeepsNothingOfItsLastKey(t *testing.T) {
	h := newHarness(t)
	h.pump(maxNewcomers, numbered("SET old# 0123456789 PXAT 99000000", inOrder))
	if len(h.keyspace.spare) == 0 {
		t.Fatal("nothing was recycled")
	}
	h.want("SETRANGE padded 2 x", "3")
	h.want("GET padded", `"\x00\x00x"`)
	h.want("TTL padded", "-1")
	h.want("GET old511", `"0123456789"`)
	h.advance(99_000_000)
	h.want("DBSIZE", "1")
}
