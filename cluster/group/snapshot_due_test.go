package group

import (
	"testing"
	"time"
)

type dirtyMachine struct {
	Machine
	bytes int64
}

func (m dirtyMachine) DirtyBytes() int64 { return m.bytes }

func TestASnapshotWaitsForADirtyMachineWithinLimits(t *testing.T) {
	for _, c := range []struct {
		dirtyBytes int64
		took       time.Duration
		dueBytes   int64
	}{{0, 0, 64 << 20}, {16 << 20, time.Second, 128 << 20}, {1 << 30, 0, 256 << 20}, {1 << 30, maxReplayTime, 64 << 20}} {
		g := &Group{config: Config{Machine: dirtyMachine{bytes: c.dirtyBytes}}, tuning: defaultTuning(false)}
		g.replayTime.Store(int64(c.took))
		if g.needsSnapshot(c.dueBytes-1) || !g.needsSnapshot(c.dueBytes) {
			t.Errorf("%+v: it is due at another size", c)
		}
	}
}
