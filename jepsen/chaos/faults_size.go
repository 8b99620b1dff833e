package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"braid/jepsen/rig"
)

// Only one node at a time loses data, which a cluster survives as long as it keeps three.
const minNodes, maxNodes = 3, 5

// Faults that change the cluster's size, within its bounds, and are not undone. Heal waits for their end.
var (
	// Grow starts a new node.
	Grow = Fault{"grow", needsBraid, grow}
	// Shrink removes the node. If a wiped founder would then find no other, it removes a later node instead.
	Shrink = Fault{"shrink", needsBraid, shrink}
)

func missed() bool { return false }

func grow(i *Injection) error {
	c, model := i.cluster, i.node
	if len(c.Nodes) >= maxNodes {
		i.struck = missed
		return nil
	}
	machine, err := c.Network.NewHost()
	if err != nil {
		return err
	}
	var tags []string
	if c.options.hooked() {
		tags = []string{"faults"}
	}
	node, err := c.Rig.NewNode(tags...)
	if err != nil {
		return err
	}
	node.Host, node.Join, node.Flags = machine.Address().String(), model.Join, slices.Clone(c.options.Flags)
	n := &Node{Node: node, Machine: machine, cluster: c}
	i.node, i.Nodes, c.resized = n, []*Node{n}, true
	if err := c.enlist(n); err != nil {
		return err
	}
	return n.Start()
}

func shrink(i *Injection) error {
	c, n := i.cluster, i.node
	staying := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.leaving })
	if len(staying) <= minNodes {
		i.struck = missed
		return nil
	}
	later := slices.DeleteFunc(slices.Clone(staying), func(n *Node) bool { return n.founder })
	if n.leaving || n.founder && len(staying)-len(later) <= 2 {
		n = pick(i.random, later...)
	}
	i.node, i.Nodes, n.leaving, c.resized = n, []*Node{n}, true, true
	_ = c.askRemoval(time.Second) // other faults may be in the way, and Heal asks again
	return nil
}

// askRemoval returns nil once the cluster has forgotten the nodes that are leaving.
func (c *Cluster) askRemoval(timeout time.Duration) error {
	command, asked := []string{"BRAID", "REMOVE"}, c.Nodes[0]
	for _, n := range c.Nodes {
		if n.leaving {
			command = append(command, n.Name)
		} else if n.Running() {
			asked = n
		}
	}
	if len(command) == 2 {
		return nil
	}
	answer, err := asked.Call(timeout, command...)
	var progress struct{ Unknown []string }
	if err == nil {
		err = json.Unmarshal([]byte(answer.Text), &progress)
	}
	if err == nil && len(progress.Unknown) < len(command)-2 {
		return fmt.Errorf("%v is not done: %s", command, answer.Text)
	}
	return err
}

// finishResizing waits until the cluster has just the nodes that stay, and nothing is left to move or split.
func (c *Cluster) finishResizing() error {
	if !c.resized {
		return nil
	}
	if err := c.await(func() error { return errors.Join(c.revive(), c.askRemoval(askTimeout)) }); err != nil {
		return err
	}
	// One that was restarted may be joining again as new, so they are stopped and then removed for good.
	for _, n := range c.Nodes {
		if n.leaving {
			n.Kill()
			n.holds++
		}
	}
	staying := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.leaving })
	err := c.await(func() error {
		if err := errors.Join(c.revive(), c.askRemoval(askTimeout)); err != nil {
			return err
		}
		for _, n := range staying {
			if err := settled(n, len(staying)); err != nil {
				return err
			}
		}
		return nil
	})
	c.retired = append(c.retired, slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.leaving })...)
	c.Nodes, c.resized = staying, false
	c.publishAddrs()
	return err
}

func settled(n *Node, nodes int) error {
	status, err := n.Status()
	unreachable := slices.ContainsFunc(status.Nodes, func(node rig.NodeStatus) bool { return !node.Reachable })
	if err == nil && (!status.Healthy || !status.Balanced || len(status.Nodes) != nodes || unreachable) {
		return fmt.Errorf("%s reports %+v", n.Name, status)
	}
	return err
}
