package stream

import "math"

// NeverMs is when work is due that does not exist.
const NeverMs = math.MaxInt64

// MaxMs bounds the times and durations of schedules and policies, so that their sums cannot overflow.
// As a time it is the end of the year 9999.
const MaxMs = 253_402_300_799_999

// Effort is what is left for one step of background work. A unit is about the
// cost of appending a small entry. It is spent alike on all replicas.
type Effort int

// Spend accounts for handling one entry.
func (e *Effort) Spend(entryBytes int) { *e -= Effort(1 + entryBytes>>10) }
