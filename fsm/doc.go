// Package fsm defines a shard's log entries, and applies them to the engine.
//
// What an entry does depends only on its bytes and on the entries before it.
// An entry holds the leader's clock and runs of commands, each run from one
// client. It counts only in the term that it was built for, so a proposal that
// has not appeared by the time a later term's entry does never will.
//
// An entry may instead split the shard (split.go).
package fsm
