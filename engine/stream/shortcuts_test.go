package stream

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestShortcutsChangeNoResult(t *testing.T) {
	for seed := range uint64(16) {
		s, _ := newStream(t)
		r, m := rand.New(rand.NewPCG(seed, 1)), logModel{pending: map[ID]bool{}}
		g, top := s.CreateGroup(groupName), uint64(0)
		g.SetPosition(ID{}, Unknown)
		for range 300 {
			switch id := (ID{Ms: 1 + r.Uint64N(top+1)}); r.IntN(8) {
			case 0, 1:
				nodeEntries := 1 + r.IntN(8)
				for range r.IntN(20) {
					top++
					s.Add(ID{Ms: top}, [][]byte{[]byte("f"), nil}, NodeLimits{Entries: nodeEntries}, 0)
					if m.add(ID{Ms: top}, "", nodeEntries); r.IntN(10) > 0 {
						m.pending[ID{Ms: top}] = true
						g.Assign([]Row{{ID: ID{Ms: top}}}, g.See([]byte("c"), 0, true), int64(top))
					}
				}
			case 2:
				m.delivered = ID{Ms: top - r.Uint64N(min(top, 1<<r.IntN(8))+1)}
				g.SetPosition(m.delivered, Unknown)
			case 3:
				g.Acknowledge(id)
				delete(m.pending, id)
			case 4:
				m.pending[id] = true
				g.Assign([]Row{{ID: id}}, r.Uint64N(2)*g.See([]byte("c"), 0, true), r.Int64N(int64(top+1)))
			default:
				trim := Trim{ByID: r.IntN(2) == 0, MinID: id, MaxLen: r.IntN(s.Len() + 1), References: OnlyAcknowledged}
				if r.IntN(20) == 0 {
					trim = Trim{MaxLen: max(s.Len()/2, 1)}
				} else if trim.ByID { // so that no node is left empty, which the model does not know
					trim.MinID.Ms = min(id.Ms, max(top, 9)-9)
				}
				if trim.Approximate = r.IntN(2) == 0; trim.Approximate {
					trim.Limit = r.IntN(12)
				}
				if got, want := s.Trim(&trim), m.trim(trim); got != want {
					t.Fatalf("seed %d: %+v removed %d, want %d", seed, trim, got, want)
				}
			}
			want := slices.DeleteFunc(slices.Collect(g.RunsByAge()), func(run Run) bool { return s.Len() == 0 || run.bound.Less(s.FirstID()) })
			if !slices.EqualFunc(slices.Collect(g.ClaimableRuns()), want, func(a, b Run) bool { return a.bound == b.bound }) {
				t.Fatalf("seed %d: the claimable runs differ", seed)
			}
		}
	}
}

// countingStore counts the uses of pages, in memory or not.
type countingStore struct {
	Store
	uses int
}

func (c *countingStore) Load(key Key, decode func([]byte) (Page, error)) Page {
	c.uses++
	return c.Store.Load(key, decode)
}

func TestALongPendingListIsPassedOverOnce(t *testing.T) {
	const entries = 20_000
	s, _ := newStream(t)
	store, g := &countingStore{Store: s.store}, s.CreateGroup(groupName)
	s.store = store
	fill(s, entries, 8, func() { g.Assign([]Row{{ID: s.LastID}}, g.See([]byte("c"), 0, true), 0) })
	g.SetPosition(s.LastID, Unknown)

	acked := Trim{MaxLen: 10, References: OnlyAcknowledged}
	s.Trim(&acked)
	g.Acknowledge(ID{Ms: 1}, ID{Ms: entries - 1})
	store.uses = 0
	if removed := s.Trim(&acked); removed != 2 || store.uses > entries/5 {
		t.Errorf("a second trim removed %d entries, and used %d pages", removed, store.uses)
	}

	s.Trim(&Trim{MaxLen: 1})
	for pass := range 2 {
		store.uses = 0
		if runs := slices.Collect(g.ClaimableRuns()); len(runs) != 1 || pass > 0 && store.uses > 10 {
			t.Errorf("pass %d found %d runs, and used %d pages", pass, len(runs), store.uses)
		}
	}
}
