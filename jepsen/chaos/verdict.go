package chaos

import (
	"errors"
	"slices"
	"testing"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/history"
	"braid/jepsen/chaos/report"
	"braid/jepsen/chaos/workload"
	"braid/jepsen/rig"
)

// Check ends a run: it heals the cluster, stops the workload, reads everything back, and checks
// the history and the replicas. An error is the harness's own; the server's are violations.
func (c *Cluster) Check() (*report.Report, error) {
	r := &report.Report{System: "Braid", Seed: c.options.Seed}
	if c.options.Redis {
		r.System = "Redis Cluster"
	}
	err := ErrUnhealed
	if !c.unhealed {
		err = c.Heal()
	}
	r.Duration = c.now()
	if c.workload != nil {
		if err := c.workload.Stop(); err != nil {
			return nil, err
		}
	}
	if err == nil {
		err = c.compareReplicas()
	}
	if err != nil && !errors.Is(err, ErrUnhealed) {
		return nil, err
	}
	if c.workload != nil {
		if err := c.checkHistory(r, err == nil); err != nil {
			return nil, err
		}
	}
	for _, n := range slices.Concat(c.Nodes, c.retired) {
		n.account()
		r.Nodes = append(r.Nodes, n.Name)
	}
	for _, i := range c.injections {
		event := report.Fault{Name: i.Fault.Name, Start: i.Start, End: i.End, Detail: i.Detail, Struck: i.Struck()}
		for _, n := range i.Nodes {
			event.Nodes = append(event.Nodes, n.Name)
		}
		r.Faults = append(r.Faults, event)
	}
	r.Violations = c.violations
	return r, nil
}

func (c *Cluster) checkHistory(r *report.Report, readable bool) error {
	return c.workload.Each(func(stream history.Stream) error {
		r.Count(stream.Ops)
		if !readable {
			return nil // which is a violation already
		}
		stream, err := c.workload.Conclude(stream)
		if errors.Is(err, workload.ErrUnreadable) {
			c.violate(check.Heals, stream.Key, err.Error())
			readable = false
			return nil
		}
		if err == nil {
			r.Beyond.Count(stream)
			c.record(check.Stream(stream)...)
		}
		return err
	})
}

// ForTest returns a healthy cluster that closes with the test, and logs its faults there.
func ForTest(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := Unstarted(t, options)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c
}

// Unstarted is ForTest for a scenario that adjusts the nodes, or starts them one by one.
func Unstarted(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.Log = t.Output()
	c, err := New(rig.ForTest(t), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// MustPass is Check, and fails the test for any violation.
func (c *Cluster) MustPass(t testing.TB) *report.Report {
	t.Helper()
	r, err := c.Check()
	if err != nil {
		t.Fatal(err)
	}
	for _, violation := range r.Violations {
		t.Error(violation)
	}
	t.Log(r.Summary())
	return r
}
