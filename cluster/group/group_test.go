package group

import (
	"errors"
	"testing"
)

func bothLogs(t *testing.T, test func(t *testing.T, option func(*rig))) {
	t.Parallel()
	for name, option := range map[string]func(*rig){"segments": func(*rig) {}, "small": small} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, option)
		})
	}
}

func TestReplicatesFailsOverAndRestarts(t *testing.T) {
	bothLogs(t, func(t *testing.T, option func(*rig)) {
		r := newRig(t, 3, option)
		first := r.leader()
		first.propose(10, 100)
		if err := r.others(first)[0].Propose(command(0)); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("a follower answered a proposal with %v", err)
		}
		first.kill()
		second := r.leader()
		second.propose(10, 100)
		must(t, second.Snapshot())
		second.propose(10, 100)
		first.start()
		r.settle()
		if got := first.Stats().Installs; got != 1 {
			t.Fatalf("%d installs", got)
		}
		for _, n := range r.nodes {
			n.kill()
		}
		for _, n := range r.nodes {
			n.start()
		}
		if got := len(r.settle().Serials); got != 30 {
			t.Fatalf("%d of 30 commands survived", got)
		}
	})
}
