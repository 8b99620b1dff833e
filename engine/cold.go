package engine

import "iter"

// A key is cold if finding it takes a look-up in Pebble.
const (
	// So few keys take little time, even if each is read from disk.
	fewColdKeys = 32
	// A single key of the sample is no evidence: the store's filter lets some absent ones pass.
	sampledCommands, minColdInSample = 8, 2
)

// HasColdKeys reports whether SeemCold is worth asking. It never waits.
func (e *Engine) HasColdKeys() bool { return e.coldKeys.Load() > fewColdKeys }

// SeemCold guesses from the first few commands whether their keys must be looked up on disk. It changes nothing.
func (s *Step) SeemCold(commands iter.Seq[[][]byte]) bool {
	var scratch [4][]byte
	sampled, cold := 0, 0
	for args := range commands {
		if command, err := ResolveLogged(args); err == nil {
			if keys := command.Keys(scratch[:0], args); len(keys) > 0 && s.call.isCold(keys[0]) {
				cold++
			}
		}
		if sampled++; sampled == sampledCommands {
			break
		}
	}
	return cold >= minColdInSample
}

func (k *keyspace) isCold(key []byte) bool {
	at := addressOf(key)
	return k.objects[string(key)] == nil && k.keysIn(at.slot) > 0 && !k.store.Knows(k.recordKey(at, key))
}
