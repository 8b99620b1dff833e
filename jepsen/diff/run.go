package diff

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// parallelScripts is enough for their writes to share commits.
const parallelScripts = 16

// Comparison runs scripts on two servers.
type Comparison struct {
	Redis, Braid string // addresses
	// Shrink replays parts of a script that shows a difference, so it needs scripts that clean up.
	Shrink bool
	// KeepGoing goes on after a difference, and reports each signature once.
	KeepGoing bool
	Report    func(Difference)
	Coverage  Coverage

	mu   sync.Mutex
	seen map[string]bool
}

// Run compares the scripts. An error means that a server stopped working; differences go to Report.
func (c *Comparison) Run(scripts iter.Seq[Script]) error {
	var found []Difference
	// A wave is scripts that can run side by side, then those that cannot. Shrinking follows, with the servers idle.
	for wave := range waves(scripts) {
		group, ctx := errgroup.WithContext(context.Background())
		group.SetLimit(parallelScripts)
		checkOne := func(script Script) error {
			differences, err := c.check(script)
			c.mu.Lock()
			defer c.mu.Unlock()
			found = append(found, differences...)
			return err
		}
		for _, script := range wave {
			if !script.Exclusive && ctx.Err() == nil {
				group.Go(func() error { return checkOne(script) })
			}
		}
		err := group.Wait()
		for _, script := range wave {
			if script.Exclusive && err == nil && (c.KeepGoing || len(found) == 0) {
				err = checkOne(script)
			}
		}
		c.report(found, c.Shrink && err == nil)
		if err != nil || len(found) > 0 && !c.KeepGoing {
			return err
		}
		found = nil
	}
	return nil
}

func waves(scripts iter.Seq[Script]) iter.Seq[[]Script] {
	return func(yield func([]Script) bool) {
		var wave []Script
		for script := range scripts {
			if wave = append(wave, script); len(wave) == 4*parallelScripts {
				if !yield(wave) {
					return
				}
				wave = nil
			}
		}
		yield(wave)
	}
}

func (c *Comparison) report(found []Difference, shrinkable bool) {
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	slices.SortStableFunc(found, func(a, b Difference) int { return a.Step - b.Step })
	for _, d := range found {
		if c.seen[d.Signature] || len(c.seen) > 0 && !c.KeepGoing {
			continue
		}
		c.seen[d.Signature] = true
		if shrinkable {
			d = shrink(d, c.recheck)
		}
		c.Report(d)
	}
}

func (c *Comparison) check(script Script) ([]Difference, error) {
	recording, err := Record(c.Redis, script)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.Coverage.Add(recording)
	c.mu.Unlock()
	return recording.Check(c.Braid, LiveSlack)
}

// recheck is check for a script that must not count as coverage.
func (c *Comparison) recheck(script Script) ([]Difference, error) {
	return (&Comparison{Redis: c.Redis, Braid: c.Braid}).check(script)
}

// Recording is a script with what Redis did.
type Recording struct {
	Script   Script
	Outcomes []Outcome
}

// Record plays a script on Redis, and cleans up.
func Record(addr string, script Script) (Recording, error) {
	outcomes, err := Play(addr, script, nil)
	if err = errors.Join(err, execute(addr, script.Cleanup)); err != nil {
		return Recording{}, fmt.Errorf("the reference failed in %s: %w", script.Name, err)
	}
	return Recording{script, outcomes}, nil
}

// Check plays the script on another server, cleans up and compares.
func (r Recording) Check(addr string, slack Slack) ([]Difference, error) {
	got, err := Play(addr, r.Script, r.Outcomes)
	differences := Compare(r.Script, r.Outcomes, got, slack)
	if len(differences) > 0 {
		differences[len(differences)-1].Err, err = err, nil
	}
	if err = errors.Join(err, execute(addr, r.Script.Cleanup)); err != nil {
		return differences, fmt.Errorf("%s: %w", r.Script.Name, err)
	}
	return differences, nil
}
