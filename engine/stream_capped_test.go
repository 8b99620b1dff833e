package engine

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func (h *harness) appendCapped(from, to int) {
	h.pump(to-from, numbered("XADD s MAXLEN ~ 2000 1-# f VALUE", func(i int) int { return from + i }))
}

func TestACappedStreamsChunksAreTrimmedBeforeTheyAreStored(t *testing.T) {
	h := newHarness(t)
	h.appendCapped(0, 10_000)
	h.check(h.Sync())
	h.appendCapped(10_000, 20_000)
	h.check(h.locked(func(k *keyspace) {
		if bytes, _, _ := k.store.Pending(); bytes > 100<<10 {
			t.Errorf("%d bytes are on their way to the disk", bytes)
		}
	}))
	if dirty := h.DirtyBytes(); dirty > 1<<20 {
		t.Errorf("%d bytes are held for a stream of half a megabyte", dirty)
	}
}

func TestHoldingChunksChangesNothingThatIsStored(t *testing.T) {
	holding, storing := newHarness(t), newHarnessOn(t, vfs.NewMem(), tinyBytes)
	for _, h := range []*harness{holding, storing} {
		h.appendCapped(0, 10_000)
		h.want("XDEL s 1-9000", "1")
	}
	if holding.digest() != storing.digest() {
		t.Error("the digests differ")
	}
	holding.reopen()
	if all := "XRANGE s - +"; holding.do(all) != storing.do(all) {
		t.Error("the entries differ")
	}
}

func TestADeletionSparesTheReplyThatSharesItsChunk(t *testing.T) {
	h := newHarness(t)
	h.appendCapped(0, 10_000)
	before, _ := h.run(words("XRANGE s - +"), 0)
	unread, _ := h.start(words("XRANGE s - +"), 0)
	h.want("XDEL s 1-9000 1-9500", "2")
	if h.finish(unread) != before {
		t.Error("the reply has changed")
	}
}

func TestCappedStreamsThatDoNotFitTogetherHoldNoChunks(t *testing.T) {
	h := newHarnessOn(t, vfs.NewMem(), 64<<20) // room to hold 8 MiB
	fill := numbered("XADD s@ MAXLEN ~ 10000 * f VALUE", func(i int) int { return i })
	h.pump(200_000, fill)
	h.check(h.Sync())
	h.pump(10_000, fill)
	h.check(h.Sync())
	h.pump(10_000, fill)
	if dirty := h.DirtyBytes(); dirty > 1<<20 {
		t.Errorf("%d bytes are held for twelve streams of 2.5 MB each", dirty)
	}
}
