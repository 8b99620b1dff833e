package cluster

import (
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// MaxShards is the most shards that a new cluster may have.
const MaxShards = 64

// Config describes a node.
type Config struct {
	Dir  string
	Name string
	// Join lists the founders' peer addresses. Empty makes a cluster of one.
	Join []string
	// Shards counts only if this node founds the cluster.
	Shards int

	PeerListener net.Listener // the node closes it
	Bind         netip.Addr
	PeerAddr     string // what peers dial
	ClientHost   string // what clients are told
	ClientPort   int
	Secret       string

	// EngineBytes is the memory for the caches of all the node's replicas.
	EngineBytes int64
	// CheckInterval is the least time between two checks of digests and checksums.
	CheckInterval time.Duration
	// HoldTime is how long a command waits for its shard to have a leader. 0 is the usual time.
	HoldTime time.Duration
	// Slack is how much longer than usual a node waits to hear from the others.
	Slack time.Duration

	FS     vfs.FS
	Clock  func() time.Time
	Logger *slog.Logger
}
