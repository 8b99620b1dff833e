package cluster

import (
	"errors"
	"fmt"
	"slices"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/engine"
	"braid/internal/durable"
	"braid/internal/wake"
	"braid/transport/peer"
)

func damagef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", record.ErrDamaged, fmt.Sprintf(format, args...))
}

// isDamage tells files that are missing or wrong from a write that failed.
func isDamage(err error) bool {
	return record.Lost(err) || errors.Is(err, engine.ErrDamaged) || errors.Is(err, group.ErrDamaged)
}

// errMovedAway stops a replica that the layout no longer places on this node.
var errMovedAway = errors.New("the replica has moved away")

// keepReplica runs a group's replica while it is placed here, makes it anew whenever
// its files are missing or damaged, and deletes them once it has moved away.
func (n *Node) keepReplica(id group.ID) {
	for n.ctx.Err() == nil {
		var err error
		if n.awaitBirth(n.ctx, id); !n.layout().placementOf(id).includes(n.id) {
			err = n.discardReplica(id)
			wake.Sleep(n.ctx, pollTime)
		} else if err = n.runReplica(id); n.ctx.Err() == nil && isDamage(err) {
			err = n.startOver(id, err)
		}
		if err != nil && !errors.Is(err, errMovedAway) {
			n.fail(err)
		}
	}
}

// discardReplica spares the files of a node that another has replaced, which is about to stop.
func (n *Node) discardReplica(id group.ID) error {
	l, dir := n.layout(), n.dir.replica(id)
	if l.placementOf(id).includes(n.id) || l.nameOf(n.id) == "" && !slices.Contains(l.Removed, n.id) {
		return nil
	}
	if !dir.isAbsent() {
		n.log.Info("deleting a replica that has moved away", "group", replicaName(id))
	}
	return errors.Join(dir.fs.RemoveAll(dir.child().root), n.dir.discard(replicaName(id)))
}

// startOver replaces a replica with a blank one, once another node leads the group and so can fill it.
func (n *Node) startOver(id group.ID, cause error) error {
	dir := n.dir.replica(id)
	if dir.isAbsent() {
		n.log.Info("a replica will be built from the others", "group", replicaName(id))
	} else {
		n.log.Error("a replica is damaged, and will be rebuilt from the others", "group", replicaName(id), "error", cause)
	}
	n.mu.Lock()
	n.damaged[id] = true
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.damaged, id)
	}()
	for {
		p := n.layout().placementOf(id)
		if !p.includes(n.id) {
			return errMovedAway
		}
		led, hopeless := prospects(p, n.pollAll(n.ctx))
		if hopeless {
			// Stay for a moment, so that another damaged replica can draw the same conclusion.
			wake.Sleep(n.ctx, pollPatience)
			return fmt.Errorf("%s has too few sound replicas to repair this one: %w", p, cause)
		}
		if led {
			break
		}
		if !wake.Sleep(n.ctx, tickTime) {
			return nil
		}
	}
	n.bearing.Lock()
	defer n.bearing.Unlock()
	if err := n.dir.setAside(replicaName(id)); err != nil {
		return err
	}
	return dir.create(group.Member{Node: n.id, Incarnation: newIncarnation()}, nil, n.memory)
}

// prospects says whether a group has a leader, and whether so many of its
// voters are known to be lost that it can never commit again.
func prospects(p placement, reports map[peer.NodeID]*report) (led, hopeless bool) {
	view := bestView(p.ID, reports)
	if view.Detail == nil {
		return false, !slices.ContainsFunc(p.Nodes, func(node peer.NodeID) bool {
			return reports[node] == nil || !slices.Contains(reports[node].Damaged, p.ID)
		})
	}
	voters, lost := 0, 0
	for _, m := range view.Detail.Members {
		if m.Voter {
			voters++
			if r := reports[m.Node]; r != nil && slices.Contains(r.Damaged, p.ID) {
				lost++
			}
		}
	}
	return view.State.Leading, lost > 0 && 2*lost >= voters
}

// finishBuilding waits until a replica that began blank is whole, and frees the space of any files that it replaced.
func (n *Node) finishBuilding(r *replica) {
	mark, path := n.dir.replica(r.id).unfinished(), n.dir.damaged(replicaName(r.id))
	_, markErr := n.dir.fs.Stat(mark)
	_, pathErr := n.dir.fs.Stat(path)
	if markErr != nil && pathErr != nil {
		return
	}
	for !r.isWhole() {
		if !wake.Sleep(r.ctx, tickTime) {
			return
		}
	}
	if pathErr == nil {
		n.log.Info("a replica has been rebuilt", "group", replicaName(r.id))
	}
	// If a power cut brought the mark back, `braid recover` would refuse a sound replica.
	if err := errors.Join(n.dir.fs.RemoveAll(mark), durable.SyncDir(n.dir.fs, n.dir.replica(r.id).root), n.dir.fs.RemoveAll(path)); err != nil {
		n.log.Warn("cannot delete damaged files", "error", err)
	}
}

// isWhole reports whether r votes, and has caught up since it started.
func (r *replica) isWhole() bool {
	return r.group.Stats().CaughtUp && slices.ContainsFunc(r.group.Members(), func(m group.Replica) bool { return m.Member == r.self && m.Voter })
}
