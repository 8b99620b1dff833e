package engine

import (
	"unsafe"

	"braid/engine/store"
	"braid/slots"
)

// kind is a type's number in stored records.
type kind uint8

const (
	kindString kind = iota
	kindHash
	kindStream
	kindCount
)

// value is the part of an object that its type defines.
type value interface {
	kind() kind
	// memoryBytes is the heap that the value holds, attached items aside. It must take constant time.
	memoryBytes() int
	// encode appends what goes into the key's record. It changes nothing.
	encode(dst []byte) []byte
	// hasRecords is false only if the object surely has no records of its own, which makes DEL cheaper.
	hasRecords() bool
	// recordBytes is about the size of the object's own records, for MEMORY USAGE and
	// the limit on COPY. It must take constant time and be equal on all replicas.
	recordBytes() int64
}

// objectType holds a type's hooks.
type objectType struct {
	name string
	// decode reverses value.encode, copying what it keeps.
	decode func(d decoder) value
	// copied, if set, adjusts the exact duplicate that COPY has made.
	copied func(c *call, duplicate *object)
	// wake, if set, does a bounded amount of background work, and calls wakeBy if
	// more remains. It may be called early, when there is none.
	wake func(c *call, o *object)
}

var types [kindCount]*objectType

func init() {
	types = [kindCount]*objectType{kindString: &stringType, kindHash: &hashType, kindStream: &streamType}
}

// object is a key and its value.
type object struct {
	cached
	value value

	keyspace       *keyspace
	name           string
	id             uint64 // never reused; with home, it places the object's own records
	version        uint64 // the stamp of the last change that WATCH notices
	deadlineMs     int64  // 0: none
	wakeAtMs       int64  // when its timer is due; 0: it has none
	timerSerial    uint64 // tells its timer from stale ones
	nameHash       uint64
	slot, home     slots.Slot
	unpackedNumber int32 // its place in packing.unpacked, from 1; 0: not there
	stored         bool  // the store has a record under this name
	usedOnce       bool  // no command has found it since it became a newcomer
}

// key returns the object's name, which nobody may change.
func (o *object) key() []byte { return bytesOf(o.name) }

func (o *object) address() address { return address{o.nameHash, o.slot} }

func (o *object) expired(nowMs int64) bool { return o.deadlineMs != 0 && nowMs > o.deadlineMs }

func (o *object) memoryBytes() int {
	const indexBytes = 64 // its share of keyspace.objects and cache.items
	return int(unsafe.Sizeof(*o)) + indexBytes + len(o.name) + o.value.memoryBytes()
}

func (o *object) evicted() { delete(o.keyspace.objects, o.name) }

func (o *object) save(r records) {
	k := o.keyspace
	k.scratch = o.encode(k.scratch[:0])
	r.store.SetCopy(k.recordKey(o.address(), o.key()), k.scratch)
	o.stored = true
}

func (o *object) encode(dst []byte) []byte {
	dst = appendLongName(dst, o.key())
	dst = appendUints(dst, uint64(o.value.kind()), uint64(o.home^o.slot), o.id, o.version-o.id, uint64(o.deadlineMs))
	// A timer is nearly always for the deadline, and the differences are short.
	dst = appendUints(dst, uint64(o.wakeAtMs-o.deadlineMs))
	if o.wakeAtMs != 0 {
		dst = appendUints(dst, o.timerSerial-o.id)
	}
	return o.value.encode(dst)
}

// decodeHead reads a key's record, after any long name, up to its value.
func (o *object) decodeHead(d *decoder) *objectType {
	number := d.uint()
	if number >= uint64(kindCount) {
		must(errMalformedRecord)
	}
	o.home, o.id = o.slot^slots.Slot(d.uint()), d.uint()
	o.version, o.deadlineMs = o.id+d.uint(), d.int()
	if o.wakeAtMs = o.deadlineMs + d.int(); o.wakeAtMs != 0 {
		o.timerSerial = o.id + d.uint()
	}
	return types[number]
}

// find returns the object named key, expired or not, or nil.
func (k *keyspace) find(key []byte) *object {
	if o := k.objects[string(key)]; o != nil {
		o.used, o.usedOnce = true, false
		k.unpack(o)
		return o
	}
	at := k.anticipation.addressOf(key)
	if k.keysIn(at.slot) == 0 {
		return nil
	}
	o := readObject(&k.store.Reader, k.recordKey(at, key), at, key)
	if o != nil {
		o.keyspace, k.objects[o.name] = k, o
		k.admit(o)
	}
	return o
}

// readObject decodes a key's record, if there is one. The object is in no cache.
func readObject(r *store.Reader, recordKey []byte, at address, key []byte) (o *object) {
	_, err := r.Get(recordKey, func(record []byte) {
		d := decoder(record)
		o = &object{name: string(d.name(key)), nameHash: at.hash, slot: at.slot, stored: true}
		objectType := o.decodeHead(&d)
		o.value = objectType.decode(d)
	})
	must(err)
	return o
}

// lookup returns the object named key, or nil. key must be one of the command's keys.
func (c *call) lookup(key []byte) *object {
	if c.memo.valid && string(key) == string(c.memo.key) {
		return c.memo.object
	}
	return c.find(key)
}

// lookupAs is lookup with a type check. A missing key gives a nil object and no error.
func lookupAs[V value](c *call, key []byte) (*object, V, error) {
	var none V
	o := c.lookup(key)
	if o == nil {
		return nil, none, nil
	}
	v, ok := o.value.(V)
	if !ok {
		return nil, none, errWrongType
	}
	return o, v, nil
}

// create makes an object under key, which must be free.
func (c *call) create(key []byte, v value) *object { return c.createIn(new(object), key, v) }

func (c *call) createIn(o *object, key []byte, v value) *object {
	*o = object{keyspace: c.keyspace, value: v, id: c.nextStamp(), usedOnce: true}
	if v.kind() != kindStream { // a stream is made to be added to
		c.newcomers = append(c.newcomers, o)
	}
	c.admit(o)
	c.link(o, key)
	o.home = o.slot
	return o
}

// link gives o a name that is free.
func (c *call) link(o *object, key []byte) {
	at := c.anticipation.addressOf(key)
	o.name, o.nameHash, o.slot = string(key), at.hash, at.slot
	c.objects[o.name], c.memo.valid = o, false
	c.count(o, +1)
	c.modified(o)
	c.noteCreation(at.hash, o.version)
}

// unlink takes o's name away, and its timer with it.
func (c *call) unlink(o *object) {
	c.mustBeWritable()
	c.dropTimer(o)
	c.count(o, -1)
	delete(c.objects, o.name)
	c.memo.valid = false
	if o.stored {
		c.store.Delete(c.recordKey(o.address(), o.key()))
		o.stored = false
	}
	c.signalIfStream(o)
}

// remove deletes o, at a cost that does not depend on its size on disk.
func (c *call) remove(o *object) {
	c.unlink(o)
	if o.value.hasRecords() {
		c.records(o).deleteRange(nil, nil)
	}
	c.detach(o)
}

// removeAll deletes every object, at a cost that does not depend on how many there are.
func (c *call) removeAll() {
	c.mustBeWritable()
	c.store.DeleteRange([]byte{spaceKeys}, []byte{spaceTimers + 1})
	c.cache, c.objects, c.memo.valid = cache{budgetBytes: c.budgetBytes}, map[string]*object{}, false
	c.newcomers = nil
	c.counts.clear()
	c.totalKeys, c.timers = 0, timers{}
}

// modified marks o dirty and trips those who WATCH it.
func (c *call) modified(o *object) {
	c.markDirty(o)
	o.version = c.nextStamp()
	c.disturb(o)
}

// setDeadline makes o expire after deadlineMs, or never if that is 0.
func (c *call) setDeadline(o *object, deadlineMs int64) {
	c.count(o, -1)
	o.deadlineMs = deadlineMs
	c.count(o, +1)
	c.modified(o)
	c.wakeAtDeadline(o)
}

// signalIfStream tells blocked readers that o came or went. Only streams have any.
func (c *call) signalIfStream(o *object) {
	if o.value.kind() == kindStream {
		c.signal(o)
	}
}
