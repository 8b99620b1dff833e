//go:build heavy

package measure

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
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
		// An election waits for several syncs in a row, so a stall well below the bound can break it.
		if err := rig.Undisturbed(t, failure.Bound/4, func() error {
			times, err := Failover(t.Context(), c, failure.Fault, scaled(3, 15))
			if err != nil {
				t.Fatal(err)
			}
			if t.Log(failure.Name, times); times.Median() > failure.Bound {
				return fmt.Errorf("%s: the bound is %v", failure.Name, failure.Bound)
			}
			return nil
		}); err != nil {
			t.Error(err)
		}
	}
	c.MustPass(t)
}

func TestRollingRestartGivesNoError(t *testing.T) {
	c := chaos.ForTest(t, chaos.Options{Release: true})
	if err := rig.Undisturbed(t, rig.ElectionStall, func() error {
		load, err := RollingRestart(t.Context(), c, scaled(1, 5))
		if t.Log(load); err != nil {
			t.Fatal(err)
		}
		return load.Err()
	}); err != nil {
		t.Error(err)
	}
	c.MustPass(t)
}

func TestFullLoadCausesNoElection(t *testing.T) {
	c := chaos.ForTest(t, chaos.Options{Release: true})
	if err := rig.Undisturbed(t, rig.ElectionStall, func() error {
		load, elections, err := Steady(t.Context(), c, scaled(15*time.Second, 10*time.Minute))
		if t.Log(load); err != nil {
			t.Fatal(err)
		}
		if elections != 0 {
			return errors.Join(fmt.Errorf("%d elections", elections), load.Err())
		}
		return load.Err()
	}); err != nil {
		t.Error(err)
	}
	c.MustPass(t)
}
