package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/internal/wake"
	"braid/slots"
	"braid/transport/peer"
)

// planInBackground has the metadata group's leader take the layout one step at a time towards where it should be.
func (n *Node) planInBackground() {
	for wake.Sleep(n.ctx, wake.UntilBeat(tickTime)) {
		if r := n.replica(metaGroup); r == nil || !r.group.State().Leading || n.agreedLayout().isSettled() {
			continue
		}
		// Reports that are older than the layout could show a move as finished before it began.
		l := n.agreedLayout()
		next, step := l.nextStep(n.pollAll(n.ctx))
		if next == nil {
			wake.Sleep(n.ctx, tickTime)
		} else if err := n.changeLayout(next); err != nil {
			n.log.Debug("will try again", "step", step, "error", err)
		} else {
			n.log.Info(step, "revision", next.Revision)
		}
	}
}

var errOvertaken = errors.New("another change came first")

// changeLayout commits next, unless another change to its predecessor has been.
func (n *Node) changeLayout(next *layout) error {
	meta := n.replica(metaGroup)
	if meta == nil {
		return errNotLeader
	}
	if next.Revision <= n.agreedLayout().Revision {
		return errOvertaken
	}
	data, err := record.Encode(next)
	if err != nil {
		return err
	}
	return meta.group.Propose(data)
}

// isSettled reports whether no move, split or removal is under way or called for.
func (l *layout) isSettled() bool {
	_, _, _, uneven := l.evenOut()
	return len(l.Leaving) == 0 && !slices.ContainsFunc(l.Groups, placement.isChanging) && !l.needsSplit() && !uneven
}

// nextStep returns the next layout and what it does, or nil if the cluster has to act first. The reports are detailed.
func (l *layout) nextStep(reports map[peer.NodeID]*report) (next *layout, step string) {
	for _, p := range l.Groups {
		if p.Split != nil {
			// Until the child has committed an entry, only its parent's log can found it.
			if child := bestView(p.Split.Child, reports); child.Detail != nil && child.Detail.Serving {
				return l.next().divided(), fmt.Sprintf("split %s", p)
			}
			return nil, ""
		}
		if p.Departing != "" {
			return l.continueMove(p, bestView(p.ID, reports))
		}
	}
	if len(l.Leaving) > 0 {
		return l.drain(reports)
	}
	if slices.ContainsFunc(l.Nodes, func(node namedNode) bool { return !canTakeReplica(reports[node.ID]) }) ||
		slices.ContainsFunc(l.Groups, func(p placement) bool { _, problems := describeGroup(l, p, reports); return len(problems) > 0 }) {
		return nil, ""
	}
	if l.needsSplit() {
		return l.withSplit()
	}
	if p, from, to, uneven := l.evenOut(); uneven {
		return l.withMove(p, from, to)
	}
	return nil, ""
}

func canTakeReplica(said *report) bool { return said != nil && !said.Draining && !said.DiskFull }

func (l *layout) withMove(p placement, from, to peer.NodeID) (*layout, string) {
	p.Departing = from
	if to == "" {
		return l.withPlacement(p), fmt.Sprintf("dropping the replica of %s on %s", p, l.nameOf(from))
	}
	p.Nodes = append(slices.Clone(p.Nodes), to)
	return l.withPlacement(p), fmt.Sprintf("moving a replica of %s from %s to %s", p, l.nameOf(from), l.nameOf(to))
}

// continueMove ends a move once the group has committed members without the
// departing node, which then deletes its files.
func (l *layout) continueMove(p placement, view replicaReport) (*layout, string) {
	if view.Detail == nil || !view.Detail.Serving || !view.Detail.Stats.MembersCommitted {
		return nil, ""
	}
	members, from := view.Detail.Members, l.nameOf(p.Departing)
	if !slices.ContainsFunc(members, func(m group.Replica) bool { return m.Node == p.Departing }) {
		p.Nodes, p.Departing = p.staying(), ""
		return l.withPlacement(p), fmt.Sprintf("%s has left %s", p, from)
	}
	for _, node := range p.staying() {
		// The move would wait for ever for a node that has died and is being removed.
		if slices.Contains(l.Leaving, node) && !votes(members, node) && votes(members, p.Departing) {
			p.Departing = node
			return l.withPlacement(p), fmt.Sprintf("%s stays on %s for now", p, from)
		}
	}
	return nil, ""
}

func votes(members []group.Replica, node peer.NodeID) bool {
	return slices.ContainsFunc(members, func(m group.Replica) bool { return m.Node == node && m.Voter })
}

// drain moves one replica off a node that is leaving, or forgets a node that has none.
func (l *layout) drain(reports map[peer.NodeID]*report) (*layout, string) {
	// The dead go first: until then, their groups have no voter to spare.
	leaving := slices.SortedStableFunc(slices.Values(l.Leaving), func(a, b peer.NodeID) int {
		return cmp.Compare(count(reports[a] != nil), count(reports[b] != nil))
	})
	for _, node := range leaving {
		if !slices.ContainsFunc(l.Groups, func(p placement) bool { return p.includes(node) }) {
			return l.without(node), "removed node " + l.nameOf(node)
		}
		for _, p := range l.Groups {
			if view := bestView(p.ID, reports); !p.includes(node) || view.Detail == nil || !view.Detail.Serving {
				continue
			}
			if to, ok := l.heir(p, node, reports); ok {
				return l.withMove(p, node, to)
			}
		}
	}
	return nil, ""
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// heir picks the node that gets a leaving node's replica: none, if every node that stays has one.
// It is not ok to go on if that would leave the group without a majority that is up.
func (l *layout) heir(p placement, from peer.NodeID, reports map[peer.NodeID]*report) (to peer.NodeID, ok bool) {
	after := p.except(from)
	if free := slices.DeleteFunc(l.byLoad(), p.includes); len(free) > 0 {
		at := slices.IndexFunc(free, func(node peer.NodeID) bool { return canTakeReplica(reports[node]) })
		if at < 0 {
			return "", false
		}
		to, after = free[at], append(after, free[at])
	}
	return to, mostAreUp(after, reports)
}

func mostAreUp(nodes []peer.NodeID, reports map[peer.NodeID]*report) bool {
	up := 0
	for _, node := range nodes {
		up += count(reports[node] != nil)
	}
	return 2*up > len(nodes)
}

// load is the number of shard replicas on a node.
func (l *layout) load(node peer.NodeID) (replicas int) {
	for _, p := range l.shards() {
		replicas += count(p.includes(node))
	}
	return replicas
}

// plannedLoad is the number of shard replicas that a node has, or will have once they are even.
func (l *layout) plannedLoad(node peer.NodeID) int {
	return max(l.load(node), len(l.shards())*min(replicasPerGroup, len(l.Nodes))/len(l.Nodes))
}

// byLoad returns the nodes that are not leaving, the least loaded first.
func (l *layout) byLoad() (nodes []peer.NodeID) {
	for _, node := range l.Nodes {
		if !slices.Contains(l.Leaving, node.ID) {
			nodes = append(nodes, node.ID)
		}
	}
	slices.SortStableFunc(nodes, func(a, b peer.NodeID) int { return cmp.Compare(l.load(a), l.load(b)) })
	return nodes
}

// evenOut finds a replica to move, if one node has two more than another.
func (l *layout) evenOut() (p placement, from, to peer.NodeID, uneven bool) {
	nodes := l.byLoad()
	if len(nodes) == 0 {
		return p, "", "", false
	}
	if from, to = nodes[len(nodes)-1], nodes[0]; l.load(from) >= l.load(to)+2 {
		for _, shard := range l.shards() {
			if shard.includes(from) && !shard.includes(to) && (!uneven || shard.Slots.Len() < p.Slots.Len()) {
				p, uneven = shard, true
			}
		}
	}
	return p, from, to, uneven
}

// needsSplit reports whether some node has no shard to lead. Any keys may share a
// transaction in a cluster of one shard, so that never splits.
func (l *layout) needsSplit() bool {
	return len(l.shards()) > 1 && len(l.shards()) < min(len(l.Nodes), MaxShards)
}

// withSplit plans to halve the widest shard.
func (l *layout) withSplit() (*layout, string) {
	p := slices.MaxFunc(l.shards(), func(a, b placement) int { return cmp.Compare(a.Slots.Len(), b.Slots.Len()) })
	// Shards never merge, so their IDs have no gaps.
	p.Split = &split{Child: group.ID(len(l.Groups)), At: p.Slots.First + slots.Slot(p.Slots.Len()/2)}
	return l.withPlacement(p), fmt.Sprintf("splitting %s at slot %d", p, p.Split.At)
}
