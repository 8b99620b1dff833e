// Package gossip finds out where the cluster's nodes are, with memberlist
// running over the peer port.
//
// Its only effect is that the peer.Network learns cards. Who is alive, a member
// or a leader is decided elsewhere, so a cluster whose addresses are known works
// without it.
//
// memberlist knows only IP addresses, and refuses a known name at a new one. So
// every member advertises the same placeholder, and the transport routes by
// member name, which is the node ID. A move then shows as a change of metadata.
//
// Metadata is limited to 512 bytes, which two long host names exceed. It holds
// only the start counter and the peer address. Whole cards come from the
// handshake with that address, and with every exchange of state.
package gossip
