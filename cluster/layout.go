package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"braid/cluster/group"
	"braid/slots"
	"braid/transport/peer"
)

const metaGroup group.ID = 0

const replicasPerGroup = 3

// layout says which nodes make up the cluster, and which of them keep each
// group. It is never modified: a change makes a copy with a higher Revision.
type layout struct {
	Revision uint64
	Nodes    []namedNode // by name
	Groups   []placement // the metadata group, then the shards by slot
}

type namedNode struct {
	ID   peer.NodeID
	Name string
}

type placement struct {
	ID    group.ID
	Slots slots.Range
	Nodes []peer.NodeID
}

func (p placement) String() string {
	if p.ID == metaGroup {
		return "the metadata group"
	}
	return fmt.Sprintf("shard %d", p.ID)
}

func (p placement) includes(node peer.NodeID) bool { return slices.Contains(p.Nodes, node) }

// firstLayout spreads the shards, and their first leaders, over the founders.
func firstLayout(founders []namedNode, shards int) *layout {
	l := &layout{Revision: 1, Nodes: sortedByName(founders)}
	size := min(len(founders), replicasPerGroup)
	for id, owned := range append([]slots.Range{{}}, slots.Divide(shards)...) {
		p := placement{ID: group.ID(id), Slots: owned, Nodes: make([]peer.NodeID, size)}
		for i := range size {
			// A new group's first leader is at position ID mod size.
			p.Nodes[(id+i)%size] = l.Nodes[(id+i+len(founders)-1)%len(founders)].ID
		}
		l.Groups = append(l.Groups, p)
	}
	return l
}

func sortedByName(nodes []namedNode) []namedNode {
	return slices.SortedFunc(slices.Values(nodes), func(a, b namedNode) int { return cmp.Compare(a.Name, b.Name) })
}

func (l *layout) shards() []placement { return l.Groups[1:] }

func (l *layout) placementOf(id group.ID) placement {
	for _, p := range l.Groups {
		if p.ID == id {
			return p
		}
	}
	return placement{ID: id}
}

// nameOf is empty for a node that is not in the cluster.
func (l *layout) nameOf(id peer.NodeID) string {
	for _, node := range l.Nodes {
		if node.ID == id {
			return node.Name
		}
	}
	return ""
}

// idOf is empty for a name that is not in the cluster.
func (l *layout) idOf(name string) peer.NodeID {
	for _, node := range l.Nodes {
		if node.Name == name {
			return node.ID
		}
	}
	return ""
}

// with returns the next layout, in which node has its name. It takes the place
// of any other node of that name, and joins every group that is short of replicas.
func (l *layout) with(node namedNode) *layout {
	others := slices.DeleteFunc(slices.Clone(l.Nodes), func(n namedNode) bool { return n.ID == node.ID || n.Name == node.Name })
	next := &layout{Revision: l.Revision + 1, Nodes: sortedByName(append(others, node))}
	for _, p := range l.Groups {
		p.Nodes = slices.DeleteFunc(slices.Clone(p.Nodes), func(id peer.NodeID) bool { return next.nameOf(id) == "" })
		if len(p.Nodes) < replicasPerGroup && !p.includes(node.ID) {
			p.Nodes = append(p.Nodes, node.ID)
		}
		next.Groups = append(next.Groups, p)
	}
	return next
}
