package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"braid/cluster/group"
	"braid/fsm"
	"braid/slots"
	"braid/transport/peer"
)

// obeyed returns the reports of a cluster that has done all that l asks, with some nodes down.
func obeyed(l *layout, down ...peer.NodeID) map[peer.NodeID]*report {
	reports := map[peer.NodeID]*report{}
	for _, node := range l.Nodes {
		if !slices.Contains(down, node.ID) {
			reports[node.ID] = &report{Replicas: map[group.ID]replicaReport{}}
		}
	}
	for _, p := range l.divided().Groups {
		detail := &replicaDetail{Serving: true, Stats: group.Stats{MembersCommitted: true}}
		var leader group.Member
		for _, node := range p.staying() {
			member := group.Member{Node: node, Incarnation: 1}
			detail.Members = append(detail.Members, group.Replica{Member: member, Voter: true, CaughtUp: true})
			if said := reports[node]; said != nil {
				if leader.Node == "" {
					leader = member
				}
				said.Replicas[p.ID] = replicaReport{1, group.State{Term: 1, Leader: leader, Leading: leader == member}, true, detail}
			}
		}
	}
	return reports
}

func settle(t *testing.T, l *layout, down ...peer.NodeID) *layout {
	t.Helper()
	for steps := 0; !l.isSettled(); steps++ {
		next, _ := l.nextStep(obeyed(l, down...))
		if next == nil || next.Revision != l.Revision+1 || steps > 1000 {
			t.Fatalf("stuck at %+v", l)
		}
		l = next
		free, changing := slots.Slot(0), 0
		for _, p := range l.shards() {
			if changing += count(p.isChanging()); p.Slots.First != free || changing > 1 {
				t.Fatalf("%+v", l)
			}
			free = p.Slots.Last + 1
		}
		if free != slots.Count {
			t.Fatalf("%+v", l)
		}
	}
	return l
}

// leadersOf piles the leaders up, and then lets them spread.
func leadersOf(l *layout) map[peer.NodeID]bool {
	var shards []leadership[peer.NodeID]
	for _, p := range l.shards() {
		shards = append(shards, leadership[peer.NodeID]{p.ID, slices.Min(p.Nodes), p.Nodes})
	}
	leaders := map[peer.NodeID]bool{}
	for i := 0; i < len(shards); i++ {
		leaders[shards[i].leader] = true
		if shard, to, found := relief(shards, shards[i].leader); found {
			shards[slices.IndexFunc(shards, func(s leadership[peer.NodeID]) bool { return s.shard == shard })].leader = to
			i = -1
			clear(leaders)
		}
	}
	return leaders
}

func TestEveryNodeGetsAShardToLeadAndGivesAllBack(t *testing.T) {
	l := firstLayout(named("a", "b", "c"), 3)
	for size := 4; size <= 16; size++ {
		l = settle(t, l.with(named(fmt.Sprint("later", size))[0]))
		if len(l.shards()) != size || len(leadersOf(l)) != size {
			t.Fatalf("%d nodes have %d shards and %d leaders", size, len(l.shards()), len(leadersOf(l)))
		}
	}
	l = l.next()
	for _, node := range l.Nodes[:13] {
		l.Leaving = append(l.Leaving, node.ID)
	}
	l = settle(t, l, "a")
	for _, p := range l.Groups {
		if len(l.Nodes) != 3 || len(p.Nodes) != 3 || slices.ContainsFunc(p.Nodes, func(node peer.NodeID) bool { return l.nameOf(node) == "" }) {
			t.Fatalf("%+v", l)
		}
	}
}

func TestOneShardNeverSplits(t *testing.T) {
	if l := firstLayout(named("a", "b", "c", "d", "e"), 1); !l.isSettled() {
		t.Errorf("%+v", l)
	}
}

func TestAMoveEndsOnlyOnCommittedMembers(t *testing.T) {
	l := firstLayout(named("a", "b", "c"), 1).with(named("d")[0])
	l, _ = l.withMove(l.placementOf(1), "a", "d")
	reports := obeyed(l)
	reports["b"].Replicas[1].Detail.Stats.MembersCommitted = false
	if next, step := l.nextStep(reports); next != nil {
		t.Error(step)
	}
}

func TestAMovingReplicaLeavesLast(t *testing.T) {
	p := placement{ID: 1, Nodes: []peer.NodeID{"a", "b", "c", "d"}, Departing: "c"}
	member := func(node peer.NodeID, voter, caughtUp bool) group.Replica {
		return group.Replica{Member: group.Member{Node: node, Incarnation: 1}, Voter: voter, CaughtUp: caughtUp}
	}
	a, b, c := member("a", true, true), member("b", true, true), member("c", true, true)
	reports := map[peer.NodeID]*report{}
	for _, node := range p.Nodes {
		reports[node] = &report{Replicas: map[group.ID]replicaReport{1: {Incarnation: 1}}}
	}
	for _, step := range []struct {
		members []group.Replica
		change  memberChange
		node    peer.NodeID
	}{
		{[]group.Replica{a, b, c}, addLearner, "d"},
		{[]group.Replica{a, b, c, member("d", false, false)}, noChange, ""},
		{[]group.Replica{a, b, c, member("d", false, true)}, promoteMember, "d"},
		{[]group.Replica{a, member("b", true, false), c, member("d", true, false)}, noChange, ""},
		{[]group.Replica{a, b, c, member("d", true, true)}, releaseMember, "c"},
		{[]group.Replica{a, b, member("d", true, true)}, noChange, ""},
	} {
		if change, m := nextChange(p, a.Member, step.members, reports); change != step.change || m.Node != step.node {
			t.Errorf("with %v: %q of %v", step.members, change, m)
		}
	}
}

func TestARemovalKeepsDataAndMajorities(t *testing.T) {
	for _, c := range []struct{ nodes, leaving, down, obstacle string }{
		{"a b c", "c", "", ""},
		{"a b c", "c", "c", ""},
		{"a b c", "b c", "c", ""},
		{"a b c d", "c", "b", ""},
		{"a b c", "a b c", "", "no node would be left"},
		{"a b c", "c", "b", "needs b"},
		{"a b c d", "c", "d", "needs d"},
		{"a b c", "b c", "b c", "lost its majority"},
	} {
		ids := func(names string) (list []peer.NodeID) {
			for name := range strings.FieldsSeq(names) {
				list = append(list, peer.NodeID(name))
			}
			return list
		}
		l := firstLayout(named("a", "b", "c"), 1)
		for _, node := range named(strings.Fields(c.nodes)[3:]...) {
			l = l.with(node)
		}
		l.Leaving = ids(c.leaving)
		if got := l.obstacle(obeyed(l, ids(c.down)...)); !strings.Contains(got, c.obstacle) || (got == "") != (c.obstacle == "") {
			t.Errorf("%+v: %q", c, got)
		} else if got == "" {
			settle(t, l, ids(c.down)...)
		}
	}
}

func TestANewEntryFormatWaitsForEveryReplica(t *testing.T) {
	format, others := fsm.Format(1), []peer.NodeID{"b", "c"}
	old, upgraded := &report{EntryFormat: 1}, &report{EntryFormat: 2}
	for i, step := range []struct {
		b, c *report
		want fsm.Format
	}{{old, old, 1}, {upgraded, old, 1}, {upgraded, nil, 1}, {upgraded, upgraded, 2}, {nil, upgraded, 2}, {old, upgraded, 1}} {
		if format = entryFormat(format, 2, others, map[peer.NodeID]*report{"b": step.b, "c": step.c}); format != step.want {
			t.Errorf("step %d uses format %d", i, format)
		}
	}
}
