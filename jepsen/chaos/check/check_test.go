package check

import (
	"maps"
	"slices"
	"testing"

	"braid/jepsen/chaos/history"
	"braid/jepsen/rig"
)

func TestCorrectServerPasses(t *testing.T) {
	for seed := range uint64(40) {
		if violations := Stream(simulate(seed, 400, func(*server) {})); len(violations) > 0 {
			t.Fatalf("seed %d: %v", seed, violations)
		}
	}
}

// Each bug is planted just after an acknowledged append, and must break its rule and no other.
var plantedBugs = []struct {
	name  string
	rule  Rule
	plant func(s *server)
}{
	{"an acknowledged entry is lost", NoLoss, (*server).dropLastEntry},
	{"an unacknowledged entry is read, then lost", NoLoss, func(s *server) {
		s.lastOp().Outcome = history.Unknown
		s.tail()
		s.dropLastEntry()
	}},
	{"a reader gets a damaged entry", NoLoss, func(s *server) {
		s.tail()
		s.lastOp().Entries[0] = history.Entry{ID: history.ID{Seq: 1}, Value: "garbled"}
	}},

	{"an append is applied twice", NoDuplicate, func(s *server) { s.add(slices.Clone(s.lastOp().Entries)) }},
	{"a refused append is applied", NoDuplicate, func(s *server) { s.lastOp().Outcome = history.Refused }},
	{"an entry comes from nowhere", NoDuplicate, func(s *server) { s.add(s.newEntries(1)) }},

	{"a read has a gap", OneOrder, func(s *server) {
		s.call(history.Op{Kind: history.Read, Limit: 2}, func(op *history.Op) { op.Entries = []history.Entry{s.log[0], s.log[2]} })
	}},
	{"a read starts late", OneOrder, func(s *server) {
		s.call(history.Op{Kind: history.Read, Limit: 2}, func(op *history.Op) { op.Entries = s.from(1, 2) })
	}},
	{"an entry changes its ID", OneOrder, func(s *server) { s.log[len(s.log)-1].ID.Seq++ }},
	{"a pipeline is reordered", OneOrder, func(s *server) { s.append(); s.ops[len(s.ops)-2].Follows = s.lastOp().Entries[0].Value }},

	{"IDs follow a clock that went back", RisingIDs, func(s *server) { s.clockMs -= 15; s.append() }},

	{"the group's position falls back", DeliveredOnce, func(s *server) { s.deliver(1000); s.delivered--; s.deliver(1) }},
	{"the group skips an entry", DeliveredOnce, func(s *server) { s.deliver(1000); s.append(); s.delivered++ }},
	{"a pending entry is forgotten", DeliveredOnce, func(s *server) { s.deliver(1000); delete(s.pending, s.log[len(s.log)-1].ID) }},
	{"a delivery count is forgotten", DeliveredOnce, func(s *server) {
		s.deliver(1000)
		id := s.log[len(s.log)-1].ID
		s.pending[id] = history.Pending{ID: id, Consumer: s.pending[id].Consumer}
	}},
	{"a pending entry changes hands", DeliveredOnce, func(s *server) {
		s.deliver(1000)
		id := s.log[len(s.log)-1].ID
		s.pending[id] = history.Pending{ID: id, Consumer: "stranger", Deliveries: 1}
	}},
	{"an idle poll is stale", DeliveredOnce, func(s *server) {
		s.call(history.Op{Kind: history.Deliver, Limit: 1}, func(*history.Op) {})
		s.deliver(1000)
	}},

	{"an acknowledgement is lost", AckIsFinal, func(s *server) {
		entries := s.deliver(1000).Entries
		before := maps.Clone(s.pending)
		s.ack(entries)
		s.pending = before
	}},

	{"a length is stale", Linearizable, func(s *server) { s.length(); s.lastOp().Length-- }},
	{"a counter is stale", Linearizable, func(s *server) { s.transact(); s.getCounter(); s.lastOp().Counter-- }},
	{"a tail is stale", Linearizable, func(s *server) { s.tail(); s.lastOp().Entries = s.from(len(s.log)-4, 3) }},
	{"a read misses the newest entry", Linearizable, func(s *server) {
		s.call(history.Op{Kind: history.Read, Limit: 1, After: s.log[len(s.log)-2].ID}, func(*history.Op) {})
	}},
	{"an unanswered append is seen, then not", Linearizable, func(s *server) {
		s.lastOp().Outcome = history.Unknown
		s.length()
		s.length()
		s.lastOp().Length--
	}},
	{"half a transaction is applied", Linearizable, func(s *server) { s.transact(); s.lastOp().Outcome = history.Unknown; s.dropLastEntry() }},
	{"half a transaction is seen", Linearizable, func(s *server) {
		s.transact()
		s.lastOp().Outcome = history.Unknown
		s.length()
		s.lastOp().Length--
	}},
	{"a transaction loses its increment", Linearizable, func(s *server) { s.transact(); s.counter-- }},
	{"WATCH misses a write", Linearizable, func(s *server) { s.watched(); s.lastOp().Length-- }},

	{"an error is not documented", KnownErrors, func(s *server) { s.lastOp().Outcome = history.Unexpected }},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			for seed := range uint64(5) {
				violations := Stream(simulate(seed, 200, bug.plant))
				if len(violations) != 1 || violations[0].Rule != bug.rule {
					t.Fatalf("seed %d: want %q, got %v", seed, bug.rule, violations)
				}
			}
		})
	}
}

func TestAHistoryWithoutItsEndFails(t *testing.T) {
	for kind, rule := range map[history.Kind]Rule{history.Final: NoLoss, history.ListPending: DeliveredOnce} {
		stream := simulate(1, 100, func(*server) {})
		stream.Ops = slices.DeleteFunc(stream.Ops, func(op history.Op) bool { return op.Kind == kind })
		if violations := Stream(stream); len(violations) != 1 || violations[0].Rule != rule {
			t.Errorf("without %s: %v", kind, violations)
		}
	}
}

func TestReplicas(t *testing.T) {
	status := rig.Status{Shards: []rig.ShardStatus{{ID: 1, Replicas: []rig.ReplicaStatus{{Node: "a"}, {Node: "b"}}}}}
	for name, c := range map[string]struct {
		plant func(*rig.Verification)
		want  int
	}{
		"equal":              {func(*rig.Verification) {}, 0},
		"different":          {func(v *rig.Verification) { v.Shards[0].Replicas[1].Digest = "02" }, 1},
		"an empty digest":    {func(v *rig.Verification) { v.Shards[0].Replicas[1].Digest = "" }, 1},
		"a missing replica":  {func(v *rig.Verification) { v.Shards[0].Replicas = v.Shards[0].Replicas[:1] }, 1},
		"a missing shard":    {func(v *rig.Verification) { v.Shards = nil }, 1},
		"the server says no": {func(v *rig.Verification) { v.Equal = false }, 1},
	} {
		verification := rig.Verification{Equal: true, Shards: []rig.ShardDigests{
			{ID: 1, Replicas: []rig.ReplicaDigest{{Node: "a", Digest: "01"}, {Node: "b", Digest: "01"}}},
		}}
		c.plant(&verification)
		if violations := Replicas(status, verification, 0); len(violations) != c.want {
			t.Errorf("%s: %v", name, violations)
		}
	}
}
