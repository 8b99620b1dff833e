//go:build heavy

package engine

import (
	"fmt"
	"testing"
)

func fromOne(i int) int { return i + 1 }

func TestScaleOneLongStream(t *testing.T) {
	h, n := diskHarness(t), scaled(9_000_000)
	h.load(n, "XADD s # data VALUE", fromOne)
	h.wantWithinBudget()
	h.measure("restart", h.reopen)
	h.load(2000, "XRANGE s # + COUNT 10", among(n))
	h.measure("XRANGE - +", func() {
		w, _ := h.start(words("XRANGE s - +"), ReadOnly)
		total := 0
		h.check(w.Emit(0, 1, func(piece []byte) error { total += len(piece); return nil }))
		if total < n*256 {
			t.Errorf("the reply has %d bytes", total)
		}
	})
	h.wantWithinBudget()
	peakBytes := h.fileBytes()
	h.measure("XTRIM", func() { h.want("XTRIM s MAXLEN 1000", fmt.Sprint(n-1000)) })
	h.wantMatch("XRANGE s - + COUNT 1", fmt.Sprintf(`^\[\["%d-0"`, n-999))
	h.wantSpaceBack(peakBytes)
}

func TestScaleManyStreams(t *testing.T) {
	h, n := diskHarness(t), scaled(1_000_000)
	h.load(3*n, "XADD order:# * data VALUE", func(i int) int { return i % n })
	h.wantWithinBudget()
	h.measure("restart", h.reopen)
	h.want("DBSIZE", fmt.Sprint(n))
	h.want("XLEN order:7", "3")
	h.load(n/20, "XRANGE order:# - +", among(n))
	h.wantWithinBudget()
	h.measure("FLUSHALL", func() { h.want("FLUSHALL", "+OK") })
}

func TestScaleOneLargeGroup(t *testing.T) {
	h, n := diskHarness(t), scaled(1_000_000)
	h.load(n+1, "XADD s # f v", fromOne)
	h.want("XGROUP CREATE s g 0", "+OK")
	// One entry at a time makes the most runs.
	h.load(n, "XREADGROUP GROUP g hoarder COUNT 1 STREAMS s >", inOrder)
	h.load(2*n, "XGROUP CREATECONSUMER s g idler:#", inOrder)
	h.load(1, "XREADGROUP GROUP g modest STREAMS s >", inOrder)
	h.wantWithinBudget()
	h.measure("restart", h.reopen)
	last := fmt.Sprintf(`"%d-0"`, n+1)
	h.measure("XPENDING", func() {
		h.want("XPENDING s g", fmt.Sprintf(`[%d "1-0" %s [["hoarder" "%d"] ["modest" "1"]]]`, n+1, last, n))
	})
	h.measure("history", func() { h.want("XREADGROUP GROUP g modest STREAMS s 0", `[["s" [[`+last+` ["f" "v"]]]]]`) })
	h.measure("CLAIM", func() { h.want("XREADGROUP GROUP g modest CLAIM 999999 STREAMS s >", "nil-array") })
	h.load(n/20, "XCLAIM s g hoarder 0 #", among(n))
	h.measure("DELCONSUMER", func() { h.want("XGROUP DELCONSUMER s g hoarder", fmt.Sprint(n)) })
	h.measure("the sweep", func() { h.advance(1) })
	h.measure("XPENDING", func() { h.want("XPENDING s g", `[1 `+last+` `+last+` [["modest" "1"]]]`) })
	h.wantWithinBudget()
	h.measure("DESTROY", func() { h.want("XGROUP DESTROY s g", "1") })
}

func TestScaleManyGroups(t *testing.T) {
	const groups = 1000
	h, rounds := diskHarness(t), scaled(200)
	h.load(groups, "XGROUP CREATE s group:# 0 MKSTREAM", inOrder)
	h.load(100*rounds, "XADD s # data VALUE", fromOne)
	h.load(groups*rounds, "XREADGROUP GROUP group:# worker COUNT 100 STREAMS s >", func(i int) int { return i % groups })
	h.wantWithinBudget()
	h.wantMatch("XPENDING s group:999", fmt.Sprintf(`^\[%d "1-0"`, 100*rounds))
	h.measure("DEL", func() { h.want("DEL s", "1") })
}

func TestScaleACappedStreamLevelsOff(t *testing.T) {
	h, n := diskHarness(t), scaled(20_000_000)
	h.load(n, "XADD s MAXLEN 10000 * data VALUE", inOrder)
	h.want("XLEN s", "10000")
	h.wantWithinBudget()
	h.wantSpaceBack(min(int64(n)*256, 1<<30))
}
