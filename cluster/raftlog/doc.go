// Package raftlog keeps one Raft log on disk, and tells a write that a crash cut
// short from damage to what was acknowledged.
//
// # Files
//
// A segment (NUMBER.seg) is a header and a run of checksummed records. The header
// names the log, the segment, its first index and the segment before it. Every
// record repeats its segment's random salt, so what a reused file held before
// never passes for an entry. Cut segments wait as NUMBER.spare to be written
// over, because syncing blocks that exist is cheaper than growing a file.
//
// The manifest names the first index, the last segment, and the seal: the last
// index known to be synced. It fits in one sector and is rewritten in place.
//
// # Invariants
//
//   - A batch lies in one segment, and is synced before the next is written.
//   - A synced manifest is the commit point of adding a segment and of every cut.
//     Segments that it does not lead to are garbage.
//   - No record is overwritten while its segment is live. Appends after a restart
//     or a tail cut go to a new segment.
//   - The seal is written after a batch's sync and before StoreLogs returns. It is
//     itself synced within sealSyncDelay, off the write path, and by Close.
//   - After a failed write or sync, nothing more is written. Open writes and syncs
//     again whatever lies past the seal, since the kernel may be showing pages that
//     it failed to store.
//
// # Torn or damaged
//
// Open verifies every record. An invalid one is damage if the seal covers it, or
// if a later segment or a record of a later batch exists. Otherwise it ends the log.
//
// One case cannot be decided: power is lost before the seal is synced, and the same
// disk also loses or corrupts synced batches past the old seal, leaving no record
// of a later batch. That looks like a torn write and is cut as one. The death of
// the process alone opens no such window.
//
// The disk is assumed not to garble the bytes of a sector that a write left unchanged.
package raftlog
