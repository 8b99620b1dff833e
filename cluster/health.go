package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"braid/cluster/group"
	"braid/transport/peer"
)

// Ready reports whether the node's own replicas have become voters and have
// caught up since it started. What happens to other nodes does not undo that.
func (n *Node) Ready() bool {
	if !n.ready.Load() && n.Topology() != nil && !slices.ContainsFunc(n.layout().Groups, func(p placement) bool {
		r := n.replica(p.ID)
		return p.includes(n.id) && (r == nil || !r.isWhole())
	}) {
		n.ready.Store(true)
	}
	return n.ready.Load() && !n.draining.Load() && !n.removed.Load()
}

// Status asks every node how it is.
func (n *Node) Status(ctx context.Context) Status {
	status := Status{Problems: []string{}, Nodes: []NodeStatus{}, Shards: []ShardStatus{}}
	if n.Topology() == nil {
		status.Problems = append(status.Problems, "this node is not in a cluster yet: its log says why")
		return status
	}
	reports, l := n.pollAll(ctx), n.layout()
	status.Cluster = n.identity.get().Cluster
	for _, p := range l.Groups {
		described, problems := describeGroup(l, p, reports)
		status.Problems = append(status.Problems, problems...)
		if p.ID != metaGroup {
			status.Shards = append(status.Shards, described)
		}
	}
	status.Healthy, status.Balanced = len(status.Problems) == 0, isBalanced(status.Shards) && n.agreedLayout().isSettled()
	for _, node := range l.Nodes {
		described := NodeStatus{ID: node.ID, Name: node.Name, Leaving: slices.Contains(l.Leaving, node.ID)}
		if card, known := n.network.Card(node.ID); known {
			described.Addr = net.JoinHostPort(card.ClientHost, strconv.Itoa(card.ClientPort))
		}
		if r := reports[node.ID]; r == nil {
			status.Problems = append(status.Problems, fmt.Sprintf("node %s cannot be reached", node.Name))
		} else {
			described.Reachable, described.DiskFreeBytes, described.DiskFull = true, r.DiskFreeBytes, r.DiskFull
			for _, replica := range r.Replicas {
				described.DiskUsedBytes += replica.Detail.DiskBytes
			}
		}
		if described.DiskFull {
			status.Problems = append(status.Problems, fmt.Sprintf("node %s has a nearly full disk", node.Name))
		}
		status.Nodes = append(status.Nodes, described)
	}
	return status
}

// bestView picks from detailed reports the replica that knows most of a group: its leader, if it has one.
func bestView(id group.ID, reports map[peer.NodeID]*report) (best replicaReport) {
	for _, r := range reports {
		view, runs := r.Replicas[id]
		if runs && (best.Detail == nil || view.State.Term > best.State.Term || view.State.Term == best.State.Term && view.State.Leading) {
			best = view
		}
	}
	return best
}

func describeGroup(l *layout, p placement, reports map[peer.NodeID]*report) (s ShardStatus, problems []string) {
	view := bestView(p.ID, reports)
	if view.Detail == nil {
		view.Detail = &replicaDetail{}
	}
	s = ShardStatus{ID: p.ID, Slots: p.Slots, Term: view.State.Term}
	if view.Detail.Serving {
		s.Leader = l.nameOf(view.State.Leader.Node)
	}
	if s.Leader == "" {
		problems = append(problems, fmt.Sprintf("%s has no leader", p))
	}
	current := 0
	for _, node := range l.Nodes {
		if !p.includes(node.ID) {
			continue
		}
		replica, isMember := describeReplica(node, p.ID, view, reports[node.ID])
		s.Replicas = append(s.Replicas, replica)
		if isMember {
			current++
		}
		switch {
		case reports[node.ID] == nil:
			problems = append(problems, fmt.Sprintf("%s: the replica on %s is down", p, node.Name))
		case !replica.Voter && node.ID == p.Departing:
			problems = append(problems, fmt.Sprintf("%s: the replica on %s is leaving", p, node.Name))
		case !replica.Voter:
			problems = append(problems, fmt.Sprintf("%s: the replica on %s is starting or being rebuilt", p, node.Name))
		case !replica.CaughtUp && s.Leader != "":
			problems = append(problems, fmt.Sprintf("%s: the replica on %s has not caught up", p, node.Name))
		}
	}
	if len(problems) == 0 && current < len(view.Detail.Members) {
		problems = append(problems, fmt.Sprintf("%s still counts a lost replica", p))
	}
	return s, problems
}

func describeReplica(node namedNode, id group.ID, view replicaReport, said *report) (r ReplicaStatus, isMember bool) {
	r.Node = node.Name
	var own replicaReport
	if said != nil {
		own = said.Replicas[id]
	}
	if d := own.Detail; d != nil {
		r.Incarnation, r.AppliedIndex, r.Installs, r.DiskBytes = own.Incarnation, d.Applied, d.Stats.Installs, d.DiskBytes
	}
	for _, m := range view.Detail.Members {
		if m.Node == node.ID && (said == nil || m.Incarnation == own.Incarnation) {
			isMember, r.Incarnation, r.Voter = true, m.Incarnation, m.Voter
			if view.State.Leading {
				leads := m.Member == view.State.Leader
				r.CaughtUp = (m.CaughtUp || leads) && own.CaughtUp
				if last := view.Detail.Stats.LastIndex; !leads {
					r.Lag = last - min(last, m.MatchIndex)
				}
			}
		}
	}
	return r, isMember
}

// isBalanced reports whether every shard has a leader, and none of them has a reason to hand over.
func isBalanced(shards []ShardStatus) bool {
	leaderships := make([]leadership[string], len(shards))
	for i, s := range shards {
		leaderships[i] = leadership[string]{shard: s.ID, leader: s.Leader}
		for _, r := range s.Replicas {
			if r.CaughtUp {
				leaderships[i].heirs = append(leaderships[i].heirs, r.Node)
			}
		}
	}
	return !slices.ContainsFunc(shards, func(s ShardStatus) bool {
		_, _, found := relief(leaderships, s.Leader)
		return s.Leader == "" || found
	})
}
