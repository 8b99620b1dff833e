package cluster

import (
	"context"
	"slices"
	"time"

	"braid/cluster/group"
	"braid/transport/peer"
)

// quietTime is the most that a handover waits for the writes in flight.
const quietTime = 500 * time.Millisecond

// successor returns the replica that should lead instead of r, if any should.
func (n *Node) successor(r *replica) (best group.Member, wanted bool) {
	led := n.Topology().leaderCounts()
	limit := -1 // of shards that the successor may lead already
	if n.draining.Load() || r.shard != nil && r.shard.skewed.Load() {
		limit = MaxShards
	} else if r.shard != nil {
		limit = led[n.id] - 2
	}
	if limit < 0 {
		return best, false
	}
	members, reports := r.group.Members(), n.reports.current()
	for _, m := range members {
		said := reports[m.Node]
		fit := m.Voter && m.CaughtUp && said != nil && !said.Draining && said.Replicas[r.id].CaughtUp &&
			!isOutlier(m.ClockOffset, append(clockOffsets(members, m.Member, r.self), 0))
		if fit && led[m.Node] <= limit {
			best, wanted, limit = m.Member, true, led[m.Node]-1
		}
	}
	return best, wanted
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
	poke(s.writes.wake)
}

// await gives a condition that is about to hold some time to do so.
func await(ctx context.Context, patience time.Duration, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds() && time.Now().Before(deadline); {
		if !sleep(ctx, time.Millisecond) {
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
	poke(n.changed)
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
