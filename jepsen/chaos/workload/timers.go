package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"braid/jepsen/chaos/history"
)

const (
	longestDelay = 800 * time.Millisecond
	// A distant entry has to wait out the run, and be there to cancel at its end.
	distantDelay = 24 * time.Hour
)

// plan schedules entries, and cancels some: long before they are due, around then, or too late.
func (c *client) plan(s *stream) {
	switch {
	case c.oneIn(8):
		if waiting := c.listWaiting(s, 10).Waiting; len(waiting) > 0 {
			chosen := waiting[c.random.IntN(len(waiting))]
			if left := untilDue(chosen); left < longestDelay/4 {
				time.Sleep(left)
			}
			c.cancel(s, chosen)
		}
	case c.oneIn(10):
		c.schedule(s, distantDelay)
	default:
		c.schedule(s, time.Millisecond+time.Duration(c.random.Int64N(int64(longestDelay))))
	}
}

func untilDue(w history.Waiting) time.Duration { return time.Until(time.UnixMilli(int64(w.DueMs))) }

// schedule mostly names the time, since what AFTER means depends on a clock that may have jumped.
func (c *client) schedule(s *stream, delay time.Duration) {
	op := history.Op{Kind: history.Schedule, Entries: []history.Entry{c.newEntry()}}
	when := []any{"AFTER", delay.Milliseconds()}
	if !c.oneIn(4) {
		op.DueMs = uint64(time.Now().Add(delay).UnixMilli())
		when = []any{"AT", op.DueMs}
	}
	c.do(s, op, func(ctx context.Context, op *history.Op) error {
		return c.redis.Do(ctx, slices.Concat([]any{"XSCHEDULE", "ADD", s.key}, when, fields(op.Entries[0]))...).Err()
	})
}

func (c *client) cancel(s *stream, w history.Waiting) {
	c.do(s, history.Op{Kind: history.Cancel, Entries: []history.Entry{{Value: w.Value}}}, func(ctx context.Context, op *history.Op) (err error) {
		op.Counter, err = c.redis.Do(ctx, "XSCHEDULE", "CANCEL", s.key, w.Token).Int()
		return err
	})
}

func (c *client) listWaiting(s *stream, limit int) history.Op {
	return c.do(s, history.Op{Kind: history.ListWaiting, Limit: limit}, func(ctx context.Context, op *history.Op) error {
		lines, err := c.redis.Do(ctx, "XSCHEDULE", "LIST", s.key, "COUNT", limit).Slice()
		for _, line := range lines {
			waiting, ok := waitingIn(line)
			if !ok {
				return fmt.Errorf("%v is not a scheduled entry", line)
			}
			op.Waiting = append(op.Waiting, waiting)
		}
		return err
	})
}

func waitingIn(line any) (w history.Waiting, ok bool) {
	parts, _ := line.([]any)
	if len(parts) != 3 {
		return w, false
	}
	token, isText := parts[0].(string)
	dueMs, isNumber := parts[1].(int64)
	flat, _ := parts[2].([]any)
	values := map[string]any{}
	for pair := range slices.Chunk(flat, 2) {
		values[fmt.Sprint(pair[0])] = pair[len(pair)-1]
	}
	return history.Waiting{Token: token, DueMs: uint64(dueMs), Value: valueOf(values)}, isText && isNumber
}

// emptySchedule cancels the entries that are far from due, and waits for the others. So one that is
// never appended keeps the stream from coming to rest.
func (c *client) emptySchedule(s *stream) error {
	list := c.listWaiting(s, everything)
	for _, w := range list.Waiting {
		if untilDue(w) > longestDelay {
			c.cancel(s, w)
		}
	}
	if len(list.Waiting) > 0 {
		return fmt.Errorf("%d entries are still scheduled, such as %+v", len(list.Waiting), list.Waiting[0])
	}
	return unanswered(list)
}
