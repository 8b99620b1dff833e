package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"braid/cluster/record"
	"braid/transport/peer"
)

// ErrRemovedWhileAway fails a node that finds on starting that it has been removed. Started again, it joins as new.
var ErrRemovedWhileAway = errors.New("this node was removed from the cluster while it was stopped: start it again to join as a new node")

// Removal says how far the removal of some nodes has come.
type Removal struct {
	// Unknown lists the names that are not in the cluster, or no longer.
	Unknown []string `json:"unknown"`
	// Replicas counts what has yet to move off the others.
	Replicas int `json:"replicas"`
	// Waiting says what may be holding it up.
	Waiting string `json:"waiting,omitempty"`
	// Refusal says why it has not begun.
	Refusal string `json:"refusal,omitempty"`
}

// Remove has the named nodes' replicas moved away and the nodes forgotten. It
// returns at once: repeat it until all names are unknown, and after an error.
func (n *Node) Remove(ctx context.Context, names []string) (Removal, error) {
	if _, err := n.AwaitTopology(ctx); err != nil {
		return Removal{}, errors.New("this node is not in a cluster yet")
	}
	ctx, cancel := context.WithTimeout(ctx, greetTime)
	defer cancel()
	leader, _ := n.leaderOf(metaGroup)
	if leader == "" {
		return Removal{}, errors.New("the metadata group has no leader")
	}
	answer, err := n.control(ctx, leader, controlRequest{Remove: names})
	if err != nil || answer.Removal == nil {
		return Removal{}, fmt.Errorf("the metadata group's leader did not answer: %w", err)
	}
	return *answer.Removal, nil
}

// remove runs on the metadata group's leader.
func (n *Node) remove(ctx context.Context, names []string) (*Removal, error) {
	reports := n.pollAll(ctx)
	l, progress := n.agreedLayout(), &Removal{Unknown: []string{}}
	next := l.next()
	for _, name := range names {
		id := l.idOf(name)
		if id == "" {
			progress.Unknown = append(progress.Unknown, name)
			continue
		}
		progress.Replicas += l.load(id) + count(l.placementOf(metaGroup).includes(id))
		if !slices.Contains(next.Leaving, id) {
			next.Leaving = append(next.Leaving, id)
		}
	}
	progress.Waiting = next.obstacle(reports)
	if len(next.Leaving) == len(l.Leaving) {
		return progress, nil
	}
	if progress.Refusal = progress.Waiting; progress.Refusal != "" {
		return progress, nil
	}
	if err := n.changeLayout(next); err != nil {
		return nil, err
	}
	if !slices.Equal(n.agreedLayout().Leaving, next.Leaving) {
		return nil, errOvertaken
	}
	n.log.Info("removing nodes", "names", names)
	return progress, nil
}

// obstacle says why the nodes that are leaving cannot all go without the loss of data or of a majority.
func (l *layout) obstacle(reports map[peer.NodeID]*report) string {
	staying := l.byLoad()
	if len(staying) == 0 {
		return "no node would be left to hold the data"
	}
	var unfit []string
	for _, node := range l.Nodes {
		if !canTakeReplica(reports[node.ID]) && slices.Contains(staying, node.ID) {
			unfit = append(unfit, node.Name)
		}
	}
	for _, p := range l.Groups {
		kept := slices.DeleteFunc(slices.Clone(p.Nodes), func(node peer.NodeID) bool { return !slices.Contains(staying, node) })
		if len(kept) == len(p.Nodes) {
			continue
		}
		if !mostAreUp(p.staying(), reports) {
			return fmt.Sprintf("%s has lost its majority, so its replicas cannot move: start its nodes again, or see braid recover", p)
		}
		wanted := min(len(staying), replicasPerGroup)
		for _, node := range staying {
			if len(kept) < wanted && !p.includes(node) && canTakeReplica(reports[node]) {
				kept = append(kept, node)
			}
		}
		if len(kept) < wanted || !mostAreUp(kept, reports) {
			return fmt.Sprintf("%s needs %s, which is down, stopping or short of disk: bring it back, or remove it too", p, strings.Join(unfit, " or "))
		}
	}
	return ""
}

// checkMembership fails a node that has lost its place, unless it was removed while it ran: that one idles.
func (n *Node) checkMembership(l *layout) error {
	switch {
	case l.nameOf(n.id) != "":
		return nil
	case !slices.Contains(l.Removed, n.id):
		return fmt.Errorf("another node has replaced this one in the cluster: empty %s to join as a new node", n.dir.root)
	case !n.acknowledged.Load():
		return ErrRemovedWhileAway
	}
	if !n.removed.Swap(true) {
		n.log.Info("this node has been removed from the cluster: stop it, or restart it to join as a new node")
	}
	return nil
}

// forgetIfRemoved empties the directory of a node that has been removed, and gives it a new ID.
func (f *identityFile) forgetIfRemoved() error {
	old := f.get()
	if old.Layout == nil || !slices.Contains(old.Layout.Removed, old.Node) {
		return nil
	}
	names, err := f.dir.replicaNames()
	for _, name := range names {
		err = errors.Join(err, f.dir.discard(name))
	}
	if err != nil {
		return err
	}
	return f.update(func(id *identity) {
		*id = identity{Format: directoryFormat, Node: peer.NewNodeID(), Former: old.Cluster}
	})
}

// greetFormerPeers finds the cluster that the node was removed from, even if all its founders have left it.
func (n *Node) greetFormerPeers() []greeting {
	former := n.identity.get().Former
	if former == "" {
		return nil
	}
	cards, _ := record.Load[[]peer.Card](n.dir.fs, n.dir.peers()) // the founders may do
	var addrs []string
	for _, card := range cards {
		addrs = append(addrs, card.PeerAddr)
	}
	return slices.DeleteFunc(n.greetAll(addrs, pollPatience), func(g greeting) bool { return g.err != nil || g.Cluster != former })
}
