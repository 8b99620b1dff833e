// Package diff sends the same commands to Braid and to Redis 8.8, and compares the replies: their RESP
// types, their order and the full text of errors.
//
// A Script is a pure function of its seed, or comes from a case file in testdata. Scripts avoid the clock by
// construction (admit.go), so that Redis always agrees with itself. mask.go lists every value that is not
// compared exactly.
//
// Plain go test replays the Redis replies recorded in testdata against Braid. The heavy tag adds the tests
// that need redis-server on PATH. After go test -tags heavy ./jepsen/diff, add:
//
//	-short                                      a part of every test, in about a minute
//	-v -run OneShard                            a million commands
//	-run OneShard -family streams -keep-going   every kind of difference in one family of commands
//	-run OneShard -seed 42 -commands 1          one script
//	-run Cases -cases /path/to/transcript       a difference that was printed
//	-run 'Record$' -record                      record anew, after editing a case file
package diff
