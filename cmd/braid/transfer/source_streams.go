package transfer

import (
	"github.com/tidwall/redcon"

	"braid/engine/dump"
	"braid/engine/stream"
)

// hidden counts what a stream has that no command lists: see readHidden.
type hidden struct {
	tokens        int64
	mostReleased  int // in one group
	added, copies int64
}

// readStream reads no more than the stream had at the start, so it ends however fast that grows.
func (k keyReader) readStream(v dump.Visitor) (hidden, error) {
	info, err := k.do("XINFO", "STREAM", k.name)
	if err != nil {
		return hidden{}, err
	}
	length := info.field("length").int()
	header := dump.Header{
		LastID:       info.field("last-generated-id").id(),
		MaxDeletedID: info.field("max-deleted-entry-id").id(),
		EntriesAdded: info.field("entries-added").intOr(length),
		Window:       stream.Window{Seconds: int32(info.field("idmp-duration").int()), Records: int32(info.field("idmp-maxsize").int())},
	}
	h := hidden{tokens: info.field("iids-tracked").int(), added: info.field("iids-added").int(), copies: info.field("iids-duplicates").int()}
	// The first and last entries suggest a size for the others.
	count := max(1, min(64, pageBytes/info.size()))
	if err := k.readEntries(header.LastID, length, count, v); err != nil {
		return h, err
	}
	if err := v.Header(header); err != nil || info.field("groups").int() == 0 {
		return h, err
	}
	groups, err := k.do("XINFO", "GROUPS", k.name)
	for group := range groups.items {
		released, err := k.readGroup(group, v)
		if err != nil {
			return h, err
		}
		h.mostReleased = max(h.mostReleased, released)
	}
	return h, err
}

func (k keyReader) readEntries(last stream.ID, length int64, count int, v dump.Visitor) error {
	var fields []byte
	for from := "-"; length > 0; {
		page, err := k.do("XRANGE", k.name, from, last.String(), "COUNT", min(int64(count), length))
		if err != nil {
			return err
		}
		var id stream.ID
		for entry := range page.items {
			id, fields = entry.at(0).id(), redcon.AppendArray(fields[:0], entry.at(1).len())
			size := 0
			for field := range entry.at(1).items {
				fields, size = redcon.AppendBulkString(fields, field.text()), size+len(field.text())
			}
			if size > maxValueBytes || len(fields) > dump.MaxRecordBytes-dump.PieceBytes*2 {
				return errTooLarge
			}
			if err := v.Entry(stream.Entry{ID: id, Fields: fields}); err != nil {
				return err
			}
		}
		if page.len() < count || id == last {
			break
		}
		from, length, count = "("+id.String(), length-int64(count), nextCount(count, page)
	}
	return nil
}

func (k keyReader) readGroup(info value, v dump.Visitor) (released int, err error) {
	name := info.field("name").bytes()
	err = v.Group(dump.Group{Name: name, LastDelivered: info.field("last-delivered-id").id(), EntriesRead: info.field("entries-read").intOr(stream.Unknown)})
	if err == nil && info.field("consumers").int() > 0 {
		err = k.readConsumers(name, v)
	}
	if err != nil {
		return 0, err
	}
	return k.readPending(name, info.field("pending").int(), v)
}

func (k keyReader) readConsumers(group []byte, v dump.Visitor) error {
	consumers, nowMs, err := k.timed("XINFO", "CONSUMERS", k.name, group)
	for consumer := range consumers.items {
		idleMs, activeMs := consumer.field("idle").int(), int64(stream.Never)
		// Before 7.2 the two times were one.
		if inactiveMs := consumer.field("inactive").intOr(idleMs); inactiveMs >= 0 {
			activeMs = max(nowMs-inactiveMs, 0)
		}
		if err := v.Consumer(dump.Consumer{Group: group, Name: consumer.field("name").bytes(), SeenMs: max(nowMs-idleMs, 0), ActiveMs: activeMs}); err != nil {
			return err
		}
	}
	return err
}

func (k keyReader) readPending(group []byte, total int64, v dump.Visitor) (released int, err error) {
	runs := pendingRuns{visitor: v}
	for from := "-"; total > 0; total -= dump.MaxPendingRows {
		page, nowMs, err := k.timed("XPENDING", k.name, group, from, "+", dump.MaxPendingRows)
		if err != nil {
			return 0, err
		}
		var id stream.ID
		for row := range page.items {
			p, idleMs := dump.Pending{Group: group, Consumer: row.at(1).bytes()}, row.at(2).int()
			if p.Released = idleMs < 0 && len(p.Consumer) == 0; p.Released {
				released++
			} else {
				p.DeliveredMs = max(nowMs-idleMs, 0)
			}
			id = row.at(0).id()
			if err := runs.add(p, stream.Row{ID: id, Deliveries: row.at(3).int()}); err != nil {
				return 0, err
			}
		}
		if from = "(" + id.String(); page.len() < dump.MaxPendingRows || id == stream.MaxID {
			break
		}
	}
	return released, runs.flush()
}

// pendingRuns gathers a group's neighbouring rows that went to one consumer at one moment.
type pendingRuns struct {
	visitor dump.Visitor
	open    dump.Pending
}

func (r *pendingRuns) add(p dump.Pending, row stream.Row) (err error) {
	open := &r.open
	if len(open.Rows) == 0 || len(open.Rows) == dump.MaxPendingRows ||
		p.Released != open.Released || p.DeliveredMs != open.DeliveredMs || string(p.Consumer) != string(open.Consumer) {
		err = r.flush()
		p.Rows = open.Rows[:0]
		*open = p
	}
	open.Rows = append(open.Rows, row)
	return err
}

func (r *pendingRuns) flush() error {
	if len(r.open.Rows) == 0 {
		return nil
	}
	return r.visitor.Pending(r.open)
}
