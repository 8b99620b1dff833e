package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"braid/cluster/gossip"
	"braid/cluster/group"
	"braid/engine"
	"braid/internal/wake"
	"braid/transport/peer"
)

// tickTime paces the work that no event announces.
const tickTime = 100 * time.Millisecond

var errClosed = errors.New("the node was closed")

// Node is one member of a cluster.
type Node struct {
	config   Config
	id       peer.NodeID
	log      *slog.Logger
	dir      directory
	lock     io.Closer
	clock    *clock
	identity *identityFile
	network  *peer.Network
	host     *group.Host
	memory   *engine.Memory

	ctx       context.Context
	fail      context.CancelCauseFunc
	running   sync.WaitGroup
	closeOnce func() error
	changed   chan struct{} // wakes the node's loop
	newCard   chan struct{}
	formed    chan struct{} // closed once there is a topology

	topology atomic.Pointer[Topology]
	reports  reports
	traffic  trafficHistory
	disk     diskGuard
	draining atomic.Bool
	ready    atomic.Bool
	// acknowledged means that since the start, some node has answered that still counted this one in.
	acknowledged atomic.Bool
	removed      atomic.Bool
	newestShard  atomic.Uint32 // that a split is known to have made

	admitting   sync.Mutex
	handingOver sync.Mutex
	bearing     sync.Mutex // held while a split, or anything else, makes a replica's files
	large       largeTurn

	mu       sync.Mutex
	replicas map[group.ID]*replica
	damaged  map[group.ID]bool
}

// Start opens the data directory, and goes on to find or found the cluster in the background.
func Start(config Config) (*Node, error) {
	config.Join = slices.Compact(slices.Sorted(slices.Values(config.Join)))
	n := &Node{
		config: config, log: config.Logger, dir: directory{config.FS, config.Dir}, clock: newClock(config.Clock, config.Slack),
		changed: make(chan struct{}, 1), newCard: make(chan struct{}, 1), formed: make(chan struct{}),
		replicas: map[group.ID]*replica{}, damaged: map[group.ID]bool{}, large: make(largeTurn, 1),
	}
	n.ctx, n.fail = context.WithCancelCause(context.Background())
	n.closeOnce = sync.OnceValue(n.close)
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.running.Go(func() {
		if err := n.run(); err != nil {
			n.fail(err)
		}
	})
	return n, nil
}

func (n *Node) open() (err error) {
	if n.lock, err = n.dir.lock(); err != nil {
		return err
	}
	if n.identity, err = openIdentity(n.dir); err != nil {
		return err
	}
	if n.identity.lost == nil {
		if err := n.identity.update(func(id *identity) { id.Started++ }); err != nil {
			return err
		}
	}
	id := n.identity.get()
	n.id = id.Node
	n.network, err = peer.New(peer.Config{
		Listener: n.config.PeerListener, Bind: n.config.Bind, Secret: n.config.Secret, Logger: n.log,
		Self: peer.Card{
			Node: id.Node, Started: id.Started,
			PeerAddr: n.config.PeerAddr, ClientHost: n.config.ClientHost, ClientPort: n.config.ClientPort,
		},
		OnCard: func(peer.Card) { wake.Poke(n.newCard); wake.Poke(n.changed) },
	})
	if err != nil {
		return err
	}
	n.network.SetCluster(id.Cluster)
	n.network.Handle(peer.Formation, n.serveGreeting)
	n.recallPeers()
	if id.Cluster == "" {
		return nil
	}
	return n.checkCluster()
}

func (n *Node) run() error {
	if err := n.form(); err != nil {
		return err
	}
	id := n.identity.get()
	n.memory = engine.NewMemory(n.config.EngineBytes, id.Layout.plannedLoad(n.id))
	if err := n.createFirstReplicas(); err != nil {
		return err
	}
	n.host = group.NewHost(n.network, n.log)
	n.network.SetCluster(id.Cluster)
	n.network.Handle(peer.Control, n.serveControl)
	n.network.Handle(peer.Forward, n.serveForwarded)
	card, _ := n.network.Card(n.id)
	discovery, err := gossip.Start(gossip.Config{
		Network: n.network, Self: card, Cluster: id.Cluster, Secret: n.config.Secret, Seeds: n.config.Join, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.log.Info("in the cluster", "cluster", id.Cluster, "node", n.id)
	n.refreshTopology()
	close(n.formed)
	n.running.Go(n.rememberPeers)
	n.running.Go(n.guardDisk)
	n.running.Go(n.awaitOwnCluster)
	n.running.Go(n.keepName)
	n.running.Go(n.planInBackground)
	return errors.Join(n.loop(), discovery.Close())
}

// loop keeps the node in step with the layout, its replicas and its peers.
func (n *Node) loop() error {
	kept, polled := map[group.ID]bool{}, map[peer.NodeID]bool{n.id: true}
	for {
		n.noticeSplit()
		l := n.layout()
		if err := n.checkMembership(l); err != nil {
			return err
		}
		n.memory.Divide(l.plannedLoad(n.id))
		for _, node := range l.Nodes {
			if !polled[node.ID] {
				polled[node.ID] = true
				n.running.Go(func() { n.pollWhileMember(node.ID) })
			}
		}
		for _, p := range l.Groups {
			if !kept[p.ID] {
				kept[p.ID] = true
				n.running.Go(func() { n.keepReplica(p.ID) })
			}
		}
		n.refreshTopology()
		for _, r := range n.localReplicas() {
			n.tend(r, l.placementOf(r.id))
		}
		if !wake.Await(n.ctx, n.changed, wake.UntilBeat(tickTime)) {
			return nil
		}
	}
}

func (n *Node) replica(id group.ID) *replica {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.replicas[id]
}

func (n *Node) localReplicas() []*replica {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.replicas))
}

// Done is closed when the node has failed or has been closed.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node failed, or is nil. A node that has failed must not go on running.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close stops the node. Drain first, to spare the cluster an election.
func (n *Node) Close() error { return n.closeOnce() }

func (n *Node) close() error {
	n.fail(errClosed)
	n.running.Wait()
	var err error
	if n.host != nil {
		n.host.Close()
	}
	if n.network != nil {
		err = n.network.Close()
	} else {
		err = n.config.PeerListener.Close()
	}
	if n.memory != nil {
		n.memory.Close()
	}
	if n.lock != nil {
		err = errors.Join(err, n.lock.Close())
	}
	return err
}

// Snapshot has every local replica make its state durable and cut its log.
func (n *Node) Snapshot() (err error) {
	for _, r := range n.localReplicas() {
		err = errors.Join(err, r.group.Snapshot())
	}
	return err
}

// AppliedIndexes tells how far each local shard replica has come.
func (n *Node) AppliedIndexes() map[ShardID]uint64 {
	indexes := map[ShardID]uint64{}
	for _, r := range n.localReplicas() {
		if r.shard != nil {
			indexes[r.id] = r.shard.store.AppliedIndex()
		}
	}
	return indexes
}
