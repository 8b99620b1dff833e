package rig

import "strings"

// Status is the reply to BRAID STATUS.
type Status struct {
	Cluster  string        `json:"cluster"`
	Healthy  bool          `json:"healthy"`
	Balanced bool          `json:"balanced"`
	Problems []string      `json:"problems"`
	Nodes    []NodeStatus  `json:"nodes"`
	Shards   []ShardStatus `json:"shards"`
}

// NodeStatus describes a node.
type NodeStatus struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Addr          string `json:"addr"`
	Reachable     bool   `json:"reachable"`
	DiskUsedBytes int64  `json:"disk_used_bytes"`
	DiskFreeBytes int64  `json:"disk_free_bytes"`
	DiskFull      bool   `json:"disk_full"`
}

// ShardStatus describes a shard. Leader is a node's name, or empty.
type ShardStatus struct {
	ID    int `json:"id"`
	Slots struct {
		First int `json:"first"`
		Last  int `json:"last"`
	} `json:"slots"`
	Leader   string          `json:"leader"`
	Term     uint64          `json:"term"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus describes one replica of a shard.
type ReplicaStatus struct {
	Node         string `json:"node"`
	Incarnation  uint64 `json:"incarnation"`
	Voter        bool   `json:"voter"`
	CaughtUp     bool   `json:"caught_up"`
	Lag          uint64 `json:"lag"`
	AppliedIndex uint64 `json:"applied_index"`
	Installs     uint64 `json:"installs"`
	DiskBytes    int64  `json:"disk_bytes"`
}

// Verification is the reply to BRAID VERIFY.
type Verification struct {
	Equal  bool           `json:"equal"`
	Shards []ShardDigests `json:"shards"`
}

// ShardDigests holds the digests of one shard's replicas at one log index.
type ShardDigests struct {
	ID       int             `json:"id"`
	Index    uint64          `json:"index"`
	Error    string          `json:"error"`
	Replicas []ReplicaDigest `json:"replicas"`
}

// ReplicaDigest is one replica's digest, or why there is none.
type ReplicaDigest struct {
	Node   string `json:"node"`
	Digest string `json:"digest"`
	Error  string `json:"error"`
}

// ShardOf returns the shard that owns a key, or the zero value if none does.
func (s Status) ShardOf(key string) ShardStatus {
	slot := Slot(key)
	for _, shard := range s.Shards {
		if shard.Slots.First <= slot && slot <= shard.Slots.Last {
			return shard
		}
	}
	return ShardStatus{}
}

// Slot is Redis Cluster's hash of a key, worked out apart from the server's so that it can check it.
func Slot(key string) int {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc) % Slots
}
