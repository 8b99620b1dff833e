package cluster

import (
	"context"
	"slices"
	"sort"
	"time"

	"braid/cluster/group"
	"braid/slots"
	"braid/transport/peer"
)

// ShardID names a shard and its Raft group. The first shard is 1.
type ShardID = group.ID

// Topology is one node's view of the cluster at one moment. It is never modified.
type Topology struct {
	Self   NodeInfo
	Nodes  []NodeInfo  // by name
	Shards []ShardInfo // by slot, with no holes

	byID map[ShardID]*ShardInfo
}

// NodeInfo tells a client where a node is.
type NodeInfo struct {
	ID   peer.NodeID
	Name string
	Host string
	Port int // the cluster port
}

// ShardInfo says who serves a range of slots.
type ShardInfo struct {
	ID    ShardID
	Slots slots.Range
	// Leader is always set, since clients refuse a map with holes: during an
	// election it is a node that will hold commands or redirect them.
	Leader    NodeInfo
	HasLeader bool
	Term      uint64
	Replicas  int

	route *route
}

// Shard returns the shard with an ID that t has.
func (t *Topology) Shard(id ShardID) *ShardInfo { return t.byID[id] }

// ShardOf returns the shard that owns slot.
func (t *Topology) ShardOf(slot slots.Slot) *ShardInfo {
	return &t.Shards[sort.Search(len(t.Shards), func(i int) bool { return t.Shards[i].Slots.Last >= slot })]
}

// Topology returns the node's view of the cluster, or nil before it is in one.
func (n *Node) Topology() *Topology { return n.topology.Load() }

// AwaitTopology is Topology, after waiting a moment for a cluster that is forming.
func (n *Node) AwaitTopology(ctx context.Context) (*Topology, error) {
	if t := n.Topology(); t != nil {
		return t, nil
	}
	select {
	case <-n.formed:
		return n.Topology(), nil
	case <-ctx.Done():
	case <-time.After(holdTime):
	}
	return nil, ErrUnavailable
}

// leaderOf returns the node that leads a group, or none. The local replica's word
// counts, unless another has seen a later term or has known better for a while.
func (n *Node) leaderOf(id group.ID) (leader peer.NodeID, term uint64) {
	var leaderless time.Time
	if r := n.replica(id); r != nil {
		state := r.group.State()
		leader, term = state.Leader.Node, state.Term
		if leader == n.id && !state.Leading {
			leader = ""
		}
		// A replica is not told that it has been removed: it only stops hearing from the leader.
		if since := r.lastLed.Load(); since != nil && n.layout().placementOf(id).Departing != n.id {
			leaderless = *since
		}
	}
	for _, said := range n.reports.current() {
		state := said.Replicas[id].State
		if state.Leader.Node == "" || state.Leader.Node == n.id {
			continue
		}
		if state.Term > term || state.Term == term && leader == "" && said.asked.Sub(leaderless) > holdTime {
			leader, term = state.Leader.Node, state.Term
		}
	}
	return leader, term
}

// refreshTopology publishes a new Topology if anything has changed. Only the node's loop calls it.
func (n *Node) refreshTopology() {
	l, old := n.layout(), n.Topology()
	if old == nil {
		old = &Topology{}
	}
	t := &Topology{byID: map[ShardID]*ShardInfo{}, Shards: make([]ShardInfo, len(l.shards()))}
	nodes := map[peer.NodeID]NodeInfo{}
	for _, node := range l.Nodes {
		if card, known := n.network.Card(node.ID); known {
			nodes[node.ID] = NodeInfo{node.ID, node.Name, card.ClientHost, card.ClientPort}
			t.Nodes = append(t.Nodes, nodes[node.ID])
		}
	}
	var isMember bool
	if t.Self, isMember = nodes[n.id]; !isMember {
		t.Self = NodeInfo{n.id, n.config.Name, n.config.ClientHost, n.config.ClientPort}
	}
	var ended []*route
	for i, p := range l.shards() {
		s := &t.Shards[i]
		*s = ShardInfo{ID: p.ID, Slots: p.Slots, Replicas: len(p.Nodes), route: &route{}}
		s.route.leader, s.Term = n.leaderOf(p.ID)
		if s.Leader, s.HasLeader = nodes[s.route.leader]; !s.HasLeader {
			s.Leader, s.route.leader = t.Self, ""
		}
		if r := n.replica(p.ID); r != nil {
			s.route.local = r.shard
		}
		s.route.term, t.byID[p.ID] = s.Term, s
		if before := old.byID[p.ID]; before != nil {
			if was := before.route; was.leader == s.route.leader && was.term == s.Term {
				// What has been forwarded goes on waiting when the local replica comes or goes.
				if s.route.ctx, s.route.end = was.ctx, was.end; was.local == s.route.local {
					s.route = was
				}
				continue
			}
			ended = append(ended, before.route)
		}
		s.route.ctx, s.route.end = context.WithCancel(n.ctx)
	}
	if !slices.Equal(t.Nodes, old.Nodes) || !slices.Equal(t.Shards, old.Shards) {
		n.topology.Store(t)
	}
	for _, r := range ended {
		r.end()
	}
}
