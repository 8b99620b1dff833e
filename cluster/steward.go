package cluster

import (
	"slices"
	"time"

	"braid/cluster/group"
	"braid/fsm"
	"braid/internal/wake"
	"braid/transport/peer"
)

// tend does what a replica's state calls for. What may take time runs on its own, one thing at a time.
func (n *Node) tend(r *replica, p placement) {
	if !p.includes(n.id) {
		r.fail(errMovedAway)
		return
	}
	state, reports := r.group.State(), n.reports.current()
	if state.Leader != (group.Member{}) {
		r.lastLed.Store(new(time.Now()))
	}
	if s := r.shard; s != nil {
		s.format.Store(uint32(entryFormat(fsm.Format(s.format.Load()), fsm.NewestFormat, p.except(n.id), reports)))
		s.observe(state)
		s.full.Store(n.disk.full.Load() || slices.ContainsFunc(p.Nodes, func(node peer.NodeID) bool {
			return reports[node] != nil && reports[node].DiskFull
		}))
	}
	if !state.Leading {
		n.flushAhead(r, p)
	}
	if !state.Leading || r.busy.Load() {
		return
	}
	var task func() error
	if change, member := nextChange(p, r.self, r.group.Members(), reports); change != noChange {
		task = func() error { return n.changeMembers(r, change, member) }
	} else if n.shouldSplit(r, p, reports) {
		task = func() error { return r.proposeSplit(*p.Split) }
	} else if _, wanted := n.successor(r); wanted {
		task = func() error { return n.handOver(r) }
	} else {
		return
	}
	r.busy.Store(true)
	n.running.Go(func() {
		if err := task(); err != nil {
			n.log.Debug("will try again", "group", replicaName(r.id), "error", err)
			wake.Sleep(r.ctx, pollTime)
		}
		r.busy.Store(false)
		wake.Poke(n.changed)
	})
}

type memberChange string

const (
	noChange      memberChange = ""
	addLearner    memberChange = "added a learner"
	promoteMember memberChange = "promoted a learner"
	removeMember  memberChange = "removed a lost replica"
	releaseMember memberChange = "removed a replica that has moved"
)

// nextChange finds one step from a group's members towards its placement.
//
// A replica that is known to be lost goes first. Keeping it would not help any
// quorum, and beside its successor it would make three of four voters necessary.
// A sound one that moves away goes last.
func nextChange(p placement, self group.Member, members []group.Replica, reports map[peer.NodeID]*report) (memberChange, group.Member) {
	for _, m := range members {
		running, known := reportedMember(p.ID, m.Node, reports)
		if m.Member != self && (!p.includes(m.Node) || known && running != m.Member && time.Since(m.LastContact) > pollTime) {
			return removeMember, m.Member
		}
	}
	for _, m := range members {
		if !m.Voter && m.CaughtUp && m.Node != p.Departing {
			return promoteMember, m.Member
		}
	}
	for _, node := range p.staying() {
		running, known := reportedMember(p.ID, node, reports)
		if known && !slices.ContainsFunc(members, func(m group.Replica) bool { return m.Node == node }) {
			return addLearner, running
		}
	}
	for _, m := range members {
		if m.Node == p.Departing && m.Member != self && (!m.Voter || canSpare(p, members)) {
			return releaseMember, m.Member
		}
	}
	return noChange, group.Member{}
}

// canSpare reports whether the departing replica can go: all the others vote, and a majority of them has caught up.
func canSpare(p placement, members []group.Replica) bool {
	voting, caughtUp := 0, 0
	for _, m := range members {
		if m.Voter && m.Node != p.Departing {
			voting, caughtUp = voting+1, caughtUp+count(m.CaughtUp)
		}
	}
	return voting == len(p.staying()) && 2*caughtUp > voting
}

func reportedMember(id group.ID, node peer.NodeID, reports map[peer.NodeID]*report) (m group.Member, known bool) {
	if r := reports[node]; r != nil {
		m = group.Member{Node: node, Incarnation: r.Replicas[id].Incarnation}
	}
	return m, m.Incarnation != 0
}

func (n *Node) changeMembers(r *replica, change memberChange, member group.Member) error {
	if change == removeMember || change == releaseMember {
		// Act on nothing older than this leadership: the last leader may have known more.
		n.pollAll(r.ctx)
		if still, who := nextChange(n.layout().placementOf(r.id), r.self, r.group.Members(), n.reports.current()); still != change || who != member {
			return nil
		}
	}
	apply := map[memberChange]func(group.Member) error{
		addLearner: r.group.AddLearner, promoteMember: r.group.Promote, removeMember: r.group.Remove, releaseMember: r.group.Remove,
	}[change]
	err := apply(member)
	if err == nil {
		n.log.Info(string(change), "group", replicaName(r.id), "name", n.layout().nameOf(member.Node), "replica", member)
	}
	return err
}
