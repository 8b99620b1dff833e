// Package faults is the disk and the clock of a braid binary built with the
// tag "faults". The release binary does not import it.
//
// The harness and the hooks share a control directory, named by BRAID_FAULTS,
// on the same filesystem as the data directory:
//
//	plan.json  what should go wrong now (see Plan); the harness replaces it whole
//	applied    the serial number of the plan in force
//	fired      one line for each rule that has struck: its ID, then the operation
//	unsynced/  what a power cut would undo
//
// Files are real, and so are their fsyncs. Before each change, the hooks note
// under unsynced/ how to take it back, and they forget the note when the change
// has been synced. The notes outlive the process, as the page cache does: a
// node can be killed, restarted, and only then lose power. Deleting unsynced/
// while the node is down stands for the kernel having written everything back.
//
// The model is the weakest that POSIX allows. Contents are durable after the
// file's Sync or SyncData, never after SyncTo. A name is durable after its
// directory's Sync. A failed sync marks its pages clean without writing them, so
// they read back well until the power goes, unless they are written again.
// Files that are written around the FS, as bbolt's are, keep their contents.
package faults
