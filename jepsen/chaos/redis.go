package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"braid/jepsen/rig"
)

const (
	redisMasters = 3
	slotCount    = 16384
)

// redisCluster is set up to fail over quickly, and to be as durable as Redis usually is.
type redisCluster struct{}

func (redisCluster) prepare(c *Cluster, addresses []string) ([]*rig.Node, error) {
	var nodes []*rig.Node
	for _, address := range addresses {
		ports, err := c.Rig.Ports(2)
		if err != nil {
			return nil, err
		}
		name := c.Rig.NextName("redis")
		n := &rig.Node{
			Name: name, Dir: filepath.Join(c.Rig.Dir, name), Host: address, Flags: c.options.Flags,
			Port: ports[0], ProxyPort: ports[0], PeerPort: ports[1],
		}
		if err := os.Mkdir(n.Dir, 0o700); err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (redisCluster) launch(n *Node) error {
	process, err := n.cluster.Rig.Start(n.Name, nil, append([]string{
		"redis-server", "--dir", n.Dir, "--bind", n.Host, "--bind-source-addr", n.Host, "--protected-mode", "no",
		"--port", strconv.Itoa(n.Port), "--cluster-port", strconv.Itoa(n.PeerPort), "--cluster-announce-ip", n.Host,
		"--cluster-enabled", "yes", "--cluster-node-timeout", "1000", "--cluster-replica-validity-factor", "0",
		"--appendonly", "yes", "--appendfsync", "everysec", "--save", "", "--repl-diskless-sync-delay", "0",
	}, n.Flags...)...)
	if err == nil {
		n.Process = process
	}
	return err
}

func (redisCluster) form(c *Cluster) error {
	insist := func(n *Node, args ...string) (reply rig.Reply, err error) {
		err = rig.Eventually(rig.Patience, func() error {
			if err := n.Alive(); err != nil {
				return err
			}
			reply, err = n.Call(askTimeout, args...)
			return err
		})
		return reply, err
	}
	for i, n := range c.Nodes {
		if _, err := insist(n, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)); err != nil {
			return err
		}
	}
	for i, n := range c.Nodes {
		for _, other := range c.Nodes[:i] {
			if _, err := insist(n, "CLUSTER", "MEET", other.Host, strconv.Itoa(other.Port), strconv.Itoa(other.PeerPort)); err != nil {
				return err
			}
		}
	}
	for i, master := range c.Nodes[:redisMasters] {
		first, last := i*slotCount/redisMasters, (i+1)*slotCount/redisMasters-1
		if _, err := insist(master, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return err
		}
		id, err := insist(master, "CLUSTER", "MYID")
		if err != nil {
			return err
		}
		if _, err := insist(c.Nodes[redisMasters+i], "CLUSTER", "REPLICATE", id.Text); err != nil {
			return err
		}
	}
	return nil
}

func (redisCluster) healthy(n *Node) error {
	var view string
	for _, command := range [][]string{{"CLUSTER", "INFO"}, {"CLUSTER", "NODES"}, {"INFO", "replication"}} {
		reply, err := n.Call(askTimeout, command...)
		if err != nil {
			return err
		}
		view += reply.Text
	}
	settled := strings.Contains(view, "cluster_state:ok") && !strings.Contains(view, ",fail")
	paired := strings.Count(view, "slave ") == redisMasters &&
		(strings.Contains(view, "master_link_status:up") || strings.Contains(view, "state=online"))
	if !settled || !paired {
		return fmt.Errorf("its view is:\n%s", view)
	}
	return nil
}
