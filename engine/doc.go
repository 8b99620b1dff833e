// Package engine gives commands their meaning and stores their data. It knows
// no Raft and no network, and time is an argument: the same commands at the same
// times give the same replies and the same digest, whatever the cache holds and
// whenever it was written back.
//
// # Layers
//
// A handler works on objects in a write-back cache. Dirty items are saved to the
// store (package store), which shows them to readers at once, and passes them to
// Pebble between two log entries in one batch with the applied index. layout.go
// describes the keys. While many items are dirty, sealed chunks go ahead of that
// batch (store.CommitEarly), and when the cache fills, streams are packed (packing.go).
//
// # Commands
//
// A handler is a func(*call) error listed in a table of Command. Before it runs,
// its arity is checked, its keys are known to be owned and its expired keys are
// gone. It writes one reply to c.w, or returns an error, which replaces whatever
// it wrote: a replyError for the client, errNeedsLog, or the result of c.block.
// It must check everything before it changes anything, and what it changes must
// not depend on c.w. Storage failures never reach a handler: they unwind to
// Apply or View and end the engine.
//
// # Types
//
// A type implements value and has an objectType in the types table. The value is
// encoded inside its key's record. What does not fit there goes in the object's
// own records (c.records), under keys of the type's choosing, which DEL, RENAME
// and COPY handle without the type's help.
//
//   - Find an object with lookupAs, make one with c.create, remove one with c.remove.
//   - After changing a value call c.modified, or c.markDirty if WATCH should not notice.
//   - To keep decoded records in memory, embed cached in a struct, implement item,
//     and c.attach it under the object or under another item. Call c.touch when
//     using it, c.markDirty when changing it, and c.detach when deleting it. Clean
//     items without children are evicted, between commands only; their evicted
//     method must drop the parent's pointer to them.
//   - An item's records are stale while it is dirty. c.saveAll brings them up to date.
//   - Once all is saved, an object's value and records must be a function of the
//     log alone, because the digest hashes them as they are stored.
//   - In a loop over many keys, c.betweenKeys lets the cache evict and pack: look objects up again.
//   - For a long reply, c.deferPieces has it written from a snapshot, off the lock.
//   - Whatever a key holds must be in its dump (export.go, load.go), or backups lose it.
//   - For background work, ask c.wakeBy for a call of the type's wake hook.
//     A Tick has a bounded effort, which stream_work.go shares out.
package engine
