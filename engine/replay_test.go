package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAReplayRestsOnlyForWritesOnShortProcessors(t *testing.T) {
	const pieces, pieceTime = 100, 100 * time.Microsecond
	for name, c := range map[string]struct {
		busy            float64
		applying, total time.Duration
	}{
		"heavy writes":    {0.95, 500 * time.Millisecond, fullRestPerWork * pieces * pieceTime},
		"lighter writes":  {0.95, 50 * time.Millisecond, pieces * pieceTime},
		"no writes":       {0.95, 0, 0},
		"idle processors": {0.5, 500 * time.Millisecond, 0},
	} {
		now := time.Now()
		p := replayPace{busy: func() float64 { return c.busy }, chosenAt: now.Add(-time.Second)}
		p.applying.Store(int64(c.applying))
		var total time.Duration
		for range pieces {
			rest := p.restAfter(now.Add(-pieceTime), now)
			if total += rest; rest > 0 && rest < minRest {
				t.Errorf("%s: a rest of %v is too short to sleep", name, rest)
			}
		}
		if total != c.total {
			t.Errorf("%s: it rests for %v, want %v", name, total, c.total)
		}
		if rest := p.restAfter(now.Add(-time.Minute), now); rest > maxRest {
			t.Errorf("%s: it rests for %v after a stall", name, rest)
		}
		if rest := p.restAfter(now, now.Add(time.Second)); rest != 0 {
			t.Errorf("%s: it rests for %v after the writes have stopped", name, rest)
		}
	}
}

func TestOnlyRangesFarFromTheEndAreReplays(t *testing.T) {
	const entryBytes, entries = 64 << 10, 2 * replayLagBytes / (64 << 10)
	h, value := newHarness(t), strings.Repeat("v", entryBytes)
	for i := range entries {
		h.do(fmt.Sprintf("XADD s %d f %s", i+1, value))
	}
	h.want("XGROUP CREATE s g 0", "+OK")
	pace := &h.options.Memory.replays
	if pace.applying.Load() == 0 {
		t.Error("the time spent applying was not counted")
	}
	for read, isReplay := range map[string]bool{
		"XRANGE s - + COUNT 10":                     true,
		"XREVRANGE s 20 - COUNT 10":                 true,
		"XREAD COUNT 10 STREAMS s 0":                false,
		"XREVRANGE s + - COUNT 10":                  false,
		"XINFO STREAM s FULL":                       false,
		"XREADGROUP GROUP g c COUNT 10 STREAMS s >": false,
	} {
		paced := false
		*pace = replayPace{busy: func() float64 { paced = true; return 0 }}
		if got, _ := h.run(words(read), 0); len(got) < 10*entryBytes || paced != isReplay {
			t.Errorf("%s: %d bytes, and paced is %v", read, len(got), paced)
		}
	}
}
