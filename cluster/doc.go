// Package cluster is one node of a Braid cluster.
//
// A node finds or founds its cluster (formation.go), and then keeps a replica of
// each Raft group that the layout places on it (replica.go). Group 0 holds the
// layout; the others are shards. Nodes poll each other for reports (reports.go),
// from which each group's leader repairs its membership (steward.go) and hands
// over leadership (handover.go). Reports are hints: only Raft decides anything.
//
// The leader of group 0 plans moves and splits (plan.go), one at a time, as nodes
// join or are removed (removal.go). The groups carry them out (steward.go, split.go).
//
// A client's commands arrive as a Request. It is routed (routing.go) or forwarded
// (forward.go) to the shard's leader, which answers reads behind a quorum round
// (barrier.go) and gathers writes into log entries (writes.go).
//
// Invariants:
//
//   - A write is answered only after its entry has committed and it has been applied here.
//   - A request is refused, or tried again, only if it can never take effect.
//   - A shard serves a request only if it has the range that the request was routed by.
//   - A replica's files are deleted only after its group has committed members without it.
//   - The node's own loop never waits for a disk or a peer.
package cluster
