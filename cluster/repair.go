package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/engine"
	"braid/transport/peer"
)

func damagef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", record.ErrDamaged, fmt.Sprintf(format, args...))
}

// isDamage tells files that are missing or wrong from a write that failed.
func isDamage(err error) bool {
	return record.Lost(err) || errors.Is(err, engine.ErrDamaged) || errors.Is(err, group.ErrDamaged)
}

// keepReplica runs a replica, and makes it anew whenever its files are missing or damaged.
func (n *Node) keepReplica(id group.ID) {
	for n.ctx.Err() == nil {
		err := n.runReplica(id)
		if n.ctx.Err() == nil && isDamage(err) {
			err = n.startOver(id, err)
		}
		if err != nil {
			n.fail(err)
		}
	}
}

// startOver replaces a replica with a blank one, once another node leads the group and so can fill it.
func (n *Node) startOver(id group.ID, cause error) error {
	dir := n.dir.replica(id)
	if _, err := dir.fs.Stat(dir.root); errors.Is(err, fs.ErrNotExist) {
		n.log.Info("a replica will be built from the others", "group", replicaName(id))
	} else {
		n.log.Error("a replica is damaged, and will be rebuilt from the others", "group", replicaName(id), "error", cause)
	}
	n.mu.Lock()
	n.damaged[id] = true
	n.mu.Unlock()
	for {
		p := n.layout().placementOf(id)
		led, hopeless := prospects(p, n.pollAll(n.ctx))
		if hopeless {
			// Stay for a moment, so that another damaged replica can draw the same conclusion.
			sleep(n.ctx, pollPatience)
			return fmt.Errorf("%s has too few sound replicas to repair this one: %w", p, cause)
		}
		if led {
			break
		}
		if !sleep(n.ctx, tickTime) {
			return nil
		}
	}
	if err := n.dir.setAside(replicaName(id)); err != nil {
		return err
	}
	if err := dir.create(group.Member{Node: n.id, Incarnation: newIncarnation()}, nil, n.memory); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.damaged, id)
	return nil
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

// discardSetAside frees the space of the files that r replaced, once it is whole.
func (n *Node) discardSetAside(r *replica) {
	path := n.dir.damaged(replicaName(r.id))
	if _, err := n.dir.fs.Stat(path); err != nil {
		return
	}
	for !r.isWhole() {
		if !sleep(r.ctx, time.Second) {
			return
		}
	}
	n.log.Info("a replica has been rebuilt", "group", replicaName(r.id))
	if err := n.dir.fs.RemoveAll(path); err != nil {
		n.log.Warn("cannot delete damaged files", "error", err)
	}
}

// isWhole reports whether r votes, and has caught up since it started.
func (r *replica) isWhole() bool {
	return r.group.Stats().CaughtUp && slices.ContainsFunc(r.group.Members(), func(m group.Replica) bool { return m.Member == r.self && m.Voter })
}
