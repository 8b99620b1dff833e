package stream

import (
	"iter"
	"math"
	"slices"
)

// Ticket names a scheduled entry, and orders it among the others. DueMs is from 0 to MaxMs.
type Ticket struct {
	DueMs  int64
	Serial uint64
}

func (t Ticket) recordKey() Key { return Key{scheduleSpaces + uint64(t.DueMs), t.Serial} }

func (t Ticket) less(other Ticket) bool { return t.recordKey().Less(other.recordKey()) }

// Scheduled is an entry that waits for its time. Fields is as in Entry.
type Scheduled struct {
	Ticket
	Fields []byte
}

// schedule holds the entries that wait for their time. A few lie in the header, so that a stream with
// one is one record. Each of the others is a record of its own, in the order of the tickets: times
// come in any order, and in a table nearly every entry would cost the rewriting of a page.
type schedule struct {
	inline       table // ticket: fields
	records      int
	recordsBytes int
	floor        Ticket // no record precedes it, and reading from there passes over none that have fallen due
	lastSerial   uint64
}

const maxInlineBytes = 2 << 10

func (q *schedule) encode(dst []byte) []byte {
	return appendUints(dst, uint64(q.records), uint64(q.recordsBytes), uint64(q.floor.DueMs), q.floor.Serial, q.lastSerial)
}

func (q *schedule) decode(d *decoder) {
	q.records, q.recordsBytes, q.floor, q.lastSerial = d.int(), d.int(), Ticket{int64(d.uint()), d.uint()}, d.uint()
}

// ScheduledCount is the number of entries that wait.
func (s *Stream) ScheduledCount() int {
	if p := s.plans(); p != nil {
		return len(p.schedule.inline.root.rows) + p.schedule.records
	}
	return 0
}

// LastSerial is the highest serial that a ticket has had.
func (s *Stream) LastSerial() uint64 {
	if p := s.plans(); p != nil {
		return p.schedule.lastSerial
	}
	return 0
}

// SkipSerials raises LastSerial to at least serial.
func (s *Stream) SkipSerials(serial uint64) {
	q := &s.ensurePlans().schedule
	q.lastSerial = max(q.lastSerial, serial)
}

// Schedule has an entry wait under a ticket that no other has had.
func (s *Stream) Schedule(t Ticket, fields [][]byte) {
	s.SkipSerials(t.Serial)
	q, value := &s.plans().schedule, appendFields(make([]byte, 0, encodedSize(fields)), fields)
	if q.inline.root.size+len(value) <= maxInlineBytes {
		q.inline.put(dueKey(t.DueMs, t.Serial), value)
		return
	}
	if q.records == 0 || t.less(q.floor) {
		q.floor = t
	}
	s.store.Put(t.recordKey(), value)
	q.records++
	q.recordsBytes += len(value)
}

// scheduledBytes is the size of the fields of t's entry, or 0 if none waits under t.
func (s *Stream) scheduledBytes(t Ticket) int {
	if s.ScheduledCount() == 0 || t.DueMs < 0 || t.DueMs > MaxMs {
		return 0
	}
	if fields, found := s.plans().schedule.inline.get(dueKey(t.DueMs, t.Serial)); found {
		return len(fields)
	}
	return s.store.RecordBytes(t.recordKey())
}

// IsScheduled reports whether an entry waits under t.
func (s *Stream) IsScheduled(t Ticket) bool { return s.scheduledBytes(t) > 0 }

// Unschedule removes t's entry, and reports whether it was waiting. t may be any ticket.
func (s *Stream) Unschedule(t Ticket) bool {
	size := s.scheduledBytes(t)
	if size > 0 {
		s.dropScheduled(t, size)
	}
	return size > 0
}

func (s *Stream) dropScheduled(t Ticket, size int) {
	q, key := &s.plans().schedule, dueKey(t.DueMs, t.Serial)
	if _, found := q.inline.get(key); found {
		q.inline.delete(key)
		return
	}
	s.store.Delete(t.recordKey())
	q.records--
	q.recordsBytes -= size
}

// scheduleReader merges the entries in the header with the others, which it reads only when it must.
type scheduleReader struct {
	store   Store
	inline  []row
	fetched []Record
	unread  int    // records
	from    Ticket // of the unread ones
	batch   int
}

func (s *Stream) readSchedule() scheduleReader {
	q := &s.plans().schedule
	return scheduleReader{store: s.store, inline: q.inline.root.rows, unread: q.records, from: q.floor, batch: 2}
}

// floor is the first record's ticket that next has not returned, or less.
func (r *scheduleReader) floor() Ticket {
	if len(r.fetched) == 0 {
		return r.from
	}
	return ticketOf(r.fetched[0].Key)
}

func ticketOf(key Key) Ticket { return Ticket{int64(key.Space - scheduleSpaces), key.Number} }

// next returns the following entry, if that is due by untilMs.
func (r *scheduleReader) next(untilMs int64) (e Scheduled, found bool) {
	if e.Ticket = (Ticket{MaxMs, math.MaxUint64}); len(r.inline) > 0 {
		first := r.inline[0]
		e = Scheduled{Ticket{int64(word(first.key, 0)), word(first.key, 1)}, first.value}
	}
	if len(r.fetched) == 0 && r.unread > 0 && r.from.DueMs <= untilMs && r.from.less(e.Ticket) {
		r.fetch()
	}
	switch {
	case len(r.fetched) > 0 && r.floor().less(e.Ticket) && r.floor().DueMs <= untilMs:
		e, r.fetched = Scheduled{r.floor(), r.fetched[0].Bytes}, r.fetched[1:]
	case len(r.inline) > 0 && e.DueMs <= untilMs:
		r.inline = r.inline[1:]
	default:
		return Scheduled{}, false
	}
	return e, true
}

func (r *scheduleReader) fetch() {
	const maxBatch = 512
	r.fetched = r.store.Records(r.from.recordKey(), Key{Space: scheduleSpaces + MaxMs + 1}, min(r.batch, r.unread))
	r.from = ticketOf(r.fetched[len(r.fetched)-1].Key)
	r.from.Serial++
	r.unread, r.batch = r.unread-len(r.fetched), min(4*r.batch, maxBatch)
}

// AllScheduled yields the entries that wait, soonest first.
func (s *Stream) AllScheduled() iter.Seq[Scheduled] {
	return func(yield func(Scheduled) bool) {
		if s.ScheduledCount() == 0 {
			return
		}
		for r := s.readSchedule(); ; {
			if e, found := r.next(NeverMs); !found || !yield(e) {
				return
			}
		}
	}
}

// NextScheduledMs is when TakeScheduled may have an entry. At the largest ID, it has none.
func (s *Stream) NextScheduledMs() int64 {
	if s.ScheduledCount() == 0 || s.LastID == MaxID {
		return NeverMs
	}
	q := &s.plans().schedule
	if q.records == 0 {
		return q.inline.firstDueMs(0)
	}
	return min(q.inline.firstDueMs(0), q.floor.DueMs)
}

// TakeScheduled passes the fields of the entries that are due to add, which must append them.
func (s *Stream) TakeScheduled(nowMs int64, effort *Effort, add func(fields []byte)) {
	if s.NextScheduledMs() > nowMs {
		return
	}
	r := s.readSchedule()
	r.inline = slices.Clone(r.inline) // they are deleted as it goes
	for *effort > 0 && s.LastID != MaxID {
		e, found := r.next(nowMs)
		if !found {
			break
		}
		s.dropScheduled(e.Ticket, len(e.Fields))
		add(e.Fields)
		effort.Spend(len(e.Fields))
	}
	s.plans().schedule.floor = r.floor()
}
