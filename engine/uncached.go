package engine

import (
	"iter"

	"braid/slots"
)

const (
	// So few keys take little time, even if each is read from disk.
	fewKeys = 32
	// A single key of the sample is no evidence: the store's filter lets some absent ones pass.
	sampledCommands, minUncachedInSample = 8, 2
)

// WouldReadDisk guesses from the first few commands whether their keys must be looked up on disk.
// It never waits: while the engine is busy, it guesses that they must.
func (e *Engine) WouldReadDisk(commands iter.Seq[[][]byte]) bool {
	if e.uncachedKeys.Load() <= fewKeys {
		return false
	}
	if !e.mu.TryLock() {
		return true
	}
	defer e.mu.Unlock()
	var scratch [4][]byte
	sampled, uncached := 0, 0
	for args := range commands {
		if command, err := ResolveLogged(args); err == nil {
			if keys := command.Keys(scratch[:0], args); len(keys) > 0 && e.keyspace.isUncached(keys[0]) {
				uncached++
			}
		}
		if sampled++; sampled == sampledCommands {
			break
		}
	}
	return uncached >= minUncachedInSample
}

// isUncached reports whether find would have to ask Pebble.
func (k *keyspace) isUncached(key []byte) bool {
	slot := slots.Of(key)
	return k.objects[string(key)] == nil && k.keysIn(slot) > 0 && !k.store.Knows(k.recordKey(slot, key))
}
