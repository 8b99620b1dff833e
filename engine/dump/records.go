package dump

import (
	"bytes"
	"math"
	"strconv"

	"braid/engine/stream"
)

// Visitor takes a key's records. It must copy what it keeps.
type Visitor interface {
	// Text is the next part of a string.
	Text(part []byte) error
	Field(name, value []byte) error

	Entry(stream.Entry) error
	Header(Header) error
	Group(Group) error
	Consumer(Consumer) error
	Pending(Pending) error
	Token(Token) error
	TokenCounts(added, duplicates int64) error
	Scheduled(stream.Scheduled) error
	// LastSerial is the highest that a scheduled entry has had.
	LastSerial(serial uint64) error
	Retention(stream.Retention) error
	Policy(group []byte, p stream.Policy) error
}

// Header is what a stream knows beyond its entries.
type Header struct {
	LastID, MaxDeletedID stream.ID
	EntriesAdded         int64
	Window               stream.Window // zero if the source has none
}

// Group is a consumer group's position.
type Group struct {
	Name          []byte
	LastDelivered stream.ID
	EntriesRead   int64 // or stream.Unknown
}

// Consumer is a member of a group.
type Consumer struct {
	Group, Name      []byte
	SeenMs, ActiveMs int64 // ActiveMs may be stream.Never
}

// MaxPendingRows is the most rows in one Pending.
const MaxPendingRows = 1024

// Pending is rows that went to one consumer at one moment, or that were released. They replace any with their IDs.
type Pending struct {
	Group, Consumer []byte
	Released        bool
	DeliveredMs     int64
	Rows            []stream.Row
}

// Token is the record of an idempotent append.
type Token struct {
	Producer, Token []byte
	ID              stream.ID
}

// A record starts with its tag.
const (
	tagText = iota
	tagField
	tagEntry
	tagHeader
	tagGroup
	tagConsumer
	tagPending
	tagToken
	tagTokenCounts
	tagScheduled
	tagLastSerial
	tagRetention
	tagPolicy
	tags
)

// The widest window of idempotence records, as XCFGSET has it.
const maxWindowSeconds, maxWindowRecords = 86400, 10000

// serialLimit leaves room for the serials of further scheduled entries.
const serialLimit = 1 << 62

// Decode passes the whole records in body, which belong to a key of that kind, to v.
func Decode(kind Kind, body []byte, v Visitor) error {
	var rows []stream.Row
	for r := (reader{rest: body}); len(r.rest) > 0; {
		tag := r.below(tags)
		r.require((tag == tagText) == (kind == String) && (tag == tagField) == (kind == Hash))
		var visit func() error
		switch tag {
		case tagText:
			part := r.bytes()
			visit = func() error { return v.Text(part) }
		case tagField:
			name, value := r.bytes(), r.bytes()
			visit = func() error { return v.Field(name, value) }
		case tagEntry:
			e := stream.Entry{ID: r.id(), Fields: r.bytes()}
			visit = func() error { return v.Entry(e) }
		case tagHeader:
			h := Header{r.id(), r.id(), r.atLeast(0), stream.Window{Seconds: int32(r.below(maxWindowSeconds + 1)), Records: int32(r.below(maxWindowRecords + 1))}}
			r.require((h.Window.Seconds == 0) == (h.Window.Records == 0))
			visit = func() error { return v.Header(h) }
		case tagGroup:
			g := Group{r.bytes(), r.id(), r.atLeast(stream.Unknown)}
			visit = func() error { return v.Group(g) }
		case tagConsumer:
			c := Consumer{r.bytes(), r.bytes(), r.atLeast(0), r.atLeast(stream.Never)}
			visit = func() error { return v.Consumer(c) }
		case tagPending:
			p := Pending{r.bytes(), r.bytes(), r.below(2) == 1, r.atLeast(0), rows[:0]}
			for range r.below(MaxPendingRows + 1) {
				p.Rows = append(p.Rows, stream.Row{ID: r.id(), Deliveries: r.atLeast(0)})
			}
			rows, visit = p.Rows, func() error { return v.Pending(p) }
		case tagToken:
			t := Token{r.bytes(), r.bytes(), r.id()}
			visit = func() error { return v.Token(t) }
		case tagScheduled:
			e := stream.Scheduled{Ticket: stream.Ticket{DueMs: r.ms(), Serial: r.below(serialLimit)}, Fields: r.bytes()}
			visit = func() error { return v.Scheduled(e) }
		case tagLastSerial:
			serial := r.below(serialLimit)
			visit = func() error { return v.LastSerial(serial) }
		case tagRetention:
			limits := stream.Retention{MaxAgeMs: r.ms(), MaxBytes: r.atLeast(0), MaxLen: r.atLeast(0), Unacknowledged: r.below(2) == 1}
			visit = func() error { return v.Retention(limits) }
		case tagPolicy:
			group, p := r.bytes(), stream.Policy{
				RedeliverMs: r.ms(), Factor: math.Float64frombits(r.uint()), MaxWaitMs: r.ms(),
				MaxDeliveries: r.atLeast(0), DeadLetter: string(r.bytes()), ConsumerTTLMs: r.ms(),
			}
			r.require(p.Check(group) == nil)
			visit = func() error { return v.Policy(group, p) }
		default:
			added, duplicates := r.atLeast(0), r.atLeast(0)
			visit = func() error { return v.TokenCounts(added, duplicates) }
		}
		if r.failed {
			return ErrMalformed
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

// SplitFields appends the names and values in an entry's Fields to dst. They share its bytes.
func SplitFields(dst [][]byte, fields []byte) ([][]byte, error) {
	count, rest := cutLength(fields, '*')
	if count < 2 || count%2 != 0 {
		return nil, ErrMalformed
	}
	for range count {
		var length int
		if length, rest = cutLength(rest, '$'); length < 0 || length > len(rest)-len("\r\n") {
			return nil, ErrMalformed
		}
		dst, rest = append(dst, rest[:length]), rest[length+len("\r\n"):]
	}
	if len(rest) > 0 {
		return nil, ErrMalformed
	}
	return dst, nil
}

// cutLength reads a line such as "$5". The length is negative if there is none.
func cutLength(text []byte, kind byte) (length int, rest []byte) {
	end := bytes.IndexByte(text, '\n')
	if end < 2 || text[0] != kind {
		return -1, nil
	}
	length, err := strconv.Atoi(string(text[1 : end-1]))
	if err != nil {
		return -1, nil
	}
	return length, text[end+1:]
}
