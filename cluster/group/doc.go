// Package group runs one replica of one Raft group, on hashicorp/raft.
//
// The library elects, replicates and commits. Around it:
//
//   - Raft sees an outline of the log, without the commands' bytes (journal.go).
//     Those are fetched as they are sent or applied, so its queues, which count
//     entries, hold no data, and a failed read cannot make it panic.
//   - Heartbeats and read confirmations are answered outside its loop, which
//     waits for the disk (inbound.go, confirm.go).
//   - The leader sends new entries while it syncs them itself (early.go).
//   - Followers that agree that their leader is lost elect the one with the best
//     log at once (watch.go). Raft's own timers are the backstop.
//   - A snapshot is a record that the machine has synced (snapshot.go). A
//     checkpoint is made only for a follower that the log cannot reach, and is
//     installed between two instances of Raft (checkpoint.go, install.go).
//
// # Files
//
//	votes.db      bbolt: the term and the vote, and the log of a Small group
//	snapshot      the snapshot record
//	log/          the log of any other group
//	incoming/     a checkpoint being received or installed
//	outgoing/     checkpoints being sent
//
// # Invariants
//
//   - Nothing leaves a replica after a write has failed or damage was found.
//   - A connection belongs to one group and one pair of incarnations.
//   - The log is cut only behind what the machine has synced.
//   - An install never discards an entry that could be committed.
package group
