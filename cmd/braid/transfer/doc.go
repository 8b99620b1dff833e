// Package transfer is the client's side of backup, restore and import. Keys travel
// as the pieces of package dump: a backup stores what the shards export, an import
// makes pieces from a Redis's replies, and one loader sends either to a cluster.
//
// # Invariants
//
//   - Memory depends on the largest single value, not on the size of a key or the number of keys.
//   - Nothing from a file is used before its checksum has been checked.
//   - Clients see a restore whole or not at all, and each imported key whole or not at all.
//   - No key is overwritten, and a source is only read.
package transfer
