// Package resp serves Redis's protocol on a node's two client ports. The cluster
// port answers MOVED for a shard that another node leads; the proxy port forwards,
// and looks like one Redis.
//
// One goroutine serves a connection. It parses all that has arrived into a batch
// with one request for each shard, runs them, and writes the replies in order.
// Two more goroutines exist only while needed: one writes what the socket would
// not take at once, and one reads while the first is waiting.
//
// # Invariants
//
//   - A connection's commands for a shard take effect in the order sent. On the proxy
//     port that holds across shards too, except within a run of commands of one name.
//   - Once a command is refused or its outcome is unknown, those already sent behind
//     it are refused (see fence).
//   - MOVED, CLUSTERDOWN, OOM and "ERR not applied" mean that nothing was changed.
//   - Replies have no gaps: when one cannot be completed, the connection closes.
//   - Beyond a few KiB, a connection's memory is charged to a shared budget. It waits
//     for that memory, and a client that sits on it while others wait is closed.
package resp

//go:generate go run ./reference ../../docs/commands.md
