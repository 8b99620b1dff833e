package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"braid/cluster"
)

// counting returns a pipeline, and the replies to it if each command runs once.
func counting(commands int) (pipeline []string, wanted string) {
	var counts []string
	for i := range commands {
		counts = append(counts, fmt.Sprint(":", i+1))
	}
	return slices.Repeat([]string{"INCR n"}, commands), strings.Join(counts, " ")
}

func TestASlowPipelineGoesThroughTheLogInParts(t *testing.T) {
	c := startTrio(t)
	leader, follower, _ := c.roles()
	pipeline, wanted := counting(160)
	before := c.nodes[leader].AppliedIndexes()[1]
	c.nodes[leader].SlowDown(1)
	want(t, c.nodes[follower], wanted, pipeline...)
	if entries := c.nodes[leader].AppliedIndexes()[1] - before; entries < 10 {
		t.Errorf("the pipeline took %d entries", entries)
	}
}

func TestAPauseBetweenTwoPartsLosesAndRepeatsNothing(t *testing.T) {
	c := startTrio(t)
	leader, follower, _ := c.roles()
	pipeline, wanted := counting(160)
	r, done := request(pipeline...), make(chan error, 1)
	c.nodes[leader].SlowDown(1)
	resume := c.nodes[leader].PauseAfterWrite(1, func() { done <- c.nodes[follower].Do(t.Context(), 1, r, cluster.Forward) })
	if err := <-done; !errors.Is(err, cluster.ErrInterrupted) {
		t.Fatalf("after %d replies: %v", r.Replies.Len(), err)
	}
	resume()
	answered := r.Replies.Len()
	got := replies(r)
	want(t, c.nodes[follower], strings.TrimPrefix(wanted, got+" "), pipeline[answered:]...)
}

func TestAReadSeesAWriteThatWasAnsweredAheadOfItsEntry(t *testing.T) {
	c := startTrio(t)
	leader, follower, _ := c.roles()
	c.nodes[leader].SlowDown(1)
	for i := range 20 {
		want(t, c.nodes[leader], fmt.Sprint(":", i+1), "INCR n")
		want(t, c.nodes[follower], fmt.Sprintf("$%d %d", len(fmt.Sprint(i+1)), i+1), "GET n")
	}
}

func TestAPipelineOnKeysThatAreOnDiskStartsInSmallParts(t *testing.T) {
	c := startTrio(t)
	var sets, deletions []string
	for i := range 500 {
		sets, deletions = append(sets, fmt.Sprint("SET k", i, " v")), append(deletions, fmt.Sprint("DEL k", i))
	}
	leader, _, _ := c.roles()
	want(t, c.nodes[leader], strings.TrimSpace(strings.Repeat("+OK ", len(sets))), sets...)
	c.wantEqualReplicas()
	for i := range c.nodes {
		c.stop(i)
	}
	for i := range c.nodes {
		c.start(i)
	}
	leader, _, _ = c.roles()
	before := c.nodes[leader].AppliedIndexes()[1]
	want(t, c.nodes[leader], strings.TrimSpace(strings.Repeat(":1 ", len(deletions))), deletions...)
	if entries := c.nodes[leader].AppliedIndexes()[1] - before; entries < 4 {
		t.Errorf("the pipeline took %d entries", entries)
	}
}
