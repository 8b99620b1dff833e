// Package scenarios replays, against real Braid processes, failures that other systems have had.
//
// Each test stages one of them exactly while package chaos's workload runs, asserts what must hold
// in that case, and ends by checking the history and the replicas against every invariant. The tests
// have the build tag heavy, and need Linux, root and redis-server. With -short a sample runs.
//
// In comments, owner/repo#N is an issue on GitHub.
package scenarios
