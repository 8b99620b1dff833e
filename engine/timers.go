package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"braid/engine/store"
)

// Timers are stored in batches, so that a key with a TTL costs one record and not
// two. New ones gather in an open batch, which is sealed when it is full or due. A
// cancelled timer stays in its batch, stale, until it falls due or a sweep drops it.
const (
	timerBatchBytes = 4 << 10
	// maxTimersPerTick and maxTickEffort bound the time that one Tick holds up its shard.
	maxTimersPerTick = 1000
	maxTickEffort    = 2 * jobEffort
	// refiledPerTimer is how many timers can be put back, not yet due, for the cost of firing one.
	refiledPerTimer = 32
	// timerHorizonMs bounds how far a Tick looks for the next batch, and with
	// that how many deleted ones it may have to step over.
	timerHorizonMs = 600_000
	// staleTimerSlack is by how many stale timers may outnumber live ones before a sweep.
	staleTimerSlack = 16 << 10
)

// timers is the replicated state of the timer index.
type timers struct {
	live, total uint64 // total includes the stale ones
	sealed      uint64 // batches in the store
	open        timerList
	openDueMs   int64
	floor       batchPosition // no sealed batch precedes it
	sweep       batchPosition // where the sweep goes on
}

// batchPosition orders sealed batches. No timer in a batch is due before its dueMs.
type batchPosition struct {
	dueMs  int64
	serial uint64
}

func (p batchPosition) key() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{spaceTimers}, uint64(p.dueMs)), p.serial)
}

func (t *timers) encode(dst []byte) []byte {
	return appendUints(appendBytes(appendBytes(dst, t.open.encoded), t.open.lastName), t.live, t.total, t.sealed, uint64(t.openDueMs),
		uint64(t.floor.dueMs), t.floor.serial, uint64(t.sweep.dueMs), t.sweep.serial)
}

func (t *timers) decode(d *decoder) {
	t.open = timerList{bytes.Clone(d.bytes()), bytes.Clone(d.bytes())}
	t.live, t.total, t.sealed, t.openDueMs = d.uint(), d.uint(), d.uint(), d.int()
	t.floor, t.sweep = batchPosition{d.int(), d.uint()}, batchPosition{d.int(), d.uint()}
}

func (t *timers) needSweep() bool { return t.total > 2*t.live+staleTimerSlack }

// nextDueMs is 0 during a restore, since a timer could make a key that is yet to be loaded.
func (k *keyspace) nextDueMs() int64 {
	t := &k.timers
	switch {
	case k.restore.underway:
		return 0
	case t.needSweep() || k.behind:
		return 1
	case t.live == 0:
		return 0
	case t.sealed == 0:
		return t.openDueMs
	case len(t.open.encoded) == 0:
		return t.floor.dueMs
	}
	return min(t.openDueMs, t.floor.dueMs)
}

// disturbances remembers, for each bucket of names, the last stamp at which a key
// with a timer changed. A plain timer set later than that says all that expiry
// needs to know, which saves reading the key's record. It is not replicated,
// because the outcome is the same either way.
type disturbances []uint64

func newDisturbances(cacheBytes int, stamp uint64) disturbances {
	return slices.Repeat([]uint64{stamp}, max(cacheBytes>>10, 1))
}

func (d disturbances) of(nameHash uint64) *uint64 { return &d[nameHash%uint64(len(d))] }

func (k *keyspace) disturb(o *object) {
	if o.wakeAtMs != 0 {
		*k.disturbances.of(o.nameHash) = k.stamp
	}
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
	o.wakeAtMs, o.timerSerial = dueMs, c.nextStamp()

	t := &c.timers
	if len(t.open.encoded) == 0 || dueMs < t.openDueMs {
		t.openDueMs = dueMs
	}
	plain := o.value.kind() == kindString && !o.value.hasRecords() && o.deadlineMs != 0 && dueMs == o.deadlineMs+1
	t.open.add(timer{dueMs, o.timerSerial, o.key(), plain})
	c.changeCounts(o.slot)[countOfTimers]++
	t.live++
	t.total++
	if len(t.open.encoded) >= timerBatchBytes {
		c.sealOpenTimers()
	}
}

func (c *call) wakeAtDeadline(o *object) {
	if o.deadlineMs != 0 && o.deadlineMs != math.MaxInt64 {
		c.wakeBy(o, o.deadlineMs+1)
	}
}

// dropTimer leaves o's timer, if it has one, stale in its batch.
func (k *keyspace) dropTimer(o *object) {
	k.disturb(o)
	k.endTimer(o)
}

func (k *keyspace) endTimer(o *object) {
	if o.wakeAtMs != 0 {
		o.wakeAtMs, o.timerSerial = 0, 0
		k.changeCounts(o.slot)[countOfTimers]--
		k.timers.live--
	}
}

func (k *keyspace) sealOpenTimers() {
	t := &k.timers
	k.sealTimers(t.openDueMs, bytes.Clone(t.open.encoded))
	t.open = timerList{emptied(t.open.encoded, timerBatchBytes), t.open.lastName[:0]}
}

func (k *keyspace) sealTimers(dueMs int64, batch []byte) {
	t, at := &k.timers, batchPosition{dueMs, k.nextStamp()}
	if t.sealed == 0 || dueMs < t.floor.dueMs {
		t.floor = at
	}
	t.sealed++
	k.store.Set(at.key(), batch)
}

type timerBatch struct {
	at     batchPosition
	timers []timer
}

// readTimerBatches returns one Tick's worth of the batches that start at from and are due
// by dueMs. next is the position of the following batch, or end if none precedes that.
func (k *keyspace) readTimerBatches(from, end batchPosition, dueMs int64) (batches []timerBatch, next batchPosition) {
	cost := 0
	next = end
	must(k.store.Scan(from.key(), end.key(), store.Ascending, func(key, record []byte) bool {
		batch := timerBatch{at: batchPosition{int64(binary.BigEndian.Uint64(key[1:])), binary.BigEndian.Uint64(key[9:])}}
		if batch.at.dueMs > dueMs || cost >= maxTimersPerTick*refiledPerTimer {
			next = batch.at
			return false
		}
		batch.timers = decodeTimers(record)
		for _, t := range batch.timers {
			if cost++; t.dueMs <= dueMs {
				cost += refiledPerTimer - 1
			}
		}
		batches = append(batches, batch)
		return true
	}))
	return batches, next
}

// owner returns the object that waits for t, or nil if t is stale. That of a
// plain timer may lack its value, and is good only for removing.
func (c *call) owner(t timer) *object {
	c.betweenKeys()
	at := addressOf(t.name)
	if !c.owns(at.slot) {
		return nil
	}
	cold := c.objects[string(t.name)] == nil
	if t.plain && t.serial > *c.disturbances.of(at.hash) && cold {
		return &object{value: new(stringValue), name: string(t.name), nameHash: at.hash, slot: at.slot, stored: true,
			deadlineMs: t.dueMs - 1, wakeAtMs: t.dueMs}
	}
	o := c.find(t.name)
	if o != nil && cold { // a million timers must not push out what is in use, or pile up a long write-back
		o.usedOnce, c.newcomers = true, append(c.newcomers, o)
	}
	if o != nil && o.timerSerial == t.serial {
		return o
	}
	return nil
}

func tick(c *call) error {
	c.w.OK()
	if c.restore.underway {
		return nil
	}
	c.tickEffort, c.behind = maxTickEffort, false
	if t := &c.timers; len(t.open.encoded) > 0 && (t.openDueMs <= c.nowMs || t.needSweep()) {
		c.sealOpenTimers()
	}
	c.fireDueTimers()
	if c.timers.needSweep() {
		c.sweepTimers()
	}
	c.behind = c.behind || c.timers.sealed > 0 && c.timers.floor.dueMs <= c.nowMs
	return nil
}

func (c *call) fireDueTimers() {
	index := &c.timers
	if index.sealed == 0 || index.floor.dueMs > c.nowMs {
		return
	}
	horizon := batchPosition{dueMs: min(c.nowMs, math.MaxInt64-timerHorizonMs) + timerHorizonMs}
	var batches []timerBatch
	batches, index.floor = c.readTimerBatches(index.floor, horizon, c.nowMs)
	for _, batch := range batches {
		c.store.Delete(batch.at.key())
		rest := batch.timers
		slices.SortStableFunc(rest, func(a, b timer) int { return cmp.Compare(a.dueMs, b.dueMs) })
		for ; len(rest) > 0 && rest[0].dueMs <= c.nowMs && c.tickEffort > 0; rest = rest[1:] {
			index.total--
			if o := c.owner(rest[0]); o != nil {
				c.fire(o)
			}
		}
		// Halving what is left keeps a timer from being rewritten more than a few times.
		for half := range slices.Chunk(rest, max((len(rest)+1)/2, 1)) {
			c.sealTimers(half[0].dueMs, encodeTimers(half))
		}
		index.sealed--
	}
}

func (c *call) sweepTimers() {
	index, end := &c.timers, batchPosition{math.MaxInt64, math.MaxUint64}
	if index.sweep == end || index.sweep.dueMs < index.floor.dueMs {
		index.sweep = index.floor
	}
	var batches []timerBatch
	batches, index.sweep = c.readTimerBatches(index.sweep, end, math.MaxInt64)
	for _, batch := range batches {
		live := slices.DeleteFunc(batch.timers, func(t timer) bool { return c.owner(t) == nil })
		index.total -= uint64(len(batch.timers) - len(live))
		if len(live) == 0 {
			c.store.Delete(batch.at.key())
			index.sealed--
		} else if len(live) < len(batch.timers) {
			c.store.Set(batch.at.key(), encodeTimers(live))
		}
	}
}

func (c *call) fire(o *object) {
	if c.endTimer(o); o.expired(c.nowMs) {
		c.remove(o)
		return
	}
	c.markDirty(o)
	c.wakeAtDeadline(o)
	if wake := types[o.value.kind()].wake; wake != nil {
		wake(c, o)
	}
}
