// Package diff sends the same commands to Braid and to Redis 8.8, and compares the replies: their RESP
// types, their order and the full text of errors.
//
// A Script is a pure function of its seed, or comes from a case file in testdata. Scripts avoid the clock by
// construction (admit.go), so that Redis always agrees with itself. mask.go lists every value that is not
// compared exactly.
//
// Plain go test replays the Redis replies recorded in testdata against Braid. The heavy tag adds the tests
// that need redis-server on PATH:
//
//	go test -tags heavy ./jepsen/diff                                          # everything, in about a minute
//	go test -tags heavy ./jepsen/diff -v -run Generated -commands 1000000      # the long run
//	go test -tags heavy ./jepsen/diff -run Generated -family streams -keep-going
//	go test -tags heavy ./jepsen/diff -run Generated -seed 42 -commands 1      # one script
//	go test -tags heavy ./jepsen/diff -run Cases -cases /path/to/transcript    # a printed difference
//	go test -tags heavy ./jepsen/diff -run Record -record                      # after editing a case file
package diff
