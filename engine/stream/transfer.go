package stream

// What a copy of a stream needs beyond the operations of commands.

// EachRecord visits the idempotence records, each producer's oldest first, until visit returns false.
func (s *Stream) EachRecord(visit func(producer, token []byte, id ID) bool) {
	if s.extras == nil {
		return
	}
	p, more := &s.extras.producers, true
	p.byName.ascend(nil, func(name, producer []byte) bool {
		p.queues.ascend(queueKey(nil, producer, firstTurnWord), func(key, record []byte) bool {
			if word(key, 0) != word(producer, numberWord) {
				return false
			}
			more = visit(name, record[idBytes:], idAt(record))
			return more
		})
		return more
	})
}

// SetRecordCounts sets how many idempotent appends were ever recorded, and how many were duplicates.
func (s *Stream) SetRecordCounts(added, duplicates int64) {
	counts := &s.ensureExtras().producers.counts
	counts.Added, counts.Duplicates = added, duplicates
}

// SetConsumer gives a consumer its times, and creates it if need be.
func (g *Group) SetConsumer(name []byte, seenMs, activeMs int64) {
	g.See(name, activeMs, true)
	g.See(name, seenMs, false)
}
