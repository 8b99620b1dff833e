package engine

import (
	"iter"
	"strconv"

	"braid/engine/stream"
)

func xack(c *call) error {
	_, g, err := c.lookupGroup(c.args[1], c.args[2])
	if g == nil {
		c.w.Int(0)
		return err
	}
	ids, err := appendIDs(make([]stream.ID, 0, usualBatch), c.args[3:])
	c.w.Int(int64(g.Acknowledge(ids...)))
	return err
}

// usualRowBytes is about the least that a pending row or a consumer takes in a reply.
const usualRowBytes = 40

// pendingQuery is the arguments of XPENDING's long form.
type pendingQuery struct {
	minIdleMs   int64
	from, to    stream.ID
	count       int
	hasConsumer bool
	consumer    []byte
}

func (q *pendingQuery) parse(args [][]byte) (err error) {
	if len(args) < 3 || len(args) > 6 {
		return errSyntax
	}
	if is(args[0], "idle") {
		if q.minIdleMs, err = intArg(args[1]); err != nil {
			return err
		}
		if args = args[2:]; len(args) < 3 {
			return errSyntax
		}
	}
	count, err := intArg(args[2])
	if err != nil {
		return err
	}
	if q.hasConsumer = len(args) > 3; q.hasConsumer {
		q.consumer = args[3]
	}
	q.count = int(max(count, 0))
	q.from, q.to, err = rangeArgs(args[0], args[1])
	return err
}

func xpending(c *call) error {
	var q pendingQuery
	if len(c.args) > 3 {
		if err := q.parse(c.args[3:]); err != nil {
			return err
		}
	}
	s, g, err := c.existingGroup()
	if err != nil {
		return err
	}
	group, nowMs := g.Number(), c.nowMs
	if len(c.args) == 3 {
		c.describe(s, func(s *stream.Stream, out *output) { out.pendingSummary(s.GroupByNumber(group)) })
		return nil
	}
	consumer, found := g.Consumer(q.consumer)
	if q.hasConsumer && !found {
		c.w.Array(0)
		return nil
	}
	number := consumer.Number
	c.describe(s, func(s *stream.Stream, out *output) {
		g := s.GroupByNumber(group)
		runs := g.Runs(q.from, q.to)
		if q.hasConsumer {
			runs = g.RunsOf(number, q.from, q.to)
		}
		out.pendingRows(g, &q, runs, nowMs)
	})
	return nil
}

func (out *output) pendingSummary(g *stream.Group) {
	counts := g.Counts()
	out.Array(4)
	out.Int(int64(counts.Pending))
	if counts.Pending == 0 {
		out.Nil()
		out.Nil()
		out.NilArray()
		return
	}
	first, last := g.PendingBounds()
	writeID(out.Writer, first)
	writeID(out.Writer, last)
	out.Array(counts.Holders)
	for consumer := range g.Holders() {
		out.Array(2)
		out.Bulk(consumer.Name)
		out.BulkString(strconv.Itoa(consumer.Pending))
		if !out.more() {
			return
		}
	}
}

// holderName is empty for a released run.
func holderName(g *stream.Group, run stream.Run) []byte {
	consumer, _ := g.ConsumerByNumber(run.Consumer())
	return consumer.Name
}

func (out *output) pendingRows(g *stream.Group, q *pendingQuery, runs iter.Seq[stream.Run], nowMs int64) {
	idleMs := func(run stream.Run) (ms int64, matches bool) {
		if run.Consumer() == stream.Nobody {
			return -1, true
		}
		ms = max(nowMs-run.DeliveredMs(), 0)
		return ms, ms >= q.minIdleMs
	}
	count := 0
	for run := range runs {
		if _, matches := idleMs(run); matches {
			count = min(count+run.Count(q.from, q.to), q.count)
		}
		if !out.expect(count*usualRowBytes) || count == q.count {
			break
		}
	}
	out.Array(count)
	for run := range runs {
		if count == 0 || !out.more() {
			return
		}
		ms, matches := idleMs(run)
		if !matches {
			continue
		}
		name := holderName(g, run)
		for row := range run.Rows(q.from, q.to) {
			out.Array(4)
			writeID(out.Writer, row.ID)
			out.Bulk(name)
			out.Int(ms)
			out.Int(row.Deliveries)
			if count--; count == 0 || !out.more() {
				return
			}
		}
	}
}
