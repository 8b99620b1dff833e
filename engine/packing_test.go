package engine

import (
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
