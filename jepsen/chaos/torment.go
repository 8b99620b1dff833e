package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"braid/jepsen/rig"
)

const (
	// A burst is the faults between two healthy moments.
	maxBurst   = 20
	maxOverlap = 3
	// Comparing replicas takes at most one part in this many of a run.
	comparingShare = 12
	step           = 20 * time.Millisecond
)

// Schedule says how long Torment goes on, and with what.
type Schedule struct {
	Faults []Fault
	// It ends when this many faults have struck or this much time has passed. Zero is no limit.
	Count    int
	Duration time.Duration
	// Hold is the longest that a fault lasts. The gaps between faults follow from it.
	Hold time.Duration
}

// DefaultHold is long enough for the cluster to fail over and take writes.
func DefaultHold(options Options) time.Duration {
	if options.Redis {
		return 8 * time.Second
	}
	return 2500 * time.Millisecond
}

// Torment applies random faults in bursts, and heals the cluster after each. It also ends at the
// first violation, and when the context does. Check gives the verdict.
//
// Faults overlap, and often meet a cluster that is still recovering. But those that destroy data
// fall on one node until it is whole again, so a majority always has what was acknowledged.
func (c *Cluster) Torment(ctx context.Context, s Schedule) error {
	if s.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Duration)
		defer cancel()
	}
	t := tormentor{Cluster: c, Schedule: s, dice: rand.New(rand.NewPCG(c.options.Seed, 1))}
	var nextComparison time.Time
	for struck := 0; ctx.Err() == nil && len(c.violations) == 0 && (s.Count == 0 || struck < s.Count); {
		size := 1 + t.dice.IntN(maxBurst)
		if s.Count > 0 {
			size = min(size, s.Count-struck)
		}
		before := len(c.injections)
		err := t.burst(ctx, size)
		if err == nil {
			err = c.Heal()
		}
		if begin := time.Now(); err == nil && begin.After(nextComparison) {
			err = c.compareReplicas()
			nextComparison = begin.Add(comparingShare * time.Since(begin))
		}
		if errors.Is(err, ErrUnhealed) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, i := range c.injections[before:] {
			if i.Struck() {
				struck++
			}
		}
		c.logf("healthy after %d faults", struck)
	}
	return nil
}

type tormentor struct {
	*Cluster
	Schedule
	dice   *rand.Rand
	deck   []Fault
	active map[*Injection]time.Time // until when
}

func (t *tormentor) burst(ctx context.Context, size int) error {
	// Most faults fall on one node, so that the others mostly keep serving.
	victim := pick(t.dice, t.Nodes...)
	destructible := victim
	if i := slices.IndexFunc(t.Nodes, func(n *Node) bool { return n.damaged }); i >= 0 {
		destructible = t.Nodes[i]
	}
	t.active = map[*Injection]time.Time{}
	for ; size > 0 && ctx.Err() == nil && len(t.violations) == 0; size-- {
		f, n := t.draw(), pick(t.dice, victim, victim, pick(t.dice, t.Nodes...))
		hold, gap := t.between(t.Hold/25, t.Hold), t.between(0, t.Hold/2)
		if f.has(destroysData) {
			n = destructible
		}
		if f.has(strikesAll) {
			hold /= 5 // nothing happens while all are down
		}
		ready := func() bool {
			return len(t.active) < maxOverlap && (!f.has(needsRunning) || n.Running() && n.pauses == 0 && !n.terminated)
		}
		if err := t.pass(ready); err != nil || !ready() {
			return err
		}
		if t.options.hooked() && t.dice.IntN(4) == 0 {
			pick(t.dice, t.Nodes...).snapshotSoon()
		}
		injection, err := t.Inject(f, n)
		if err != nil {
			return err
		}
		t.active[injection] = time.Now().Add(hold)
		next := time.Now().Add(gap)
		if err := t.pass(func() bool { return time.Now().After(next) }); err != nil {
			return err
		}
	}
	return t.pass(func() bool { return len(t.active) == 0 })
}

// draw deals every fault once before any comes again.
func (t *tormentor) draw() Fault {
	if len(t.deck) == 0 {
		t.deck = slices.Clone(t.Faults)
		t.dice.Shuffle(len(t.deck), func(i, j int) { t.deck[i], t.deck[j] = t.deck[j], t.deck[i] })
	}
	f := t.deck[0]
	t.deck = t.deck[1:]
	return f
}

// between favours short times.
func (t *tormentor) between(shortest, longest time.Duration) time.Duration {
	share := t.dice.Float64()
	return shortest + time.Duration(share*share*float64(longest-shortest))
}

// pass lets time go by, lifting the faults that are due and restarting the nodes that stop.
// It gives up on a node that does not stop or stay up, which Heal then reports.
func (t *tormentor) pass(until func() bool) error {
	for deadline := time.Now().Add(t.Hold + rig.Patience); !until() && len(t.violations) == 0 && time.Now().Before(deadline); {
		time.Sleep(step)
		for injection, due := range t.active {
			if time.Now().After(due) {
				delete(t.active, injection)
				if err := t.Lift(injection); err != nil {
					return err
				}
			}
		}
		for _, n := range t.Nodes {
			if !t.isBusyWith(n) {
				if err := n.revive(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *tormentor) isBusyWith(n *Node) bool {
	for injection := range t.active {
		if slices.Contains(injection.Nodes, n) {
			return true
		}
	}
	return false
}
