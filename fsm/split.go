package fsm

import (
	"braid/engine"
	"braid/slots"
)

// Split is the whole of an entry that gives a shard's slots from At on to a new group.
type Split struct {
	Child    uint32
	At       slots.Slot
	Founders []Founder
}

// Founder is a replica of the shard that becomes a replica of the child too.
type Founder struct {
	Node        string
	Incarnation uint64
}

// applySplit passes over a split that has been applied before, as when a new leader proposes it again.
func (m *Machine) applySplit(index uint64) error {
	split := *m.entry.Split
	giveUp := func() error {
		return m.Engine.Apply(index, m.entry.NowMs, func(step *engine.Step) { step.KeepBelow(split.At) })
	}
	if owned, epoch := m.Ownership(); epoch == 0 || split.At <= owned.First || split.At > owned.Last {
		return giveUp()
	}
	return m.observer.Split(index, split, giveUp)
}
