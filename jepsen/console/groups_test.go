//go:build heavy

package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/chromedp/kb"
)

func showsAndRewindsAGroup(v visit) {
	v.repeat(100, func(n int) string { return fmt.Sprintf("XADD jobs %d-0 n %d", n, n) })
	v.say("XGROUP CREATE jobs workers 0")
	v.say("XREADGROUP GROUP workers first COUNT 70 STREAMS jobs >")
	v.say("XCLAIM jobs workers second 0 5-0 IDLE 7200000 RETRYCOUNT 2")
	v.say("XCLAIM jobs workers second 0 9-0 RETRYCOUNT 12")

	v.load("stream?key=jobs")
	v.click(".tabs button", "Groups")
	v.sees("tbody tr", "workers 30 70 2 h 2")
	v.click("tbody a", "workers")
	v.figure("Lag", "30")
	v.sees("[aria-label=Consumers] tr", "first 68")
	v.sees(".bars", "< 1 d 1 ")
	v.sees(".bars", "1 68 2 1 3 0 4 0 5–9 0 10–99 1 ")
	v.click(".tabs button", "Pending")
	v.sees("tbody tr:first-child", "5-0 second 2 h 2")
	v.click(".segments button", "Most delivered")
	v.sees("tbody tr:first-child", "9-0 second", " 12")
	v.click(".segments button", "By ID")
	v.click(".pager button", "Next")
	v.sees("tbody tr:first-child", "51-0 first")

	position := func() string { return v.say("XINFO GROUPS jobs").Items[0].Field("last-delivered-id").Text }
	v.click("button", "Rewind")
	v.click("dialog button", "To the beginning")
	v.sees("dialog", "70 entries will be delivered again")
	v.click("dialog button", "Cancel")
	v.click("button", "Rewind")
	v.focusIsOn("dialog input", "")
	v.press("61")
	v.sees("dialog", "10 entries will be delivered again")
	if at := position(); at != "70-0" {
		v.Fatalf("the group moved to %s before that was confirmed", at)
	}
	v.press(kb.Enter)
	v.figure("Lag", "40")
	v.sees(".legend li", "lag 40")
	if next := v.say("XREADGROUP GROUP workers first COUNT 1 STREAMS jobs >").String(); !strings.Contains(next, "61-0") {
		v.Fatalf("after the rewind came %s", next)
	}
}

func replaysADeadLetter(v visit) {
	v.call("XADD", "orders", "1-1", "item", "book\xff")
	v.say("XGROUP CREATE orders billing 0")
	v.say("XGROUP CREATE orders shipping $")
	v.say("XPOLICY GROUP orders billing REDELIVER 20 MAXDELIVERIES 1 DEADLETTER {orders}:dead")
	v.say("XREADGROUP GROUP billing worker STREAMS orders >")

	// Two people have the question before them, and both say yes.
	colleague := openTab(v.T, v.ctx, v.cluster.Nodes[1].HTTPAddr())
	for _, each := range []*tab{v.tab, colleague} {
		each.load("group?key=orders&name=billing&tab=dead")
		each.sees(".about", "Redelivers after 20 ms", "After 1 delivery, an entry goes to {orders}:dead")
		each.figure("Dead letters", "1")
		each.click(".line button", "Replay")
		each.sees("dialog", `item book\xff`)
	}
	if length := v.say("XLEN {orders}:dead").Int(); length != 1 {
		v.Fatalf("%d dead letters before the replay was confirmed", length)
	}
	v.click("dialog .primary", "Replay")
	v.sees(".notice", "Replayed")
	colleague.click("dialog .primary", "Replay")
	colleague.sees("dialog .problem", "it has been replayed")
	v.sees(".empty", "No dead letters")

	isGivenIt := func(group string) bool {
		reply := v.say("XREADGROUP GROUP " + group + " worker STREAMS orders >")
		if len(reply.Items) == 0 {
			return false
		}
		entries := reply.Items[0].Items[1].Items
		return len(entries) == 1 && slices.Equal(entries[0].Items[1].Texts(), []string{"item", "book\xff"})
	}
	if !isGivenIt("billing") || isGivenIt("shipping") {
		v.Fatal("a replay to billing did not reach billing alone")
	}

	// It has failed again, and is now trimmed.
	v.sees(".line", "Replay")
	v.say("XTRIM orders MAXLEN 0")
	v.click(".line button", "Replay")
	v.sees("dialog", "no longer in the stream", "all 2 groups")
	v.click("dialog .primary", "Replay")
	v.counts("dialog[open]", 0)
	if !isGivenIt("billing") || !isGivenIt("shipping") {
		v.Fatal("a replay as a new entry did not reach both groups")
	}
}
