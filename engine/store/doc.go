// Package store is the ordered map under one engine: a Pebble database with a
// buffer of pending changes in front of it.
//
// Pebble's own write-ahead log is off, because the Raft log plays that part.
// Pebble may flush after any batch, so a batch must never hold half of a log
// entry. Changes therefore wait in the buffer, where reads and snapshots see
// them, until the engine calls Commit between two entries. The rare entry that
// outgrows memory goes through CommitPart, behind a checkpoint to fall back on.
// Keys that are new may go ahead of the rest, through CommitEarly, because a
// crash can be made good by deleting them.
//
// The first failure, in the foreground or in one of Pebble's goroutines, is
// final: every later call returns it.
//
// The caller serializes the changes, the commits, Snapshot and
// reads through Store.Reader. All else may run beside those.
package store
