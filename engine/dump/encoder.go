package dump

import (
	"math"

	"braid/engine/stream"
)

// Encoder is a Visitor that makes pieces, for one key after another: Begin, records, End.
type Encoder struct {
	// Emit takes each piece, and must copy what it keeps.
	Emit func(Piece) error

	piece Piece
	body  writer
}

// Begin starts a key.
func (e *Encoder) Begin(key Key) { e.piece, e.body = Piece{Key: key}, e.body[:0] }

// End emits the key's last piece.
func (e *Encoder) End() error { return e.emit(e.body, EndOfKey) }

func (e *Encoder) emit(body []byte, ending Ending) error {
	e.piece.Body, e.piece.Ending = body, ending
	err := e.Emit(e.piece)
	e.piece.Number++
	return err
}

// add takes the body with one more record.
func (e *Encoder) add(body writer) error {
	if e.body = body; len(body) < PieceBytes {
		return nil
	}
	if e.body = body[:0]; cap(body) > 4*PieceBytes {
		e.body = nil
	}
	for ; len(body) > 2*PieceBytes; body = body[PieceBytes:] {
		if err := e.emit(body[:PieceBytes], WithinRecord); err != nil {
			return err
		}
	}
	return e.emit(body, BetweenRecords)
}

func (e *Encoder) Text(part []byte) error { return e.add(e.body.uint(tagText).bytes(part)) }

func (e *Encoder) Field(name, value []byte) error {
	return e.add(e.body.uint(tagField).bytes(name).bytes(value))
}

func (e *Encoder) Entry(entry stream.Entry) error {
	return e.add(e.body.uint(tagEntry).id(entry.ID).bytes(entry.Fields))
}

func (e *Encoder) Header(h Header) error {
	return e.add(e.body.uint(tagHeader).id(h.LastID).id(h.MaxDeletedID).int(h.EntriesAdded).uint(uint64(h.Window.Seconds)).uint(uint64(h.Window.Records)))
}

func (e *Encoder) Group(g Group) error {
	return e.add(e.body.uint(tagGroup).bytes(g.Name).id(g.LastDelivered).int(g.EntriesRead))
}

func (e *Encoder) Consumer(c Consumer) error {
	return e.add(e.body.uint(tagConsumer).bytes(c.Group).bytes(c.Name).int(c.SeenMs).int(c.ActiveMs))
}

func (e *Encoder) Pending(p Pending) error {
	body := e.body.uint(tagPending).bytes(p.Group).bytes(p.Consumer).flag(p.Released).int(p.DeliveredMs).uint(uint64(len(p.Rows)))
	for _, row := range p.Rows {
		body = body.id(row.ID).int(row.Deliveries)
	}
	return e.add(body)
}

func (e *Encoder) Token(t Token) error {
	return e.add(e.body.uint(tagToken).bytes(t.Producer).bytes(t.Token).id(t.ID))
}

func (e *Encoder) TokenCounts(added, duplicates int64) error {
	return e.add(e.body.uint(tagTokenCounts).int(added).int(duplicates))
}

func (e *Encoder) Scheduled(s stream.Scheduled) error {
	return e.add(e.body.uint(tagScheduled).uint(uint64(s.DueMs)).uint(s.Serial).bytes(s.Fields))
}

func (e *Encoder) LastSerial(serial uint64) error {
	return e.add(e.body.uint(tagLastSerial).uint(serial))
}

func (e *Encoder) Retention(r stream.Retention) error {
	return e.add(e.body.uint(tagRetention).uint(uint64(r.MaxAgeMs)).int(r.MaxBytes).int(r.MaxLen).flag(r.Unacknowledged))
}

func (e *Encoder) Policy(group []byte, p stream.Policy) error {
	return e.add(e.body.uint(tagPolicy).bytes(group).uint(uint64(p.RedeliverMs)).uint(math.Float64bits(p.Factor)).uint(uint64(p.MaxWaitMs)).
		int(p.MaxDeliveries).bytes([]byte(p.DeadLetter)).uint(uint64(p.ConsumerTTLMs)))
}
