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

func TestBraidsOwnCommandsAreCountedAndShown(t *testing.T) {
	const ok = history.OK
	one, dead := make([]history.Entry, 1), history.Op{Kind: history.ListDead, Outcome: ok, Dead: make([]history.DeadLetter, 4)}
	var r Report
	for work, ops := range map[history.Work][]history.Op{
		history.Plain: {{Kind: history.Ack, Outcome: ok, Counter: 9}, {Kind: history.Final, Outcome: ok, Entries: one}},
		history.Races: {
			{Kind: history.Race, Outcome: ok}, {Kind: history.Race, Outcome: ok, Conflict: &history.ID{}},
			{Kind: history.Race, Outcome: history.Unknown}, {Kind: history.Race, Outcome: history.Refused},
		},
		history.Jobs: {
			{Kind: history.Take, Outcome: ok, Entries: one}, {Kind: history.Take, Outcome: ok, Entries: one},
			{Kind: history.Ack, Outcome: ok, Counter: 1}, {Kind: history.Ack, Outcome: ok}, dead, dead,
		},
		history.Timers: {{Kind: history.Cancel, Outcome: ok, Counter: 1}, {Kind: history.Cancel, Outcome: ok}, {Kind: history.Final, Outcome: ok, Entries: one}},
	} {
		r.Beyond.Count(history.Stream{Work: work, Ops: ops})
	}
	if want := (Beyond{1, 1, 1, 1, 4, 1, 1, 1, 1, 1}); r.Beyond != want {
		t.Errorf("got %+v", r.Beyond)
	}
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil || !strings.Contains(page.String(), "<td>1 acknowledged, 4 dead-lettered") {
		t.Error(err, page.String())
	}
}
