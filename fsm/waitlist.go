package fsm

import (
	"slices"

	"braid/engine"
)

// Waiter is a blocked command in a Waitlist.
type Waiter interface {
	comparable
	Wait() *engine.Wait
}

// Verdict is what came of trying a Waiter.
type Verdict uint8

// The verdicts.
const (
	Served  Verdict = iota // it leaves the list
	Passed                 // it stays
	Stalled                // it stays, and so do those behind it in its lane
)

// Waitlist holds blocked commands by key, oldest first. The zero value is empty.
type Waitlist[W Waiter] struct {
	byKey   map[string][]W
	stalled map[string]struct{}
}

// Empty reports whether nothing waits.
func (l *Waitlist[W]) Empty() bool { return len(l.byKey) == 0 }

// On returns the waiters of key, oldest first.
func (l *Waitlist[W]) On(key []byte) []W { return l.byKey[string(key)] }

// Keys returns the keys that have waiters, sorted so that replicas agree.
func (l *Waitlist[W]) Keys() [][]byte {
	keys := make([][]byte, 0, len(l.byKey))
	for key := range l.byKey {
		keys = append(keys, []byte(key))
	}
	slices.SortFunc(keys, slices.Compare)
	return keys
}

// Add puts w behind the other waiters of each of its keys.
func (l *Waitlist[W]) Add(w W) {
	if l.byKey == nil {
		l.byKey, l.stalled = map[string][]W{}, map[string]struct{}{}
	}
	for _, key := range w.Wait().Keys {
		if list := l.byKey[string(key)]; len(list) == 0 || list[len(list)-1] != w {
			l.byKey[string(key)] = append(list, w)
		}
	}
}

// Remove takes w off the list.
func (l *Waitlist[W]) Remove(w W) { l.removeExcept(w, nil) }

func (l *Waitlist[W]) removeExcept(w W, except []byte) {
	for _, key := range w.Wait().Keys {
		if except != nil && string(key) == string(except) {
			continue
		}
		list := l.On(key)
		if at := slices.Index(list, w); at >= 0 {
			l.set(key, slices.Delete(list, at, at+1))
		}
	}
}

func (l *Waitlist[W]) set(key []byte, list []W) {
	if len(list) == 0 {
		delete(l.byKey, string(key))
	} else {
		l.byKey[string(key)] = list
	}
}

// Requeue moves the waiters of key behind all others on their other keys, as
// Redis does with a reader that it has woken in vain.
func (l *Waitlist[W]) Requeue(key []byte) {
	var moved map[string][]W // by other key
	for _, w := range l.On(key) {
		for _, other := range w.Wait().Keys {
			if string(other) == string(key) {
				continue
			}
			if moved == nil {
				moved = map[string][]W{}
			}
			if list := moved[string(other)]; len(list) == 0 || list[len(list)-1] != w {
				moved[string(other)] = append(list, w)
			}
		}
	}
	isKey := func(other []byte) bool { return string(other) == string(key) }
	for other, tail := range moved {
		stay := slices.DeleteFunc(l.byKey[other], func(w W) bool { return slices.ContainsFunc(w.Wait().Keys, isKey) })
		l.byKey[other] = append(stay, tail...)
	}
}

// Try offers the waiters of key to try, oldest first. try must not change the list.
func (l *Waitlist[W]) Try(key []byte, try func(W) Verdict) {
	list := l.On(key)
	if len(list) == 0 {
		return
	}
	if key == nil {
		key = []byte{}
	}
	clear(l.stalled)
	kept := slices.DeleteFunc(list, func(w W) bool {
		lane := w.Wait().Lane
		if _, skip := l.stalled[lane]; skip {
			return false
		}
		verdict := try(w)
		if verdict == Stalled && lane != "" {
			l.stalled[lane] = struct{}{}
		}
		if verdict == Served {
			l.removeExcept(w, key)
		}
		return verdict == Served
	})
	if len(kept) != len(list) {
		l.set(key, kept)
	}
}
