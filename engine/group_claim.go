package engine

import (
	"math"

	"braid/engine/stream"
)

// handover gives pending rows to one consumer, gathering those whose IDs rise into one run.
type handover struct {
	group       *stream.Group
	consumer    uint64
	deliveredMs int64
	rows        []stream.Row
	assigned    int
}

// find is Group.Find as if each row had been assigned at once.
func (h *handover) find(id stream.ID) (stream.Run, stream.Row, bool) {
	if len(h.rows) > h.assigned && !h.rows[len(h.rows)-1].ID.Less(id) {
		h.flush()
	}
	return h.group.Find(id)
}

func (h *handover) flush() {
	h.group.Assign(h.rows[h.assigned:], h.consumer, h.deliveredMs)
	h.assigned = len(h.rows)
}

// claim is what XCLAIM and XAUTOCLAIM share.
type claim struct {
	minIdleMs int64
	justIDs   bool
	bytes     int // of the reply
}

// isIdle reports whether run's rows may be claimed. Released ones always may.
func (k *claim) isIdle(c *call, run stream.Run) bool {
	return run.Consumer() == stream.Nobody || c.idleMs(run) >= k.minIdleMs
}

// admits counts one more entry, unless the reply has no room for it.
func (k *claim) admits(fields []byte) bool {
	if k.justIDs {
		fields = nil
	}
	first := k.bytes == 0
	k.bytes += replyBytes(fields)
	return first || k.bytes <= maxValueBytes
}

func (k *claim) claimed(row stream.Row) stream.Row {
	if k.justIDs {
		return row
	}
	return redelivered(row)
}

func (k *claim) reply(c *call, s *streamValue, rows []stream.Row) {
	if c.w.Discards() {
		return
	}
	c.w.Array(len(rows))
	finder := s.Finder()
	for _, row := range rows {
		if k.justIDs {
			writeID(c.w, row.ID)
		} else {
			writeEntry(c.w, 2, stream.Entry{ID: row.ID, Fields: finder.Fields(row.ID)})
		}
	}
}

// xclaimOptions is what follows the IDs of XCLAIM.
type xclaimOptions struct {
	claim
	force       bool
	deliveredMs int64
	deliveries  int64 // negative: not given
	lastID      stream.ID
}

func (o *xclaimOptions) parse(args [][]byte, nowMs int64) (err error) {
	o.deliveredMs, o.deliveries = nowMs, -1
	for len(args) > 0 && err == nil {
		used := 2
		switch name, hasValue := args[0], len(args) > 1; {
		case is(name, "force"):
			o.force, used = true, 1
		case is(name, "justid"):
			o.justIDs, used = true, 1
		case hasValue && is(name, "idle"):
			o.deliveredMs, err = intArgOr(args[1], "ERR Invalid IDLE option argument for XCLAIM")
			o.deliveredMs = nowMs - o.deliveredMs
		case hasValue && is(name, "time"):
			o.deliveredMs, err = intArgOr(args[1], "ERR Invalid TIME option argument for XCLAIM")
		case hasValue && is(name, "retrycount"):
			o.deliveries, err = intArgOr(args[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case hasValue && is(name, "lastid"):
			o.lastID, err = idArg(args[1])
		default:
			return errorf("ERR Unrecognized XCLAIM option '%s'", inText(name))
		}
		args = args[used:]
	}
	if o.deliveredMs < 0 || o.deliveredMs > nowMs {
		o.deliveredMs = nowMs
	}
	return err
}

func xclaim(c *call) error {
	s, g, err := c.existingGroup()
	if err != nil {
		return err
	}
	var o xclaimOptions
	if o.minIdleMs, err = intArgOr(c.args[4], "ERR Invalid min-idle-time argument for XCLAIM"); err != nil {
		return err
	}
	ids := make([]stream.ID, 0, usualBatch)
	for _, arg := range c.args[5:] {
		id, err := idArg(arg)
		if err != nil {
			break
		}
		ids = append(ids, id)
	}
	if err := o.parse(c.args[5+len(ids):], c.nowMs); err != nil {
		return err
	}

	if g.LastDelivered().Less(o.lastID) {
		g.SetPosition(o.lastID, g.EntriesRead())
	}
	h, finder := handover{group: g, consumer: g.See(c.args[3], c.nowMs, false), deliveredMs: o.deliveredMs}, s.Finder()
	for _, id := range ids {
		fields := finder.Fields(id)
		if fields == nil {
			g.Acknowledge(id)
			continue
		}
		run, row, pending := h.find(id)
		if pending && !o.isIdle(c, run) || !pending && !o.force {
			continue
		}
		if !o.admits(fields) {
			break
		}
		if !pending {
			row = stream.Row{ID: id, Deliveries: 1}
		}
		if row = o.claimed(row); o.deliveries >= 0 {
			row.Deliveries = o.deliveries
		}
		h.rows = append(h.rows, row)
	}
	h.flush()
	if len(h.rows) > 0 {
		g.See(c.args[3], c.nowMs, true)
		if o.deliveredMs < c.nowMs { // a blocked CLAIM reader may be due sooner than it thought
			c.signal(s.object)
		}
	}
	o.reply(c, s, h.rows)
	return nil
}

// autoClaim is the arguments of XAUTOCLAIM.
type autoClaim struct {
	claim
	from  stream.ID
	count int64
}

func (a *autoClaim) parse(args [][]byte) (err error) {
	const defaultCount, maxCount = 100, math.MaxInt64 / 16
	if a.minIdleMs, err = intArgOr(args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err != nil {
		return err
	}
	a.count = defaultCount
	a.from, err = startArg(args[5])
	for args = args[6:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case len(args) > 1 && is(args[0], "count"):
			args = args[1:]
			if a.count, _ = parseInt(args[0]); a.count < 1 || a.count > maxCount {
				err = replyError("ERR COUNT must be > 0")
			}
		case is(args[0], "justid"):
			a.justIDs = true
		default:
			err = errSyntax
		}
	}
	return err
}

func xautoclaim(c *call) error {
	var a autoClaim
	if err := a.parse(c.args); err != nil {
		return err
	}
	s, g, err := c.existingGroup()
	if err != nil {
		return err
	}
	const scannedPerCount = 10
	var cursor stream.ID
	var gone []stream.ID
	rows, finder, scans := make([]stream.Row, 0, usualBatch), s.Finder(), a.count*scannedPerCount
	for run, row := range g.Rows(a.from, stream.MaxID) {
		if scans--; scans < 0 || int64(len(rows)+len(gone)) == a.count {
			cursor = row.ID
			break
		}
		fields := finder.Fields(row.ID)
		if fields != nil && !a.isIdle(c, run) {
			continue
		}
		if c.readOnly {
			return errNeedsLog
		}
		if !a.admits(fields) {
			cursor = row.ID
			break
		}
		if fields == nil {
			gone = append(gone, row.ID)
		} else {
			rows = append(rows, a.claimed(row))
		}
	}
	g.Acknowledge(gone...)
	if len(rows) > 0 {
		g.Assign(rows, g.See(c.args[3], c.nowMs, true), c.nowMs)
	} else if err := c.seeIdle(s, g, c.args[3]); err != nil {
		return err
	}
	c.w.Array(3)
	writeID(c.w, cursor)
	a.reply(c, s, rows)
	c.w.Array(len(gone))
	for _, id := range gone {
		writeID(c.w, id)
	}
	return nil
}

// release is the arguments of XNACK.
type release struct {
	ids        [][]byte
	force      bool
	refunds    bool  // the last delivery does not count
	deliveries int64 // negative: not given
}

func (r *release) parse(args [][]byte) (err error) {
	r.deliveries, r.refunds = -1, is(args[0], "silent")
	if is(args[0], "fatal") {
		r.deliveries = math.MaxInt64
	} else if !r.refunds && !is(args[0], "fail") {
		return replyError("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for args = args[1:]; len(args) > 0 && err == nil; {
		switch name := args[0]; {
		case len(args) > 1 && is(name, "ids"):
			r.ids, args, err = cutIDs(args[1:], math.MaxInt32, "ERR numids must be a positive integer", "ERR number of IDs doesn't match numids")
		case len(args) > 1 && is(name, "retrycount"):
			r.deliveries, err = countArg(args[1], "ERR Invalid RETRYCOUNT value, must be >= 0")
			args = args[2:]
		case is(name, "force"):
			r.force, args = true, args[1:]
		default:
			err = errorf("ERR Unrecognized XNACK option '%s'", inText(name))
		}
	}
	if err == nil && r.ids == nil {
		err = replyError("ERR syntax error, expected IDS keyword")
	}
	return err
}

func xnack(c *call) error {
	s, g, err := c.existingGroup()
	if err != nil {
		return err
	}
	var r release
	if err := r.parse(c.args[3:]); err != nil {
		return err
	}
	ids, err := appendIDs(make([]stream.ID, 0, usualBatch), r.ids)
	h := handover{group: g, consumer: stream.Nobody}
	for _, id := range ids {
		_, row, pending := h.find(id)
		if !pending && (!r.force || !s.Has(id)) {
			continue
		}
		if row.ID = id; r.deliveries >= 0 {
			row.Deliveries = r.deliveries
		} else if r.refunds {
			row.Deliveries = max(row.Deliveries-1, 0)
		}
		h.rows = append(h.rows, row)
	}
	if h.flush(); len(h.rows) > 0 {
		c.signal(s.object)
	}
	c.w.Int(int64(len(h.rows)))
	return err
}
