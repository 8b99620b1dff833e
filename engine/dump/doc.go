// Package dump is the logical form of a key: what backups hold, and what a
// shard exports and loads. It says nothing of how the engine stores data.
//
// A key's content is a sequence of records, one for each call of a Visitor. An
// Encoder cuts that sequence into pieces of bounded size, each of which names its
// key, so that pieces of different keys can be mixed and sent to any shard.
//
// A stream's records come in this order: entries, header, each group with its
// consumers and pending rows, idempotence records, their counts, the schedule,
// the groups' policies, retention. Pending rows of one delivery time, and released
// ones, are claimed in the order of their records.
package dump
