// Package rig runs real Braid and Redis processes for tests and benchmarks, and talks to them as a
// client would. It imports no server package.
//
// A Rig owns a scratch directory, a set of ports and every process started through it. Nothing
// outlives it: Close removes all three, and the processes die even if their parent is killed.
// Rigs in different processes never share a port.
package rig
