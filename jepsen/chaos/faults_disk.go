package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/rig"
)

// Faults of the disk that destroy nothing durable.
var (
	// PowerLoss kills the node and drops every byte and name that it had not synced.
	PowerLoss    = Fault{"power-loss", needsHooks, func(i *Injection) error { return cutPower(i, false) }}
	PowerLossAll = Fault{"power-loss-all", needsHooks | strikesAll, func(i *Injection) error { return cutPower(i, pick(i.random, true, false)) }}
	// TornWrites is a power loss that keeps some of the unsynced sectors.
	TornWrites = Fault{"torn-writes", needsHooks, tear}
	// CrashInIO kills the node just before one of its next file operations, in a snapshot or not.
	CrashInIO = Fault{"crash-in-io", needsHooks | needsRunning, func(i *Injection) error {
		pattern := pick(i.random, `^(write|sync) `, `^(create|rename|link|remove|mkdir|syncdir) `)
		return inSnapshot(i, Rule{Pattern: pattern, Skip: i.random.IntN(40), Effect: Crash})
	}}
	// FailedSync fails one fsync. The node must stop.
	FailedSync = Fault{"failed-fsync", needsHooks | needsRunning, func(i *Injection) error {
		pattern := pick(i.random, `^sync `, `^sync .*/state/`, `^syncdir `)
		return inSnapshot(i, Rule{Pattern: pattern, Skip: i.random.IntN(3), Effect: Fail})
	}}
	// HungSync makes every fsync wait.
	HungSync = Fault{"hung-fsync", needsHooks | needsRunning, DiskRule(Rule{Pattern: `^sync `, Effect: Hang}).inject}
	// SlowDisk makes every fsync take long.
	SlowDisk = Fault{"slow-disk", needsHooks | needsRunning, func(i *Injection) error {
		return DiskRule(Rule{Pattern: `^sync`, Effect: Slow, Delay: pick(i.random, 20*time.Millisecond, 200*time.Millisecond)}).inject(i)
	}}
	// FullDisk leaves little room or none.
	FullDisk = Fault{"full-disk", needsHooks | needsRunning, func(i *Injection) error {
		defer i.node.snapshotSoon()
		return FreeSpace(pick[int64](i.random, 0, 64<<10, 16<<20)).inject(i)
	}}
)

// tear lets unsynced writes pile up behind a hung fsync, since otherwise there are seldom any.
func tear(i *Injection) error {
	if err := HungSync.inject(i); err != nil {
		return err
	}
	time.Sleep(50 * time.Millisecond)
	i.node.Kill()
	if err := i.lift(); err != nil {
		return err
	}
	i.struck, i.settle = nil, nil
	return cutPower(i, true)
}

func cutPower(i *Injection, torn bool) error {
	i.holdDown()
	var losses []string
	for _, n := range i.Nodes {
		how := "drop"
		if torn {
			how = fmt.Sprint("tear:", i.random.Uint64())
		}
		loss, err := n.hooks.cutPower(how)
		if err != nil {
			return err
		}
		losses = append(losses, loss)
	}
	i.Detail = strings.Join(losses, ", ")
	return nil
}

func inSnapshot(i *Injection, rule Rule) error {
	defer i.node.snapshotSoon()
	return DiskRule(rule).inject(i)
}

// DiskRule puts a rule in force, across restarts. Once Fail has struck a write or a sync, the node
// must stop. Once Fail or Hang has struck, it may.
func DiskRule(rule Rule) Fault {
	return Fault{"disk-" + string(rule.Effect), needsHooks, func(i *Injection) error {
		n := i.node
		id := n.hooks.nextID()
		i.Detail = fmt.Sprintf("at match %d of %q", rule.Skip+1, rule.Pattern)
		i.struck = func() bool { return n.hooks.fired(id) != "" }
		process := n.Process
		i.settle = func() error {
			if err := n.hooks.await(); err != nil || !i.struck() {
				return err
			}
			operation := n.hooks.fired(id)
			i.Detail = "at " + operation
			mustStop := rule.Effect == Fail && (strings.HasPrefix(operation, "sync") || strings.HasPrefix(operation, "write"))
			if mustStop && process.Running() {
				if _, err := process.Wait(rig.Patience); err != nil {
					i.cluster.violate(check.StaysUp, n.Name, fmt.Sprintf("%q failed, and %v", operation, err))
				}
			}
			return nil
		}
		return i.replan(
			func(p *plan) { p.Rules = append(p.Rules, numberedRule{id, rule}) },
			func(p *plan) { p.Rules = slices.DeleteFunc(p.Rules, func(r numberedRule) bool { return r.ID == id }) },
		)
	}}
}

// FreeSpace shrinks the node's disk, so that this much is free now. If a write finds no room, the node may stop.
func FreeSpace(freeBytes int64) Fault {
	return Fault{"full-disk", needsHooks, func(i *Injection) error {
		limit := &space{ID: i.node.hooks.nextID(), FreeBytes: freeBytes}
		i.Detail = fmt.Sprintf("with %d bytes free", freeBytes)
		return i.replan(func(p *plan) { p.Space = limit }, func(p *plan) {
			if p.Space == limit {
				p.Space = nil
			}
		})
	}}
}
