package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// entries adds the entries first-0 to last-0 to s. Their one field is n, with the same number.
func (h *harness) entries(first, last int) {
	for n := first; n <= last; n++ {
		h.do(fmt.Sprintf("XADD s %d n %d", n, n))
	}
}

// wantIDs checks the milliseconds of the IDs in a reply.
func (h *harness) wantIDs(line, want string) {
	h.t.Helper()
	var got []string
	for _, text := range bulks(h.do(line)) {
		if ms, isID := strings.CutSuffix(text, "-0"); isID {
			got = append(got, ms)
		}
	}
	if strings.Join(got, " ") != want {
		h.t.Errorf("at %d, %s\n got: %.300s\nwant: %s", h.nowMs, line, strings.Join(got, " "), want)
	}
}

func TestPoliciesAreSetAndShown(t *testing.T) {
	h := newHarness(t)
	h.script(`
		XPOLICY GET s => -ERR no such key
		XPOLICY SET s MAXLEN 5 maxage 1000 => +OK
		XPOLICY SET s MAXBYTES 7 MAXAGE 0 ACKED 0 => +OK
		XGROUP CREATE s g 0 => +OK
		XGROUP CREATE s plain 0 => +OK
		XPOLICY GROUP s g REDELIVER 10 => +OK
		XPOLICY GET s => ["maxage" 0 "maxbytes" 7 "maxlen" 5 "acked" 0 "groups" ["g" ["redeliver" 10 "backoff-factor" "1" "backoff-max" 0 "maxdeliveries" 0 "deadletter" nil "consumerttl" 0]]]
		XPOLICY GROUP s g BACKOFF 1.5 90 MAXDELIVERIES 3 DEADLETTER {s}:dead CONSUMERTTL 8 => +OK
		XPOLICY GROUP s g MAXDELIVERIES 4 => +OK
		XPOLICY SET s MAXBYTES 0 MAXLEN 0 ACKED 1 => +OK`)
	h.reopen()
	h.script(`
		XPOLICY GET s => ["maxage" 0 "maxbytes" 0 "maxlen" 0 "acked" 1 "groups" ["g" ["redeliver" 10 "backoff-factor" "1.5" "backoff-max" 90 "maxdeliveries" 4 "deadletter" "{s}:dead" "consumerttl" 8]]]
		XPOLICY GROUP s g REDELIVER 0 BACKOFF 0 0 MAXDELIVERIES 0 CONSUMERTTL 0 => +OK
		XPOLICY GROUP s plain REDELIVER 5 => +OK
		XGROUP DESTROY s plain => 1
		XGROUP CREATE s plain 0 => +OK
		XPOLICY GET s => ["maxage" 0 "maxbytes" 0 "maxlen" 0 "acked" 1 "groups" []]`)
	h.advance(1000)
	h.wantIdle()
}

func TestBadPoliciesChangeNothing(t *testing.T) {
	h := newHarness(t)
	long := strings.Repeat("n", 4096)
	for _, line := range []string{"SET {s}:text v", "XGROUP CREATE s g 0 MKSTREAM", "XGROUP CREATE {a}b g 0 MKSTREAM", "XPOLICY GROUP s g REDELIVER 100"} {
		h.want(line, "+OK")
	}
	const badFactor = " => -ERR the factor of BACKOFF must be a number from 1 to 1000, or 0 to turn it off"
	h.wantUnchanged(`
		XPOLICY SET new MAXLEN 5 TTL 5 => -ERR unknown option 'TTL': the options are MAXAGE ms, MAXBYTES n, MAXLEN n, ACKED 0|1
		XPOLICY SET s MAXLEN 5 MAXLEN 6 => -ERR MAXLEN is given twice
		XPOLICY SET s MAXLEN => -ERR MAXLEN lacks a value: write MAXLEN n
		XPOLICY SET s MAXBYTES 5MB => -ERR MAXBYTES takes a whole number without a unit, or 0 to turn it off, not '5MB'
		XPOLICY SET s MAXLEN -1 => -ERR MAXLEN takes a whole number without a unit, or 0 to turn it off, not '-1'
		XPOLICY SET s MAXAGE 9223372036854775807 => -ERR MAXAGE takes whole milliseconds from 0 to 253402300799999, not '9223372036854775807'
		XPOLICY SET s ACKED yes => -ERR ACKED takes 1, which spares the entries that some group has not acknowledged, or 0
		XPOLICY SET {s}:text MAXLEN 1 => -` + string(errWrongType) + `
		XPOLICY GROUP s other REDELIVER 1 => -NOGROUP No such key 's' or consumer group 'other': create it first, with XGROUP CREATE
		XPOLICY GROUP s g BACKOFF 2 => -ERR BACKOFF lacks a value: write BACKOFF factor max-ms
		XPOLICY GROUP s g BACKOFF nan 0` + badFactor + `
		XPOLICY GROUP s g BACKOFF inf 0` + badFactor + `
		XPOLICY GROUP s g BACKOFF 0.5 0` + badFactor + `
		XPOLICY GROUP s g BACKOFF 2x 0` + badFactor + `
		XPOLICY GROUP s g BACKOFF 2 99 => -ERR the max-ms of BACKOFF must be at least the time of REDELIVER, or 0 for no limit
		XPOLICY GROUP s g MAXDELIVERIES 3 => -ERR MAXDELIVERIES needs DEADLETTER and a key for the entries that reach it, such as {s}:dead
		XPOLICY GROUP s g DEADLETTER {s}:dead => -ERR DEADLETTER needs MAXDELIVERIES n, the number of deliveries after which an entry goes there
		XPOLICY GROUP s g MAXDELIVERIES 3 DEADLETTER s => -ERR the dead-letter key must not be the stream itself: use one such as {s}:dead
		XPOLICY GROUP {a}b g MAXDELIVERIES 3 DEADLETTER dead => -CROSSSLOT the dead-letter key must be in the same slot as the stream: use one such as {a}b:dead
		XPOLICY GROUP s g MAXDELIVERIES 3 DEADLETTER {s}:text => -WRONGTYPE the dead-letter key holds a string: name a stream, or a key that is free
		XPOLICY GROUP s g MAXDELIVERIES 3 DEADLETTER {s}` + long + ` => -ERR the names of a group with a policy and of its dead-letter key are limited to 4096 bytes`)
}

func TestRetentionByLengthAgeAndSize(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		h.entries(999_001, 999_009)
		watch := h.watch("s")
		h.want("XPOLICY SET s MAXLEN 7", "+OK")
		h.advance(retentionStepMs)
		h.want("XLEN s", "7")
		h.wantIdle()
		if got := h.transact("XLEN s", 0, watch); got != "nil-array" {
			t.Errorf("a watcher got %s", got)
		}

		// An entry here takes 26 bytes: its ID, its size and its fields as they are sent.
		h.want("XPOLICY SET s MAXBYTES 150", "+OK")
		h.advance(retentionStepMs)
		h.wantIDs("XRANGE s - +", "999005 999006 999007 999008 999009")

		h.want("XPOLICY SET s MAXAGE 1993", "+OK")
		h.advance(retentionStepMs)
		h.want("XLEN s", "5")
		h.reopen()
		h.advance(retentionStepMs)
		h.wantIDs("XRANGE s - +", "999007 999008 999009")
		h.advance(retentionStepMs)
		h.want("XLEN s", "0")
		h.wantIdle()
		h.do("XADD s * n 1")
		h.do("XADD s 18446744073709551615 n 2")
		h.advance(1993 + retentionStepMs)
		h.wantIDs("XRANGE s - +", "18446744073709551615")
		h.wantIdle()
	})
}

func TestRetentionSparesWhatIsNotAcknowledged(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		h.entries(1, 9)
		h.want("XGROUP CREATE s g 0", "+OK")
		h.want("XGROUP CREATE s slow 0", "+OK")
		for _, step := range [][2]string{
			{"XPOLICY SET s MAXLEN 2", "1 2 3 4 5 6 7 8 9"},
			{"XREADGROUP GROUP g amy STREAMS s >", "1 2 3 4 5 6 7 8 9"},
			{"XACK s g 2 3 5 8 9", "1 2 3 4 5 6 7 8 9"},
			{"XREADGROUP GROUP slow bob COUNT 2 NOACK STREAMS s >", "1 3 4 5 6 7 8 9"},
			{"XGROUP SETID s slow 4", "1 4 5 6 7 8 9"},
			{"XGROUP DESTROY s slow", "1 4 6 7 8 9"},
			{"XACK s g 4", "1 6 7 8 9"},
			{"XCLAIM s g bob 0 6", "1 6 7 8 9"},
			{"XGROUP DELCONSUMER s g bob", "1 7 8 9"},
			{"XPOLICY SET s ACKED 0", "8 9"},
		} {
			h.do(step[0])
			h.advance(retentionStepMs)
			h.wantIDs("XRANGE s - +", step[1])
			h.wantIdle()
		}
	})
}

const readNext = "XREADGROUP GROUP g bob STREAMS s >"

// pendingUnder gives amy the entries 1 to count, and then the group a policy.
func (h *harness) pendingUnder(policy string, count int) {
	h.entries(1, count)
	h.want("XGROUP CREATE s g 0", "+OK")
	h.do("XREADGROUP GROUP g amy STREAMS s >")
	h.want("XPOLICY GROUP s g "+policy, "+OK")
	h.advance(0)
}

func TestRedeliveryComesBeforeNewEntriesAndBacksOff(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		h.pendingUnder("REDELIVER 100 BACKOFF 2 500", 3)
		h.want("XACK s g 2", "1")
		h.advance(99)
		h.want(readNext, "nil-array")
		h.wantIn(ReadOnly, readNext, "nil-array")
		h.entries(4, 5)
		h.nowMs++ // a read does not wait for the Tick
		h.wantIn(ReadOnly, readNext, "(needs log)")
		h.script(`
			XREADGROUP GROUP g bob COUNT 3 STREAMS s > => [["s" [["1-0" ["n" "1"]] ["3-0" ["n" "3"]] ["4-0" ["n" "4"]]]]]
			XPENDING s g - + 9 => [["1-0" "bob" 0 2] ["3-0" "bob" 0 2] ["4-0" "bob" 0 1]]
			XACK s g 3 4 => 2
			XDEL s 5 => 1`)
		for _, waitMs := range []int64{200, 400, 500, 500} {
			h.advance(waitMs - 1)
			h.wantIn(ReadOnly, readNext, "nil-array")
			h.reopen()
			if h.advance(1); !slices.Equal(h.signalled, []string{"s"}) {
				t.Errorf("after %d ms, signalled %q", waitMs, h.signalled)
			}
			h.wantIdle() // until a reader comes
			h.wantIDs(readNext, "1")
		}
	})
}

func TestOnlyPlainReadsGetRedeliveries(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100", 1)
	h.advance(100)
	h.want("XREADGROUP GROUP g bob CLAIM 500 STREAMS s >", "nil-array")
	h.want("XREADGROUP GROUP g bob NOACK BLOCK 0 STREAMS s >", "(blocked)")
	stalled := h.wait.Lane
	h.wantIDs(readNext, "1")
	if h.want("XREADGROUP GROUP g bob BLOCK 0 STREAMS s >", "(blocked)"); h.wait.Lane == stalled {
		t.Error("a NOACK reader would stall a plain one")
	}
}

func TestOtherCommandsMoveARedelivery(t *testing.T) {
	for _, test := range []struct{ command, atOnce, at50, at100 string }{
		{"XCLAIM s g cy 0 1", "", "2", "1"},
		{"XCLAIM s g cy 0 1 IDLE 100 JUSTID", "1", "2", "1"},
		{"XAUTOCLAIM s g cy 0 0 COUNT 1", "", "2", "1"},
		{"XREADGROUP GROUP g amy STREAMS s 1", "", "1", "2"},
		{"XNACK s g FAIL IDS 1 2", "2", "1", "2"},
		{"XNACK s g FATAL IDS 1 2", "", "1", ""},
		{"XGROUP DELCONSUMER s g amy", "", "", ""},
		{"XGROUP SETID s g 1", "2", "1", "2"},
		{"XDEL s 1", "", "2", ""},
		{"XPOLICY GROUP s g REDELIVER 20", "1 2", "1 2", "1 2"},
		{"XPOLICY GROUP s g REDELIVER 0", "", "", ""},
	} {
		t.Run(test.command, func(t *testing.T) {
			h := newHarness(t)
			h.pendingUnder("REDELIVER 100", 2)
			h.advance(50)
			h.do(test.command)
			for _, want := range []string{test.atOnce, test.at50, test.at100} {
				h.wantIDs(readNext, want)
				h.advance(50)
			}
		})
	}
}

func TestAReadAfterARewindHasEachEntryOnce(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100", 4)
	h.want("XACK s g 3", "1")
	h.advance(100)
	h.want("XGROUP SETID s g 1", "+OK")
	h.wantIDs("XREADGROUP GROUP g bob COUNT 4 STREAMS s >", "1 2 4 3")
	h.script(`
		XPENDING s g - + 9 => [["1-0" "bob" 0 2] ["2-0" "bob" 0 1] ["3-0" "bob" 0 1] ["4-0" "bob" 0 1]]
		` + readNext + ` => nil-array`)
}

func TestARedeliveryOutlastsAClockThatStepsBack(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100", 1)
	h.do(readNext)
	h.advance(100)
	h.nowMs -= 30
	h.wantIn(ReadOnly, readNext, "(needs log)")
	h.want(readNext, "nil-array")
	h.wantIn(ReadOnly, readNext, "nil-array")
	if h.advance(30); len(h.signalled) == 0 {
		t.Error("a reader that blocked meanwhile is not woken")
	}
	h.wantIDs(readNext, "1")
}

func TestAReaderIsWokenForWhatLiesBehindADeletedConsumersRows(t *testing.T) {
	const count = 4 * int(jobEffort)
	h := newHarness(t)
	h.numberedEntries("s", count+1)
	h.want("XGROUP CREATE s g 0", "+OK")
	h.pump(count, numbered("XREADGROUP GROUP g amy COUNT 1 STREAMS s >", inOrder))
	h.do(readNext)
	h.want("XPOLICY GROUP s g REDELIVER 100", "+OK")
	h.advance(100)
	h.do("XGROUP DELCONSUMER s g amy")
	h.want(readNext, "nil-array")
	if h.run(Tick(), 0); len(h.signalled) == 0 {
		t.Error("a reader that gave up is not woken")
	}
	h.wantIDs(readNext, strconv.Itoa(count+1))
}

const withDeadLetters = "REDELIVER 100 MAXDELIVERIES 2 DEADLETTER {s}:dead"

func TestDeadLetters(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		h.pendingUnder(withDeadLetters, 5)
		h.want("XNACK s g FATAL IDS 1 5", "1")
		h.advance(0)
		h.want("XDEL s 4", "1")
		h.advance(100)
		h.wantIDs(readNext, "1 2 3")
		h.advance(0)
		h.want("XACK s g 2", "1")
		h.want("XDEL s 3", "1")
		h.advance(99)
		h.want("XLEN {s}:dead", "2")
		h.nowMs++
		h.want(readNext, "nil-array")
		if h.advance(0); !slices.Contains(h.signalled, "{s}:dead") {
			t.Errorf("signalled %q", h.signalled)
		}
		h.want("XRANGE {s}:dead - +", `[["1000000-0" ["n" "5" "original_id" "5-0" "group" "g" "deliveries" "9223372036854775807"]] `+
			`["1000100-0" ["original_id" "4-0" "group" "g" "deliveries" "1"]] `+
			`["1000200-0" ["n" "1" "original_id" "1-0" "group" "g" "deliveries" "2"]] `+
			`["1000200-1" ["original_id" "3-0" "group" "g" "deliveries" "2"]]]`)
		h.want("XPENDING s g - + 9", "[]")
		h.wantIdle()
	})
}

func TestAnEntryWaitsForItsDeadLetterKey(t *testing.T) {
	const nearTheEnd = "18446744073709551615-18446744073709551614"
	for _, test := range []struct {
		name, key, obstacle, cure string
		waiting                   int
	}{
		{"wrong type", "s", "SET {s}:dead v", "PEXPIRE {s}:dead 1", 2},
		{"largest ID", "s", "XADD {s}:dead " + nearTheEnd + " f v", "DEL {s}:dead", 1},
		{"itself", "{s}:dead", "RENAME s {s}:dead", "RENAME {s}:dead s", 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHarness(t)
			h.pendingUnder("REDELIVER 100 MAXDELIVERIES 1 DEADLETTER {s}:dead", 2)
			h.do(test.obstacle)
			h.advance(5000)
			h.wantMatch("XPENDING "+test.key+" g", `^\[`+strconv.Itoa(test.waiting))
			h.want("XREADGROUP GROUP g bob STREAMS "+test.key+" >", "nil-array")
			h.do(test.cure)
			h.advance(deadLetterRetryMs)
			h.want("XLEN {s}:dead", strconv.Itoa(test.waiting))
			h.want("XPENDING s g - + 9", "[]")
		})
	}
}

func TestDeadLettersWaitForDiskSpace(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100 MAXDELIVERIES 1 DEADLETTER {s}:dead", 1)
	h.schedule("s AFTER 100 f v")
	h.nowMs += 100
	h.run(TickOnFullDisk(), 0)
	h.script(`
		XLEN s => 2
		EXISTS {s}:dead => 0
		XPENDING s g - + 9 => [["1-0" "amy" 100 1]]`)
	h.advance(deadLetterRetryMs)
	h.want("XLEN {s}:dead", "1")
}

func TestPoliciesArePartOfTheirKey(t *testing.T) {
	h := newHarness(t)
	h.pendingUnder("REDELIVER 100 MAXDELIVERIES 1 DEADLETTER {s}:dead", 2)
	h.script(`
		XPOLICY SET s MAXLEN 1 => +OK
		COPY s copy => 1
		COPY s deleted => 1
		COPY s expiring => 1
		RENAME s elsewhere => +OK
		PEXPIRE expiring 50 => 1
		DEL deleted => 1`)
	h.advance(100)
	h.advance(retentionStepMs)
	h.script(`
		XLEN {s}:dead => 4
		XLEN copy => 1
		XLEN elsewhere => 1
		DBSIZE => 3`)
	h.wantIdle()
}

func TestIdleConsumersGoOnceTheyHoldNothing(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		wantConsumers := func(want string) {
			t.Helper()
			got := slices.DeleteFunc(bulks(h.do("XINFO CONSUMERS s g")), func(word string) bool { return len(word) != 3 })
			if strings.Join(got, " ") != want {
				t.Errorf("at %d: %q, want %s", h.nowMs, got, want)
			}
		}
		h.pendingUnder("CONSUMERTTL 1000", 1)
		h.want("XGROUP CREATECONSUMER s g eve", "1")
		h.want(readNext, "nil-array")
		h.advance(249)
		h.wantIn(ReadOnly, readNext, "nil-array")
		h.advance(999)
		wantConsumers("amy bob eve")
		h.wantIn(ReadOnly, readNext, "(needs log)")
		h.want(readNext, "nil-array")
		h.advance(2)
		wantConsumers("amy bob")
		h.advance(1250)
		wantConsumers("amy")
		h.wantIdle()
		h.want("XACK s g 1", "1")
		h.advance(0)
		wantConsumers("")
	})
}
