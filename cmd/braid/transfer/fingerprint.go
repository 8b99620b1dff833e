package transfer

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"braid/engine/dump"
	"braid/engine/stream"
)

// fingerprint is a dump.Visitor that sums a key up, however its records are cut or ordered.
// It leaves out what a quiet source changes by itself or for an idle poll: consumers' times and
// idempotence records. It leaves out delivery times too, which Redis 6.2 shows only to a millisecond or so,
// and schedules and policies, which no source has.
type fingerprint struct {
	key     dump.Key
	window  stream.Window
	text    xxhash.Digest
	sum     uint64
	scratch []byte
	advance func(bytes int)
	started []byte // a record that its piece could not hold
}

func newFingerprint(key dump.Key, advance func(bytes int)) *fingerprint {
	f := &fingerprint{key: key, advance: advance}
	f.text.Reset()
	return f
}

// deadlineSlackMs allows for a TTL that was turned into a time.
const deadlineSlackMs = 100

// matches reports whether the cluster's key is a copy of f, the source's.
func (f *fingerprint) matches(ours *fingerprint) bool {
	drift := f.key.DeadlineMs - ours.key.DeadlineMs
	return f.key.Kind == ours.key.Kind && f.sum == ours.sum && f.text.Sum64() == ours.text.Sum64() &&
		max(drift, -drift) <= deadlineSlackMs && (f.window == ours.window || f.window == stream.Window{})
}

func (f *fingerprint) addPiece(p dump.Piece) error {
	body := p.Body
	if f.started != nil || p.Ending == dump.WithinRecord {
		body = append(f.started, body...)
	}
	if f.started = nil; p.Ending == dump.WithinRecord {
		f.started = body
		return nil
	}
	return dump.Decode(p.Kind, body, f)
}

func (f *fingerprint) add(tag byte, first, second []byte, numbers ...uint64) error {
	record := binary.LittleEndian.AppendUint64(append(f.scratch[:0], tag), xxhash.Sum64(first))
	record = binary.LittleEndian.AppendUint64(record, xxhash.Sum64(second))
	for _, n := range numbers {
		record = binary.LittleEndian.AppendUint64(record, n)
	}
	f.sum, f.scratch = f.sum+xxhash.Sum64(record), record
	f.advance(len(first) + len(second))
	return nil
}

func (f *fingerprint) Text(part []byte) error {
	f.advance(len(part))
	_, err := f.text.Write(part)
	return err
}

func (f *fingerprint) Field(name, value []byte) error { return f.add('f', name, value) }

func (f *fingerprint) Entry(e stream.Entry) error {
	return f.add('e', e.Fields, nil, e.ID.Ms, e.ID.Seq)
}

func (f *fingerprint) Header(h dump.Header) error {
	f.window = h.Window
	return f.add('h', nil, nil, h.LastID.Ms, h.LastID.Seq, h.MaxDeletedID.Ms, h.MaxDeletedID.Seq, uint64(h.EntriesAdded))
}

func (f *fingerprint) Group(g dump.Group) error {
	return f.add('g', g.Name, nil, g.LastDelivered.Ms, g.LastDelivered.Seq, uint64(g.EntriesRead))
}

func (f *fingerprint) Consumer(c dump.Consumer) error { return f.add('c', c.Group, c.Name) }

func (f *fingerprint) Pending(p dump.Pending) error {
	tag := byte('p')
	if p.Released {
		tag = 'r'
	}
	for _, row := range p.Rows {
		_ = f.add(tag, p.Group, p.Consumer, row.ID.Ms, row.ID.Seq, uint64(row.Deliveries))
	}
	return nil
}

func (*fingerprint) Token(dump.Token) error { return nil }

func (*fingerprint) TokenCounts(_, _ int64) error { return nil }

func (*fingerprint) Scheduled(stream.Scheduled) error { return nil }

func (*fingerprint) LastSerial(uint64) error { return nil }

func (*fingerprint) Retention(stream.Retention) error { return nil }

func (*fingerprint) Policy([]byte, stream.Policy) error { return nil }
