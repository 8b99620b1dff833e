//go:build heavy

package chaos

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"braid/jepsen/rig"
)

func wantSize(t *testing.T, c *Cluster, nodes int) {
	t.Helper()
	const shards = 5 // they never merge
	status, leaders := must(c.Nodes[0].Status()), map[string]bool{}
	for _, shard := range status.Shards {
		if leaders[shard.Leader] = true; len(shard.Replicas) != 3 {
			t.Errorf("%+v", shard)
		}
	}
	if len(status.Nodes) != nodes || len(leaders) != nodes || len(status.Shards) != shards {
		t.Fatalf("%+v", status)
	}
}

// resizeSteps finds the steps of splits, moves and removals in the nodes' logs.
var resizeSteps = regexp.MustCompile(`splitting shard|split shard|moving a replica|added a learner|installed a checkpoint|` +
	`promoted a learner|removed a replica that has moved|deleting a replica|removed node`)

// killAtSteps kills a node, or all of them, as soon as it logs a step. Each kind of step gets that treatment once.
func killAtSteps(t *testing.T, c *Cluster, done func() error) (kills int) {
	t.Helper()
	met := map[string]bool{}
	for _, n := range c.Nodes {
		must(0, n.Restart()) // for an empty log
	}
	for deadline := time.Now().Add(5 * rig.Patience); ; time.Sleep(step) {
		for _, n := range c.Nodes {
			steps := slices.DeleteFunc(resizeSteps.FindAllString(n.Log(), -1), func(s string) bool { return met[s] })
			if len(steps) > 0 {
				met[steps[0]] = true
				t.Log("at the step:", steps[0])
				must(0, c.Lift(must(c.Inject(pick(c.random, Kill, PowerLoss, PowerLossAll), n))))
			}
		}
		if err := done(); err == nil {
			return len(met)
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestGrowingAndShrinkingSurviveAKillAtEachStep(t *testing.T) {
	c := ForTest(t, Options{Seed: rand.Uint64N(1e9)})
	c.StartWorkload()
	must(0, c.AwaitWrites())
	must(c.Inject(Grow, c.Nodes[0]))
	must(c.Inject(Grow, c.Nodes[0]))
	kills := killAtSteps(t, c, func() error { return settled(c.Nodes[0], 5) })
	must(0, c.Heal())
	wantSize(t, c, 5)

	must(c.Inject(Shrink, c.Nodes[0]))
	must(c.Inject(Shrink, c.Nodes[4]))
	kills += killAtSteps(t, c, func() error { return c.askRemoval(askTimeout) })
	must(0, c.Heal())
	wantSize(t, c, 3)
	if c.MustPass(t); kills < 12 {
		t.Errorf("only %d steps were met", kills)
	}
}

func TestBraidRemoveDrainsLiveAndDeadNodes(t *testing.T) {
	c := ForTest(t, Options{Release: true})
	c.StartWorkload()
	must(c.Inject(Grow, c.Nodes[0]))
	must(c.Inject(Grow, c.Nodes[0]))
	must(0, c.Heal())
	wantSize(t, c, 5)
	first, live, dead := c.Nodes[0], c.Nodes[3], c.Nodes[4]
	remove := func(args ...string) (string, error) {
		output, err := exec.CommandContext(t.Context(), first.Binary, append([]string{"remove", "--addr", first.Addr()}, args...)...).CombinedOutput()
		t.Logf("braid remove %v: %s", args, output)
		return string(output), err
	}
	if output, err := remove(live.Name, "typo"); err == nil || !regexp.MustCompile(`"typo".*`+live.Name).MatchString(output) {
		t.Fatal("a wrong name was not refused")
	}
	dead.Kill()
	must(remove(live.Name, dead.Name))
	must(remove("--if-present", live.Name))
	must(0, rig.Eventually(rig.Patience, func() error { return settled(first, 3) }))
	wantSize(t, c, 3)
	must(0, live.Alive())

	// Both join as new when they start again.
	must(0, live.Stop())
	must(0, c.revive())
	must(0, rig.Eventually(rig.Patience, func() error { return settled(first, 5) }))
	must(0, c.AwaitBalance())
	wantSize(t, c, 5)
	c.MustPass(t)
}
