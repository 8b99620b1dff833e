package stream

import (
	"bytes"
	"iter"
	"unsafe"
)

// Unknown stands for a count of entries read, or a lag, that cannot be told.
const Unknown = -1

// Group is a consumer group. It is page 0 of its space.
type Group struct {
	space
	lastDelivered ID
	entriesRead   int64

	// Consumers. Pending rows know them by a number, which is never reused.
	numbers      table // name: number
	consumers    table // number: see Consumer
	holders      table // name: number, for those with pending rows
	lastConsumer uint64

	// The pending list: see Run.
	runs       table // bound: run
	byConsumer table // consumer's number and bound
	byAge      table // time, turn and bound
	lastTurn   uint64

	counts GroupCounts
	// orphans counts the rows of deleted consumers that Sweep has yet to remove. They are passed over.
	orphans int
	trimmed [2]trimmedRuns // by ageClass
	plan    *groupPlan     // nil without a policy
}

// GroupCounts are a group's sizes.
type GroupCounts struct {
	Consumers int
	Holders   int // consumers with pending rows
	Pending   int
	Released  int // pending rows without a consumer
}

func (g *Group) tables() [6]*table {
	return [...]*table{&g.numbers, &g.consumers, &g.holders, &g.runs, &g.byConsumer, &g.byAge}
}

func newGroup() *Group {
	g := new(Group)
	for _, t := range g.tables() {
		t.space = &g.space
	}
	return g
}

func decodeGroup(record []byte) (Page, error) {
	g, d := newGroup(), decoder{rest: bytes.Clone(record)}
	g.decode(&d)
	g.lastDelivered, g.entriesRead, g.lastConsumer, g.lastTurn = d.id(), int64(d.uint()), d.uint(), d.uint()
	g.counts, g.orphans = GroupCounts{d.int(), d.int(), d.int(), d.int()}, d.int()
	for _, t := range g.tables() {
		t.decode(&d)
	}
	if len(d.rest) > 0 {
		g.plan = newGroupPlan()
		g.plan.decode(&d)
	}
	return g, d.finish()
}

// Encode implements Page.
func (g *Group) Encode() []byte {
	size := 64
	for _, t := range g.tables() {
		size += t.root.encodedBytes()
	}
	dst := appendUints(g.encode(make([]byte, 0, size)), g.lastDelivered.Ms, g.lastDelivered.Seq, uint64(g.entriesRead), g.lastConsumer, g.lastTurn,
		uint64(g.counts.Consumers), uint64(g.counts.Holders), uint64(g.counts.Pending), uint64(g.counts.Released), uint64(g.orphans))
	for _, t := range g.tables() {
		dst = t.encode(dst)
	}
	if g.plan != nil {
		dst = g.plan.encode(dst)
	}
	return dst
}

// MemoryBytes implements Page.
func (g *Group) MemoryBytes() int {
	n := int(unsafe.Sizeof(*g))
	for _, t := range g.tables() {
		n += t.memoryBytes()
	}
	if g.plan != nil {
		n += g.plan.memoryBytes()
	}
	return n
}

func (g *Group) changed() { g.stream.store.Changed(g.key(0), g) }

// GroupCount is the number of groups.
func (s *Stream) GroupCount() int {
	if s.extras == nil {
		return 0
	}
	return s.extras.groupCount
}

// GroupByNumber returns a group that exists.
func (s *Stream) GroupByNumber(number uint64) *Group {
	g := s.store.Load(Key{Space: number}, decodeGroup).(*Group)
	if g.stream = s; g.plan != nil {
		g.plan.stream = s
	}
	return g
}

// Group returns the group of that name, or nil.
func (s *Stream) Group(name []byte) *Group {
	if s.extras == nil {
		return nil
	}
	number, found := s.extras.groups.get(name)
	if !found {
		return nil
	}
	return s.GroupByNumber(word(number, 0))
}

// Groups yields the groups in the order of their names.
func (s *Stream) Groups() iter.Seq2[[]byte, *Group] { return s.GroupsFrom(nil) }

// GroupsFrom is Groups without those whose names sort before first.
func (s *Stream) GroupsFrom(first []byte) iter.Seq2[[]byte, *Group] {
	return func(yield func([]byte, *Group) bool) {
		if s.extras != nil {
			s.extras.groups.ascend(first, func(name, number []byte) bool { return yield(name, s.GroupByNumber(word(number, 0))) })
		}
	}
}

// CreateGroup adds a group under a name that is free. Call SetPosition next.
func (s *Stream) CreateGroup(name []byte) *Group {
	x, g := s.ensureExtras(), newGroup()
	g.stream, g.id = s, x.newSpace()
	x.groups.put(name, appendWord(nil, g.id))
	x.groupCount++
	g.changed()
	return g
}

// DestroyGroup removes a group that exists, at a cost that does not depend on its size on disk.
func (s *Stream) DestroyGroup(name []byte) {
	g := s.Group(name)
	g.dropPlan()
	g.drop()
	s.extras.groups.delete(name)
	s.extras.groupCount--
	s.ReviewRetention()
	s.extras.held = heldSpan{}
}

// Number tells g from every other group that its stream has ever had.
func (g *Group) Number() uint64 { return g.id }

// Counts returns g's sizes.
func (g *Group) Counts() GroupCounts { return g.counts }

// LastDelivered is the ID after which new entries start.
func (g *Group) LastDelivered() ID { return g.lastDelivered }

// EntriesRead is how many entries had been added up to LastDelivered, or Unknown.
func (g *Group) EntriesRead() int64 { return g.entriesRead }

// SetPosition sets LastDelivered and EntriesRead.
func (g *Group) SetPosition(lastDelivered ID, entriesRead int64) {
	g.lastDelivered, g.entriesRead = lastDelivered, entriesRead
	g.changed()
	g.stream.noteMoved()
}

// Advance moves g past rows, which are the entries that follow LastDelivered.
func (g *Group) Advance(rows []Row) {
	for _, row := range rows {
		if g.countHolds() && g.stream.startsBy(g.lastDelivered) {
			g.entriesRead++
		} else {
			g.entriesRead = g.stream.addedUpTo(row.ID)
		}
		g.lastDelivered = row.ID
	}
	g.changed()
	g.stream.noteMoved()
}

// countHolds reports whether entriesRead is known and no deletion lies ahead.
func (g *Group) countHolds() bool {
	deleted := g.stream.MaxDeletedID
	return g.entriesRead != Unknown && (deleted.IsZero() || deleted.Less(g.lastDelivered))
}

// addedUpTo is how many entries were ever added up to id, where Redis can tell; else Unknown.
func (s *Stream) addedUpTo(id ID) int64 {
	switch first := s.FirstID(); {
	case !id.IsZero() && id.Less(s.MaxDeletedID):
		return Unknown
	case id == s.LastID:
		return s.EntriesAdded
	case !s.MaxDeletedID.Less(first) || first.Less(id):
		return Unknown
	case id == first:
		return s.EntriesAdded - int64(s.length) + 1
	default:
		return s.EntriesAdded - int64(s.length)
	}
}

// Lag is how many entries g has yet to read, where Redis can tell.
func (g *Group) Lag() (lag int64, known bool) {
	s, read := g.stream, g.entriesRead
	switch first := s.FirstID(); {
	case s.length == 0 || s.EntriesAdded == 0:
		return 0, true
	case g.lastDelivered.Less(first) && s.MaxDeletedID.Less(first):
		return int64(s.length), true
	case !g.countHolds():
		read = s.addedUpTo(g.lastDelivered)
	}
	return s.EntriesAdded - read, read != Unknown
}
