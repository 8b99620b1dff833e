package cluster

import (
	"context"
	"slices"
	"time"

	"braid/cluster/group"
	"braid/internal/wake"
	"braid/transport/peer"
)

// quietTime is the most that a handover waits for the writes in flight.
const quietTime = 500 * time.Millisecond

// successor returns the replica that should lead instead of r, if any should.
func (n *Node) successor(r *replica) (best group.Member, wanted bool) {
	l, led, reports := n.layout(), n.Topology().leaderCounts(), n.reports.current()
	p := l.placementOf(r.id)
	var accepts func(peer.NodeID) bool
	switch {
	case n.draining.Load(), r.shard != nil && r.shard.skewed.Load(), p.Departing == n.id && canSpare(p, r.group.Members()):
		accepts = func(peer.NodeID) bool { return true }
	case r.shard == nil || led[n.id] < 2:
		return best, false
	default:
		shard, to, found := relief(n.leaderships(l, reports), n.id)
		found = found && l.isSettled() // until then, each move would undo the chain
		accepts = func(node peer.NodeID) bool {
			return node != p.Departing && led[node] <= led[n.id]-2 || found && shard == r.id && node == to
		}
	}
	members := r.group.Members()
	for _, m := range members {
		fit := m.Voter && m.CaughtUp && canLead(reports[m.Node], r.id) &&
			!isOutlier(m.ClockOffset, append(clockOffsets(members, m.Member, r.self), 0))
		if fit && accepts(m.Node) && (!wanted || best.Node == p.Departing || led[m.Node] < led[best.Node] && m.Node != p.Departing) {
			best, wanted = m.Member, true
		}
	}
	return best, wanted
}

func canLead(said *report, id group.ID) bool {
	return said != nil && !said.Draining && said.Replicas[id].CaughtUp
}

func (n *Node) leaderships(l *layout, reports map[peer.NodeID]*report) (shards []leadership[peer.NodeID]) {
	for _, s := range n.Topology().Shards {
		if s.HasLeader {
			heirs := slices.DeleteFunc(l.placementOf(s.ID).staying(), func(node peer.NodeID) bool { return !canLead(reports[node], s.ID) })
			shards = append(shards, leadership[peer.NodeID]{s.ID, s.Leader.ID, heirs})
		}
	}
	return shards
}

func (t *Topology) leaderCounts() map[peer.NodeID]int {
	counts := map[peer.NodeID]int{}
	for _, s := range t.Shards {
		if s.HasLeader {
			counts[s.Leader.ID]++
		}
	}
	return counts
}

// handOver passes leadership on with no write in flight, so that no client is left in doubt.
func (n *Node) handOver(r *replica) error {
	n.handingOver.Lock()
	defer n.handingOver.Unlock()
	// The successor may have begun to drain since its last report.
	chosen, wanted := n.successor(r)
	if !wanted || n.poll(r.ctx, chosen.Node, false) == nil {
		return nil
	}
	if still, _ := n.successor(r); still != chosen {
		return nil
	}
	if s := r.shard; s != nil {
		defer s.resume()
		s.pause(r.ctx)
	}
	if err := r.group.Transfer(chosen); err != nil {
		return err
	}
	n.log.Info("handed over", "group", replicaName(r.id), "to", n.layout().nameOf(chosen.Node))
	// The next choice counts this one.
	await(r.ctx, quietTime, func() bool {
		s := n.Topology().byID[r.id]
		return s == nil || s.HasLeader && s.Leader.ID != n.id
	})
	return nil
}

func (s *shard) pause(ctx context.Context) {
	s.paused.Store(true)
	await(ctx, quietTime, s.writes.idle)
}

func (s *shard) resume() {
	s.paused.Store(false)
	wake.Poke(s.writes.wake)
}

// await gives a condition that is about to hold some time to do so.
func await(ctx context.Context, patience time.Duration, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds() && time.Now().Before(deadline); {
		if !wake.Sleep(ctx, time.Millisecond) {
			return
		}
	}
}

// Drain hands over what the node leads, and keeps it from leading again. It
// returns when that is done, or no other node can take over, or ctx ends.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	if n.Topology() == nil {
		return
	}
	wake.Poke(n.changed)
	const patience = 5 * time.Second
	await(ctx, patience, func() bool {
		return !slices.ContainsFunc(n.localReplicas(), func(r *replica) bool {
			return r.group.State().Leading && slices.ContainsFunc(r.group.Members(), func(m group.Replica) bool {
				said := n.reports.current()[m.Node]
				return m.Voter && said != nil && !said.Draining
			})
		})
	})
}
