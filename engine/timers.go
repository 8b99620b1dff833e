package engine

import (
	"encoding/binary"
	"math"

	"braid/engine/store"
	"braid/slots"
)

const (
	// maxTimersPerTick bounds the time that one Tick holds up its shard.
	maxTimersPerTick = 1000
	// timerHorizonMs bounds how far a Tick looks for the next timer, and with
	// that how many deleted ones it may have to step over.
	timerHorizonMs   = 60_000
	timerPrefixBytes = 1 + 8
)

// timerFloor is a position that no timer precedes. It only saves work, and may differ between replicas.
type timerFloor struct {
	dueMs int64
	name  string // as appendName has it
}

func appendTimerKey(dst []byte, dueMs int64, name []byte) []byte {
	return appendName(binary.BigEndian.AppendUint64(append(dst, spaceTimers), uint64(dueMs)), name)
}

// wakeBy has o's type's wake hook called by the first Tick at or after dueMs.
// An object has one timer, set to the earliest request; so a deadline that keeps
// moving away, as a heartbeat's does, costs no write to the index.
func (c *call) wakeBy(o *object, dueMs int64) {
	dueMs = max(dueMs, 1)
	if o.wakeAtMs != 0 && o.wakeAtMs <= dueMs {
		return
	}
	c.markDirty(o)
	c.dropTimer(o)
	if c.timers == 0 || dueMs <= c.timerFloor.dueMs {
		c.timerFloor = timerFloor{dueMs: dueMs}
	}
	o.wakeAtMs = dueMs
	c.timers++
	c.keyScratch = appendTimerKey(c.keyScratch[:0], dueMs, o.key())
	c.store.Set(c.keyScratch, appendLongName(nil, o.key()))
}

func (c *call) wakeAtDeadline(o *object) {
	if o.deadlineMs != 0 && o.deadlineMs != math.MaxInt64 {
		c.wakeBy(o, o.deadlineMs+1)
	}
}

func (k *keyspace) dropTimer(o *object) {
	if o.wakeAtMs != 0 {
		k.deleteTimer(o.wakeAtMs, o.key())
		o.wakeAtMs = 0
	}
}

func (k *keyspace) deleteTimer(dueMs int64, name []byte) {
	k.keyScratch = appendTimerKey(k.keyScratch[:0], dueMs, name)
	k.store.Delete(k.keyScratch)
	k.timers--
}

func (k *keyspace) nextDueMs() int64 {
	if k.timers == 0 {
		return 0
	}
	return k.timerFloor.dueMs
}

type timer struct {
	dueMs int64
	name  string
}

// dueTimers returns the first timers that are due, and raises the floor past them.
func (k *keyspace) dueTimers(nowMs int64) (due []timer) {
	horizonMs := min(max(nowMs, 0), math.MaxInt64-timerHorizonMs) + timerHorizonMs
	if k.timers == 0 || k.timerFloor.dueMs > nowMs {
		return nil
	}
	from := append(appendTimerKey(nil, k.timerFloor.dueMs, nil), k.timerFloor.name...)
	k.timerFloor = timerFloor{dueMs: horizonMs}
	must(k.store.Scan(from, appendTimerKey(nil, horizonMs, nil), store.Ascending, func(key, record []byte) bool {
		dueMs, inKey := int64(binary.BigEndian.Uint64(key[1:])), key[timerPrefixBytes:]
		if dueMs > nowMs || len(due) == maxTimersPerTick {
			k.timerFloor = timerFloor{dueMs, string(inKey)}
			return false
		}
		d := decoder(record)
		due = append(due, timer{dueMs, string(d.name(inKey))})
		return true
	}))
	return due
}

func tick(c *call) error {
	for _, t := range c.dueTimers(c.nowMs) {
		name := bytesOf(t.name)
		if !c.owns(slots.Of(name)) {
			c.deleteTimer(t.dueMs, name)
			continue
		}
		// An earlier hook may have removed the object or moved its timer.
		if o := c.find(name); o != nil && o.wakeAtMs == t.dueMs {
			c.fire(o)
		}
	}
	c.w.OK()
	return nil
}

func (c *call) fire(o *object) {
	if o.expired(c.nowMs) {
		c.remove(o)
		return
	}
	c.dropTimer(o)
	c.markDirty(o)
	c.wakeAtDeadline(o)
	if wake := types[o.value.kind()].wake; wake != nil {
		wake(c, o)
	}
}
