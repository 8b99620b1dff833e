package inspect

import (
	"fmt"
	"iter"
	"slices"

	"braid/engine/dump"
	"braid/engine/stream"
)

const (
	// A listed entry shows only its start.
	previewFields = 12
	previewBytes  = 256
	// A page of entries ends early once they are this long, since each is loaded whole.
	maxPageBytes = 8 << 20

	pageFields = 100
	fieldBytes = 8 << 10
	pieceBytes = 256 << 10
)

// EntriesQuery asks for a page of entries.
type EntriesQuery struct {
	From      string `json:"from"` // an ID, or empty for the end that the page starts at
	Exclusive bool   `json:"exclusive"`
	Backward  bool   `json:"backward"`
}

// Entries is a page, oldest first whichever way it was read.
type Entries struct {
	Older int     `json:"older"` // how many entries lie before it
	List  []Entry `json:"list"`
}

// Entry is the start of an entry.
type Entry struct {
	ID         string      `json:"id"`
	Fields     []Field     `json:"fields"`
	FieldCount int         `json:"field_count"`
	Dead       *DeadLetter `json:"dead,omitempty"`
}

// Field is a name and its value.
type Field struct {
	Name  Text `json:"name"`
	Value Text `json:"value"`
}

// DeadLetter is what a group's policy added to an entry on giving it up.
type DeadLetter struct {
	OriginalID Text `json:"original_id"`
	Group      Text `json:"group"`
	Deliveries Text `json:"deliveries"`
}

// FieldsQuery asks for a page of one entry's fields.
type FieldsQuery struct {
	ID    string `json:"id"`
	First uint32 `json:"first"`
}

// PieceQuery asks for more of a name or value that was cut.
type PieceQuery struct {
	ID     string `json:"id"`
	Item   uint32 `json:"item"` // names and values are counted together, from 0
	Offset uint32 `json:"offset"`
}

func (s Subject) entries(q EntriesQuery) (*Entries, error) {
	start, err := s.startOf(q)
	if err != nil {
		return nil, err
	}
	page, loadedBytes := &Entries{Older: start, List: []Entry{}}, 0
	for e := range s.pageFrom(start, q.Backward) {
		page.List = append(page.List, preview(e.ID.String(), e.Fields))
		if loadedBytes += len(e.Fields); loadedBytes > maxPageBytes {
			break
		}
	}
	if q.Backward {
		slices.Reverse(page.List)
		page.Older -= len(page.List)
	}
	return page, nil
}

// startOf counts the entries that are older than the place where a page starts.
func (s Subject) startOf(q EntriesQuery) (int, error) {
	switch {
	case q.From == "" && q.Backward:
		return s.Len(), nil
	case q.From == "":
		return 0, nil
	}
	id, err := ParseID(q.From)
	if q.Backward == q.Exclusive {
		return s.Rank(id), err
	}
	return s.RankAfter(id), err
}

func (s Subject) pageFrom(start int, backward bool) iter.Seq[stream.Entry] {
	if backward {
		return s.Descend(max(start-pageRows, 0), start)
	}
	return s.Ascend(start, min(start+pageRows, s.Len()))
}

func preview(id string, fields []byte) Entry {
	items := itemsIn(fields)
	e := Entry{ID: id, Fields: cutFields(items, previewFields, previewBytes), FieldCount: len(items) / 2}
	if _, origin := stream.CutOrigin(items); origin != nil {
		e.Dead = &DeadLetter{OriginalID: Name(origin.OriginalID), Group: Name(origin.Group), Deliveries: Name(origin.Deliveries)}
	}
	return e
}

func cutFields(items [][]byte, limit, limitBytes int) []Field {
	fields := make([]Field, min(len(items)/2, limit))
	for i := range fields {
		fields[i] = Field{Cut(items[2*i], limitBytes), Cut(items[2*i+1], limitBytes)}
	}
	return fields
}

// ItemsOf returns the names and values of an entry of s. They are valid until s changes.
func ItemsOf(s *stream.Stream, idText string) ([][]byte, error) {
	id, err := ParseID(idText)
	if err != nil {
		return nil, err
	}
	finder := s.Finder()
	fields := finder.Fields(id)
	if fields == nil {
		return nil, fmt.Errorf("entry %s is no longer in the stream", id)
	}
	return itemsIn(fields), nil
}

func (s Subject) fields(q FieldsQuery) ([]Field, error) {
	items, err := ItemsOf(s.Stream, q.ID)
	return cutFields(items[min(2*int(q.First), len(items)):], pageFields, fieldBytes), err
}

func (s Subject) piece(q PieceQuery) ([]byte, error) {
	items, err := ItemsOf(s.Stream, q.ID)
	if err != nil {
		return nil, err
	}
	if int(q.Item) >= len(items) || int(q.Offset) >= len(items[q.Item]) {
		return nil, fmt.Errorf("entry %s has no byte %d in item %d", q.ID, q.Offset, q.Item)
	}
	return Cut(items[q.Item][q.Offset:], pieceBytes).Head, nil
}

// itemsIn takes apart an entry's fields, which a stream stores well formed.
func itemsIn(fields []byte) [][]byte {
	items, _ := dump.SplitFields(nil, fields)
	return items
}
