package peer

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
)

const (
	idBytes = 20
	// MaxAddrBytes fits the longest DNS name, a final dot and a port.
	MaxAddrBytes = 253 + len(".:65535")
)

// NodeID names a node for as long as its data directory lasts.
type NodeID string

// ClusterID names a cluster. It is empty on a node that has not joined one.
type ClusterID string

// NewNodeID returns 40 random hex digits.
func NewNodeID() NodeID { return NodeID(randomID()) }

// NewClusterID returns 40 random hex digits.
func NewClusterID() ClusterID { return ClusterID(randomID()) }

func randomID() string {
	var id [idBytes]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}

// Card says where a node can be reached since its latest start.
type Card struct {
	Node       NodeID
	Started    int64  // the node's start counter: higher is newer
	PeerAddr   string // host:port; the host may be a name
	ClientHost string
	ClientPort int
}

// check keeps out text that could break the replies and logs that quote a card.
func (c Card) check() error {
	switch {
	case c.Node == "" || !isWord(string(c.Node), 2*idBytes):
		return fmt.Errorf("invalid node ID %q", c.Node)
	case !isWord(c.PeerAddr, MaxAddrBytes):
		return fmt.Errorf("invalid peer address %q", c.PeerAddr)
	case !isWord(c.ClientHost, MaxAddrBytes):
		return fmt.Errorf("invalid client host %q", c.ClientHost)
	case c.ClientPort < 0 || c.ClientPort > math.MaxUint16:
		return fmt.Errorf("invalid client port %d", c.ClientPort)
	}
	return nil
}

func isWord(s string, maxBytes int) bool {
	return len(s) <= maxBytes && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Service selects the handler that a connection is given to.
type Service uint8

// The numbers are part of the protocol.
const (
	Formation Service = iota // the only one open across clusters, or before there is one
	Raft
	Forward
	Control
	Gossip
)

func (s Service) String() string {
	names := [...]string{"formation", "raft", "forward", "control", "gossip"}
	if int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("service %d", uint8(s))
}
