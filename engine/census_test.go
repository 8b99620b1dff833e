package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const ampleEffort = 1 << 30

// survey returns the shown groups as "stream/group lag pending oldest consumers", sorted.
func (h *harness) survey(c *Census, effort int) (shown []string) {
	h.t.Helper()
	h.check(h.Survey(c, h.nowMs, effort))
	for _, f := range c.Shown {
		shown = append(shown, fmt.Sprintf("%s/%s %d %d %d %d", f.Stream, f.Group, f.Lag, f.Pending, f.OldestPendingMs, f.Consumers))
	}
	slices.Sort(shown)
	return shown
}

func TestCensusFollowsAGroup(t *testing.T) {
	h, census := newHarness(t), new(Census)
	h.do("SET plain v")
	for i := 1; i <= 6; i++ {
		h.do(fmt.Sprintf("XADD s %d-0 f v", i))
	}
	for _, step := range []struct{ command, want string }{
		{"XGROUP CREATE s g 0", "s/g 6 0 0 0"},
		{"XREADGROUP GROUP g a COUNT 1 STREAMS s >", "s/g 5 1 1000 1"},
		{"XREADGROUP GROUP g b COUNT 2 STREAMS s >", "s/g 3 3 2000 2"},
		{"XDEL s 5-0", "s/g 2 3 3000 2"},
		{"XNACK s g FAIL IDS 1 1-0", "s/g 2 3 3000 2"},
		{"XCLAIM s g a 0 2-0 3-0", "s/g 2 3 1000 2"},
		{"XGROUP DELCONSUMER s g a", "s/g 2 1 0 1"},
		{"RENAME s t", "t/g 2 1 0 1"},
		{"XGROUP DESTROY t g", ""},
		{"XGROUP CREATE t g $", "t/g 0 0 0 0"},
		{"PEXPIRE t 500", ""},
	} {
		h.do(step.command)
		h.nowMs += 1000
		if got := strings.Join(h.survey(census, ampleEffort), ","); got != step.want {
			t.Errorf("after %s: got %q, want %q", step.command, got, step.want)
		}
	}
}

func TestCensusIsBoundedAndFindsTheWorstGroups(t *testing.T) {
	const streams, crowd, effort = 1000, 500, 1000
	h, census := newHarness(t), new(Census)
	h.do("XADD old * f v")
	h.do("XGROUP CREATE old g 0")
	h.do("XREADGROUP GROUP g c STREAMS old >")
	h.nowMs += 1000
	for i := range streams {
		key := fmt.Sprint("s", i)
		h.do("XGROUP CREATE " + key + " g 0 MKSTREAM")
		for range 3 {
			h.do("XADD " + key + " * f v")
		}
		h.do("XREADGROUP GROUP g c COUNT 1 STREAMS " + key + " >")
	}
	for i := range crowd {
		h.do(fmt.Sprintf("XGROUP CREATE crowded g%d 0 MKSTREAM", i))
	}
	h.do("XGROUP CREATE late g 0 MKSTREAM")
	for range 50 {
		h.do("XADD late * f v")
	}
	h.reopen()
	h.nowMs += 1000

	before, surveys, shown := h.digest(), 0, []string(nil)
	for ; census.TotalsMs == 0; surveys++ {
		counted := census.round.totals.Groups
		shown = h.survey(census, effort)
		if more := census.round.totals.Groups - counted; len(shown) > MaxShownGroups || more > effort/lookUpEffort+2 || surveys > streams {
			t.Fatalf("survey %d counted %d groups and shows %d", surveys, more, len(shown))
		}
	}
	if want := (GroupTotals{Streams: streams + 3, Groups: streams + crowd + 2, Lag: 2*streams + 50, Pending: streams + 1}); census.Totals != want {
		t.Errorf("got %+v, want %+v", census.Totals, want)
	}
	if !slices.Contains(shown, "old/g 0 1 2000 1") || !slices.Contains(shown, "late/g 50 0 0 0") {
		t.Errorf("the worst are not among %q", shown)
	}
	if h.digest() != before {
		t.Error("counting changed the state")
	}
	// What is shown does not wait for the round to come by.
	h.do("XADD late * f v")
	h.do("DEL old")
	if shown = h.survey(census, 1); !slices.Contains(shown, "late/g 51 0 0 0") || slices.Contains(shown, "old/g 0 1 2000 1") {
		t.Errorf("stale figures in %q", shown)
	}
}

func TestCensusKeepsLongNamesShortAndApart(t *testing.T) {
	h, census, long := newHarness(t), new(Census), strings.Repeat("n", 100_000)
	for _, names := range []string{"a " + long + "a", "a " + long + "b", "b " + long + "a"} {
		h.do("XGROUP CREATE " + long + names + " 0 MKSTREAM")
	}
	for range 2 {
		shown := h.survey(census, ampleEffort)
		if len(slices.Compact(shown)) != 3 || len(shown[0]) > 3*MaxShownNameBytes {
			t.Errorf("got %.400q", shown)
		}
	}
}

func BenchmarkSurvey(b *testing.B) {
	const streams, effort = 50_000, 400_000
	h, census := newHarness(b), new(Census)
	for i := range streams {
		h.do(fmt.Sprintf("XGROUP CREATE s%d g 0 MKSTREAM", i))
		h.do(fmt.Sprintf("XADD s%d * f v", i))
	}
	h.reopen()
	for b.Loop() {
		*census = Census{}
		h.check(h.Survey(census, h.nowMs, effort))
	}
	b.ReportMetric(float64(census.round.totals.Groups), "groups/op")
}
