//go:build heavy

package console

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"braid/jepsen/rig"
)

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
