//go:build heavy

package main

import "testing"

func TestCappedStreamsStopGrowingOnDisk(t *testing.T) {
	shrink := 1
	if testing.Short() {
		shrink = 5 // still over twice what the logs keep
	}
	if err := (run{"capped", cappedStreams}).try(shrink, t.Output()); err != nil {
		t.Error(err)
	}
}
