package stream

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestTablesMatchAMap(t *testing.T) {
	inAnyCache(t, func(s *Stream, store *memoryStore, restart func(*Stream) *Stream) *Stream {
		r, model := rand.New(rand.NewPCG(1, 0)), map[string]string{}
		for step := range 30_000 {
			table, n := &s.ensureExtras().groups, r.IntN(5000)
			key := fmt.Sprint(n, strings.Repeat("k", n%7*n%300))
			if n%500 == 0 {
				key += strings.Repeat("long", maxPageBytes)
			}
			if growing := step < 12_000; r.IntN(10) == 0 != growing {
				model[key] = fmt.Sprint(step)
				table.put([]byte(key), []byte(model[key]))
			} else {
				delete(model, key)
				table.delete([]byte(key))
			}
			if value, _ := table.get([]byte(key)); string(value) != model[key] {
				t.Fatalf("step %d: got %q, want %q", step, value, model[key])
			}
			if step%500 != 0 {
				continue
			}
			s = restart(s)
			var got []string
			s.extras.groups.ascend([]byte(key), func(key, _ []byte) bool { got = append(got, string(key)); return true })
			if want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < key }); !slices.Equal(got, want) {
				t.Fatalf("step %d: %d keys, want %d", step, len(got), len(want))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(model)) {
			s.extras.groups.delete([]byte(key))
		}
		if store.bytes() != 0 || s.extras.tablePages != 0 {
			t.Errorf("an empty table keeps %d pages, and counts %d", len(store.records), s.extras.tablePages)
		}
		return s
	})
}

type modelRow struct {
	Row
	consumer    string // empty if released
	deliveredMs int64
	turn        int
}

// pendingModel drives a group and a map of its rows alike.
type pendingModel struct {
	t     *testing.T
	rows  map[ID]modelRow
	turns int
}

var groupName = []byte("g")

func (m *pendingModel) assign(g *Group, ids []ID, name string, nowMs int64) {
	consumer, rows := uint64(Nobody), make([]Row, len(ids))
	if name != "" {
		consumer = g.See([]byte(name), nowMs, true)
	} else {
		nowMs = 0
	}
	for i, id := range ids {
		m.turns++
		rows[i] = Row{id, int64(m.turns)}
		m.rows[id] = modelRow{rows[i], name, nowMs, m.turns}
	}
	g.Assign(rows, consumer, nowMs)
}

func (m *pendingModel) acknowledge(g *Group, ids []ID) {
	before := len(m.rows)
	for _, id := range ids {
		delete(m.rows, id)
	}
	if got := g.Acknowledge(ids...); got != before-len(m.rows) {
		m.t.Fatalf("acknowledged %d, want %d", got, before-len(m.rows))
	}
}

func (m *pendingModel) deleteConsumer(s *Stream, name string) {
	if consumer, found := s.Group(groupName).Consumer([]byte(name)); found {
		s.DeleteConsumer(groupName, consumer)
	}
	maps.DeleteFunc(m.rows, func(_ ID, row modelRow) bool { return row.consumer == name })
}

func (m *pendingModel) wantRows(what string, g *Group, runs iter.Seq[Run], from, to ID, want []modelRow) {
	var got []modelRow
	for run := range runs {
		consumer, _ := g.ConsumerByNumber(run.Consumer())
		before := len(got)
		for row := range run.Rows(from, to) {
			got = append(got, modelRow{row, string(consumer.Name), run.DeliveredMs(), m.rows[row.ID].turn})
		}
		if run.Count(from, to) != len(got)-before {
			m.t.Fatalf("a run counts %d rows of %d", run.Count(from, to), len(got)-before)
		}
	}
	want = slices.DeleteFunc(slices.Clone(want), func(row modelRow) bool { return row.ID.Less(from) || to.Less(row.ID) })
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s: %d rows, want %d\n got %.500v\nwant %.500v", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (m *pendingModel) check(g *Group, from, to ID) {
	rows := slices.SortedFunc(maps.Values(m.rows), func(a, b modelRow) int { return cmp.Compare(a.ID.Ms, b.ID.Ms) })
	m.wantRows("by ID", g, g.Runs(from, to), from, to, rows)
	if first, last := g.PendingBounds(); len(rows) > 0 && (first != rows[0].ID || last != rows[len(rows)-1].ID) {
		m.t.Fatalf("pending from %v to %v", first, last)
	}
	if _, row, _ := g.Find(from); row != m.rows[from].Row {
		m.t.Fatalf("found %v, want %v", row, m.rows[from])
	}
	held := map[string][]modelRow{}
	for _, row := range rows {
		held[row.consumer] = append(held[row.consumer], row)
	}
	want := GroupCounts{Pending: len(rows), Released: len(held[""]), Holders: len(slices.Collect(g.Holders()))}
	for consumer := range g.Consumers() {
		own := held[string(consumer.Name)]
		m.wantRows("by consumer", g, g.RunsOf(consumer.Number, from, to), from, to, own)
		if want.Consumers++; consumer.Pending != len(own) {
			m.t.Fatalf("%+v has %d rows", consumer, len(own))
		}
	}
	if delete(held, ""); g.Counts() != want || want.Holders != len(held) {
		m.t.Fatalf("counts are %+v, want %+v and %d holders", g.Counts(), want, len(held))
	}
	slices.SortFunc(rows, func(a, b modelRow) int {
		return cmp.Or(cmp.Compare(min(len(a.consumer), 1), min(len(b.consumer), 1)), cmp.Compare(a.deliveredMs, b.deliveredMs), a.turn-b.turn)
	})
	m.wantRows("by age", g, g.RunsByAge(), from, to, rows)
}

// playPending takes each step from four bytes of script.
func playPending(t *testing.T, script []byte, s *Stream, restart func(*Stream) *Stream) *Stream {
	m := pendingModel{t: t, rows: map[ID]modelRow{}}
	s.CreateGroup(groupName).SetPosition(ID{}, Unknown)
	for ; len(script) >= 4; script = script[4:] {
		kind, who, first, length := script[0], script[1], uint64(script[2])*5+1, int(script[3])
		stride := []uint64{1, 1, 2, 7, 0, ^uint64(0)}[kind/8%6]
		ids := make([]ID, length>>(who/64*2))
		for i := range ids {
			ids[i] = ID{Ms: 1000 + first + uint64(i)*stride}
		}
		switch g, name := s.Group(groupName), []string{"", "a", "b", "c"}[who%4]; {
		case kind%8 < 4:
			m.assign(g, ids, name, int64(who/4%4))
		case kind%8 < 7:
			m.acknowledge(g, ids)
		case name != "" && kind > 200:
			m.deleteConsumer(s, name)
		default:
			s = restart(s)
		}
		m.check(s.Group(groupName), ID{Ms: first * uint64(kind%3)}, ID{Ms: 1000 + uint64(length)*10})
	}
	return s
}

func randomScript(seed byte, steps int) []byte {
	script := make([]byte, 4*steps)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(script)
	return script
}

func TestPendingListsMatchAModel(t *testing.T) {
	for seed := range byte(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inAnyCache(t, func(s *Stream, _ *memoryStore, restart func(*Stream) *Stream) *Stream {
				return playPending(t, randomScript(seed, 250), s, restart)
			})
		})
	}
}

func FuzzRuns(f *testing.F) {
	f.Add(randomScript(9, 20))
	f.Fuzz(func(t *testing.T, script []byte) {
		s, store := newStream(t)
		playPending(t, script[:min(len(script), 400)], s, store.reload)
	})
}

func TestALargeConsumerVanishesAtOnceAndIsSweptLater(t *testing.T) {
	inAnyCache(t, func(s *Stream, store *memoryStore, restart func(*Stream) *Stream) *Stream {
		m, g := pendingModel{t: t, rows: map[ID]modelRow{}}, s.CreateGroup(groupName)
		const rows = 3 * maxSweptRuns
		for i := range uint64(rows) {
			m.assign(g, []ID{{Ms: 10 * (i + 1)}, {Ms: 10*(i+1) + 5}}, "a", 1)
		}
		m.assign(g, []ID{{Ms: 10*rows - 99}}, "b", 2)
		m.deleteConsumer(s, "a")
		// The name is free again, and so are the IDs.
		m.assign(g, []ID{{Ms: 10*rows - 10}, {Ms: 10*rows - 7}}, "a", 3)
		m.acknowledge(g, []ID{{Ms: 10 * rows}, {Ms: 10*rows - 10}})
		sweeps := 0
		for ; s.NeedsSweep(); sweeps++ {
			s = restart(s)
			m.check(s.Group(groupName), ID{}, MaxID)
			s.Sweep()
		}
		m.check(s.Group(groupName), ID{}, MaxID)
		if sweeps < 2 || s.Group(groupName).orphans != 0 || store.bytes() > 4<<10 {
			t.Errorf("%d sweeps left %d orphans and %d bytes", sweeps, s.Group(groupName).orphans, store.bytes())
		}
		return s
	})
}

func TestStragglersDoNotKeepTheirBatchesInMemory(t *testing.T) {
	heapBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	s, store := newStream(t)
	g, before := s.CreateGroup(groupName), heapBytes()
	rows, ids := make([]Row, 100), make([]ID, 100)
	for batch := range uint64(5000) {
		for i := range rows {
			ids[i] = ID{batch + 1, uint64(i)}
			rows[i].ID = ids[i]
		}
		g.Assign(rows, Nobody, 0)
		g.Acknowledge(ids[:99]...)
	}
	used, counted := heapBytes()-before, 0
	for _, page := range store.pages {
		counted += page.MemoryBytes()
	}
	if used > 2*counted {
		t.Errorf("the pages take %d bytes, and admit to %d", used, counted)
	}
}

func FuzzDecoders(f *testing.F) {
	s, store := newStream(f)
	fields := [][]byte{[]byte("f"), make([]byte, 600)}
	g := s.CreateGroup(groupName)
	for i := range uint64(200) {
		s.Add(ID{Ms: i + 1}, fields, NodeLimits{Entries: 10}, i<<20)
		g.Assign([]Row{{ID: s.LastID}}, g.See([]byte("c"), 1, true), 1)
	}
	s.Record([]byte("producer"), []byte("token"), s.LastID)
	store.save()
	f.Add(s.Encode(nil))
	for key, record := range store.records {
		if key.Number < 2 {
			f.Add(record)
		}
	}
	decodeHeader := func(record []byte) (Page, error) {
		var s Stream
		return headerPage{&s}, s.Decode(nil, record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		for i, decode := range []func([]byte) (Page, error){decodeChunk, decodeIndexPage, decodeTablePage, decodeGroup, decodeHeader} {
			page, err := decode(record)
			if err != nil {
				continue
			}
			if again, err := decode(page.Encode()); err != nil || !bytes.Equal(again.Encode(), page.Encode()) {
				t.Errorf("decoder %d does not read back what it wrote: %v", i, err)
			}
			if c, ok := page.(*chunk); ok {
				for j := range c.len() {
					if c.search(0, c.entry(j).ID) != j {
						t.Errorf("entry %d is not found", j)
					}
				}
			}
		}
	})
}

type headerPage struct{ *Stream }

func (h headerPage) Encode() []byte { return h.Stream.Encode(nil) }
