package engine

import (
	"math"

	"braid/engine/stream"
)

const errIDsExhausted replyError = "ERR The stream has exhausted the last possible ID, unable to add more items"

// cutEntry splits off "ENTRY n field value ...", the entry of XAPPEND that has that number.
func cutEntry(args [][]byte, number int) (fields, rest [][]byte, err error) {
	if !is(args[0], "entry") {
		return nil, nil, errorf("ERR expected ENTRY to start entry %d, not '%s': the number after ENTRY counts field-value pairs", number, quotable(args[0], maxQuotedBytes))
	}
	var pairs int64
	if len(args) > 1 {
		pairs, _ = parseInt(args[1])
	}
	if pairs < 1 {
		return nil, nil, errorf("ERR entry %d: ENTRY must be followed by its number of field-value pairs, 1 or more", number)
	}
	if args = args[2:]; pairs > int64(len(args)/2) {
		return nil, nil, errorf("ERR entry %d: ENTRY %d needs that many field-value pairs, and only %d arguments follow", number, pairs, len(args))
	}
	return args[:2*pairs], args[2*pairs:], nil
}

// hasIDsFor reports whether count more IDs can follow top.
func hasIDsFor(top stream.ID, count int) bool {
	return top.Ms < math.MaxUint64 || math.MaxUint64-top.Seq >= uint64(count)
}

// generatedID is what * stands for: above top, which is not the largest ID, whatever the clock says.
func generatedID(top stream.ID, nowMs int64) stream.ID {
	if ms := uint64(max(nowMs, 0)); ms > top.Ms {
		return stream.ID{Ms: ms}
	}
	next, _ := top.Next()
	return next
}

func xappend(c *call) error {
	unconditional := stream.IsSymbol(c.args[2], '*')
	expected, err := idArg(c.args[2])
	if err != nil && !unconditional {
		return replyError("ERR expected must be the stream's last ID, 0-0 for a new stream, or * for any")
	}
	count := 0
	for rest := c.args[3:]; len(rest) > 0; {
		count++
		if _, rest, err = cutEntry(rest, count); err != nil {
			return err
		}
	}
	s, err := c.lookupStream(c.args[1])
	var top stream.ID
	if s != nil {
		top = s.LastID
	}
	switch {
	case err != nil:
		return err
	case !unconditional && top != expected:
		return replyError("CONFLICT " + top.String())
	case !hasIDsFor(top, count):
		return errIDsExhausted
	case s == nil:
		s = c.createStream(c.args[1])
	}
	c.w.Array(count)
	for rest := c.args[3:]; len(rest) > 0; {
		var fields [][]byte
		fields, rest, _ = cutEntry(rest, 0)
		id := generatedID(s.LastID, c.nowMs)
		c.addEntry(s, id, fields)
		writeID(c.w, id)
	}
	return nil
}
