// Package clients runs real Redis client libraries and tools, with their default settings, against
// real Braid processes. Its tests have the build tag heavy, and need on PATH: redis-cli,
// redis-benchmark, python3 with redis-py, node and npm.
//
// Every library runs the same loop, as a plain client on a proxy port and as a cluster client, and
// prints a line for each thing that it was told:
//
//	added ID VALUE    XADD returned; a value is never sent again by the program
//	read ID           XREADGROUP delivered it; all but the first of a batch are then acknowledged
//	claimed ID        XAUTOCLAIM took it over; it is then acknowledged
//	acked ID          XACK returned
//	error TEXT        the library raised an error, and the loop starts again
//
// The loop ends with the first whole round after the key KEY:stop appears.
package clients
