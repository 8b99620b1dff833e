package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"braid/cluster/group"
	"braid/transport/peer"
)

func named(names ...string) (nodes []namedNode) {
	for _, name := range names {
		nodes = append(nodes, namedNode{peer.NodeID(name), name})
	}
	return nodes
}

func TestFirstLeadersAreSpread(t *testing.T) {
	for count := 1; count <= 7; count++ {
		var names []string
		for i := range count {
			names = append(names, fmt.Sprint(i))
		}
		leaders := map[peer.NodeID]bool{}
		for _, p := range firstLayout(named(names...), count).shards() {
			leaders[p.Nodes[int(p.ID)%len(p.Nodes)]] = true
			if distinct := slices.Compact(slices.Sorted(slices.Values(p.Nodes))); len(distinct) != min(count, replicasPerGroup) {
				t.Errorf("%s of %d is on %v", p, count, p.Nodes)
			}
		}
		if len(leaders) != count {
			t.Errorf("%d shards have %d leaders", count, len(leaders))
		}
	}
}

func TestLayoutFillsReplacesAndRenames(t *testing.T) {
	first := firstLayout(named("a"), 1)
	l := first
	for _, node := range append(named("b", "c", "d"), namedNode{"b2", "b"}, namedNode{"a", "z"}) {
		l = l.with(node)
	}
	if want := []peer.NodeID{"a", "c", "b2"}; !slices.Equal(l.placementOf(1).Nodes, want) {
		t.Errorf("the shard is on %v", l.placementOf(1).Nodes)
	}
	if l.nameOf("b") != "" || l.idOf("z") != "a" || len(l.Nodes) != 4 || len(first.placementOf(1).Nodes) != 1 {
		t.Errorf("%+v grew from %+v", l, first)
	}
}

func TestALostReplicaLeavesBeforeItsSuccessorVotes(t *testing.T) {
	member := func(node peer.NodeID, incarnation uint64) group.Member {
		return group.Member{Node: node, Incarnation: incarnation}
	}
	p := placement{ID: 1, Nodes: []peer.NodeID{"a", "b", "c"}}
	reports := map[peer.NodeID]*report{"b": {Replicas: map[group.ID]replicaReport{1: {Incarnation: 2}}}}
	sound := []group.Replica{{Member: member("a", 1), Voter: true}, {Member: member("c", 1), Voter: true}}
	for _, step := range []struct {
		third  []group.Replica
		change memberChange
		member group.Member
	}{
		{[]group.Replica{{Member: member("b", 1), Voter: true}}, removeMember, member("b", 1)},
		{[]group.Replica{{Member: member("gone", 1), Voter: true}}, removeMember, member("gone", 1)},
		{nil, addLearner, member("b", 2)},
		{[]group.Replica{{Member: member("b", 2)}}, noChange, group.Member{}},
		{[]group.Replica{{Member: member("b", 2), CaughtUp: true}}, promoteMember, member("b", 2)},
		{[]group.Replica{{Member: member("b", 3), Voter: true, LastContact: time.Now().Add(time.Hour)}}, noChange, group.Member{}},
	} {
		if change, m := nextChange(p, member("a", 1), slices.Concat(sound, step.third), reports); change != step.change || m != step.member {
			t.Errorf("with %v: %q of %v", step.third, change, m)
		}
	}
}
