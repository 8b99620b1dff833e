package chaos

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"braid/jepsen/chaos/network"
)

// Cut is the damage that drops every packet.
var Cut = network.Damage{Loss: 1}

// Faults of the network. All but LostReplies leave clients alone.
var (
	// Partition cuts the node off from all the others.
	Partition = Fault{"partition", needsNamespaces | needsRunning, func(i *Injection) error {
		return i.damage(Cut, Between(i.node, i.cluster.Others(i.node)...))
	}}
	// PartialPartition cuts the node off from one other.
	PartialPartition = Fault{"partial-partition", needsNamespaces | needsRunning, func(i *Injection) error {
		other := pick(i.random, i.cluster.Others(i.node)...)
		i.Detail = "from " + other.Name
		return i.damage(Cut, Between(i.node, other))
	}}
	// OneWayPartition drops what the node sends, or what it is sent, on some of its links.
	OneWayPartition = Fault{"one-way-partition", needsNamespaces | needsRunning, oneWay}
	// FlappingPartition is a Partition that comes and goes several times a second.
	FlappingPartition = Fault{"flapping-partition", needsNamespaces | needsRunning, flap}
	// SlowLinks delays, throttles or thins the node's traffic with the others.
	SlowLinks = Fault{"slow-links", needsNamespaces | needsRunning, func(i *Injection) error {
		damage := pick(i.random,
			network.Damage{Delay: 20 * time.Millisecond, Jitter: 60 * time.Millisecond},
			network.Damage{Delay: 300 * time.Millisecond, Jitter: 300 * time.Millisecond},
			network.Damage{BytesPerSecond: 30_000},
			network.Damage{Loss: 0.2},
		)
		i.Detail = fmt.Sprintf("%+v", damage)
		return i.damage(damage, Between(i.node, i.cluster.Others(i.node)...))
	}}
	// LostReplies drops what the node sends to clients.
	LostReplies = Fault{"lost-replies", needsNamespaces | needsRunning, func(i *Injection) error {
		return i.damage(Cut, []network.Link{{From: i.node.Machine, To: i.cluster.Client}})
	}}
)

// CutLinks does exact damage to exact links.
func CutLinks(damage network.Damage, links ...network.Link) Fault {
	return Fault{"links", needsNamespaces, func(i *Injection) error {
		i.Detail = fmt.Sprintf("%+v", damage)
		return i.damage(damage, links)
	}}
}

// Link is the direction from one node to another.
func Link(from, to *Node) network.Link { return network.Link{From: from.Machine, To: to.Machine} }

// Between lists both directions between a node and each of some others.
func Between(n *Node, others ...*Node) []network.Link {
	var links []network.Link
	for _, other := range others {
		links = append(links, Link(n, other), Link(other, n))
	}
	return links
}

func (i *Injection) damage(damage network.Damage, links []network.Link) error {
	fault, err := i.cluster.Network.Break(damage, links...)
	if err != nil {
		return err
	}
	i.struck = func() bool { return fault.Packets() > 0 }
	i.lift = func() error {
		fault.Heal()
		return nil
	}
	return nil
}

func oneWay(i *Injection) error {
	others := i.cluster.Others(i.node)
	if pick(i.random, true, false) {
		others = []*Node{pick(i.random, others...)}
	}
	outward := pick(i.random, true, false)
	var links []network.Link
	for _, other := range others {
		from, to := other, i.node
		if outward {
			from, to = to, from
		}
		links = append(links, Link(from, to))
		i.Detail += fmt.Sprintf("%s to %s ", from.Name, to.Name)
	}
	return i.damage(Cut, links)
}

func flap(i *Injection) error {
	links := Between(i.node, i.cluster.Others(i.node)...)
	period := pick(i.random, 50*time.Millisecond, 200*time.Millisecond, 600*time.Millisecond)
	i.Detail = fmt.Sprint("every ", period)
	lifted := make(chan struct{})
	rest := func() bool {
		select {
		case <-lifted:
			return false
		case <-time.After(period):
			return true
		}
	}
	var flapping sync.WaitGroup
	var packets atomic.Int64
	flapping.Go(func() {
		for more := true; more; more = rest() {
			fault, _ := i.cluster.Network.Break(Cut, links...) // fails only without namespaces
			rest()
			fault.Heal()
			packets.Add(fault.Packets())
		}
	})
	i.struck = func() bool { return packets.Load() > 0 }
	i.lift = func() error {
		close(lifted)
		flapping.Wait()
		return nil
	}
	return nil
}
