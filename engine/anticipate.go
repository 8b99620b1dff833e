package engine

import "iter"

const (
	// minAnticipatedKeys were made by the last run of commands, if the next is expected to make more.
	minAnticipatedKeys = 16
	maxAnticipatedKeys = 256
)

// anticipation is what Anticipate has found out.
type anticipation struct {
	created int // keys, since the last call
	keys    []anticipatedKey
	latest  int    // the one of keys that was last asked for
	seen    uint64 // keeps the compiler from dropping the loads
}

type anticipatedKey struct {
	name []byte // it aliases the log entry
	address
}

// addressOf spares hashing a name again, as long as the keys come in the expected order.
func (a *anticipation) addressOf(name []byte) address {
	for i := a.latest; i < min(a.latest+2, len(a.keys)); i++ {
		if string(a.keys[i].name) == string(name) {
			a.latest = i
			return a.keys[i].address
		}
	}
	return addressOf(name)
}

func (a *anticipation) forgetKeys() {
	clear(a.keys)
	a.keys, a.latest = a.keys[:0], 0
}

// Anticipate brings into the processor's cache what making the commands' keys will touch, so that
// those misses overlap. It changes nothing. The arguments must stay as they are until the step ends.
func (s *Step) Anticipate(commands iter.Seq[[][]byte]) {
	k := s.call.keyspace
	a := &k.anticipation
	a.forgetKeys()
	for args := range commands {
		if len(a.keys) == maxAnticipatedKeys {
			break
		}
		if len(args) > 1 {
			at := addressOf(args[1])
			a.keys = append(a.keys, anticipatedKey{args[1], at})
			k.store.Expect(k.recordKey(at, args[1]))
		}
	}
	k.store.Prefetch()
	var seen uint64
	for i := range a.keys {
		row, _ := stampRow(a.keys[i].hash)
		seen |= k.stamps.words[row]
	}
	a.seen = seen
}

// MakesKeys reports whether so many keys have been made since its last call that Anticipate is likely to pay.
func (s *Step) MakesKeys() bool {
	a := &s.call.anticipation
	many := a.created >= minAnticipatedKeys
	a.created = 0
	return many
}
