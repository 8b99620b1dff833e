package peer

import "errors"

// Why a dial failed. Match them with errors.Is.
var (
	// ErrGone means that the connection was refused or that another node
	// answered: the node is certainly not at that address.
	ErrGone = errors.New("the node is not at that address")
	// ErrOtherCluster comes with ErrGone.
	ErrOtherCluster = errors.New("node of another cluster")
	// ErrNoCluster means that one of the two nodes has no cluster ID yet.
	ErrNoCluster = errors.New("node has not joined a cluster yet")
	// ErrSecret means that the secrets differ, or that only one side has one.
	ErrSecret = errors.New("the cluster secrets do not match")
	// ErrVersion means that the two nodes speak different protocol versions.
	ErrVersion = errors.New("incompatible peer protocol version")
	// ErrNotPeer means that the far side does not speak this protocol at all.
	ErrNotPeer = errors.New("the other side does not speak Braid's peer protocol")
	// ErrNotServed means that the node has no handler for the service yet.
	ErrNotServed = errors.New("service is not running")
	// ErrUnknownNode means that there is no Card for the node.
	ErrUnknownNode = errors.New("no address is known for the node")
)

// ErrFrameTooLarge is returned for a frame over the limit of its service.
var ErrFrameTooLarge = errors.New("frame too large")
