//go:build heavy

package main

import "testing"

func TestCappedStreamsStopGrowingOnDisk(t *testing.T) {
	shrink := 1
	if testing.Short() {
		shrink = 2
	}
	if err := (run{"capped", cappedStreams}).try(shrink, t.Output()); err != nil {
		t.Error(err)
	}
}
