package engine

import (
	"bytes"
	"fmt"
	"math"

	"braid/engine/dump"
	"braid/engine/stream"
)

// A token is its entry's ticket, so that cancelling needs no second index.
func appendToken(dst []byte, t stream.Ticket) []byte {
	return fmt.Appendf(dst, "%d:%d", t.DueMs, t.Serial)
}

func parseToken(token []byte) (t stream.Ticket, valid bool) {
	due, serial, _ := bytes.Cut(bytes.TrimSpace(token), []byte(":"))
	dueMs, dueValid := parseInt(due)
	number, numberValid := parseInt(serial)
	return stream.Ticket{DueMs: dueMs, Serial: uint64(number)}, dueValid && numberValid
}

// millisecondsArg reads the time or duration that follows an option.
func millisecondsArg(option string, arg []byte) (int64, error) {
	ms, valid := parseInt(arg)
	if !valid || ms < 0 || ms > stream.MaxMs {
		return 0, errorf("ERR %s takes whole milliseconds from 0 to %d, not '%s'", option, stream.MaxMs, quotable(arg, maxQuotedBytes))
	}
	return ms, nil
}

func (c *call) dueTimeArg(kind, arg []byte) (int64, error) {
	switch {
	case is(kind, "at"):
		return millisecondsArg("AT", arg)
	case !is(kind, "after"):
		return 0, replyError("ERR the key must be followed by AT unix-ms or AFTER ms")
	}
	delayMs, err := millisecondsArg("AFTER", arg)
	if err == nil && c.nowMs > stream.MaxMs-delayMs {
		err = replyError("ERR AFTER takes milliseconds, and this many end after the year 9999")
	}
	return max(c.nowMs+delayMs, 0), err
}

func xscheduleAdd(c *call) error {
	dueMs, err := c.dueTimeArg(c.args[3], c.args[4])
	if err != nil {
		return err
	}
	fields := c.args[5:]
	if len(fields)%2 != 0 {
		return replyError("ERR the last field has no value: the time must be followed by field-value pairs")
	}
	s, err := c.lookupStream(c.args[2])
	switch {
	case err != nil:
		return err
	case s == nil:
		s = c.createStream(c.args[2])
	case s.LastID == stream.MaxID:
		return errIDsExhausted
	}
	c.modified(s.object)
	// The stamp keeps a deleted stream's tokens from naming entries of a new one.
	ticket := stream.Ticket{DueMs: dueMs, Serial: max(s.LastSerial()+1, c.stamp)}
	s.Schedule(ticket, fields)
	s.WakeBy(dueMs)
	if !c.w.Discards() {
		c.w.Bulk(appendToken(nil, ticket))
	}
	return nil
}

func xscheduleCancel(c *call) error {
	s, err := c.lookupStream(c.args[2])
	ticket, valid := parseToken(c.args[3])
	cancelled := s != nil && valid && s.Unschedule(ticket)
	if cancelled {
		c.modified(s.object)
	}
	c.replyFlag(cancelled)
	return err
}

func xscheduleList(c *call) error {
	limit := int64(math.MaxInt64)
	if options := c.args[3:]; len(options) > 0 {
		var valid bool
		if len(options) == 2 && is(options[0], "count") {
			limit, valid = parseInt(options[1])
		}
		if !valid || limit < 0 {
			return replyError("ERR the key may be followed only by COUNT and a number, 0 or more")
		}
	}
	s, err := c.lookupStream(c.args[2])
	if s == nil || limit == 0 {
		c.w.Array(0)
		return err
	}
	c.describe(s, func(s *stream.Stream, out *output) {
		left := min(s.ScheduledCount(), int(limit))
		out.Array(left)
		var token []byte
		for e := range s.AllScheduled() {
			token = appendToken(token[:0], e.Ticket)
			out.Array(3)
			out.Bulk(token)
			out.Int(e.DueMs)
			out.Raw(e.Fields)
			if left--; !out.more() || left == 0 {
				return
			}
		}
	})
	return nil
}

// appendDue appends the scheduled entries whose time has come.
func (s *streamValue) appendDue(effort *stream.Effort) {
	var fields [][]byte
	s.TakeScheduled(s.call.nowMs, effort, func(encoded []byte) {
		fields = storedFields(fields[:0], encoded)
		s.call.addEntry(s, generatedID(s.LastID, s.call.nowMs), fields)
	})
}

// storedFields appends the names and values of an entry that comes from the store.
func storedFields(dst [][]byte, encoded []byte) [][]byte {
	fields, err := dump.SplitFields(dst, encoded)
	must(err)
	return fields
}
