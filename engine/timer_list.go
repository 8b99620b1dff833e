package engine

import "github.com/cockroachdb/crlib/crbytes"

// maxSharedBytes bounds how much longer a list's names are than its encoding.
const maxSharedBytes = 127

type timer struct {
	dueMs  int64
	serial uint64
	name   []byte
	// plain means that it was set for the deadline of a short string.
	plain bool
}

// timerList encodes timers. Each name leaves out the start that it shares with the one
// before, since keys that are written together are mostly named alike.
type timerList struct {
	encoded  []byte
	lastName []byte // up to maxSharedBytes of it
}

func (l *timerList) add(t timer) {
	serialAndFlag := t.serial << 1
	if t.plain {
		serialAndFlag |= 1
	}
	shared := crbytes.CommonPrefix(l.lastName, t.name)
	l.encoded = appendBytes(appendUints(l.encoded, uint64(t.dueMs), serialAndFlag, uint64(shared)), t.name[shared:])
	l.lastName = append(l.lastName[:shared], t.name[shared:min(len(t.name), maxSharedBytes)]...)
}

func encodeTimers(timers []timer) []byte {
	var l timerList
	for _, t := range timers {
		l.add(t)
	}
	return l.encoded
}

// decodeTimers copies what it keeps.
func decodeTimers(d decoder) (timers []timer) {
	var name []byte
	names := make([]byte, 0, 2*len(d))
	for len(d) > 0 {
		dueMs, serialAndFlag, shared := d.int(), d.uint(), d.uint()
		if shared > uint64(len(name)) {
			must(errMalformedRecord)
		}
		start := len(names)
		names = append(append(names, name[:shared]...), d.bytes()...)
		name = names[start:len(names):len(names)]
		timers = append(timers, timer{dueMs, serialAndFlag >> 1, name, serialAndFlag&1 != 0})
	}
	return timers
}
