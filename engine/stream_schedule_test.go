package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// schedule returns the token, in quotes.
func (h *harness) schedule(arguments string) string {
	h.t.Helper()
	token := h.do("XSCHEDULE ADD " + arguments)
	if token[0] != '"' {
		h.t.Fatalf("XSCHEDULE ADD %.100s: %s", arguments, token)
	}
	return token
}

func (h *harness) wantIdle() {
	h.t.Helper()
	if dueMs := h.NextDueMs(); dueMs != 0 {
		h.t.Errorf("a Tick is wanted in %d ms", dueMs-h.nowMs)
	}
}

// wantUnchanged runs a script of refusals.
func (h *harness) wantUnchanged(script string) {
	h.t.Helper()
	before := h.digest()
	if h.script(script); h.digest() != before {
		h.t.Error("a refused command changed something")
	}
}

func TestScheduledEntriesAppearOnceAndOnTime(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		late, first, second := h.schedule("s AFTER 500 n 3"), h.schedule("s AT 1000100 n 1"), h.schedule("s after 100 n 2 m 2")
		dropped := h.schedule("s AFTER 50 n 0")
		h.script(`
			XSCHEDULE CANCEL s ` + dropped + ` => 1
			XSCHEDULE CANCEL s ` + dropped + ` => 0
			XSCHEDULE CANCEL s nonsense => 0
			XSCHEDULE CANCEL s -4611686018427387904:0 => 0
			XSCHEDULE CANCEL other ` + first + ` => 0
			XSCHEDULE LIST other => []
			XSCHEDULE LIST s COUNT 0 => []
			XSCHEDULE LIST s COUNT 1 => [[` + first + ` 1000100 ["n" "1"]]]
			XSCHEDULE LIST s => [[` + first + ` 1000100 ["n" "1"]] [` + second + ` 1000100 ["n" "2" "m" "2"]] [` + late + ` 1000500 ["n" "3"]]]`)
		h.advance(99)
		h.want("XLEN s", "0")
		h.reopen()
		h.advance(1)
		if !slices.Equal(h.signalled, []string{"s"}) {
			t.Errorf("signalled %q", h.signalled)
		}
		h.script(`
			XRANGE s - + => [["1000100-0" ["n" "1"]] ["1000100-1" ["n" "2" "m" "2"]]]
			XSCHEDULE CANCEL s ` + first + ` => 0`)
		h.advance(-1000)
		h.run(Tick(), 0)
		h.reinstall()
		h.want("XLEN s", "2")
		h.advance(5000)
		h.want("XRANGE s 1000101 +", `[["1004100-0" ["n" "3"]]]`)
		h.wantIdle()
	})
}

func TestBadSchedulesChangeNothing(t *testing.T) {
	h := newHarness(t)
	h.do("SET text v")
	h.wantUnchanged(`
		XSCHEDULE ADD s IN 5 f v => -ERR the key must be followed by AT unix-ms or AFTER ms
		XSCHEDULE ADD s AFTER -1 f v => -ERR AFTER takes whole milliseconds from 0 to 253402300799999, not '-1'
		XSCHEDULE ADD s AFTER 1.5 f v => -ERR AFTER takes whole milliseconds from 0 to 253402300799999, not '1.5'
		XSCHEDULE ADD s AT 1798773764000000 f v => -ERR AT takes whole milliseconds from 0 to 253402300799999, not '1798773764000000'
		XSCHEDULE ADD s AFTER 253402300799999 f v => -ERR AFTER takes milliseconds, and this many end after the year 9999
		XSCHEDULE ADD s AFTER 1 f v g => -ERR the last field has no value: the time must be followed by field-value pairs
		XSCHEDULE LIST s COUNT -1 => -ERR the key may be followed only by COUNT and a number, 0 or more
		XSCHEDULE LIST s 5 => -ERR the key may be followed only by COUNT and a number, 0 or more
		XSCHEDULE ADD text AFTER 1 f v => -` + string(errWrongType) + `
		XSCHEDULE CANCEL text 1:1 => -` + string(errWrongType) + `
		XSCHEDULE LIST text => -` + string(errWrongType))
}

func TestAScheduleIsPartOfItsKey(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		long := strings.Repeat("v", 3*recordPartBytes)
		token := h.schedule("s AFTER 100 f " + long)
		h.schedule("s AFTER 100 f short")
		h.schedule("expiring AFTER 100 f v")
		stale := h.schedule("deleted AFTER 100 f v")
		h.script(`
			COPY s copy => 1
			COPY s cancelled => 1
			RENAME s moved => +OK
			XSCHEDULE CANCEL cancelled ` + token + ` => 1
			PEXPIRE expiring 50 => 1
			DEL deleted => 1`)
		h.schedule("deleted AFTER 100 f again")
		h.want("XSCHEDULE CANCEL deleted "+stale, "0")
		if list := h.do("XSCHEDULE LIST copy"); !strings.Contains(list, long) || list != h.do("XSCHEDULE LIST moved") {
			t.Errorf("the copy lists %.200s", list)
		}
		h.advance(100)
		h.script(`
			EXISTS s expiring => 0
			XLEN copy => 2
			XLEN cancelled => 1
			XRANGE deleted - + => [["1000100-0" ["f" "again"]]]
			XRANGE moved - + COUNT 1 => [["1000100-0" ["f" "` + long + `"]]]
			XTRIM cancelled MAXLEN 0 => 1
			DEL copy moved deleted => 3`)
		if left := h.storedIn(spaceObjects); left != 0 {
			t.Errorf("%d records of a cancelled entry remain", left)
		}
	})
}

func TestScheduledEntriesWaitForAnID(t *testing.T) {
	h := newHarness(t)
	h.schedule("s AFTER 10 n 1")
	h.schedule("s AFTER 10 n 2")
	h.want("XSETID s 18446744073709551615-18446744073709551614", "+OK")
	h.advance(10)
	h.wantIdle()
	h.script(`
		XSCHEDULE ADD s AFTER 1 n 3 => -` + string(errIDsExhausted) + `
		XTRIM s MAXLEN 0 => 1
		XSETID s 5 => +OK`)
	h.advance(0)
	h.want("XRANGE s - +", `[["1000010-0" ["n" "2"]]]`)
}

func TestABacklogOfScheduledEntriesTakesTurns(t *testing.T) {
	const count = 20_000
	for _, key := range []string{"s", "s#"} {
		h := newHarness(t)
		h.pump(count, numbered("XSCHEDULE ADD "+key+" AT 1001000 n #", inOrder))
		h.schedule("bystander AT 1001001 f v")
		if dueMs := h.NextDueMs(); dueMs != 1001000 {
			t.Fatalf("the first Tick is wanted at %d", dueMs)
		}
		h.nowMs = 1001001
		ticks := 0
		for ; h.NextDueMs() != 0; ticks++ {
			if h.run(Tick(), 0); key == "s" && ticks == 0 {
				h.want("XLEN bystander", "1")
			}
		}
		if ticks < count/int(maxTickEffort) || ticks > count/100 {
			t.Errorf("%s: %d Ticks", key, ticks)
		}
		if key == "s" {
			h.want("XLEN s", strconv.Itoa(count))
			h.want("XREVRANGE s + - COUNT 1", fmt.Sprintf(`[["1001001-%d" ["n" "%d"]]]`, count-1, count-1))
		} else {
			h.want("XLEN s19999", "1")
		}
	}
}

func TestNothingFallsDueWhileAKeyIsLoaded(t *testing.T) {
	const count = 1000
	source := newHarness(t)
	source.pump(count, numbered("XSCHEDULE ADD s AFTER 1 n # f "+strings.Repeat("v", 1500), inOrder))
	cancelled := source.schedule("s AFTER 5000 f v")
	source.want("XSCHEDULE CANCEL s "+cancelled, "1")
	pieces := source.export()
	for _, session := range []string{"0", "7"} {
		h := newHarness(t)
		if session != "0" {
			h.do("braid.restore begin " + session)
		}
		for _, piece := range pieces {
			h.advance(100)
			h.run(Tick(), 0)
			h.loadPieces(session, piece)
		}
		if session != "0" {
			h.run(Tick(), 0)
			h.wantIdle()
			h.do("braid.restore commit " + session)
		}
		h.want("XSCHEDULE LIST s", source.do("XSCHEDULE LIST s"))
		h.advance(0)
		h.want("XLEN s", strconv.Itoa(count))
		h.schedule("s AT 1005000 f v")
		h.want("XSCHEDULE CANCEL s "+cancelled, "0")
	}
}
