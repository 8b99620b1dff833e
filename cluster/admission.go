package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"braid/internal/wake"
	"braid/transport/peer"
)

// admission is the answer to a node that asks for a name in the cluster.
type admission struct {
	Layout  *layout // set if the node is in
	Reason  string
	Refused bool // asking again will not help
}

// requestAdmission passes the question to the metadata group's leader.
func (n *Node) requestAdmission(node namedNode) *admission {
	ctx, cancel := context.WithTimeout(n.ctx, greetTime)
	defer cancel()
	leader, _ := n.leaderOf(metaGroup)
	if leader == "" {
		return &admission{Reason: "the metadata group has no leader"}
	}
	answer, err := n.control(ctx, leader, controlRequest{Admit: &node})
	if err != nil || answer.Admission == nil {
		return &admission{Reason: fmt.Sprintf("the metadata group's leader did not answer: %v", err)}
	}
	return answer.Admission
}

// admit gives node its name, replacing a node of that name if it cannot be reached.
func (n *Node) admit(node namedNode) *admission {
	n.admitting.Lock()
	defer n.admitting.Unlock()
	l := n.agreedLayout()
	holder := l.idOf(node.Name)
	switch {
	case holder == node.ID:
		return &admission{Layout: l}
	case slices.Contains(l.Removed, node.ID):
		return &admission{Refused: true, Reason: "this node has been removed"}
	case holder != "" && (l.nameOf(node.ID) != "" || n.isReachable(holder)):
		return &admission{Refused: true, Reason: fmt.Sprintf("the cluster already has a node named %q: give this one its own --name", node.Name)}
	}
	if err := n.changeLayout(l.with(node)); err != nil {
		return &admission{Reason: err.Error()}
	}
	if l = n.agreedLayout(); l.idOf(node.Name) != node.ID {
		return &admission{Reason: errOvertaken.Error()}
	}
	n.log.Info("admitted a node", "name", node.Name, "node", node.ID, "replaces", holder)
	return &admission{Layout: l}
}

func (n *Node) isReachable(node peer.NodeID) bool {
	return node == n.id || n.poll(n.ctx, node, false) != nil
}

// keepName has the cluster follow a change of --name.
func (n *Node) keepName() {
	for n.layout().nameOf(n.id) != n.config.Name && wake.Sleep(n.ctx, time.Second) {
		a := n.requestAdmission(namedNode{n.id, n.config.Name})
		if a.Refused {
			n.log.Warn("keeping the earlier name", "name", n.layout().nameOf(n.id), "reason", a.Reason)
			return
		}
		n.learnLayout(a.Layout)
	}
}
