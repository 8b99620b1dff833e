package engine

import (
	"math"
	"strconv"

	"braid/engine/stream"
)

// groupSource is one of the streams of an XREADGROUP.
type groupSource struct {
	stream  *streamValue
	group   *stream.Group
	history bool      // the consumer's own pending entries are read
	after   stream.ID // if history
}

func (c *call) findSource(r *reading, key, id []byte) (source groupSource, err error) {
	if source.stream, source.group, err = c.lookupGroup(key, r.group); err != nil {
		return source, err
	}
	switch {
	case source.group == nil:
		err = errorf("%s in XREADGROUP with GROUP option", noKeyOrGroup(key, r.group))
	case stream.IsSymbol(id, '$'), stream.IsSymbol(id, '+'):
		err = errorf("ERR The %[1]c ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer "+
			"by specifying a proper ID, or use the > ID to get new messages. The %[1]c ID would just return an empty result set.", id[0])
	case !stream.IsSymbol(id, '>'):
		// Unlike Redis, this takes the largest ID for what it is, and not for >.
		source.history = true
		source.after, err = idArg(id)
	}
	return source, err
}

// delivery is an XREADGROUP under way.
type delivery struct {
	*call
	reading
	bytes int // of the whole reply
	// For the present stream:
	entries  int
	assigned bool
	// early has the redeliveries that a rewound group has yet to reach. They count as new too, but come once in a reply.
	early map[stream.ID]bool
}

// admits counts one more entry, unless the reply has no room for it.
func (d *delivery) admits(fields []byte) bool {
	if d.entries == d.count {
		return false
	}
	if first := d.bytes == 0; !first && d.bytes+replyBytes(fields) > maxValueBytes {
		d.bytes = maxValueBytes // nothing smaller may pass it
		return false
	}
	d.entries++
	d.bytes += replyBytes(fields)
	return true
}

func xreadgroup(c *call) error {
	d := delivery{call: c}
	if err := d.parse(c.args, true, c.nowMs); err != nil {
		return err
	}
	sources := make([]groupSource, 0, 4)
	for i, key := range d.reading.keys {
		source, err := c.findSource(&d.reading, key, d.ids[i])
		if err != nil {
			return err
		}
		sources = append(sources, source)
	}
	list := c.startStreamList()
	for i := range sources {
		source, before := &sources[i], c.w.Mark()
		list.add(d.reading.keys[i])
		start := c.w.Mark()
		if err := d.serve(source); err != nil {
			return err
		}
		if d.entries > 0 || source.history {
			c.w.ArrayAt(start, d.entries)
		} else {
			c.w.Rewind(before)
			list.streams--
		}
	}
	if list.streams > 0 || !d.blocks || c.inTransaction {
		list.finish()
		return nil
	}
	wait := c.waitFor(&d.reading)
	wait.Lane = ":" + string(d.group)
	if d.claims {
		wait.Lane = strconv.FormatInt(d.minIdleMs, 10) + wait.Lane
		wait.RetryAtMs = d.nextClaimMs(sources)
	} else if d.noAck {
		wait.Lane = "noack" + wait.Lane // it gets no redeliveries, so it must not stall those who do
	}
	return c.block(wait)
}

func (d *delivery) serve(source *groupSource) (err error) {
	d.entries, d.assigned, d.early = 0, false, nil
	if source.history {
		d.claims = false // for the streams that follow too, as in Redis
		err = d.readHistory(source)
	} else {
		if d.claims {
			err = d.claimIdle(source)
		} else if !d.noAck && source.group.Redelivers() {
			err = d.redeliver(source.group)
		}
		if err == nil {
			err = d.readNew(source)
		}
	}
	if err != nil || d.assigned {
		return err
	}
	if d.woken && d.entries == 0 {
		// Waiting must not keep the log busy.
		if _, found := source.group.Consumer(d.consumer); found {
			return nil
		}
	}
	return d.seeIdle(source.stream, source.group, d.consumer)
}

// redelivered is row after one more delivery.
func redelivered(row stream.Row) stream.Row {
	if row.Deliveries < math.MaxInt64 {
		row.Deliveries++
	}
	return row
}

func (d *delivery) assign(g *stream.Group, rows []stream.Row, active bool) {
	if len(rows) > 0 {
		g.Assign(rows, g.See(d.consumer, d.nowMs, active), d.nowMs)
		d.assigned = true
	}
}

func (d *delivery) readNew(source *groupSource) error {
	s, g := source.stream, source.group
	if !g.LastDelivered().Less(s.LastLiveID()) {
		return nil
	}
	if d.readOnly {
		return errNeedsLog
	}
	lo := s.RankAfter(g.LastDelivered())
	rows := make([]stream.Row, 0, usualBatch)
	for e := range s.Ascend(lo, lo+min(s.Len()-lo, d.count-d.entries+len(d.early))) {
		given := d.early != nil && d.early[e.ID]
		if !given && !d.admits(e.Fields) {
			break
		}
		rows = append(rows, stream.Row{ID: e.ID, Deliveries: 1})
		if d.claims {
			d.writeClaimed(e, 0, 0)
		} else if !given {
			writeEntry(d.w, 2, e)
		}
	}
	g.Advance(rows)
	if !d.noAck {
		d.assign(g, rows, true)
	}
	return nil
}

func (d *delivery) writeClaimed(e stream.Entry, idleMs, deliveries int64) {
	writeEntry(d.w, 4, e)
	d.w.Int(idleMs)
	d.w.Int(deliveries)
}

// idleMs is how long ago run was delivered. The clock may have stepped back since.
func (c *call) idleMs(run stream.Run) int64 { return max(c.nowMs-run.DeliveredMs(), 0) }

func (d *delivery) claimIdle(source *groupSource) error {
	rows, finder := make([]stream.Row, 0, usualBatch), source.stream.Finder()
runs:
	for run := range source.group.ClaimableRuns() {
		if d.idleMs(run) < d.minIdleMs {
			break
		}
		for row := range run.Rows(source.stream.FirstID(), source.stream.LastLiveID()) {
			fields := finder.Fields(row.ID)
			switch {
			case fields == nil:
				continue
			case d.readOnly:
				return errNeedsLog
			case !d.admits(fields):
				break runs
			}
			d.writeClaimed(stream.Entry{ID: row.ID, Fields: fields}, d.idleMs(run), row.Deliveries)
			rows = append(rows, redelivered(row))
		}
	}
	d.assign(source.group, rows, true)
	return nil
}

// nextClaimMs is when a CLAIM reader that found nothing should look again.
func (d *delivery) nextClaimMs(sources []groupSource) int64 {
	// What is delivered from now on cannot be idle any sooner.
	const leastWaitMs = 100
	waitMs := max(d.minIdleMs, leastWaitMs)
	for _, source := range sources {
		for run := range source.group.ClaimableRuns() {
			if idleMs := d.idleMs(run); idleMs < d.minIdleMs {
				waitMs = min(waitMs, d.minIdleMs-idleMs)
				break
			}
		}
	}
	const longestWaitMs = 24 * 3600 * 1000
	return d.nowMs + min(waitMs, longestWaitMs)
}

func (d *delivery) readHistory(source *groupSource) error {
	consumer, found := source.group.Consumer(d.consumer)
	from, ok := source.after.Next()
	if !found || !ok {
		return nil
	}
	rows, finder := make([]stream.Row, 0, usualBatch), source.stream.Finder()
runs:
	for run := range source.group.RunsOf(consumer.Number, from, stream.MaxID) {
		for row := range run.Rows(from, stream.MaxID) {
			fields := finder.Fields(row.ID)
			switch {
			case !d.admits(fields):
				break runs
			case fields == nil:
				writeEntry(d.w, 2, stream.Entry{ID: row.ID})
				d.w.NilArray()
			case d.readOnly:
				return errNeedsLog
			default:
				writeEntry(d.w, 2, stream.Entry{ID: row.ID, Fields: fields})
				rows = append(rows, redelivered(row))
			}
		}
	}
	d.assign(source.group, rows, false)
	return nil
}
