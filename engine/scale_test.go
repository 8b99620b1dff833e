//go:build heavy

package engine

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"braid/engine/reply"
)

// scaled is a twentieth of n. `make scale` has the full sizes, on real processes.
func scaled(n int) int { return n / 20 }

func (h *harness) wantWithinBudget() {
	h.t.Helper()
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	h.t.Logf("%d MiB of heap, %d MiB on disk", heap.HeapAlloc>>20, h.fileBytes()>>20)
	if heap.HeapAlloc > nodeEngineBytes {
		h.t.Errorf("the heap holds %d MiB, with a budget of %d", heap.HeapAlloc>>20, nodeEngineBytes>>20)
	}
}

// measure logs what work cost. Times depend on the machine, so they fail no test.
func (h *harness) measure(what string, work func()) {
	h.t.Helper()
	began, before := time.Now(), cpuTime()
	work()
	h.t.Logf("%s: %v, with %v of CPU", what, time.Since(began).Round(time.Microsecond), cpuTime()-before)
}

func (h *harness) load(n int, line string, number func(int) int) {
	h.t.Helper()
	h.measure(line, func() { h.t.Log("longest entry:", h.pump(n, numbered(line, number))) })
}

func (h *harness) wantSpaceBack(peakBytes int64) {
	h.t.Helper()
	h.t.Log("space returned after", h.awaitDiskBelow(peakBytes/5, 3*time.Minute))
}

func TestScaleKeysWithATTL(t *testing.T) {
	h, n := diskHarness(t), scaled(10_000_000)
	h.load(n, "SET seen:# 0123456789abcdef NX EX 3600", inOrder)
	h.wantWithinBudget()
	h.measure("restart", h.reopen)
	h.load(n/20, "GET seen:#", among(n))
	h.load(n/20, "GET absent:#", inOrder)
	h.want("DBSIZE", strconv.Itoa(n))
	h.measure("KEYS", func() { h.want("KEYS seen:7", `["seen:7"]`) })
	h.wantWithinBudget()
	peakBytes := h.fileBytes()
	h.measure("expiry", func() { h.advance(3_700_000) })
	h.measure("SCAN", func() { h.want("SCAN 0", `["0" []]`) })
	h.wantWithinBudget()
	h.wantSpaceBack(peakBytes)
}

func TestScaleManyKeysAndOneLargeHash(t *testing.T) {
	h, n := diskHarness(t), scaled(1_000_000)
	for _, c := range [][2]string{{"HSET user:# data VALUE", "FLUSHALL"}, {"HSET large f# VALUE", "DEL large"}} {
		h.load(n, c[0], inOrder)
		h.load(n/2, c[0], among(n))
		h.wantWithinBudget()
		h.check(h.Sync())
		peakBytes := h.fileBytes()
		h.measure(c[1], func() { h.do(c[1]) })
		h.wantSpaceBack(peakBytes)
	}
}

func TestScaleSeveralLongStreams(t *testing.T) {
	h, n := diskHarness(t), scaled(10<<30/256)
	for range 5 {
		h.load(n/5, "XADD orders:@ * data VALUE", inOrder)
	}
	h.wantWithinBudget()
	h.measure("restart", h.reopen)
	h.measure("checkpoint", func() { h.check(h.Checkpoint("checkpoint")) })
	h.measure("verify", func() { h.check(h.VerifyCheckpoint(t.Context(), "checkpoint")) })
	h.check(h.options.FS.RemoveAll("checkpoint"))
	h.measure("idle", func() { time.Sleep(5 * time.Second) })
	peakBytes := h.fileBytes()
	// The last stream keeps every blob file alive, so they must be rewritten.
	h.measure("trim", func() {
		for _, lane := range "abcdefghijk" {
			h.do("XTRIM orders:" + string(lane) + " MAXLEN 1")
		}
	})
	h.advance(1)
	h.wantSpaceBack(peakBytes)
}

func TestScaleCappedStreamsLevelOff(t *testing.T) {
	h := diskHarness(t)
	for range 5 {
		h.load(scaled(4_000_000), "XADD orders:@ MAXLEN 10000 * data VALUE", inOrder)
		h.wantWithinBudget()
		if size := h.fileBytes(); size > 1<<30 {
			t.Errorf("%d MiB on disk for 30 MiB of entries", size>>20)
		}
	}
	h.t.Log("space returned after", h.awaitDiskBelow(128<<20, 3*time.Minute))
}

func TestScaleAnEntryThatWritesFarMoreThanItHolds(t *testing.T) {
	h, copies := diskHarness(t), max(scaled(40), 8)
	h.doArgs(append(words("SET source"), noise(1, 40<<20)), 0)
	h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
		for i := range copies {
			s.Run(words("COPY source copy"+strconv.Itoa(i)), new(reply.Writer), 0)
		}
		h.wantWithinBudget()
	}))
	h.reopen()
	h.want("DBSIZE", strconv.Itoa(copies+1))
}
