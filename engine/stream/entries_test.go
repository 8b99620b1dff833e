package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// modelNode is a node as Redis keeps it: deleted entries stay in it, marked.
type modelNode []modelEntry

type modelEntry struct {
	id      ID
	fields  string
	deleted bool
}

func (n modelNode) live() []modelEntry {
	return slices.DeleteFunc(slices.Clone(n), func(e modelEntry) bool { return e.deleted })
}

// logModel is the entries of a stream, and one group's references to them.
type logModel struct {
	nodes     []modelNode
	length    int
	delivered ID
	pending   map[ID]bool
}

func (m *logModel) entries() (all []modelEntry) {
	for _, n := range m.nodes {
		all = append(all, n.live()...)
	}
	return all
}

func (m *logModel) add(id ID, value string, nodeEntries int) {
	if len(m.nodes) == 0 || len(m.nodes[len(m.nodes)-1]) >= nodeEntries {
		m.nodes = append(m.nodes, nil)
	}
	last := &m.nodes[len(m.nodes)-1]
	*last = append(*last, modelEntry{id: id, fields: fmt.Sprintf("*2\r\n$1\r\nf\r\n$%d\r\n%s\r\n", len(value), value)})
	m.length++
}

func (m *logModel) delete(id ID) bool {
	for i, n := range m.nodes {
		if j := slices.IndexFunc(n, func(e modelEntry) bool { return e.id == id && !e.deleted }); j >= 0 {
			n[j].deleted = true
			if m.length--; len(n.live()) == 0 {
				m.nodes = slices.Delete(m.nodes, i, i+1)
			}
			return true
		}
	}
	return false
}

func (m *logModel) trim(t Trim) (removed int) {
	for i := 0; i < len(m.nodes) && (t.ByID || m.length > t.MaxLen); i++ {
		n := m.nodes[i]
		live := len(n.live())
		whole := t.ByID && n[len(n)-1].id.Less(t.MinID) || !t.ByID && m.length-live >= t.MaxLen
		if t.Limit > 0 && removed+live > t.Limit || !whole && t.Approximate && t.References == KeepReferences {
			break
		}
		for j, e := range n {
			excess := t.ByID && e.id.Less(t.MinID) || !t.ByID && m.length > t.MaxLen
			if e.deleted || !excess || t.References == OnlyAcknowledged && (m.pending[e.id] || m.delivered.Less(e.id)) {
				continue
			}
			if t.References == DeleteReferences {
				delete(m.pending, e.id)
			}
			n[j].deleted = true
			m.length--
			removed++
		}
		if !whole {
			break
		}
		if len(n.live()) == 0 {
			m.nodes = slices.Delete(m.nodes, i, i+1)
			i--
		}
	}
	return removed
}

func (m *logModel) check(t *testing.T, s *Stream, r *rand.Rand) {
	want := m.entries()
	if s.Len() != len(want) || s.Group([]byte("g")).Counts().Pending != len(m.pending) {
		t.Fatalf("%d entries and %+v, want %d and %d pending", s.Len(), s.Group([]byte("g")).Counts(), len(want), len(m.pending))
	}
	if len(want) == 0 {
		return
	}
	if s.FirstID() != want[0].id || s.LastLiveID() != want[len(want)-1].id {
		t.Fatalf("runs from %v to %v, want %v to %v", s.FirstID(), s.LastLiveID(), want[0].id, want[len(want)-1].id)
	}
	lo := r.IntN(len(want))
	hi := lo + 1 + r.IntN(len(want)-lo)
	backwards := slices.Collect(s.Descend(lo, hi))
	slices.Reverse(backwards)
	for _, got := range [][]Entry{slices.Collect(s.Ascend(lo, hi)), backwards} {
		if !slices.EqualFunc(got, want[lo:hi], func(e Entry, w modelEntry) bool { return e.ID == w.id && string(e.Fields) == w.fields }) {
			t.Fatalf("ranks %d to %d differ", lo, hi)
		}
	}
	id := want[lo].id
	if absent := (ID{id.Ms, id.Seq + 1}); s.Rank(id) != lo || s.RankAfter(id) != lo+1 || s.Rank(absent) != lo+1 || !s.Has(id) || s.Has(absent) {
		t.Fatalf("%v is not found at rank %d", id, lo)
	}
}

func TestEntriesMatchAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inAnyCache(t, func(s *Stream, store *memoryStore, restart func(*Stream) *Stream) *Stream {
				return playEntries(t, seed, s, store, restart)
			})
		})
	}
}

func playEntries(t *testing.T, seed uint64, s *Stream, store *memoryStore, restart func(*Stream) *Stream) *Stream {
	r, name := rand.New(rand.NewPCG(seed, 0)), []byte("g")
	m, nodeEntries := logModel{pending: map[ID]bool{}}, []int{1, 3, 100}[seed%3]
	s.CreateGroup(name).SetPosition(ID{}, Unknown)
	var top, stamp uint64
	someID := func() ID { return ID{Ms: s.FirstID().Ms + r.Uint64N(top-s.FirstID().Ms+2)} }
	for range 150 {
		switch g := s.Group(name); r.IntN(8) {
		case 0, 1, 2:
			for range r.IntN(100) {
				top++
				stamp += r.Uint64N(1 + seed%4*1000) // other streams' changes make for short chunks
				value := strings.Repeat("v", r.IntN([]int{10, 600, 3000, 40_000}[r.IntN(31)/10]))
				s.Add(ID{Ms: top}, [][]byte{[]byte("f"), []byte(value)}, NodeLimits{Entries: nodeEntries}, stamp)
				m.add(ID{Ms: top}, value, nodeEntries)
			}
		case 3, 4:
			id, step := someID(), uint64(1)
			if r.IntN(3) == 0 {
				id.Ms, step = top, ^uint64(0)
			}
			for range r.IntN(40) {
				if got, want := s.DeleteEntry(id), m.delete(id); got != want {
					t.Fatalf("deleting %v: %v", id, got)
				}
				id.Ms += step
			}
		case 5:
			m.delivered = ID{Ms: top - r.Uint64N(min(top, 50)+1)}
			g.SetPosition(m.delivered, Unknown)
			id := someID()
			m.pending[id] = true
			g.Assign([]Row{{ID: id}}, Nobody, 0)
		default:
			trim := Trim{ByID: r.IntN(2) == 0, MinID: someID(), MaxLen: s.Len() - r.IntN(s.Len()+1), References: References(r.IntN(3))}
			if r.IntN(5) > 0 {
				trim.MinID.Ms, trim.MaxLen = s.FirstID().Ms+r.Uint64N(20), max(s.Len()-r.IntN(20), 0)
			}
			if trim.Approximate = r.IntN(2) == 0; trim.Approximate {
				trim.Limit = r.IntN(2) * r.IntN(300)
			}
			if got, want := s.Trim(&trim), m.trim(trim); got != want {
				t.Fatalf("%+v removed %d, want %d", trim, got, want)
			}
		}
		if r.IntN(3) == 0 {
			s = restart(s)
		}
		m.check(t, s, r)
	}
	if seed%2 == 0 {
		s.Trim(&Trim{})
		s.DestroyGroup(name)
		if store.bytes() != 0 {
			t.Errorf("an empty stream keeps %d records", len(store.records))
		}
	}
	return s
}

func fill(s *Stream, n, valueBytes int, after func()) {
	fields := [][]byte{[]byte("f"), make([]byte, valueBytes)}
	for range n {
		s.Add(ID{Ms: s.LastID.Ms + 1}, fields, NodeLimits{100, 4096}, 0)
		after()
	}
}

func TestACappedStreamLevelsOffWithFewRangeDeletions(t *testing.T) {
	for _, trim := range []Trim{{MaxLen: 20_000}, {MaxLen: 20_000, Approximate: true}} {
		s, store := newStream(t)
		fill(s, 200_000, 256, func() { s.Trim(&trim) })
		if limit := s.EntryBytes() * 8 / 5; store.bytes() > limit || store.ranges > 150 || s.Len() > 20_020 {
			t.Errorf("%+v: %d entries in %d bytes (limit %d), after %d range deletions", trim, s.Len(), store.bytes(), limit, store.ranges)
		}
	}
}

func TestWorkOnALongStreamLoadsFewPages(t *testing.T) {
	s, store := newStream(t)
	fill(s, 300_000, 256, func() {})
	g := s.CreateGroup([]byte("g"))
	g.SetPosition(ID{Ms: 200_000}, Unknown)
	g.Assign([]Row{{ID: ID{Ms: 7}}}, Nobody, 0)
	for _, step := range []struct {
		name string
		work func() int
		want int
	}{
		{"a search", func() int { return s.Rank(ID{Ms: 123_456}) }, 123_455},
		{"a trim past a pending entry", func() int { return s.Trim(&Trim{References: OnlyAcknowledged}) }, 199_999},
		{"a trim", func() int { return s.Trim(&Trim{MaxLen: 12_345}) }, 100_001 - 12_345},
	} {
		s, store.loads = store.reload(s), 0
		if got := step.work(); got != step.want || store.loads > 40 {
			t.Errorf("%s gave %d, want %d, and loaded %d pages", step.name, got, step.want, store.loads)
		}
	}
	if header := len(s.Encode(nil)) - len(s.tail.data); header > 2<<10 {
		t.Errorf("the header takes %d bytes", header)
	}
}

func TestParseID(t *testing.T) {
	for text, want := range map[string]string{
		"5-3": "5-3", "+5": "5-0", "006-007": "6-7", " 7": "7-0", "8- -1": "8-18446744073709551615", "5--0": "5-0", "5-*": "5-0", "6-1\x00x": "6-1",
		"18446744073709551615-18446744073709551615": MaxID.String(), strings.Repeat("0", 126) + "6": "6-0",
		"": "", "9-": "", "7 ": "", "-0": "", "2--1": "", "18446744073709551616": "", "1-2-3": "", "*-*": "", strings.Repeat("0", 128): "",
	} {
		if id, form := ParseID([]byte(text)); (form == Invalid) != (want == "") || form != Invalid && id.String() != want {
			t.Errorf("%q gives %v in form %d, want %q", text, id, form, want)
		}
	}
}
