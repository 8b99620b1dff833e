package report

import (
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/history"
)

func TestPageEscapesEveryText(t *testing.T) {
	const text = `"></svg><script>alert(1)</script>`
	r := &Report{
		System: text, Nodes: []string{text}, Duration: 10 * time.Second,
		Faults:     []Fault{{Name: text, Detail: text, Nodes: []string{text}, End: time.Second, Struck: true}},
		Violations: []check.Violation{{Rule: text, Subject: text, Detail: text, Cases: 2}},
	}
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	if got := page.String(); strings.Contains(got, "<script") || strings.Contains(got, "ZgotmplZ") || !strings.Contains(got, "&lt;script&gt;") {
		t.Error(got)
	}
}

func TestCount(t *testing.T) {
	r := &Report{
		System: "Braid", Seed: 7, Duration: time.Second, Faults: []Fault{{Struck: true}, {}},
		Violations: []check.Violation{{Rule: check.NoLoss, Cases: 3}, {Rule: check.RisingIDs, Cases: 1}},
	}
	r.Count([]history.Op{
		{Kind: history.Transaction, Outcome: history.OK, Return: time.Millisecond, Entries: make([]history.Entry, 2)},
		{Kind: history.Length, Outcome: history.OK, Return: time.Millisecond},
		{Kind: history.Length, Outcome: history.OK, Return: 50 * time.Millisecond},
		{Kind: history.Read, Outcome: history.OK, Return: 200 * time.Millisecond, Blocks: true},
		{Kind: history.Append, Outcome: history.Refused, Entries: make([]history.Entry, 1)},
		{Kind: history.Append, Outcome: history.Unknown, Return: time.Second, Entries: make([]history.Entry, 1)},
	})
	want := "Braid, seed 7: 1 faults in 1s; operations: 4 answered, 1 refused, 1 unknown; entries: 2 acknowledged, 3 lost; violations: 2"
	if got := r.Summary(); got != want {
		t.Errorf("got %q", got)
	}
	for share, latency := range map[float64]time.Duration{0.5: time.Millisecond, 1: 50 * time.Millisecond} {
		if class, _ := r.intervals[0].quantile(share); class != classOf(latency) {
			t.Errorf("quantile %v is in class %d, not that of %v", share, class, latency)
		}
	}
}
