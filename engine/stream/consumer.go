package stream

import (
	"bytes"
	"iter"
)

// Never is the ActiveMs of a consumer that has not been given anything.
const Never = -1

// Consumer describes a group's consumer, as it was when it was looked up.
type Consumer struct {
	Number           uint64 // never 0
	Name             []byte
	Pending          int
	SeenMs, ActiveMs int64
}

// A consumer's row is these words, then its name.
const (
	pendingWord = iota
	seenWord
	activeWord
	consumerWords
)

func wordKey(number uint64) (key [wordBytes]byte) {
	setWord(key[:], 0, number)
	return key
}

// ConsumerByNumber returns a consumer, unless it has been deleted.
func (g *Group) ConsumerByNumber(number uint64) (Consumer, bool) {
	key := wordKey(number)
	value, found := g.consumers.get(key[:])
	if !found {
		return Consumer{}, false
	}
	return Consumer{
		Number: number, Name: value[consumerWords*wordBytes:], Pending: int(word(value, pendingWord)),
		SeenMs: int64(word(value, seenWord)), ActiveMs: int64(word(value, activeWord)),
	}, true
}

// Consumer returns the consumer of that name, if there is one.
func (g *Group) Consumer(name []byte) (Consumer, bool) {
	number, found := g.numbers.get(name)
	if !found {
		return Consumer{}, false
	}
	return g.ConsumerByNumber(word(number, 0))
}

// Consumers yields the consumers in the order of their names.
func (g *Group) Consumers() iter.Seq[Consumer] { return g.consumersIn(&g.numbers) }

// Holders yields those of Consumers that have pending rows.
func (g *Group) Holders() iter.Seq[Consumer] { return g.consumersIn(&g.holders) }

func (g *Group) consumersIn(names *table) iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		names.ascend(nil, func(_, number []byte) bool {
			consumer, _ := g.ConsumerByNumber(word(number, 0))
			return yield(consumer)
		})
	}
}

// See notes that a consumer was seen, and perhaps active, at nowMs. It creates
// the consumer if need be, and returns its number.
func (g *Group) See(name []byte, nowMs int64, active bool) uint64 {
	var value []byte
	key, found := g.numbers.get(name)
	if found {
		value, _ = g.consumers.get(key)
	} else {
		g.lastConsumer++
		g.counts.Consumers++
		key = appendWord(nil, g.lastConsumer)
		g.numbers.put(name, key)
		value = append(make([]byte, consumerWords*wordBytes, consumerWords*wordBytes+len(name)), name...)
		never := int64(Never)
		setWord(value, activeWord, uint64(never))
		if g.watchesConsumers() {
			g.wakeBy(g.consumerDueMs(nowMs))
		}
	}
	setWord(value, seenWord, uint64(nowMs))
	if active {
		setWord(value, activeWord, uint64(nowMs))
	}
	g.consumers.put(key, value)
	g.changed()
	return word(key, 0)
}

// countRows notes that a consumer, or Nobody, has gained or lost pending rows.
func (g *Group) countRows(number uint64, delta int) {
	if number == Nobody {
		g.counts.Pending += delta
		g.counts.Released += delta
		return
	}
	key := wordKey(number)
	value, found := g.consumers.get(key[:])
	if !found {
		g.orphans += delta
		return
	}
	before, name := int(word(value, pendingWord)), value[consumerWords*wordBytes:]
	setWord(value, pendingWord, uint64(before+delta))
	g.consumers.put(key[:], value)
	g.counts.Pending += delta
	switch {
	case before == 0:
		g.holders.put(name, appendWord(nil, number))
		g.counts.Holders++
	case before+delta == 0:
		g.holders.delete(name)
		if g.counts.Holders--; g.plan != nil {
			g.noteEmptied(number)
		}
	}
}

// maxSweptRuns bounds the time that one step of deleting a consumer's rows takes.
const maxSweptRuns = 2048

// DeleteConsumer removes a consumer of the named group and its pending rows. If
// those are many they are only hidden, and Sweep has work to do.
func (s *Stream) DeleteConsumer(group []byte, consumer Consumer) {
	g, key := s.Group(group), wordKey(consumer.Number)
	if consumer.Pending > 0 {
		g.countRows(consumer.Number, -consumer.Pending)
		g.orphans += consumer.Pending
		s.ReviewRetention()
		s.extras.held = heldSpan{}
	}
	g.numbers.delete(consumer.Name)
	g.consumers.delete(key[:])
	g.counts.Consumers--
	if !g.sweep(consumer.Number) {
		s.extras.sweeps.put(appendWord(appendWord(nil, g.id), consumer.Number), bytes.Clone(group))
	}
}

// NeedsSweep reports whether rows of deleted consumers remain.
func (s *Stream) NeedsSweep() bool { return s.extras != nil && len(s.extras.sweeps.root.rows) > 0 }

// Sweep removes a bounded number of the rows that DeleteConsumer left.
func (s *Stream) Sweep() {
	if !s.NeedsSweep() {
		return
	}
	job, _ := s.extras.sweeps.ceiling(nil)
	if g := s.Group(job.value); g == nil || g.id != word(job.key, 0) || g.sweep(word(job.key, 1)) {
		s.extras.sweeps.delete(job.key)
	}
}

func (g *Group) sweep(consumer uint64) (done bool) {
	g.changed()
	prefix := wordKey(consumer)
	for range maxSweptRuns {
		next, found := g.byConsumer.ceiling(prefix[:])
		if !found || word(next.key, 0) != consumer {
			return true
		}
		run := g.run(next.key[wordBytes:])
		g.orphans -= run.Len()
		g.deleteRun(run)
	}
	return false
}
