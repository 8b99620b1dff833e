//go:build heavy

package engine

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

var timerCount = flag.Int("timers", scaled(1_000_000), "how many entries wait or are pending")

// catchUp moves the clock on, and logs what the Ticks cost.
func (h *harness) catchUp(what string, ms int64) {
	h.t.Helper()
	h.measure(what, func() {
		ticks, longest := 0, time.Duration(0)
		for h.nowMs += ms; h.NextDueMs() != 0 && h.NextDueMs() <= h.nowMs; ticks++ {
			began := time.Now()
			h.run(Tick(), 0)
			longest = max(longest, time.Since(began))
		}
		h.t.Logf("%d Ticks, the longest %v", ticks, longest)
	})
	h.wantWithinBudget()
}

func TestScaleSchedules(t *testing.T) {
	const hourMs, windowMs = 3_600_000, 60_000
	for name, key := range map[string]string{"one stream": "s", "many streams": "s#"} {
		t.Run(name, func(t *testing.T) {
			h, n := diskHarness(t), *timerCount
			startMs, command := h.nowMs+hourMs, numbered("XSCHEDULE ADD "+key+" AT when data VALUE", inOrder)
			h.measure("scheduling", func() {
				t.Log("longest entry:", h.pump(n, func(i int) [][]byte {
					args := command(i)
					args[4] = strconv.AppendInt(nil, startMs+rand.Int64N(windowMs), 10)
					return args
				}))
			})
			h.wantWithinBudget()
			if h.reopen(); h.NextDueMs() < startMs {
				t.Errorf("a Tick is wanted %d ms early", startMs-h.NextDueMs())
			}
			h.nowMs = startMs
			h.measure("the first two seconds", func() {
				for range 200 {
					h.advance(10)
				}
			})
			h.catchUp("the rest at once", windowMs)
			if h.wantIdle(); key == "s" {
				h.want("XLEN s", strconv.Itoa(n))
			} else {
				h.want("XLEN s"+strconv.Itoa(n-1), "1")
			}
		})
	}
}

func TestScalePolicies(t *testing.T) {
	h, n := diskHarness(t), *timerCount
	h.numberedEntries("s", n)
	h.want("XGROUP CREATE s g 0", "+OK")
	h.load(n, "XREADGROUP GROUP g amy COUNT 1 STREAMS s >", inOrder)
	h.want("XPOLICY GROUP s g REDELIVER 60000 BACKOFF 2 0 MAXDELIVERIES 2 DEADLETTER {s}:dead", "+OK")
	h.want("XPOLICY SET s MAXLEN 1", "+OK")
	h.catchUp("sparing them all", retentionStepMs)
	h.load(n/10, "XREADGROUP GROUP g amy STREAMS s >", inOrder)
	h.catchUp("falling due", 60_000)
	h.wantIdle()
	h.load(n/100, "XREADGROUP GROUP g bob COUNT 100 STREAMS s >", inOrder)
	h.catchUp("backing off", 70_000)
	h.load(n/10, "XREADGROUP GROUP g amy STREAMS s >", inOrder)
	h.want("EXISTS {s}:dead", "0")
	h.catchUp("dead letters", 70_000)
	h.catchUp("retention", retentionStepMs)
	h.want("XLEN {s}:dead", strconv.Itoa(n))
	h.want("XLEN s", "1")
	h.wantIdle()
}
