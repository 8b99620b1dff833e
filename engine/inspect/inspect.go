// Package inspect describes a stream to a person. Unlike XINFO, XRANGE and XPENDING, it
// answers in bounded time and space, however many and however long the stream's parts are.
package inspect

import (
	"errors"
	"fmt"

	"braid/engine/stream"
)

// pageRows is the length of a page of entries, groups or pending entries.
const pageRows = 50

// Query asks for a stream's Summary, and for each part that is set.
type Query struct {
	Entries   *EntriesQuery `json:"entries,omitempty"`
	Fields    *FieldsQuery  `json:"fields,omitempty"`
	Piece     *PieceQuery   `json:"piece,omitempty"`
	Groups    *GroupsQuery  `json:"groups,omitempty"`
	Group     *GroupQuery   `json:"group,omitempty"`
	Scheduled bool          `json:"scheduled,omitempty"`
}

// Report answers a Query.
type Report struct {
	Summary
	Entries   *Entries     `json:"entries,omitempty"`
	Fields    []Field      `json:"fields,omitempty"`
	Piece     []byte       `json:"piece,omitempty"`
	Groups    *Groups      `json:"groups,omitempty"`
	Group     *GroupDetail `json:"group,omitempty"`
	Scheduled []Scheduled  `json:"scheduled,omitempty"` // the soonest
}

// Summary takes a fixed time.
type Summary struct {
	NowMs          int64     `json:"now_ms"` // by the leader's clock
	Length         int       `json:"length"`
	Bytes          int       `json:"bytes"` // of the entries, before compression
	Added          int64     `json:"added"` // ever
	GroupCount     int       `json:"group_count"`
	LastID         string    `json:"last_id"`
	ScheduledCount int       `json:"scheduled_count"`
	Retention      Retention `json:"retention"`
}

// Text is the start of a name or value, and the size of all of it.
type Text struct {
	Head []byte `json:"head"`
	Size int    `json:"size"`
}

// Cut copies at most limitBytes of whole.
func Cut(whole []byte, limitBytes int) Text {
	return Text{append([]byte{}, whole[:min(len(whole), limitBytes)]...), len(whole)}
}

// Name cuts the name of a key, group or consumer.
func Name(whole []byte) Text { return Cut(whole, 4<<10) }

// Subject is a stream at one moment.
type Subject struct {
	*stream.Stream
	NowMs int64
	// SeenMs is when a consumer was last heard from, idle polls included.
	SeenMs      func(*stream.Group, stream.Consumer) int64
	AppendToken func([]byte, stream.Ticket) []byte
}

// Answer fails only if q names something that the stream lacks, or is malformed.
func (s Subject) Answer(q Query) (Report, error) {
	r := Report{Summary: Summary{
		NowMs: s.NowMs, Length: s.Len(), Bytes: s.EntryBytes(), Added: s.EntriesAdded, GroupCount: s.GroupCount(), LastID: s.LastID.String(),
		ScheduledCount: s.ScheduledCount(), Retention: Retention(s.Retention()),
	}}
	var entriesErr, fieldsErr, pieceErr, groupErr error
	if q.Entries != nil {
		r.Entries, entriesErr = s.entries(*q.Entries)
	}
	if q.Fields != nil {
		r.Fields, fieldsErr = s.fields(*q.Fields)
	}
	if q.Piece != nil {
		r.Piece, pieceErr = s.piece(*q.Piece)
	}
	if q.Groups != nil {
		r.Groups = s.groups(*q.Groups)
	}
	if q.Group != nil {
		r.Group, groupErr = s.group(*q.Group)
	}
	if q.Scheduled {
		r.Scheduled = s.scheduled()
	}
	return r, errors.Join(entriesErr, fieldsErr, pieceErr, groupErr)
}

// ParseID takes an entry's ID, or a time in milliseconds for the first ID at that time.
func ParseID(text string) (stream.ID, error) {
	id, form := stream.ParseID([]byte(text))
	if form != stream.Whole && form != stream.MsOnly {
		return id, fmt.Errorf("%.64q is not an entry's ID, such as 1700000000000-0", text)
	}
	return id, nil
}
