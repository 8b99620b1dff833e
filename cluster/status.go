package cluster

import (
	"braid/slots"
	"braid/transport/peer"
)

// Status describes the whole cluster, as `braid status --json` prints it.
type Status struct {
	Cluster peer.ClusterID `json:"cluster"`
	// Healthy means that every shard has a leader, and all its replicas are voters and caught up.
	Healthy bool `json:"healthy"`
	// Balanced means that no split, move of a replica or handover is under way or called for.
	Balanced bool          `json:"balanced"`
	Problems []string      `json:"problems"`
	Nodes    []NodeStatus  `json:"nodes"`
	Shards   []ShardStatus `json:"shards"`
}

// NodeStatus describes a node. The disk figures are zero if it is not reachable.
type NodeStatus struct {
	ID            peer.NodeID `json:"id"`
	Name          string      `json:"name"`
	Addr          string      `json:"addr"` // of the cluster port
	Reachable     bool        `json:"reachable"`
	Leaving       bool        `json:"leaving"` // it is being removed
	DiskUsedBytes int64       `json:"disk_used_bytes"`
	DiskFreeBytes int64       `json:"disk_free_bytes"`
	DiskFull      bool        `json:"disk_full"`
}

// ShardStatus describes a shard.
type ShardStatus struct {
	ID       ShardID         `json:"id"`
	Slots    slots.Range     `json:"slots"`
	Leader   string          `json:"leader"` // a node's name, or empty
	Term     uint64          `json:"term"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus describes one replica of a shard.
type ReplicaStatus struct {
	Node         string `json:"node"` // its name
	Incarnation  uint64 `json:"incarnation"`
	Voter        bool   `json:"voter"`
	CaughtUp     bool   `json:"caught_up"`
	Lag          uint64 `json:"lag"` // log entries behind the leader
	AppliedIndex uint64 `json:"applied_index"`
	Installs     uint64 `json:"installs"` // snapshots installed since its node started
	DiskBytes    int64  `json:"disk_bytes"`
}

// Verification compares the replicas of every shard, as `braid verify --json` prints it.
type Verification struct {
	// Equal means that every replica of every shard gave a digest, and that they agree.
	Equal  bool           `json:"equal"`
	Shards []ShardDigests `json:"shards"`
}

// ShardDigests holds the digests of one shard's replicas at one log index.
type ShardDigests struct {
	ID       ShardID         `json:"id"`
	Index    uint64          `json:"index"`
	Error    string          `json:"error,omitempty"`
	Replicas []ReplicaDigest `json:"replicas"`
}

// ReplicaDigest is one replica's digest in hex, or why there is none.
type ReplicaDigest struct {
	Node   string `json:"node"`
	Digest string `json:"digest,omitempty"`
	Error  string `json:"error,omitempty"`
}
