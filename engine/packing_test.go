package engine

import (
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Many streams that take turns get packed, and their chunks go to Pebble ahead of their headers.
func TestManyStreamsRecoverExactly(t *testing.T) {
	const streams, rounds = 2000, 12
	disk := vfs.NewCrashableMem()
	roomy, tight := newHarness(t), newHarnessOn(t, disk, 18<<20)
	round := func(h *harness) {
		h.pump(streams, numbered("XADD s# * a VALUE b VALUE c VALUE d VALUE", inOrder))
	}
	for range rounds {
		round(roomy)
		round(tight)
	}
	tight.check(tight.Sync())
	synced, syncedMs, want := tight.AppliedIndex(), tight.nowMs, roomy.digest()
	for range 2 {
		round(roomy)
		round(tight)
	}
	if k := tight.keyspace; len(k.objects) != streams || len(k.packing.unpacked) == streams {
		t.Errorf("%d streams are cached, %d of them unpacked", len(k.objects), len(k.packing.unpacked))
	}
	if pendingBytes, _, _ := tight.keyspace.store.Pending(); pendingBytes > streams<<10 {
		t.Errorf("%d bytes of chunks wait for a write-back", pendingBytes)
	}
	tight.check(tight.keyspace.store.Flush())

	after := &harness{t: t, nowMs: syncedMs, options: tight.options}
	after.options.FS = disk.CrashClone(vfs.CrashCloneCfg{})
	after.open()
	defer func() { after.check(after.Close()) }()
	if after.AppliedIndex() != synced || after.digest() != want {
		t.Fatalf("recovered index %d with %d synced, or its content is wrong", after.AppliedIndex(), synced)
	}
	for range 2 {
		round(after)
	}
	if a, b, c := roomy.digest(), tight.digest(), after.digest(); a != b || a != c {
		t.Errorf("digests %x, %x and %x", a, b, c)
	}
}

func TestSyncBesideApplyKeepsAllThatPrecededIt(t *testing.T) {
	const fields = 5 * maxSavedAtOnce
	disk := vfs.NewCrashableMem()
	h := newHarnessOn(t, disk, roomyBytes)
	add := numbered("HSET h f# v", inOrder)
	h.pump(fields, add)
	before, synced := h.AppliedIndex(), make(chan error)
	go func() { synced <- h.Sync() }()
	h.pump(fields, func(i int) [][]byte { return add(fields + i) })
	h.check(<-synced)

	after := &harness{t: t, options: h.options, proto: h.proto}
	after.options.FS = disk.CrashClone(vfs.CrashCloneCfg{})
	after.open()
	defer func() { after.check(after.Close()) }()
	want := min(fields+500*(int(after.AppliedIndex())-int(before)), 2*fields)
	if stored := after.storedIn(spaceObjects); want < fields || stored != want {
		t.Errorf("%d fields at index %d, with %d synced", stored, after.AppliedIndex(), before)
	}
	after.want("HLEN h", strconv.Itoa(want))
}
