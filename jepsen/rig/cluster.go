package rig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Options describes a cluster. The zero value is three nodes with the default number of shards.
type Options struct {
	Nodes     int
	Shards    int
	BuildTags []string
	// Hosts holds each node's address, if not 127.0.0.1.
	Hosts []string
	// Password, Flags and Env are copied to every node.
	Password string
	Flags    []string
	Env      []string
}

// Cluster is a set of nodes that found one cluster.
type Cluster struct {
	Nodes []*Node
}

// NewCluster prepares the nodes and does not start them, so that each can be adjusted first.
func (r *Rig) NewCluster(options Options) (*Cluster, error) {
	if options.Nodes == 0 {
		options.Nodes = 3
	}
	c := &Cluster{}
	for i := range options.Nodes {
		node, err := r.NewNode(options.BuildTags...)
		if err != nil {
			return nil, err
		}
		if options.Hosts != nil {
			node.Host = options.Hosts[i]
		}
		node.Password, node.Flags, node.Env = options.Password, slices.Clone(options.Flags), slices.Clone(options.Env)
		if options.Shards != 0 {
			node.Flags = append(node.Flags, "--shards", strconv.Itoa(options.Shards))
		}
		c.Nodes = append(c.Nodes, node)
	}
	if len(c.Nodes) > 1 {
		founders := strings.Join(c.collect((*Node).PeerAddr), ",")
		for _, node := range c.Nodes {
			node.Join = founders
		}
	}
	return c, nil
}

// StartCluster returns a running cluster that is healthy and has spread its leaders.
func (r *Rig) StartCluster(options Options) (*Cluster, error) {
	c, err := r.NewCluster(options)
	if err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		return nil, err
	}
	return c, c.WaitBalanced()
}

// Start launches every node that is not running.
func (c *Cluster) Start() error {
	for _, node := range c.Nodes {
		if !node.Running() {
			if err := node.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Kill kills all the nodes at once.
func (c *Cluster) Kill() {
	processes := make([]*Process, len(c.Nodes))
	for i, node := range c.Nodes {
		processes[i] = node.Process
	}
	killTogether(processes)
}

// Addrs lists the cluster ports.
func (c *Cluster) Addrs() []string { return c.collect((*Node).Addr) }

// ProxyAddrs lists the proxy ports.
func (c *Cluster) ProxyAddrs() []string { return c.collect((*Node).ProxyAddr) }

func (c *Cluster) collect(addr func(*Node) string) []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = addr(node)
	}
	return addrs
}

// Node returns the node with a name, or nil.
func (c *Cluster) Node(name string) *Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Others returns every node but one.
func (c *Cluster) Others(node *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == node })
}

// Status is the view of the first running node that answers.
func (c *Cluster) Status() (Status, error) {
	err := errors.New("no node is running")
	for _, node := range c.Nodes {
		if node.Running() {
			var status Status
			if status, err = node.Status(); err == nil {
				return status, nil
			}
		}
	}
	return Status{}, err
}

// WaitHealthy waits until every node calls the cluster healthy. It fails at once if one has exited.
func (c *Cluster) WaitHealthy() error {
	return c.waitAll(func(s Status) bool { return s.Healthy })
}

// WaitBalanced is WaitHealthy, and also waits until no leadership is about to move.
func (c *Cluster) WaitBalanced() error {
	return c.waitAll(func(s Status) bool { return s.Healthy && s.Balanced })
}

func (c *Cluster) waitAll(good func(Status) bool) error {
	return Eventually(Patience, func() error {
		for _, node := range c.Nodes {
			if err := node.Alive(); err != nil {
				return err
			}
		}
		for _, node := range c.Nodes {
			status, err := node.Status()
			if err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
			if !good(status) {
				return fmt.Errorf("%s reports %+v", node.Name, status)
			}
		}
		return nil
	})
}

// Leader waits until a running node leads the key's shard, by that node's own account.
func (c *Cluster) Leader(key string) (*Node, error) {
	var leader *Node
	err := Eventually(Patience, func() error {
		status, err := c.Status()
		if err != nil {
			return err
		}
		leader = c.Node(status.ShardOf(key).Leader)
		if leader == nil || !leader.Running() {
			return fmt.Errorf("no running node leads the shard of %q", key)
		}
		if status, err = leader.Status(); err == nil && status.ShardOf(key).Leader != leader.Name {
			return fmt.Errorf("%s does not say that it leads the shard of %q", leader.Name, key)
		}
		return err
	})
	return leader, err
}

// Verify returns an error unless every replica of every shard gives the same digest as its peers.
func (c *Cluster) Verify() error {
	verification, err := c.Nodes[0].Verify()
	if err == nil && !verification.Equal {
		return fmt.Errorf("replicas differ or did not answer: %+v", verification)
	}
	return err
}
