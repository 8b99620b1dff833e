package engine

import "testing"

func TestAppend(t *testing.T) {
	h := newHarness(t)
	h.script(`
		XAPPEND s 5-0 ENTRY 1 a 1 => -CONFLICT 0-0
		EXISTS s => 0
		XAPPEND s 0-0 ENTRY 1 a 1 entry 2 ENTRY 2 c 3 => ["1000000-0" "1000000-1"]
		XAPPEND s 0-0 ENTRY 1 a 1 => -CONFLICT 1000000-1
		XRANGE s - + => [["1000000-0" ["a" "1"]] ["1000000-1" ["ENTRY" "2" "c" "3"]]]
		# The last generated ID counts, whether or not its entry exists.
		XTRIM s MAXLEN 0 => 2
		XAPPEND s 0 ENTRY 1 a 1 => -CONFLICT 1000000-1
		XAPPEND s 1000000-1 ENTRY 1 a 1 => ["1000000-2"]
		XAPPEND s * ENTRY 1 a 1 => ["1000000-3"]
		SET text v => +OK
		XAPPEND text * ENTRY 1 a 1 => -WRONGTYPE Operation against a key holding the wrong kind of value`)
	h.nowMs -= 500
	h.want("XAPPEND s * ENTRY 1 a 1", `["1000000-4"]`)
}

func TestAppendIsAllOrNothing(t *testing.T) {
	h := newHarness(t)
	h.do("XADD s 18446744073709551615-18446744073709551613 a 1")
	before := h.digest()
	h.script(`
		XAPPEND s $ ENTRY 1 a 1 => -ERR expected must be the stream's last ID, 0-0 for a new stream, or * for any
		XAPPEND s * ENTRY 1 a 1 b 2 => -ERR expected ENTRY to start entry 2, not 'b': the number after ENTRY counts field-value pairs
		XAPPEND s * ENTRY 1 a 1 ENTRY => -ERR entry 2: ENTRY must be followed by its number of field-value pairs, 1 or more
		XAPPEND s * ENTRY 0 a 1 => -ERR entry 1: ENTRY must be followed by its number of field-value pairs, 1 or more
		XAPPEND s * ENTRY 2 a 1 b => -ERR entry 1: ENTRY 2 needs that many field-value pairs, and only 3 arguments follow
		XAPPEND new * ENTRY 9223372036854775807 a 1 => -ERR entry 1: ENTRY 9223372036854775807 needs that many field-value pairs, and only 2 arguments follow
		XAPPEND s * ENTRY 1 a 1 ENTRY 1 a 2 ENTRY 1 a 3 => -ERR The stream has exhausted the last possible ID, unable to add more items`)
	if h.digest() != before {
		t.Error("a refused XAPPEND changed something")
	}
	h.want("XAPPEND s * ENTRY 1 a 1 ENTRY 1 a 2", `["18446744073709551615-18446744073709551614" "18446744073709551615-18446744073709551615"]`)
}
