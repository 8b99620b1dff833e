package chaos

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/rig"
)

// ErrUnhealed means that the cluster did not recover. It has been recorded as a violation.
var ErrUnhealed = errors.New("the cluster did not heal")

// Heal lifts every fault and starts every node that is down, as a supervisor would. Then it waits
// for health, and for the workload's writes.
func (c *Cluster) Heal() error {
	for _, i := range slices.Backward(c.injections) {
		if err := i.undo(); err != nil {
			return err
		}
	}
	if err := c.revive(); err != nil {
		return err
	}
	for _, i := range c.injections {
		if settle := i.settle; settle != nil {
			i.settle = nil
			if err := settle(); err != nil {
				return err
			}
		}
	}
	if err := c.finishResizing(); err != nil {
		return err
	}
	if err := c.AwaitHealth(); err != nil || c.workload == nil {
		return err
	}
	return c.AwaitWrites()
}

func (c *Cluster) revive() error {
	for _, n := range c.Nodes {
		if err := n.revive(); err != nil {
			return err
		}
	}
	return nil
}

// AwaitHealth waits until every node calls the cluster healthy, and restarts any that stops meanwhile.
func (c *Cluster) AwaitHealth() error {
	known := len(c.violations)
	return c.await(func() error {
		if err := c.revive(); err != nil {
			return err
		}
		if len(c.violations) > known+len(c.Nodes) {
			return fmt.Errorf("again and again: %w", rig.ErrExited)
		}
		for _, n := range c.Nodes {
			if err := c.system.healthy(n); err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
		return nil
	})
}

// AwaitBalance waits until no leadership is about to move. Redis moves none by itself.
func (c *Cluster) AwaitBalance() error {
	if c.options.Redis {
		return nil
	}
	return c.await(func() error {
		for _, n := range c.Nodes {
			if status, err := n.Status(); err != nil || !status.Healthy || !status.Balanced {
				return errors.Join(err, fmt.Errorf("%s reports %+v", n.Name, status))
			}
		}
		return nil
	})
}

// AwaitWrites waits until the workload has had a new append acknowledged in each third of the slots.
func (c *Cluster) AwaitWrites() error {
	since := time.Now()
	return c.await(func() error { return c.workload.WroteSince(since) })
}

func (c *Cluster) await(condition func() error) error {
	if err := rig.Eventually(c.patience, condition); err != nil {
		c.unhealed = true
		c.violate(check.Heals, "cluster", err.Error())
		return fmt.Errorf("%w: %w", ErrUnhealed, err)
	}
	return nil
}

// compareReplicas checks I8 on a healthy cluster. Taking a digest can uncover a damaged file, and
// then the replica rightly gives none until it is rebuilt; only then is the question asked again.
func (c *Cluster) compareReplicas() error {
	retries := 0
	if slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.damaged }) {
		retries = 3
	}
	for ; !c.options.Redis; retries-- {
		n := pick(c.random, c.Nodes...)
		status, statusErr := n.Status()
		verification, err := n.Verify()
		violations := check.Replicas(status, verification, c.now())
		if err = errors.Join(statusErr, err); err != nil {
			violations = []check.Violation{{Rule: check.EqualReplicas, Subject: n.Name, At: c.now(), Detail: err.Error(), Cases: 1}}
		}
		if len(violations) == 0 || retries == 0 || slices.ContainsFunc(verification.Shards, check.Diverged) {
			c.record(violations...)
			break
		}
		c.logf("a digest is missing after damage: %v", violations[0].Detail)
		if err := c.AwaitHealth(); err != nil {
			return err
		}
	}
	return nil
}
