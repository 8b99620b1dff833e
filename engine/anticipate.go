package engine

import (
	"iter"

	"braid/slots"
)

const (
	// minAnticipatedKeys were made by the last run of commands, if the next is expected to make more.
	minAnticipatedKeys = 16
	maxAnticipatedKeys = 256
)

// anticipation is scratch for Anticipate.
type anticipation struct {
	created int // keys, since the last call
	rows    []int
	seen    uint64 // keeps the compiler from dropping the loads
}

// Anticipate brings into the processor's cache what making the commands' keys will touch,
// so that those misses overlap. It changes nothing.
func (s *Step) Anticipate(commands iter.Seq[[][]byte]) {
	k := s.call.keyspace
	a := &k.anticipation
	for args := range commands {
		if len(a.rows) == maxAnticipatedKeys {
			break
		}
		if len(args) > 1 {
			row, _ := stampRow(args[1])
			a.rows = append(a.rows, row)
			k.store.Expect(k.recordKey(slots.Of(args[1]), args[1]))
		}
	}
	k.store.Prefetch()
	var seen uint64
	for _, row := range a.rows {
		seen |= k.stamps.words[row]
	}
	a.rows, a.seen = a.rows[:0], seen
}

// MakesKeys reports whether so many keys have been made since its last call that Anticipate is likely to pay.
func (s *Step) MakesKeys() bool {
	a := &s.call.anticipation
	many := a.created >= minAnticipatedKeys
	a.created = 0
	return many
}
