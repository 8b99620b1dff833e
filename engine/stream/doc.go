// Package stream is the stream type's data structures. It knows no commands, no
// replies and no disk: a Stream is a small header, and keeps all else in pages
// that it gets from a Store by key, so that no operation scans or loads more
// than it needs.
//
// Entries lie in chunks: an open tail inside the header, and sealed chunks that
// are pages. An index finds a chunk by ID or by rank, the number of live entries
// before a given one; a second index holds the nodes at whose edges approximate
// trims stop. Groups, consumers, pending lists and idempotence records lie in
// tables, which are B+trees of pages.
//
// A stream's plans are the work that it does by itself: a schedule, retention and
// its groups' policies. An operation that brings such work closer tells the Store
// (WakeBy, RetainBy), and the work is done in steps of a bounded Effort.
//
// # Invariants
//
//   - What a header or page encodes to depends only on the operations applied,
//     never on which pages the Store had in memory. Replicas compare those bytes.
//   - A page is reached by its key alone, so the Store may drop any page between
//     two commands, and a chunk at any time. A *Group is good for one command.
//   - Whoever changes a Stream saves its header. A Group reports its own changes.
package stream
