// Package e2e tests the braid binary as its users meet it: real processes on loopback, reached
// through their ports, signals and exit codes. It needs only Go.
package e2e
