// Package history is the record of what clients asked and were told.
//
// A history is cut into streams, each with a bounded number of operations and a file of its own,
// so that neither recording nor checking holds more than a few in memory.
package history

import (
	"cmp"
	"fmt"
	"time"
)

// Kind says which commands an operation sent, and so which fields of its Op are set.
type Kind string

// Each stream has one group, and a counter in the same slot.
const (
	// Append is XADD: one of Entries, and Follows in a pipeline.
	Append Kind = "append"
	// Transaction is MULTI, XLEN, two XADDs, INCR, EXEC: Length, Entries and Counter.
	Transaction Kind = "transaction"
	// Watched is an XADD in MULTI, after WATCH and an XLEN that gave Length.
	Watched Kind = "watched"

	Length  Kind = "length"  // XLEN: Length
	Counter Kind = "counter" // GET: Counter
	Read    Kind = "read"    // XREAD, blocking or not: After, Limit and Entries
	Tail    Kind = "tail"    // XREVRANGE: Limit, and Entries oldest first
	Final   Kind = "final"   // XRANGE of everything once all else is over: Entries

	CreateGroup Kind = "create-group"
	Deliver     Kind = "deliver" // XREADGROUP >, blocking or not: Limit and Entries
	Claim       Kind = "claim"   // XAUTOCLAIM: Limit and Entries
	Ack         Kind = "ack"     // XACK: Entries, and the reply in Counter
	// ListPending is XPENDING: Pending. The last one of a stream lists everything.
	ListPending Kind = "pending"
)

// The kinds that only Braid has.
const (
	// Race is XAPPEND: Entries, the expected ID in After, and Conflict if it lost.
	Race Kind = "race"

	// SetPolicy gives the group redelivery, and dead letters after MaxDeliveries.
	SetPolicy Kind = "policy"
	// Take is XREADGROUP > under that policy, so its Entries may be old ones, in any order.
	Take Kind = "take"
	// ListDead is XRANGE of all the dead letters, once nothing is pending: Dead.
	ListDead Kind = "dead"

	// Schedule is XSCHEDULE ADD: one of Entries, with no ID, and DueMs if it was given by AT.
	Schedule Kind = "schedule"
	Cancel   Kind = "cancel" // XSCHEDULE CANCEL: one of Entries, and the reply in Counter
	// ListWaiting is XSCHEDULE LIST: Waiting.
	ListWaiting Kind = "waiting"
)

// Group is the name of every stream's group.
const Group = "group"

// MaxDeliveries is that of a group with a policy.
const MaxDeliveries = 3

// Appends reports whether the kind adds entries at once.
func (k Kind) Appends() bool { return k == Append || k == Transaction || k == Watched || k == Race }

// Outcome is what a client may conclude.
type Outcome string

const (
	OK      Outcome = "ok"
	Refused Outcome = "refused" // certainly not applied
	Unknown Outcome = "unknown" // applied once or never
	// Unexpected is an error that a correct server never gives this workload. It may have been applied.
	Unexpected Outcome = "unexpected"
)

// Op is one request and its reply. Times count from the start of the run.
type Op struct {
	Client  string        `json:"client"` // also its name as a consumer
	Addr    string        `json:"addr"`
	Kind    Kind          `json:"kind"`
	Call    time.Duration `json:"call"`
	Return  time.Duration `json:"return"`
	Outcome Outcome       `json:"outcome"`
	Error   string        `json:"error,omitzero"`
	Blocks  bool          `json:"blocks,omitzero"`

	After   ID        `json:"after,omitzero"`
	Limit   int       `json:"limit,omitzero"`
	Follows string    `json:"follows,omitzero"` // the value sent just before on the same connection
	Entries []Entry   `json:"entries,omitzero"`
	Length  int       `json:"length,omitzero"`
	Counter int       `json:"counter,omitzero"`
	Pending []Pending `json:"pending,omitzero"`

	Conflict *ID          `json:"conflict,omitzero"` // the last ID that a CONFLICT named
	Dead     []DeadLetter `json:"dead,omitzero"`
	DueMs    uint64       `json:"due,omitzero"`
	Waiting  []Waiting    `json:"waiting,omitzero"`
}

// Added returns the entries that the operation is known to have appended.
func (op Op) Added() []Entry {
	if op.Outcome != OK || !op.Kind.Appends() || op.Conflict != nil {
		return nil
	}
	return op.Entries
}

// Uncertain reports whether the operation may or may not have been applied.
func (op Op) Uncertain() bool { return op.Outcome == Unknown || op.Outcome == Unexpected }

func (op Op) String() string {
	text := fmt.Sprintf("%s by %s at %s (%.3f-%.3f s, %s", op.Kind, op.Client, op.Addr, op.Call.Seconds(), op.Return.Seconds(), op.Outcome)
	if op.Error != "" {
		text += ": " + op.Error
	}
	return text + ")"
}

// Entry is a stream entry. No value is sent twice. The ID of an unanswered append is zero.
type Entry struct {
	ID    ID     `json:"id,omitzero"`
	Value string `json:"value"`
}

func (e Entry) String() string { return fmt.Sprintf("%v %q", e.ID, e.Value) }

// Pending is a line of XPENDING.
type Pending struct {
	ID         ID            `json:"id"`
	Consumer   string        `json:"consumer"`
	Deliveries int           `json:"deliveries"`
	Idle       time.Duration `json:"idle"`
}

// DeadLetter is an entry of the dead-letter stream.
type DeadLetter struct {
	Original   Entry  `json:"original"`
	Group      string `json:"group"`
	Deliveries int    `json:"deliveries"`
}

// Waiting is a line of XSCHEDULE LIST.
type Waiting struct {
	Token string `json:"token"`
	DueMs uint64 `json:"due"`
	Value string `json:"value"`
}

// ID is a stream entry's ID.
type ID struct{ Ms, Seq uint64 }

// Compare orders IDs as a stream does.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

func (id ID) String() string { return fmt.Sprintf("%d-%d", id.Ms, id.Seq) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d-%d", &id.Ms, &id.Seq); err != nil {
		return fmt.Errorf("%q is not a stream ID: %w", text, err)
	}
	return nil
}
