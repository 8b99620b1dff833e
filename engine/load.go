package engine

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"

	"braid/engine/dump"
	"braid/engine/stream"
	"braid/slots"
)

// stagingMs is how long a key that is being loaded outlives its last piece.
const stagingMs = 15 * 60_000

// Load adds one encoded dump.Piece to its key, for the restore that session names,
// or for none if that is 0. It replies 0 if the key exists, which is then left alone, and else 1.
//
// A key of several pieces is built under other names, and appears whole with its
// last piece. Each name holds the number of the piece that it waits for, so sending
// a run of pieces again, after an unknown outcome, adds nothing twice.
func Load(session, piece []byte) (*Command, [][]byte) {
	return loadCommand, loadCommand.with(session, piece)
}

func loadedKey(dst, args [][]byte) [][]byte {
	if p, _, err := dump.CutPiece(args[2]); err == nil {
		dst = append(dst, p.Name)
	}
	return dst
}

func loadPiece(c *call) error {
	session, valid := parseInt(c.args[1])
	p, _, err := dump.CutPiece(c.args[2])
	switch {
	case !valid:
		return errSyntax
	case err != nil:
		return errorf("ERR cannot load: %s", err.Error())
	case session == 0 && c.restore.underway:
		return errRestoring
	case session != 0 && c.restore != restoreState{session, true}:
		return errOverruled
	}
	free := c.lookup(p.Name) == nil
	wanted := free && (p.DeadlineMs == 0 || p.DeadlineMs >= c.nowMs)
	if wanted {
		err = c.addPiece(p)
	}
	if err != nil || !wanted {
		c.removeStaged(p, p.Number)
	}
	if err != nil {
		return errorf("ERR cannot load key %s: %s", strconv.Quote(string(p.Name[:min(len(p.Name), maxQuotedBytes)])), err.Error())
	}
	c.replyFlag(free)
	return nil
}

// slotTags has a hash tag for every slot.
var slotTags = sync.OnceValue(func() (tags *[slots.Count]uint32) {
	tags = new([slots.Count]uint32)
	for n, found := uint32(1), 0; found < slots.Count; n++ {
		if tag := &tags[slots.Of(numberArg(int(n)))]; *tag == 0 {
			*tag = n
			found++
		}
	}
	return tags
})

// What is staged for a key: the value so far, and the start of a record that its piece could not hold.
const stagedValue, stagedRecord = "value", "record"

// stagingName is in the key's slot, so that a split keeps the two together.
func stagingName(p dump.Piece, awaited uint64, part string) []byte {
	return fmt.Appendf(nil, "{%d}braid-loading:%x:%x:%d:%s", slotTags()[slots.Of(p.Name)], xxhash.Sum64(p.Name), p.Serial, awaited, part)
}

func (c *call) removeStaged(p dump.Piece, awaited uint64) {
	if awaited == 0 {
		return
	}
	for _, part := range []string{stagedValue, stagedRecord} {
		c.removeName(stagingName(p, awaited, part))
	}
}

func (c *call) addPiece(p dump.Piece) error {
	var o, started *object
	if p.Number == 0 {
		o = c.createEmpty(p.Name, p.Kind)
	} else if o, started = c.find(stagingName(p, p.Number, stagedValue)), c.find(stagingName(p, p.Number, stagedRecord)); o == nil {
		if p.Ending == dump.EndOfKey {
			return errors.New("its earlier parts have expired or been deleted")
		}
		return nil // this piece has been added before, or else the last one will tell
	}
	started, err := c.fill(o, started, p)
	if h, isHash := o.value.(*hashValue); err == nil && isHash && h.count == 0 && p.Ending == dump.EndOfKey {
		err = dump.ErrMalformed
	}
	if s, isStream := o.value.(*streamValue); isStream {
		s.Suspend(p.Ending != dump.EndOfKey)
	}
	switch {
	case err != nil:
		c.remove(o)
	case p.Ending == dump.EndOfKey:
		c.place(o, p.Name, p.DeadlineMs)
	default:
		c.removeStaged(p, p.Number+1)
		if c.place(o, stagingName(p, p.Number+1, stagedValue), c.nowMs+stagingMs); started != nil {
			c.place(started, stagingName(p, p.Number+1, stagedRecord), c.nowMs+stagingMs)
		}
	}
	return err
}

func (c *call) createEmpty(key []byte, kind dump.Kind) *object {
	switch kind {
	case dump.String:
		o, _ := c.createString(key)
		return o
	case dump.Hash:
		return c.create(key, new(hashValue))
	default:
		return c.createStream(key).object
	}
}

// place gives o a name that is free or its own, and a deadline.
func (c *call) place(o *object, name []byte, deadlineMs int64) {
	if o.name != string(name) {
		c.unlink(o)
		c.link(o, name)
	}
	c.setDeadline(o, deadlineMs)
	if s, isStream := o.value.(*streamValue); isStream {
		s.scheduleWork()
		s.ReviewRetention()
		c.signal(o)
	}
}

// fill adds p's records to o. started holds the beginning of the first, if it is not nil, and so does the result of the next piece's.
func (c *call) fill(o, started *object, p dump.Piece) (*object, error) {
	l := loader{call: c, object: o}
	if l.stream, _ = o.value.(*streamValue); l.stream != nil {
		l.stream.call, l.stream.object = c, o
	}
	if dumpKinds[o.value.kind()] != p.Kind {
		return nil, dump.ErrMalformed
	}
	c.modified(o)
	if started == nil && p.Ending != dump.WithinRecord {
		return nil, dump.Decode(p.Kind, p.Body, &l)
	}
	if started == nil {
		c.removeName(stagingName(p, p.Number, stagedRecord))
		started, _ = c.createString(stagingName(p, p.Number, stagedRecord))
	}
	start, isString := started.value.(*stringValue)
	if !isString || start.length()+len(p.Body) > dump.MaxRecordBytes {
		c.remove(started)
		return nil, errTooLarge
	}
	if p.Ending == dump.WithinRecord {
		c.writeString(started, start, start.length(), p.Body)
		return started, nil
	}
	body := make([]byte, 0, start.length()+len(p.Body))
	for offset := 0; offset < start.length(); offset = len(body) {
		body = start.appendPage(body, started.recordReader(&c.store.Reader), offset)
	}
	c.remove(started)
	return nil, dump.Decode(p.Kind, append(body, p.Body...), &l)
}

func (c *call) removeName(name []byte) {
	if o := c.find(name); o != nil {
		c.remove(o)
	}
}

var errTooLarge = errors.New("it has a value of more than 64 MiB")

// loader is the dump.Visitor that adds records to an object of their kind. Whatever
// they say, it leaves the object in a state that commands could have brought about.
type loader struct {
	call   *call
	object *object
	stream *streamValue
	fields [][]byte
}

func (l *loader) Text(part []byte) error {
	s := l.object.value.(*stringValue)
	if s.length()+len(part) > maxValueBytes {
		return errTooLarge
	}
	l.call.writeString(l.object, s, s.length(), part)
	return nil
}

func (l *loader) Field(name, value []byte) error {
	if len(name)+len(value) > maxValueBytes {
		return errTooLarge
	}
	l.call.setField(l.object, l.object.value.(*hashValue), name, value)
	return nil
}

func (l *loader) Entry(e stream.Entry) (err error) {
	if l.fields, err = dump.SplitFields(l.fields[:0], e.Fields); err != nil {
		return err
	}
	if !l.stream.LastID.Less(e.ID) {
		return fmt.Errorf("entry %s is out of order", e.ID)
	}
	l.stream.Add(e.ID, l.fields, l.call.settings.nodeLimits(), l.call.stamp)
	return nil
}

func (l *loader) Header(h dump.Header) error {
	s := l.stream
	if h.LastID.Less(s.LastLiveID()) || h.EntriesAdded < int64(s.Len()) {
		return errors.New("its last ID or count of added entries is behind its entries")
	}
	s.LastID, s.MaxDeletedID, s.EntriesAdded = h.LastID, h.MaxDeletedID, h.EntriesAdded
	if h.Window != (stream.Window{}) {
		s.SetWindow(h.Window)
	}
	return nil
}

func (l *loader) Group(g dump.Group) error {
	if l.stream.Group(g.Name) != nil {
		return dump.ErrMalformed
	}
	l.stream.CreateGroup(g.Name).SetPosition(g.LastDelivered, g.EntriesRead)
	return nil
}

func (l *loader) Consumer(c dump.Consumer) error {
	g := l.stream.Group(c.Group)
	if g == nil {
		return dump.ErrMalformed
	}
	g.SetConsumer(c.Name, c.SeenMs, c.ActiveMs)
	return nil
}

func (l *loader) Pending(p dump.Pending) error {
	g := l.stream.Group(p.Group)
	if g == nil {
		return dump.ErrMalformed
	}
	holder := uint64(stream.Nobody)
	if consumer, found := g.Consumer(p.Consumer); !p.Released && found {
		holder = consumer.Number
	} else if !p.Released { // it joined while a live source was being read
		holder = g.See(p.Consumer, p.DeliveredMs, true)
	}
	g.Assign(p.Rows, holder, p.DeliveredMs)
	return nil
}

func (l *loader) Token(t dump.Token) error {
	if _, found := l.stream.Recorded(t.Producer, t.Token); !found {
		l.stream.Record(t.Producer, t.Token, t.ID)
	}
	return nil
}

func (l *loader) TokenCounts(added, duplicates int64) error {
	l.stream.SetRecordCounts(added, duplicates)
	return nil
}

func (l *loader) Scheduled(e stream.Scheduled) (err error) {
	if l.fields, err = dump.SplitFields(l.fields[:0], e.Fields); err == nil && !l.stream.IsScheduled(e.Ticket) {
		l.stream.Schedule(e.Ticket, l.fields)
	}
	return err
}

func (l *loader) LastSerial(serial uint64) error {
	l.stream.SkipSerials(serial)
	return nil
}

func (l *loader) Retention(limits stream.Retention) error {
	l.stream.SetRetention(limits)
	return nil
}

func (l *loader) Policy(group []byte, p stream.Policy) error {
	if l.stream.Group(group) == nil {
		return dump.ErrMalformed
	}
	l.stream.SetPolicy(group, p, l.call.nowMs)
	return nil
}
