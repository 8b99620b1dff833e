package group

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

func TestJournalMatchesAnInMemoryLog(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		var r rig
		option(&r)
		self, dir := Member{Node: "a", Incarnation: 1}, t.TempDir()
		for seed := range uint64(6) {
			s := Storage{Dir: filepath.Join(dir, "raft"), FS: vfs.Default, Small: r.small}
			must(t, Create(s, self, nil))
			walkJournal(t, s, self, rand.New(rand.NewPCG(seed, 0)))
		}
	})
}

func walkJournal(t *testing.T, s Storage, self Member, random *rand.Rand) {
	f, err := openFiles(s, self, nil)
	must(t, err)
	defer func() { must(t, f.close()) }()
	must(t, f.votes.setTerm(1000))
	model := raft.NewInmemStore()
	var snap snapshot
	var term uint64 = 1
	for step := range 40 {
		first, last, _ := bounds(model)
		last = max(last, snap.Index)
		switch op := random.IntN(8); {
		case op < 3:
			var entries []*raft.Log
			for i := range 1 + random.Uint64N(8) {
				term += random.Uint64N(5) / 4
				entry := &raft.Log{Index: last + 1 + i, Term: term, Type: raft.LogCommand, Data: command(random.IntN(600))}
				switch random.IntN(6) {
				case 0:
					entry.Type, entry.Data = raft.LogNoop, nil
				case 1:
					entry.Type, entry.Data = raft.LogConfiguration, raft.EncodeConfiguration(configuration{Seats: []seat{{self, true}}}.forRaft())
				}
				entries = append(entries, entry)
			}
			must(t, cmp.Or(f.log.append(entries), model.StoreLogs(entries)))
		case op == 3 && last > snap.Index:
			from := snap.Index + 1 + random.Uint64N(last-snap.Index)
			must(t, cmp.Or(f.log.cutTail(from), model.DeleteRange(from, last)))
		case op == 4 && last > snap.Index:
			snap = f.log.snapshotAt(snap.Index + 1 + random.Uint64N(last-snap.Index))
			must(t, f.saveSnapshot(snap))
		case op == 5 && first != 0 && snap.Index > first:
			keep := first + 1 + random.Uint64N(snap.Index-first)
			must(t, cmp.Or(f.log.cutHead(keep), model.DeleteRange(first, keep-1)))
		case op == 6 && random.IntN(3) == 0:
			term++
			snap = snapshot{position: position{snap.Index + 1 + random.Uint64N(20), term}, Pending: resetLog}
			must(t, f.adopt(snap))
			model = raft.NewInmemStore()
		case op == 7:
			must(t, f.close())
			f, err = openFiles(s, self, nil)
			must(t, err)
		}

		wantLast, wantConfiguration := snap.position, snap.Configuration.Index
		for index := range last + 12 {
			var want, outlined, stored raft.Log
			present := model.GetLog(index, &want) == nil
			if f.log.describe(index, &outlined) != present || (f.log.store.GetLog(index, &stored) == nil) != present {
				t.Fatalf("step %d: entry %d should be present: %v", step, index, present)
			}
			if !present {
				continue
			}
			if outlined.Term != want.Term || index > snap.Index && outlined.Type != want.Type || !bytes.Equal(stored.Data, want.Data) {
				t.Fatalf("step %d: %+v is outlined as %+v and stored as %+v", step, want, outlined, stored)
			}
			if wantLast = (position{index, want.Term}); want.Type == raft.LogConfiguration {
				wantConfiguration = max(wantConfiguration, index)
			}
		}
		if f.log.lastPosition() != wantLast || f.log.latest().Index != wantConfiguration {
			t.Fatalf("step %d: ends at %v with configuration %d, not at %v with %d", step, f.log.lastPosition(), f.log.latest().Index, wantLast, wantConfiguration)
		}
	}
}
