package engine

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"braid/engine/dump"
	"braid/engine/reply"
	"braid/engine/store"
	"braid/engine/stream"
	"braid/slots"
)

var dumpKinds = [kindCount]dump.Kind{kindString: dump.String, kindHash: dump.Hash, kindStream: dump.Stream}

// Export freezes some keys, or the whole shard if none is given. The reply is the shard's
// state, as Restore's is, and then a deferred part that is not RESP: each step of it writes whole dump pieces.
func Export(keys [][]byte) (*Command, [][]byte) { return exportCommand, exportCommand.with(keys...) }

func exportKeys(c *call) error {
	switch {
	case c.epoch == 0:
		return errNotOwned
	case c.restore.underway:
		return errRestoring
	}
	c.saveDirty()
	c.replyShardState()
	x := &exporter{snapshot: c.store.Snapshot(), owned: c.owned, names: cloneArgs(c.args[1:]), nowMs: c.nowMs}
	x.resume, x.stop = iter.Pull(x.run)
	c.w.Defer(x)
	return nil
}

// exporter is a reply.Source that walks a snapshot as a coroutine. It never pauses while it reads the store.
type exporter struct {
	snapshot *store.Snapshot
	owned    slots.Range
	names    [][]byte
	nowMs    int64

	resume  func() ([]byte, bool)
	stop    func()
	encoder dump.Encoder
}

var errExportClosed = errors.New("the export was closed")

func (x *exporter) Next(w *reply.Writer) (more bool, err error) {
	defer catch(&err)
	inPieceTurn(func() {
		var pieces []byte
		pieces, more = x.resume()
		w.Raw(pieces)
	})
	return more, nil
}

func (x *exporter) Close() {
	x.stop()
	x.snapshot.Close()
}

func (x *exporter) run(yield func([]byte) bool) {
	var pieces []byte
	x.encoder.Emit = func(p dump.Piece) error {
		if pieces = p.Append(pieces); len(pieces) >= dump.PieceBytes {
			if !yield(pieces) {
				return errExportClosed
			}
			pieces = pieces[:0]
		}
		return nil
	}
	walk := x.wholeShard
	if len(x.names) > 0 {
		walk = x.namedKeys
	}
	if walk() == nil {
		yield(pieces)
	}
}

func (x *exporter) read(visit func(*store.Reader)) { must(readSnapshot(x.snapshot, visit)) }

// storedKey is a copy of a key's record.
type storedKey struct{ inKey, record []byte }

func (x *exporter) namedKeys() error {
	for _, name := range x.names {
		stored := storedKey{inKey: appendName(nil, name)}
		x.read(func(r *store.Reader) {
			_, err := r.Get(appendRecordKey(nil, addressOf(name), name), func(record []byte) { stored.record = bytes.Clone(record) })
			must(err)
		})
		if stored.record != nil {
			if err := x.key(stored); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exporter) wholeShard() error {
	from, to := appendCursor(nil, CursorAt(x.owned.First)), appendCursor(nil, CursorAt(x.owned.Last+1))
	for from != nil {
		var batch []storedKey
		var next []byte
		size := 0
		x.read(func(r *store.Reader) {
			must(r.Scan(from, to, store.Ascending, func(key, record []byte) bool {
				if size >= dump.PieceBytes {
					next = bytes.Clone(key)
					return false
				}
				batch, size = append(batch, storedKey{bytes.Clone(key[keyPrefixBytes:]), bytes.Clone(record)}), size+len(key)+len(record)
				return true
			}))
		})
		for _, stored := range batch {
			if err := x.key(stored); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

func (x *exporter) key(stored storedKey) (err error) {
	d := decoder(stored.record)
	name := d.name(stored.inKey)
	o := object{slot: slots.Of(name)}
	objectType := o.decodeHead(&d)
	if o.expired(x.nowMs) {
		return nil
	}
	value := objectType.decode(d)
	x.encoder.Begin(dump.Key{Name: name, Kind: dumpKinds[value.kind()], DeadlineMs: o.deadlineMs})
	switch value := value.(type) {
	case *stringValue:
		err = x.text(&o, value)
	case *hashValue:
		err = x.fields(&o, value)
	case *streamValue:
		var s stream.Stream
		must(s.Decode(&frozenStream{snapshot: x.snapshot, head: o, pages: map[stream.Key]stream.Page{}}, d))
		err = dumpStream(&s, &x.encoder)
	}
	if err != nil {
		return err
	}
	return x.encoder.End()
}

func (x *exporter) text(o *object, s *stringValue) (err error) {
	if !s.hasRecords() {
		return x.encoder.Text(s.inline)
	}
	var page []byte
	for offset := 0; offset < s.length() && err == nil; offset += len(page) {
		x.read(func(r *store.Reader) { page = s.appendPage(page[:0], o.recordReader(r), offset) })
		err = x.encoder.Text(page)
	}
	return err
}

// appendPage appends the page of s that starts at offset.
func (s *stringValue) appendPage(dst []byte, r recordReader, offset int) []byte {
	if !s.hasRecords() {
		return append(dst, s.inline...)
	}
	end := len(dst) + min(stringPageBytes, s.length()-offset)
	r.view(stringPageKey(offset), func(page []byte) { dst = append(dst, page...) })
	return append(dst, zeroPage[:max(end-len(dst), 0)]...)[:end]
}

func (x *exporter) fields(o *object, h *hashValue) (err error) {
	write := func(name, value []byte) {
		if err == nil {
			err = x.encoder.Field(name, value)
		}
	}
	h.eachPacked(write)
	for from, more := uint64(0), h.hasRecords(); more && err == nil; {
		var batch hashValue
		more = false
		x.read(func(r *store.Reader) {
			scanFields(o.recordReader(r), from, func(position uint64, name, value []byte) bool {
				// Names that share a position stay in one batch.
				more, from = len(batch.packed) >= dump.PieceBytes && position != from, position
				if !more {
					batch.packed = appendBytes(appendBytes(batch.packed, name), value)
				}
				return !more
			})
		})
		batch.eachPacked(write)
	}
	return err
}

func dumpStream(s *stream.Stream, v dump.Visitor) error {
	for e := range s.Ascend(0, s.Len()) {
		if err := v.Entry(e); err != nil {
			return err
		}
	}
	err := v.Header(dump.Header{LastID: s.LastID, MaxDeletedID: s.MaxDeletedID, EntriesAdded: s.EntriesAdded, Window: s.Window()})
	if err != nil {
		return err
	}
	for name, g := range s.Groups() {
		if err := dumpGroup(name, g, v); err != nil {
			return err
		}
	}
	s.EachRecord(func(producer, token []byte, id stream.ID) bool {
		err = v.Token(dump.Token{Producer: producer, Token: token, ID: id})
		return err == nil
	})
	if counts := s.ProducerCounts(); err == nil && counts.Added > 0 {
		err = v.TokenCounts(counts.Added, counts.Duplicates)
	}
	if err != nil {
		return err
	}
	return dumpPlans(s, v)
}

func dumpPlans(s *stream.Stream, v dump.Visitor) error {
	for e := range s.AllScheduled() {
		if err := v.Scheduled(e); err != nil {
			return err
		}
	}
	if serial := s.LastSerial(); serial != 0 {
		if err := v.LastSerial(serial); err != nil {
			return err
		}
	}
	for group, p := range s.Policies() {
		if err := v.Policy(group, p); err != nil {
			return err
		}
	}
	if limits := s.Retention(); limits != (stream.Retention{}) {
		return v.Retention(limits)
	}
	return nil
}

func dumpGroup(name []byte, g *stream.Group, v dump.Visitor) error {
	if err := v.Group(dump.Group{Name: name, LastDelivered: g.LastDelivered(), EntriesRead: g.EntriesRead()}); err != nil {
		return err
	}
	for consumer := range g.Consumers() {
		if err := v.Consumer(dump.Consumer{Group: name, Name: consumer.Name, SeenMs: max(consumer.SeenMs, 0), ActiveMs: consumer.ActiveMs}); err != nil {
			return err
		}
	}
	var rows []stream.Row
	for run := range g.RunsByAge() {
		rows = slices.AppendSeq(rows[:0], run.Rows(stream.ID{}, stream.MaxID))
		err := v.Pending(dump.Pending{Group: name, Consumer: holderName(g, run), Released: run.Consumer() == stream.Nobody, DeliveredMs: run.DeliveredMs(), Rows: rows})
		if err != nil {
			return err
		}
	}
	return nil
}
