//go:build heavy

package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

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
	v.snap("text")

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

func showsPolicyAndSchedule(v visit) {
	v.say("XADD mail * to first")
	v.say("XPOLICY SET mail MAXAGE 86400000 MAXLEN 5000")
	v.say("XSCHEDULE ADD mail AFTER 7300000 to <later>")
	v.load("stream?key=mail&tab=scheduled")
	v.sees(".about", "Keeps at most 1 d and 5,000 entries, plus whatever")
	v.sees("tbody tr", " 2 h ", "to <later>")
}
