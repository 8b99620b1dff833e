//go:build heavy

package measure

import (
	"testing"
	"time"

	"braid/jepsen/chaos"
)

func scaled[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}

// The bounds hold for the median here, since a shared machine can stall any one round.
// `chaos failover` holds the worst to them.
func TestFailover(t *testing.T) {
	c := chaos.ForTest(t, chaos.Options{Namespaces: true, Release: true})
	c.StartWorkload()
	for _, failure := range Failures {
		times, err := Failover(t.Context(), c, failure.Fault, scaled(3, 15))
		if err != nil {
			t.Fatal(err)
		}
		if t.Log(failure.Name, times); times.Median() > failure.Bound {
			t.Errorf("%s: the bound is %v", failure.Name, failure.Bound)
		}
	}
	c.MustPass(t)
}

func TestRollingRestartGivesNoError(t *testing.T) {
	c := chaos.ForTest(t, chaos.Options{Release: true})
	load, err := RollingRestart(t.Context(), c, scaled(1, 5))
	if t.Log(load); err != nil || load.Err() != nil {
		t.Error(err, load.Err())
	}
	c.MustPass(t)
}

func TestFullLoadCausesNoElection(t *testing.T) {
	c := chaos.ForTest(t, chaos.Options{Release: true})
	load, elections, err := Steady(t.Context(), c, scaled(15*time.Second, 10*time.Minute))
	if t.Log(load); err != nil || load.Err() != nil || elections != 0 {
		t.Error(elections, "elections;", err, load.Err())
	}
	c.MustPass(t)
}
