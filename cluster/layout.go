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
	// Leaving nodes are being drained, and then pass from Nodes to Removed.
	Leaving []peer.NodeID `json:",omitempty"`
	Removed []peer.NodeID `json:",omitempty"`
}

type namedNode struct {
	ID   peer.NodeID
	Name string
}

type placement struct {
	ID    group.ID
	Slots slots.Range
	Nodes []peer.NodeID
	// Departing is one of Nodes, whose replica goes once all the others vote.
	Departing peer.NodeID `json:",omitempty"`
	Split     *split      `json:",omitempty"`
	Parent    group.ID    `json:",omitempty"` // if a split made the shard
}

// split is the plan to give a shard's slots from At on to a new shard. It is never called off.
type split struct {
	Child group.ID
	At    slots.Slot
}

func (p placement) String() string {
	if p.ID == metaGroup {
		return "the metadata group"
	}
	return fmt.Sprintf("shard %d", p.ID)
}

func (p placement) includes(node peer.NodeID) bool { return slices.Contains(p.Nodes, node) }

func (p placement) isChanging() bool { return p.Departing != "" || p.Split != nil }

func (p placement) staying() []peer.NodeID { return p.except(p.Departing) }

func (p placement) except(node peer.NodeID) []peer.NodeID {
	return slices.DeleteFunc(slices.Clone(p.Nodes), func(other peer.NodeID) bool { return other == node })
}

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

// next returns a copy to change.
func (l *layout) next() *layout {
	return &layout{l.Revision + 1, slices.Clone(l.Nodes), slices.Clone(l.Groups), slices.Clone(l.Leaving), slices.Clone(l.Removed)}
}

// with returns the next layout, in which node has its name. It takes the place
// of any other node of that name, and joins every group that is short of replicas.
func (l *layout) with(node namedNode) *layout {
	next := l.next()
	others := slices.DeleteFunc(next.Nodes, func(n namedNode) bool { return n.ID == node.ID || n.Name == node.Name })
	next.Nodes = sortedByName(append(others, node))
	isGone := func(id peer.NodeID) bool { return next.nameOf(id) == "" }
	next.Leaving = slices.DeleteFunc(next.Leaving, isGone)
	for i := range next.Groups {
		p := &next.Groups[i]
		if p.Nodes = slices.DeleteFunc(slices.Clone(p.Nodes), isGone); isGone(p.Departing) {
			p.Departing = ""
		}
		if len(p.staying()) < replicasPerGroup && !p.includes(node.ID) {
			p.Nodes = append(p.Nodes, node.ID)
		}
	}
	return next
}

// without returns the next layout, which has forgotten a node that holds nothing.
func (l *layout) without(id peer.NodeID) *layout {
	next := l.next()
	next.Nodes = slices.DeleteFunc(next.Nodes, func(n namedNode) bool { return n.ID == id })
	next.Leaving = slices.DeleteFunc(next.Leaving, func(other peer.NodeID) bool { return other == id })
	next.Removed = append(next.Removed, id)
	return next
}

// withPlacement returns the next layout, in which p replaces its group's placement.
func (l *layout) withPlacement(p placement) *layout {
	next := l.next()
	next.Groups[slices.IndexFunc(l.Groups, func(other placement) bool { return other.ID == p.ID })] = p
	return next
}

// splitting returns the shard whose split is planned. There is at most one.
func (l *layout) splitting() (parent placement, planned bool) {
	for _, p := range l.Groups {
		if p.Split != nil {
			return p, true
		}
	}
	return parent, false
}

// divided returns l with its planned split carried out.
func (l *layout) divided() *layout {
	after := *l
	after.Groups = nil
	for _, p := range l.Groups {
		if p.Split == nil {
			after.Groups = append(after.Groups, p)
			continue
		}
		child := placement{ID: p.Split.Child, Slots: slots.Range{First: p.Split.At, Last: p.Slots.Last}, Nodes: p.Nodes, Parent: p.ID}
		p.Slots.Last, p.Split = p.Split.At-1, nil
		after.Groups = append(after.Groups, p, child)
	}
	return &after
}
