package engine

import (
	"cmp"
	"encoding/binary"
	"slices"

	"braid/engine/store"
	"braid/slots"
)

// keyspace is the whole state of one shard replica. The engine's lock guards it.
type keyspace struct {
	cache
	header
	store     *store.Store
	objects   map[string]*object // those in the cache
	newcomers []*object          // made, or loaded for a timer, since the last evictNewcomers
	spare     []*object          // see recycle
	counts    pagedTable         // a row for each slot
	stamps    pagedTable         // see noteCreation

	disturbances   disturbances
	appliedIndex   uint64
	totalKeys      int64
	dirtyGoal      int    // not 0 while a write-back is under way: see advanceWriteBack
	stampAtStep    uint64 // of that write-back
	writeBacks     uint64
	pendingAtEntry int  // pendingMemory when the present log entry began
	behind         bool // the last Tick left work that was due

	scratch, keyScratch []byte
	anticipation        anticipation
	holding             holding
	replays             *replayPace // the node's
}

// header is the replicated state that belongs to no key.
type header struct {
	owned    slots.Range
	epoch    uint64
	stamp    uint64 // counts changes; the source of object IDs, versions and timer serials
	timers   timers
	settings settings
	restore  restoreState
}

func (h *header) encode(dst []byte) []byte {
	dst = h.timers.encode(appendUints(dst, uint64(h.owned.First), uint64(h.owned.Last), h.epoch, h.stamp))
	for _, s := range settingTable {
		dst = appendUints(dst, uint64(*s.field(&h.settings)))
	}
	return h.restore.encode(dst)
}

func (h *header) decode(d *decoder) {
	h.owned = slots.Range{First: slots.Slot(d.uint()), Last: slots.Slot(d.uint())}
	h.epoch, h.stamp = d.uint(), d.uint()
	h.timers.decode(d)
	for _, s := range settingTable {
		*s.field(&h.settings) = d.int()
	}
	h.restore.decode(d)
}

func loadKeyspace(s *store.Store, cacheBytes int) (k *keyspace, err error) {
	defer catch(&err)
	k = &keyspace{
		cache:   cache{budgetBytes: cacheBytes},
		header:  header{settings: defaultSettings},
		store:   s,
		objects: map[string]*object{},
		counts:  loadPagedTable(s, spaceCounts, countWords*slots.Count),
		stamps:  loadPagedTable(s, spaceStamps, stampWords*stampBuckets),
	}
	_, err = s.Get([]byte{spaceHeader}, func(record []byte) {
		d := decoder(record)
		k.appliedIndex = d.uint()
		k.decode(&d)
	})
	k.totalKeys, _ = k.countKeys()
	k.disturbances = newDisturbances(cacheBytes, k.stamp)
	return k, err
}

// writeBack passes all changes to Pebble in one batch. It runs between log entries.
func (k *keyspace) writeBack() {
	k.evictNewcomers()
	k.saveDirty()
	k.counts.save(k.store)
	k.stamps.save(k.store)
	k.store.Set([]byte{spaceHeader}, k.encode(appendUints(nil, k.appliedIndex)))
	must(k.store.Commit())
	k.scratch, k.dirtyGoal = nil, 0
	k.writeBacks++
	k.settle()
}

// A write-back takes memory and holds up the shard, so it comes before there is much to write.
const (
	maxPendingBytes  = 6 << 20
	maxPendingRanges = 4 << 10
	maxDirtyItems    = 128 << 10
	// A step of a write-back is short, unless it must outrun a flood of changes.
	minSavedAtOnce, maxSavedAtOnce, savedPerChange = 512, 8 << 10, 8
	// maxNewcomers keeps new objects within the processor's cache.
	maxNewcomers = 512
)

// relieve writes back if need be. It runs between log entries.
func (k *keyspace) relieve() {
	if k.dirtyGoal == 0 && k.pendingIsFull() && k.store.MostlyNew() && k.hasMuchToSave() {
		must(k.store.CommitEarly())
	}
	// Large entries must not pile up behind a write-back in steps.
	if k.store.Partial() || k.pendingMemory() > k.budgetBytes {
		k.writeBack()
	} else if k.dirtyGoal > 0 || k.pendingIsFull() || k.dirtyBytes > k.budgetBytes*7/8 || len(k.dirty) > maxDirtyItems {
		k.advanceWriteBack()
	}
}

// hasMuchToSave reports whether a write-back would cost much more than the changes that are pending.
func (k *keyspace) hasMuchToSave() bool {
	const manyItems = 1 << 10
	return len(k.dirty) > min(manyItems, k.budgetBytes>>12) || k.dirtyBytes > maxPendingBytes
}

// advanceWriteBack saves some dirty items, or if few are left, writes back and
// reports so. Log entries may run between its calls.
func (k *keyspace) advanceWriteBack() (done bool) {
	step := minSavedAtOnce
	if k.dirtyGoal > 0 {
		step += int(min(savedPerChange*(k.stamp-k.stampAtStep), maxSavedAtOnce-minSavedAtOnce))
	}
	k.stampAtStep = k.stamp
	if k.dirtyGoal = cmp.Or(k.dirtyGoal, len(k.dirty)) - step; k.dirtyGoal <= 0 {
		k.writeBack()
		return true
	}
	for len(k.dirty) > k.dirtyGoal {
		k.save(k.dirty[len(k.dirty)-1].self)
	}
	return false
}

func (k *keyspace) pendingIsFull() bool {
	// Many records wait until they go to Pebble as a memtable of their own, which spares them its skip list.
	const manyRecords = 16 << 10
	bytes, points, ranges := k.store.Pending()
	enough := bytes > maxPendingBytes
	if points > manyRecords {
		enough = k.store.FillsOwnMemtable()
	}
	return enough || bytes > k.budgetBytes/4 || ranges > maxPendingRanges
}

// makeRoom runs between the commands of a log entry. An entry is small, but what
// it writes need not be: think of a pipeline of COPY commands.
func (k *keyspace) makeRoom() {
	const maxEntryBytes = 32 << 20
	if k.pendingMemory()-k.pendingAtEntry > min(maxEntryBytes, 16*k.budgetBytes) {
		must(k.store.CommitPart())
		k.pendingAtEntry = 0
	}
}

func (k *keyspace) pendingMemory() int {
	const recordOverheadBytes = 100
	bytes, points, _ := k.store.Pending()
	return bytes + points*recordOverheadBytes
}

// evictNewcomers saves and drops the new objects that have not been used again.
// Most keys that are written once are never read, and would only push others out.
func (k *keyspace) evictNewcomers() {
	for _, o := range k.newcomers {
		if o.self != nil && o.usedOnce && o.child == nil {
			k.save(o)
			k.detach(o)
			o.evicted()
			k.recycle(o)
		}
	}
	clear(k.newcomers)
	k.newcomers = k.newcomers[:0]
}

// recordKey returns the store key of a key's record, valid until the next call.
func (k *keyspace) recordKey(at address, name []byte) []byte {
	k.keyScratch = appendRecordKey(k.keyScratch[:0], at, name)
	return k.keyScratch
}

func (k *keyspace) nextStamp() uint64 {
	k.stamp++
	return k.stamp
}

func (k *keyspace) owns(slot slots.Slot) bool { return k.epoch != 0 && k.owned.Contains(slot) }

// The words of a slot's row of counts.
const (
	countOfKeys = iota
	countOfDeadlines
	countOfTimers
	countWords
)

func (k *keyspace) keysIn(slot slots.Slot) uint64 {
	return k.counts.words[countWords*int(slot)+countOfKeys]
}

func (k *keyspace) changeCounts(slot slots.Slot) []uint64 {
	return k.counts.change(countWords*int(slot), countWords)
}

// count adds o to its slot's counts, or takes it out.
func (k *keyspace) count(o *object, delta int64) {
	counts := k.changeCounts(o.slot)
	counts[countOfKeys] += uint64(delta)
	if o.deadlineMs != 0 {
		counts[countOfDeadlines] += uint64(delta)
	}
	k.totalKeys += delta
}

func (k *keyspace) countKeys() (keys, withDeadline int64) {
	for slot := int(k.owned.First); slot <= int(k.owned.Last); slot++ {
		keys += int64(k.counts.words[countWords*slot+countOfKeys])
		withDeadline += int64(k.counts.words[countWords*slot+countOfDeadlines])
	}
	return keys, withDeadline
}

// pageWords keeps a page too short for a blob file, and holds whole rows of both tables.
const pageWords = 96

// pagedTable is a fixed array that lives in memory and is stored a page at a time.
type pagedTable struct {
	space byte
	words []uint64
	dirty []bool // by page
}

func newPagedTable(space byte, words int) pagedTable {
	pages := (words + pageWords - 1) / pageWords
	return pagedTable{space, make([]uint64, pages*pageWords), make([]bool, pages)}
}

func loadPagedTable(s *store.Store, space byte, words int) pagedTable {
	t := newPagedTable(space, words)
	must(s.Scan([]byte{space}, []byte{space + 1}, store.Ascending, func(key, record []byte) bool {
		d := decoder(record)
		page := t.page(int(binary.BigEndian.Uint16(key[1:])))
		for i := range page {
			page[i] = d.uint()
		}
		return true
	}))
	return t
}

func (t *pagedTable) page(number int) []uint64 { return t.words[number*pageWords:][:pageWords] }

// change returns the row of n words at index, for writing.
func (t *pagedTable) change(index, n int) []uint64 {
	t.dirty[index/pageWords] = true
	return t.words[index : index+n]
}

func (t *pagedTable) clear() {
	for number := range t.dirty {
		if page := t.page(number); slices.Max(page) != 0 {
			clear(page)
			t.dirty[number] = true
		}
	}
}

func (t *pagedTable) save(s *store.Store) {
	for number, dirty := range t.dirty {
		if dirty {
			s.Set(binary.BigEndian.AppendUint16([]byte{t.space}, uint16(number)), appendUints(nil, t.page(number)...))
		}
	}
	clear(t.dirty)
}
