//go:build heavy

package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"braid/jepsen/rig"
)

// A visit is a tab on a node's console, and a client of the same node.
type visit struct {
	*tab
	cluster *rig.Cluster
	client  *rig.Conn
}

func newVisit(t *testing.T, browser context.Context, cluster *rig.Cluster) visit {
	v := visit{tab: openTab(t, browser, cluster.Nodes[0].HTTPAddr()), cluster: cluster}
	var err error
	v.client, err = cluster.Nodes[0].DialProxy()
	v.must(err)
	t.Cleanup(func() { _ = v.client.Close() })
	return v
}

func (v visit) call(args ...string) rig.Reply {
	v.Helper()
	reply, err := v.client.Call(args...)
	v.must(err)
	return reply
}

func (v visit) say(command string) rig.Reply {
	v.Helper()
	return v.call(strings.Fields(command)...)
}

// repeat pipelines a command for each number from 1 to count.
func (v visit) repeat(count int, command func(n int) string) {
	v.Helper()
	const batch = 2000
	for first := 1; first <= count; first += batch {
		size := min(batch, count+1-first)
		for n := range size {
			v.client.Queue(strings.Fields(command(first + n))...)
		}
		v.must(v.client.Flush())
		for range size {
			reply, err := v.client.Receive()
			v.must(err)
			v.must(reply.Err())
		}
	}
}

func TestConsole(t *testing.T) {
	// With four nodes, the loss of two stops some shards and not others.
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{Nodes: 4, Shards: 4})
	if err != nil {
		t.Fatal(err)
	}
	browser := startBrowser(t)
	for _, story := range []struct {
		name string
		tell func(visit)
	}{
		{"cluster", showsTheCluster},
		{"search", findsStreams},
		{"entries", pagesJumpsAndTails},
		{"text", showsEverythingAsText},
		{"large values", cutsLargeValues},
		{"group", showsAndRewindsAGroup},
		{"policy", showsPolicyAndSchedule},
		{"dead letters", replaysADeadLetter},
		{"keyboard", worksByKeyboard},
		{"themes and widths", fitsThemesAndWidths},
		{"watchfulness", noticesFaultsOfAPage},
		{"no leader", explainsAShardWithoutALeader}, // it kills nodes
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(newVisit(t, browser, cluster)) })
	}
	t.Run("password", func(t *testing.T) { asksForThePassword(t, browser) })
}

func showsTheCluster(v visit) {
	v.load("")
	v.sees(".health", "Healthy")
	v.counts(`[aria-label=Shards] tbody tr`, 4)
	v.counts(`.chip.leader`, 4)
	v.sees(`.chip.good`, "lag 0")
	for _, node := range v.cluster.Nodes {
		v.sees(`[aria-label=Nodes] tr`, node.Name, "up", node.Addr())
	}

	// Only another node has a client that writes.
	other, err := v.cluster.Nodes[3].DialProxy()
	v.must(err)
	defer func() { _ = other.Close() }()
	v.texts(".legend li", func(legends []string) bool {
		_, err := other.Call("XADD", "traffic", "*", "n", "1")
		v.must(err)
		return slices.ContainsFunc(legends, func(l string) bool { return strings.HasPrefix(l, "write p99") && strings.HasSuffix(l, "s") })
	})
	v.figure("Streams", "1")
}

func findsStreams(v visit) {
	const streams = 230
	v.repeat(streams, func(n int) string { return fmt.Sprintf("XADD sensor:%d * n 1", n) })
	v.say("SET sensor:string 1")
	v.load("streams?q=sensor")
	found := map[string]bool{}
	for len(found) < streams {
		if len(found) > 0 {
			v.click(".pager button", "Next")
		}
		const wholePage = ".card:not(:has(.progress)) tbody a"
		for _, name := range v.texts(wholePage, func(names []string) bool { return len(names) > 0 && !found[names[0]] }) {
			found[name] = true
		}
	}
	if found["sensor:string"] {
		v.Fatal("a string was listed as a stream")
	}

	v.load("streams")
	v.sees("tbody a", "sensor")
	v.press("/sensor:23")
	v.lists("tbody a", "sensor:23", "sensor:230")
	v.sees("tbody tr", "sensor:23 1 ", " B ")
	v.texts("tbody tr:first-child td:nth-child(4)", func(rates []string) bool {
		v.say("XADD sensor:23 * n 1")
		rate, _ := strconv.ParseFloat(rates[0], 64)
		return rate > 0
	})
	v.press("x")
	v.sees(".empty", "No streams found")
}

func pagesJumpsAndTails(v visit) {
	const startMs = 1_700_000_000_000 // 2023-11-14 22:13:20 UTC
	v.repeat(120, func(n int) string { return fmt.Sprintf("XADD clicks %d-0 n %d", startMs+n*60_000, n) })
	top := func(text string) { v.Helper(); v.lists(".entries li:first-child .fields", text) }
	v.load("stream?key=clicks")
	v.figure("Length", "120")
	top("n 120")
	v.click(".pager button", "Older")
	top("n 70")
	v.click(".pager button", "Older")
	v.sees(".pager", "1–20 of 120")
	v.click(".pager button", "Newer")
	top("n 70")

	v.press("/teatime" + kb.Enter)
	v.sees(".problem", "Give a time such as")
	v.press(strings.Repeat(kb.Backspace, 7) + "2023-11-14 22:43Z" + kb.Enter)
	top("n 30")

	v.click("button", "Live tail")
	top("n 120")
	v.call("XADD", "clicks", "*", "order", `{"id":12345678901234567890,"items":[{"sku":"a, b"}],"gift":{}}`)
	v.click(".entry", "order")
	v.holds(fmt.Sprintf(`document.querySelector('.detail pre').innerText === %q`,
		"{\n  \"id\": 12345678901234567890,\n  \"items\": [\n    {\n      \"sku\": \"a, b\"\n    }\n  ],\n  \"gift\": {}\n}"))

	v.load("stream?key=absent")
	v.sees(".problem", "No such key")
}

func showsEverythingAsText(v visit) {
	const markup = `"><img src=x onerror=alert(1)><script>alert(2)</script>`
	const name, shown = markup + "\xff\x00é\u202e%41&=#?", markup + `\xff\x00é\u{202e}%41&=#?`
	v.call("XADD", name, "1-1", name, markup, "json", `{"<b>":"</pre><i>"}`, "blob", "\x89PNG\r\n\x1a\n\x00\x01")
	v.call("XGROUP", "CREATE", name, name, "0")
	v.call("XREADGROUP", "GROUP", name, name, "STREAMS", name, ">")
	noMarkup := func() {
		v.Helper()
		v.counts("main :is(img, script), .detail :is(b, i)", 0)
	}

	v.load("streams")
	v.sees("tbody a", "")
	v.press(`/\xff\x00`)
	v.lists("tbody a", shown)
	noMarkup()
	v.click("tbody a", "")
	v.sees("h1", shown)
	v.sees(".entry", shown+" "+markup, "blob binary, 10 B")
	v.click(".entry", "")
	v.lists(".detail dd", markup, `{ "<b>": "</pre><i>" }`, "000000 89 50 4e 47 0d 0a 1a 0a 00 01 .PNG......")
	noMarkup()

	v.click("nav a", "Groups")
	v.click("tbody a", markup)
	v.sees("[aria-label=Consumers] tr", shown+" 1")
	v.do(chromedp.Reload())
	v.sees("[aria-label=Consumers] tr", shown+" 1")
	noMarkup()
	v.call("DEL", name)
}

func cutsLargeValues(v visit) {
	args := []string{"XADD", "large", "*", "text", strings.Repeat("€ ", 75_000) + "the end"}
	for n := range 150 {
		args = append(args, fmt.Sprint("field", n), "1")
	}
	v.call(args...)
	v.load("stream?key=large")
	v.click(".entry", "text")
	v.sees(".more", "8 KiB of 293 KiB")
	v.click(".more button", "Show more")
	v.sees(".more", "264 KiB of 293 KiB")
	v.click(".more button", "Show more")
	v.holds(`document.querySelector('.detail pre').textContent === '€ '.repeat(75000) + 'the end'`)
	v.click(".more button", "Show more fields")
	v.counts(".detail dt", 151)
	v.counts(".more", 0)
}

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

func showsPolicyAndSchedule(v visit) {
	v.say("XADD mail * to first")
	v.say("XPOLICY SET mail MAXAGE 86400000 MAXLEN 5000")
	v.say("XSCHEDULE ADD mail AFTER 7300000 to <later>")
	v.load("stream?key=mail&tab=scheduled")
	v.sees(".about", "Keeps at most 1 d and 5,000 entries, plus whatever")
	v.sees("tbody tr", " 2 h ", "to <later>")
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

func worksByKeyboard(v visit) {
	v.repeat(60, func(n int) string { return fmt.Sprintf("XADD keyboard %d-0 n %d", n, n) })
	v.load("")
	v.sees("h1", "Cluster")
	v.press(kb.Tab)
	v.focusIsOn("button", "Skip to the page")
	v.press("?")
	v.sees("dialog[open]", "Keyboard shortcuts")
	v.press(kb.Escape)
	v.counts("dialog[open]", 0)
	v.press("2")
	v.sees("h1", "Streams")
	v.press("/keyb")
	v.lists("tbody a", "keyboard")
	v.press(kb.ArrowDown + kb.Enter)
	v.counts(".entry", 50)
	v.press("]")
	v.counts(".entry", 10)
	v.press("jjjk" + kb.Enter)
	v.lists(".detail dd", "9")

	// A refresh leaves the focus where it was.
	v.say("XADD keyboard * n 61")
	v.sees(".arrived", "1 new")
	v.focusIsOn(".entry", "9-0")
	v.press("l")
	v.sees(".entry", "n 61")
}

func fitsThemesAndWidths(v visit) {
	key := strings.Repeat("wide", 60)
	v.call("XADD", key, "*", key, key)
	v.call("XGROUP", "CREATE", key, key, "0")
	isDark := `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	v.load("")
	v.holds("!(" + isDark + ")")
	v.prefer("dark")
	v.holds(isDark)
	v.press("t")
	v.load("")
	v.holds("!(" + isDark + ")")
	v.press("t")
	v.holds(isDark)

	v.resize(360, 700)
	for page, sign := range map[string]string{
		"cluster": ".chip", "streams?q=wide": "tbody a", "groups": "tbody a", "stream?key=" + key: ".entry", "group?key=" + key + "&name=" + key: ".bars",
	} {
		v.load(page)
		v.sees(sign, "")
		v.holds("document.documentElement.scrollWidth <= 360")
	}
}

func noticesFaultsOfAPage(v visit) {
	v.load("")
	v.holds(fmt.Sprintf(`(new Image().src = 'http://%s/livez', setTimeout(() => { document.body.innerHTML = '<b>'; }))`, v.cluster.Nodes[1].HTTPAddr()))
	var faults string
	v.must(rig.Eventually(rig.Patience, func() error {
		if faults += strings.Join(v.takeFaults(), "\n"); !strings.Contains(faults, "img-src") || !strings.Contains(faults, "TypeError") {
			return fmt.Errorf("another origin or markup was let through: %s", faults)
		}
		return nil
	}))
	v.load("")
	v.takeFaults()
}

func explainsAShardWithoutALeader(v visit) {
	status, err := v.cluster.Status()
	v.must(err)
	dead := v.cluster.Nodes[2:]
	keys := map[bool]string{} // by whether its shard survives
	for n := 0; len(keys) < 2; n++ {
		key := fmt.Sprint("outage", n)
		lost := slices.DeleteFunc(slices.Clone(status.ShardOf(key).Replicas), func(r rig.ReplicaStatus) bool { return r.Node != dead[0].Name && r.Node != dead[1].Name })
		keys[len(lost) < 2] = key
	}
	for _, key := range keys {
		v.call("XADD", key, "*", "still", "here")
	}

	v.load("")
	dead[0].Kill()
	v.sees(".banner.warn", dead[0].Name+" cannot be reached")
	dead[1].Kill()
	v.sees(".health", "Partly down")
	v.sees(".banner.bad li", fmt.Sprintf("Shard %d,", status.ShardOf(keys[false]).ID), "needs 2 of its 3 replicas", dead[0].Name+" and "+dead[1].Name)
	v.sees("[aria-label=Shards] tr", "no leader")
	v.snap("outage")

	v.load("streams?q=outage")
	v.lists("tbody a", keys[true])
	v.sees(".problem", "could not be searched")
	v.click("tbody a", "")
	v.sees(".entry", "still here")
	v.load("stream?key=" + keys[false])
	v.sees(".problem", "has no leader")

	v.must(dead[0].Start())
	v.sees(".entry", "still here")
	v.cluster.Nodes[0].Kill()
	v.sees(".banner", "This node does not answer")
}

func asksForThePassword(t *testing.T, browser context.Context) {
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{Nodes: 1, Shards: 1, Password: "sésame ouvre-toi"})
	if err != nil {
		t.Fatal(err)
	}
	stranger := openTab(t, browser, cluster.Nodes[0].HTTPAddr())
	stranger.answerPrompts("a guess")
	stranger.load("streams")
	stranger.sees("body", "needs the node's password")

	v := newVisit(t, browser, cluster)
	v.say("XADD private * n 1")
	v.answerPrompts(cluster.Nodes[0].Password)
	v.load("streams")
	v.lists("tbody a", "private")
}
