package stream

import (
	"bytes"
	"iter"
)

// Ticket names a scheduled entry, and orders it among the others.
type Ticket struct {
	DueMs  int64
	Serial uint64
}

func (t Ticket) key() []byte { return dueKey(t.DueMs, t.Serial) }

// Scheduled is an entry that waits for its time. Fields is as in Entry.
type Scheduled struct {
	Ticket
	Fields []byte
}

// schedule holds the entries that wait for their time.
type schedule struct {
	entries    table // ticket: the fields, or else 0, and the number and size of their body
	count      int
	lastSerial uint64
	lastBody   uint64
	bodyBytes  int
}

// maxInlineBytes keeps long fields out of the table, whose pages are rewritten when a neighbour changes.
const maxInlineBytes = 1 << 10

// body is a page that holds one scheduled entry's fields.
type body []byte

func decodeBody(record []byte) (Page, error) {
	if len(record) == 0 {
		return nil, ErrMalformed
	}
	return body(bytes.Clone(record)), nil
}

func (b body) Encode() []byte { return bytes.Clone(b) }

func (b body) MemoryBytes() int { return cap(b) }

func bodyOf(value []byte) (key Key, size int, found bool) {
	if value[0] != 0 {
		return Key{}, 0, false
	}
	return Key{bodySpace, word(value[1:], 0)}, int(word(value[1:], 1)), true
}

func (q *schedule) encode(dst []byte) []byte {
	return appendUints(dst, uint64(q.count), q.lastSerial, q.lastBody, uint64(q.bodyBytes))
}

func (q *schedule) decode(d *decoder) {
	q.count, q.lastSerial, q.lastBody, q.bodyBytes = d.int(), d.uint(), d.uint(), d.int()
}

// ScheduledCount is the number of entries that wait.
func (s *Stream) ScheduledCount() int {
	if p := s.plans(); p != nil {
		return p.schedule.count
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

// Schedule has an entry wait under t, in place of any that does.
func (s *Stream) Schedule(t Ticket, fields [][]byte) {
	if t.Serial <= s.LastSerial() {
		s.Unschedule(t)
	}
	s.SkipSerials(t.Serial)
	q, value := &s.plans().schedule, appendFields(make([]byte, 0, encodedSize(fields)), fields)
	if size := len(value); size > maxInlineBytes {
		q.lastBody++
		q.bodyBytes += size
		s.store.Put(Key{bodySpace, q.lastBody}, value)
		value = appendWord(appendWord([]byte{0}, q.lastBody), uint64(size))
	}
	q.entries.put(t.key(), value)
	q.count++
}

// Unschedule removes t's entry, and reports whether it was waiting.
func (s *Stream) Unschedule(t Ticket) bool {
	if s.ScheduledCount() == 0 {
		return false
	}
	q, key := &s.plans().schedule, t.key()
	value, found := q.entries.get(key)
	if !found {
		return false
	}
	if bodyKey, size, found := bodyOf(value); found {
		s.store.Delete(bodyKey)
		q.bodyBytes -= size
	}
	q.entries.delete(key)
	q.count--
	return true
}

// AllScheduled yields the entries that wait, soonest first. Their bytes never change.
func (s *Stream) AllScheduled() iter.Seq[Scheduled] {
	return func(yield func(Scheduled) bool) {
		if s.ScheduledCount() == 0 {
			return
		}
		s.plans().schedule.entries.ascend(nil, func(key, fields []byte) bool {
			if bodyKey, _, found := bodyOf(fields); found {
				fields = s.store.Load(bodyKey, decodeBody).(body)
			}
			return yield(Scheduled{Ticket{int64(word(key, 0)), word(key, 1)}, fields})
		})
	}
}

// NextScheduledMs is when the first waiting entry can be appended. At the largest ID, none can.
func (s *Stream) NextScheduledMs() int64 {
	if s.ScheduledCount() == 0 || s.LastID == MaxID {
		return NeverMs
	}
	return s.plans().schedule.entries.firstDueMs(0)
}

// TakeScheduled removes the first waiting entry, and returns its fields.
func (s *Stream) TakeScheduled() (fields []byte) {
	var first Scheduled
	for first = range s.AllScheduled() {
		break
	}
	s.Unschedule(first.Ticket)
	return first.Fields
}
