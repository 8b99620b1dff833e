// Package load generates work for the benchmark and the scale runs.
//
// It shares the machine with the servers that it measures, so it copies pre-encoded bytes out and
// skims replies in place, allocating nothing per command. It still checks every reply's type and
// count: an error is never counted as work.
package load
