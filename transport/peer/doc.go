// Package peer connects nodes to each other. It knows who is at the far end of
// a connection and how frames are delimited, and nothing of what they mean.
//
// A connection opens in three steps:
//
//  1. Each side sends a preface in the clear: a magic string, the protocol
//     version, and whether it has a cluster secret. A mismatch can thus be named.
//  2. With a secret, mutual TLS 1.3. Both sides prove that they hold the one key
//     derived from it. No date, name or authority is consulted.
//  3. Each side sends a hello with its cluster ID and its Card.
//
// After that it carries frames, each a 32-bit big-endian length and that many bytes.
//
// Invariants:
//
//   - Only the Formation service is open between nodes that do not share a cluster ID.
//   - Dial returns a connection to the node asked for or none, whoever has its address.
//   - Names are resolved at every dial.
//   - ErrGone is positive evidence. A timeout or a failed lookup never matches it.
package peer
