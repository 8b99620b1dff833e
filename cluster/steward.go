package cluster

import (
	"slices"
	"time"

	"braid/cluster/group"
	"braid/transport/peer"
)

// tend does what a replica's state calls for. What may take time runs on its own, one thing at a time.
func (n *Node) tend(r *replica, p placement) {
	state, reports := r.group.State(), n.reports.current()
	if state.Leader != (group.Member{}) {
		r.lastLed.Store(new(time.Now()))
	}
	if s := r.shard; s != nil {
		s.observe(state)
		s.full.Store(n.disk.full.Load() || slices.ContainsFunc(p.Nodes, func(node peer.NodeID) bool {
			return reports[node] != nil && reports[node].DiskFull
		}))
	}
	if !state.Leading || r.busy.Load() {
		return
	}
	var task func() error
	if change, member := nextChange(p, r.self, r.group.Members(), reports); change != noChange {
		task = func() error { return n.changeMembers(r, change, member) }
	} else if _, wanted := n.successor(r); wanted {
		task = func() error { return n.handOver(r) }
	} else {
		return
	}
	r.busy.Store(true)
	n.running.Go(func() {
		if err := task(); err != nil {
			n.log.Debug("will try again", "group", replicaName(r.id), "error", err)
			sleep(r.ctx, pollTime)
		}
		r.busy.Store(false)
		poke(n.changed)
	})
}

type memberChange string

const (
	noChange      memberChange = ""
	addLearner    memberChange = "added a learner"
	promoteMember memberChange = "promoted a learner"
	removeMember  memberChange = "removed a lost replica"
)

// nextChange finds one step from a group's members towards its placement.
//
// A replica that is known to be lost goes first. Keeping it would not help any
// quorum, and beside its successor it would make three of four voters necessary.
func nextChange(p placement, self group.Member, members []group.Replica, reports map[peer.NodeID]*report) (memberChange, group.Member) {
	for _, m := range members {
		running, known := reportedMember(p.ID, m.Node, reports)
		if m.Member != self && (!p.includes(m.Node) || known && running != m.Member && time.Since(m.LastContact) > pollTime) {
			return removeMember, m.Member
		}
	}
	for _, m := range members {
		if !m.Voter && m.CaughtUp {
			return promoteMember, m.Member
		}
	}
	for _, node := range p.Nodes {
		running, known := reportedMember(p.ID, node, reports)
		if known && !slices.ContainsFunc(members, func(m group.Replica) bool { return m.Node == node }) {
			return addLearner, running
		}
	}
	return noChange, group.Member{}
}

func reportedMember(id group.ID, node peer.NodeID, reports map[peer.NodeID]*report) (m group.Member, known bool) {
	if r := reports[node]; r != nil {
		m = group.Member{Node: node, Incarnation: r.Replicas[id].Incarnation}
	}
	return m, m.Incarnation != 0
}

func (n *Node) changeMembers(r *replica, change memberChange, member group.Member) error {
	if change == removeMember {
		// Act on nothing older than this leadership: the last leader may have known more.
		n.pollAll(r.ctx)
		if still, who := nextChange(n.layout().placementOf(r.id), r.self, r.group.Members(), n.reports.current()); still != change || who != member {
			return nil
		}
	}
	apply := map[memberChange]func(group.Member) error{
		addLearner: r.group.AddLearner, promoteMember: r.group.Promote, removeMember: r.group.Remove,
	}[change]
	err := apply(member)
	if err == nil {
		n.log.Info(string(change), "group", replicaName(r.id), "name", n.layout().nameOf(member.Node), "replica", member)
	}
	return err
}
