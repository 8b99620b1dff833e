package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Fault is something that can be done to a node, and lasts until it is lifted.
type Fault struct {
	Name   string
	traits trait
	inject func(*Injection) error
}

type trait uint8

const (
	needsNamespaces trait = 1 << iota
	needsHooks
	needsBraid
	needsRunning // it means nothing to a node that is down or frozen
	destroysData // it takes durable data from the node
	strikesAll
)

func (f Fault) has(t trait) bool { return f.traits&t != 0 }

// Faults lists the named faults.
var Faults = []Fault{
	Kill, KillAll, Terminate, Pause,
	Partition, PartialPartition, OneWayPartition, FlappingPartition, SlowLinks, LostReplies,
	ClockJump, PowerLoss, PowerLossAll, TornWrites, CrashInIO,
	FailedSync, HungSync, SlowDisk, FullDisk,
	FlippedBit, MisdirectedWrite, TruncatedFile, MissingFile, WipedDisk,
	NewAddress, NewAddressAll,
	Grow, Shrink,
}

// Supports returns why a cluster cannot have a fault, or nil.
func (o Options) Supports(f Fault) error {
	switch {
	case f.has(needsNamespaces) && !o.Namespaces:
		return fmt.Errorf("the fault %s needs network namespaces, and so root", f.Name)
	case f.has(needsBraid) && o.Redis:
		return fmt.Errorf("the fault %s is for Braid only", f.Name)
	case f.has(needsHooks) && !o.hooked():
		return fmt.Errorf("the fault %s needs Braid built with its fault hooks", f.Name)
	}
	return nil
}

// ParseFaults looks faults up by name. "all" stands for all that the cluster supports.
func (o Options) ParseFaults(names []string) ([]Fault, error) {
	var faults []Fault
	for _, typed := range names {
		name := strings.ToLower(strings.TrimSpace(typed))
		i := slices.IndexFunc(Faults, func(f Fault) bool { return f.Name == name })
		switch {
		case name == "":
		case name == "all":
			faults = append(faults, slices.DeleteFunc(slices.Clone(Faults), func(f Fault) bool { return o.Supports(f) != nil })...)
		case i < 0:
			return nil, fmt.Errorf("no fault is called %q; there are: all, %s", typed, Names(Faults))
		default:
			if err := o.Supports(Faults[i]); err != nil {
				return nil, err
			}
			faults = append(faults, Faults[i])
		}
	}
	if len(faults) == 0 {
		return nil, errors.New("no fault is named")
	}
	return faults, nil
}

// NeedNamespaces reports whether any of the faults is one of the network.
func NeedNamespaces(faults []Fault) bool {
	return slices.ContainsFunc(faults, func(f Fault) bool { return f.has(needsNamespaces) })
}

// Names lists faults for a person to read.
func Names(faults []Fault) string {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}

// Injection is one use of a fault.
type Injection struct {
	Fault      Fault
	Nodes      []*Node       // one, or all
	Start, End time.Duration // End is zero until it is lifted
	Detail     string

	cluster *Cluster
	node    *Node
	random  *rand.Rand
	// lift takes the fault away, and must not wait for the node.
	lift func() error
	// struck is nil for a fault that cannot miss.
	struck func() bool
	// settle waits for what the fault must lead to, once no fault is in the way.
	settle func() error
}

// Struck reports whether the fault has had an effect: met a packet, a file or a file operation.
func (i *Injection) Struck() bool { return i.struck == nil || i.struck() }

// Inject applies a fault to a node. One that strikes all nodes, or given links, only names the node.
func (c *Cluster) Inject(f Fault, n *Node) (*Injection, error) {
	if err := c.options.Supports(f); err != nil {
		return nil, err
	}
	i := &Injection{
		Fault: f, Nodes: []*Node{n}, Start: c.now(),
		cluster: c, node: n, random: rand.New(rand.NewPCG(c.random.Uint64(), 0)),
	}
	if f.has(strikesAll) {
		i.Nodes = c.Nodes
	}
	c.injections = append(c.injections, i)
	if err := f.inject(i); err != nil {
		return nil, fmt.Errorf("%s on %s: %w", f.Name, n.Name, err)
	}
	c.logf("%s on %s %s", f.Name, i.node.Name, i.Detail)
	return i, nil
}

// Lift ends one fault, and starts its nodes if they are down and no other fault keeps them so.
func (c *Cluster) Lift(i *Injection) error {
	err := i.undo()
	for _, n := range i.Nodes {
		err = errors.Join(err, n.revive())
	}
	return err
}

func (i *Injection) undo() error {
	if i.End != 0 {
		return nil
	}
	i.End = i.cluster.now()
	i.cluster.logf("  end of %s on %s", i.Fault.Name, i.node.Name)
	if i.lift == nil {
		return nil
	}
	return i.lift()
}

// holdDown kills the nodes at once, and keeps them down until the fault is lifted.
func (i *Injection) holdDown() {
	killTogether(i.Nodes...)
	for _, n := range i.Nodes {
		n.holds++
	}
	i.lift = func() error {
		for _, n := range i.Nodes {
			n.holds--
		}
		return nil
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
