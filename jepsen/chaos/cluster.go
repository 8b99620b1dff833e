package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/network"
	"braid/jepsen/chaos/workload"
	"braid/jepsen/rig"
)

// DefaultPause keeps the workload near 800 operations a second.
const DefaultPause = 40 * time.Millisecond

// Options describes a cluster. The zero value is three Braid nodes with fault hooks, on loopback.
type Options struct {
	// Redis runs Redis Cluster instead: three masters with a replica each.
	Redis bool
	// Namespaces gives each node a network namespace, which the network faults need. It needs root.
	Namespaces bool
	// Release uses the binary without hooks, which rules out faults of the disk, clock and DNS.
	Release bool

	Nodes, Shards int
	Flags         []string // for every node

	Seed  uint64
	Pause time.Duration // of the workload's clients
	// HistoryDir keeps the history. By default it goes with the rig.
	HistoryDir string
	// Log receives a line for each fault and violation.
	Log io.Writer
}

func (o Options) hooked() bool { return !o.Redis && !o.Release }

// Cluster is a set of nodes, their network, and the record of what was done to them.
type Cluster struct {
	Nodes   []*Node
	Rig     *rig.Rig
	Network *network.Network
	// Client is the host of all clients and of DNS. Partitions leave it able to reach every node.
	Client *network.Host
	// DNS resolves each node's DNSName, by which the others join it.
	DNS *network.DNS

	options    Options
	system     system
	start      time.Time
	patience   time.Duration // for healing
	random     *rand.Rand
	addrs      atomic.Pointer[[]string]
	workload   *workload.Workload
	background sync.WaitGroup

	// Of a cluster that has grown or shrunk:
	resized bool
	retired []*Node

	injections []*Injection
	violations []check.Violation
	unhealed   bool
}

// system is what differs between Braid and Redis Cluster.
type system interface {
	// prepare returns the nodes, one for each address.
	prepare(c *Cluster, addresses []string) ([]*rig.Node, error)
	launch(n *Node) error
	// form is called once, after the first launch.
	form(c *Cluster) error
	healthy(n *Node) error
}

// New prepares a cluster without starting it. The caller closes it, and then the rig.
func New(r *rig.Rig, options Options) (*Cluster, error) {
	c := &Cluster{
		Rig: r, Network: network.Loopback(), options: options, system: braid{}, patience: rig.Patience,
		random: rand.New(rand.NewPCG(options.Seed, 0)),
	}
	count := cmp.Or(options.Nodes, 3)
	if options.Redis {
		c.system, count = redisCluster{}, 2*redisMasters
	}
	var err error
	if options.Namespaces {
		if c.Network, err = network.Private(); err != nil {
			return nil, err
		}
	}
	if err := c.prepare(count); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.start = time.Now()
	return c, nil
}

func (c *Cluster) prepare(count int) (err error) {
	if c.Client, err = c.Network.NewHost(); err != nil {
		return err
	}
	if c.DNS, err = c.Client.ServeDNS(); err != nil {
		return err
	}
	machines, addresses := make([]*network.Host, count), make([]string, count)
	for i := range count {
		if machines[i], err = c.Network.NewHost(); err != nil {
			return err
		}
		addresses[i] = machines[i].Address().String()
	}
	nodes, err := c.system.prepare(c, addresses)
	if err != nil {
		return err
	}
	for i, node := range nodes {
		if err := c.enlist(&Node{Node: node, Machine: machines[i], cluster: c, founder: true}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) enlist(n *Node) (err error) {
	c.Nodes = append(slices.Clip(c.Nodes), n)
	c.DNS.Set(n.DNSName(), n.Machine.Address())
	c.publishAddrs()
	if c.options.hooked() {
		n.hooks, err = newHooks(n)
	}
	return err
}

func (c *Cluster) publishAddrs() {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr(), n.ProxyAddr())
	}
	c.addrs.Store(&addrs)
}

// Start starts the nodes for the first time, and waits until they are healthy.
func (c *Cluster) Start() error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	if err := c.system.form(c); err != nil {
		return err
	}
	return c.AwaitHealth()
}

// Close stops the workload, the nodes and the network.
func (c *Cluster) Close() error {
	var err error
	for _, injection := range c.injections {
		err = errors.Join(err, injection.undo())
	}
	for _, n := range c.Nodes {
		n.Node.Kill()
	}
	if c.workload != nil {
		err = errors.Join(err, c.workload.Stop())
	}
	c.background.Wait()
	if c.DNS != nil {
		err = errors.Join(err, c.DNS.Close())
	}
	return errors.Join(err, c.Network.Close())
}

// StartWorkload starts the clients whose history Check checks.
func (c *Cluster) StartWorkload() {
	c.workload = workload.Start(workload.Config{
		Addrs: func() []string { return *c.addrs.Load() },
		Dial:  c.Client.Dial,
		Dir:   cmp.Or(c.options.HistoryDir, filepath.Join(c.Rig.Dir, "history")),
		Start: c.start, Seed: c.options.Seed, Pause: cmp.Or(c.options.Pause, DefaultPause), Redis: c.options.Redis,
	})
}

// Keys returns the streams that the workload is on now, one in each third of the slots.
func (c *Cluster) Keys() []string { return c.workload.Keys() }

// Others returns every node but one.
func (c *Cluster) Others(n *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Leader waits until a node accepts a write in the key's slot on its cluster port.
func (c *Cluster) Leader(key string) (leader *Node, err error) {
	err = rig.Eventually(rig.Patience, func() error {
		var refusals error
		for _, n := range c.Nodes {
			_, err := n.Call(time.Second, "DEL", sameSlot(key))
			if err == nil {
				leader = n
				return nil
			}
			refusals = errors.Join(refusals, fmt.Errorf("%s: %w", n.Name, err))
		}
		return refusals
	})
	return leader, err
}

// sameSlot returns an unused key in a key's slot.
func sameSlot(key string) string {
	if tagged := "{" + key + "}:probe"; rig.Slot(tagged) == rig.Slot(key) {
		return tagged
	}
	return key + ":probe" // it has a tag already
}

func (c *Cluster) now() time.Duration { return time.Since(c.start) }

func (c *Cluster) logf(format string, args ...any) {
	if c.options.Log != nil {
		_, _ = fmt.Fprintf(c.options.Log, "%s %8.3f  %s\n", time.Now().Format("15:04:05.000"), c.now().Seconds(), fmt.Sprintf(format, args...))
	}
}

func (c *Cluster) record(violations ...check.Violation) {
	for _, v := range violations {
		c.logf("VIOLATION %v", v)
	}
	c.violations = append(c.violations, violations...)
}

func (c *Cluster) violate(rule check.Rule, subject, detail string) {
	c.record(check.Violation{Rule: rule, Subject: subject, At: c.now(), Detail: detail, Cases: 1})
}
