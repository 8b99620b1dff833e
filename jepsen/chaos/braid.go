package chaos

import (
	"fmt"
	"strings"

	"braid/jepsen/rig"
)

type braid struct{}

func (braid) prepare(c *Cluster, addresses []string) ([]*rig.Node, error) {
	options := rig.Options{Nodes: len(addresses), Shards: c.options.Shards, Hosts: addresses, Flags: c.options.Flags}
	if c.options.hooked() {
		options.BuildTags = []string{"faults"}
	}
	prepared, err := c.Rig.NewCluster(options)
	if err != nil {
		return nil, err
	}
	if c.options.hooked() && len(addresses) > 1 {
		var founders []string
		for _, n := range prepared.Nodes {
			founders = append(founders, rig.HostPort(dnsName(n), n.PeerPort))
		}
		for _, n := range prepared.Nodes {
			n.Join = strings.Join(founders, ",")
		}
	}
	return prepared.Nodes, nil
}

func dnsName(n *rig.Node) string { return n.Name + ".chaos.test" }

func (braid) launch(n *Node) error { return n.Node.Start() }

func (braid) form(*Cluster) error { return nil }

func (braid) healthy(n *Node) error {
	status, err := n.Status()
	if err == nil && !status.Healthy {
		return fmt.Errorf("%s (%+v)", strings.Join(status.Problems, "; "), status.Shards)
	}
	return err
}
