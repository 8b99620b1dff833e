package stream

import (
	"bytes"
	"math"
)

// Window says how long, and how many of its records, each idempotent producer keeps.
type Window struct{ Seconds, Records int32 }

// ProducerCounts are the figures of a stream's idempotent producers.
type ProducerCounts struct{ Producers, Records, Added, Duplicates int64 }

// producers remembers which entry each recent idempotent append made.
type producers struct {
	space
	byName     table // name: number, first turn, next turn
	ids        table // number and token: the entry's ID
	queues     table // number and turn: the entry's ID and token, oldest first
	expiries   table // ms and number: name. One row a producer, for the record that was its oldest when the row was made
	lastNumber uint64
	counts     ProducerCounts
}

// The words of a producer's row.
const (
	numberWord = iota
	firstTurnWord
	nextTurnWord
	producerWords
)

func (p *producers) tables() [4]*table { return [...]*table{&p.byName, &p.ids, &p.queues, &p.expiries} }

func (p *producers) init(s *Stream) {
	p.stream = s
	for _, t := range p.tables() {
		*t = table{space: &p.space}
	}
}

func (p *producers) encode(dst []byte) []byte {
	c := &p.counts
	dst = appendUints(p.space.encode(dst), p.lastNumber, uint64(c.Producers), uint64(c.Records), uint64(c.Added), uint64(c.Duplicates))
	for _, t := range p.tables() {
		dst = t.encode(dst)
	}
	return dst
}

func (p *producers) decode(d *decoder) {
	p.space.decode(d)
	p.lastNumber, p.counts = d.uint(), ProducerCounts{int64(d.uint()), int64(d.uint()), int64(d.uint()), int64(d.uint())}
	for _, t := range p.tables() {
		t.decode(d)
	}
}

func (p *producers) memoryBytes() (n int) {
	for _, t := range p.tables() {
		n += t.memoryBytes()
	}
	return n
}

// Window returns the stream's window.
func (s *Stream) Window() Window { return s.window }

// SetWindow sets the stream's window. If that changes it, all records are forgotten.
func (s *Stream) SetWindow(w Window) {
	if w != s.window && s.extras != nil && s.extras.producers.id != 0 {
		p := &s.extras.producers
		p.drop()
		p.init(s)
		p.id, p.counts.Producers, p.counts.Records = 0, 0, 0
	}
	s.window = w
}

// ProducerCounts returns the figures of the stream's idempotent producers.
func (s *Stream) ProducerCounts() ProducerCounts {
	if s.extras == nil {
		return ProducerCounts{}
	}
	return s.extras.producers.counts
}

// CountDuplicate notes that an append was refused for a record that Recorded found.
func (s *Stream) CountDuplicate() { s.extras.producers.counts.Duplicates++ }

func tokenKey(dst, producer, token []byte) []byte {
	return append(append(dst, producer[:wordBytes]...), token...)
}

func queueKey(dst, producer []byte, turnWord int) []byte {
	return appendWord(append(dst, producer[:wordBytes]...), word(producer, turnWord))
}

// Recorded returns the ID that a producer's token has, if any.
func (s *Stream) Recorded(name, token []byte) (ID, bool) {
	if s.extras == nil {
		return ID{}, false
	}
	p := &s.extras.producers
	if producer, found := p.byName.get(name); found {
		var key [64]byte
		if id, found := p.ids.get(tokenKey(key[:0], producer, token)); found {
			return idAt(id), true
		}
	}
	return ID{}, false
}

// Record remembers a token that is not Recorded, in place of the producer's oldest if it has no room.
func (s *Stream) Record(name, token []byte, id ID) {
	p := &s.ensureExtras().producers
	if p.id == 0 {
		p.id = s.extras.newSpace()
	}
	producer, found := p.byName.get(name)
	if !found {
		p.lastNumber++
		p.counts.Producers++
		producer = make([]byte, producerWords*wordBytes)
		setWord(producer, numberWord, p.lastNumber)
		p.schedule(name, producer, id.Ms)
	}
	if word(producer, nextTurnWord)-word(producer, firstTurnWord) >= uint64(s.window.Records) {
		p.forgetOldest(producer)
	}
	var key [64]byte
	record := append(id.appendKey(make([]byte, 0, idBytes+len(token))), token...)
	p.ids.put(tokenKey(key[:0], producer, token), record[:idBytes])
	p.queues.put(queueKey(key[:0], producer, nextTurnWord), record)
	setWord(producer, nextTurnWord, word(producer, nextTurnWord)+1)
	p.byName.put(name, producer)
	p.counts.Records++
	p.counts.Added++
}

func (p *producers) schedule(name, producer []byte, ms uint64) {
	p.expiries.put(append(appendWord(nil, ms), producer[:wordBytes]...), bytes.Clone(name))
}

func (p *producers) oldest(producer []byte) (record []byte, found bool) {
	var key [2 * wordBytes]byte
	return p.queues.get(queueKey(key[:0], producer, firstTurnWord))
}

func (p *producers) forgetOldest(producer []byte) {
	var key [64]byte
	record, _ := p.oldest(producer)
	p.ids.delete(tokenKey(key[:0], producer, record[idBytes:]))
	p.queues.delete(queueKey(key[:0], producer, firstTurnWord))
	setWord(producer, firstTurnWord, word(producer, firstTurnWord)+1)
	p.counts.Records--
}

// expiryMs is when the record of an entry from ms has had its time.
func (s *Stream) expiryMs(ms uint64) int64 {
	return int64(min(ms, math.MaxInt64/2)) + int64(s.window.Seconds)*1000
}

// NextExpiryMs is when ExpireRecords may next have work to do.
func (s *Stream) NextExpiryMs() (dueMs int64, found bool) {
	if s.extras == nil {
		return 0, false
	}
	next, found := s.extras.producers.expiries.ceiling(nil)
	if !found {
		return 0, false
	}
	return s.expiryMs(word(next.key, 0)), true
}

// ExpireRecords forgets a bounded number of the records whose time is up.
func (s *Stream) ExpireRecords(nowMs int64) {
	const maxSteps = 2048
	for steps := 0; steps < maxSteps; steps++ {
		if dueMs, found := s.NextExpiryMs(); !found || dueMs > nowMs {
			return
		}
		p := &s.extras.producers
		next, _ := p.expiries.ceiling(nil)
		name := next.value
		p.expiries.delete(next.key)
		producer, _ := p.byName.get(name)
		record, found := p.oldest(producer)
		for ; found && steps < maxSteps && s.expiryMs(idAt(record).Ms) <= nowMs; steps++ {
			p.forgetOldest(producer)
			record, found = p.oldest(producer)
		}
		if found {
			p.byName.put(name, producer)
			p.schedule(name, producer, idAt(record).Ms)
		} else {
			p.byName.delete(name)
			p.counts.Producers--
		}
	}
}
