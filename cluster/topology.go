package cluster

import (
	"sort"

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
	Replicas  int // voters
}

// ShardOf returns the shard that owns slot.
func (t *Topology) ShardOf(slot slots.Slot) *ShardInfo {
	return &t.Shards[sort.Search(len(t.Shards), func(i int) bool { return t.Shards[i].Slots.Last >= slot })]
}
