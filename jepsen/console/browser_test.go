//go:build heavy

package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"braid/jepsen/rig"
)

// startBrowser returns the context of a Chromium that ends with the test.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true))...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// A tab shows one node's console. Its test fails if a script throws, the content
// policy is broken, or a request goes anywhere but to that node.
type tab struct {
	*testing.T
	ctx    context.Context
	origin string

	mu     sync.Mutex
	faults []string
}

func openTab(t *testing.T, browser context.Context, addr string) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	b := &tab{T: t, ctx: ctx, origin: "http://" + addr + "/"}
	t.Cleanup(func() {
		closeTab()
		for _, fault := range b.takeFaults() {
			t.Error(fault)
		}
	})
	b.must(chromedp.Do(ctx))
	b.must(chromedp.Listen(ctx, b.noteFault))
	b.resize(1280, 800)
	b.prefer("light")
	return b
}

func (b *tab) noteFault(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Source == log.EntrySourceSecurity {
			b.faults = append(b.faults, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		// The browser's own error page has its pictures inline.
		if url := e.Request.URL; !strings.HasPrefix(url, b.origin) && !strings.HasPrefix(url, "data:") {
			b.faults = append(b.faults, "a request went to "+url)
		}
	}
}

func (b *tab) takeFaults() (faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	faults, b.faults = b.faults, nil
	return faults
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := run(b, action)
	b.must(err)
}

func (b *tab) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

func (b *tab) prefer(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.must(err)
}

// load opens a page afresh, as from a bookmark.
func (b *tab) load(page string) {
	b.Helper()
	b.do(chromedp.Navigate(fmt.Sprintf("%s?%d#/%s", b.origin, time.Now().UnixNano(), page)))
}

// answerPrompts gives each password in turn when the browser asks for one, and then cancels.
func (b *tab) answerPrompts(passwords ...string) {
	b.must(chromedp.Listen(b.ctx, func(event any) {
		switch e := event.(type) {
		case *fetch.EventRequestPaused:
			go func() {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
			}()
		case *fetch.EventAuthRequired:
			answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
			if len(passwords) > 0 {
				answer = &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Password: passwords[0]}
				passwords = passwords[1:]
			}
			go func() {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: answer})
			}()
		}
	}))
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	b.must(err)
}

// until waits for what a script gives to pass a check.
func until[T any](b *tab, script string, good func(T) bool) (value T) {
	b.Helper()
	b.must(rig.Eventually(rig.Patience, func() (err error) {
		if value, err = run(b, chromedp.Evaluate[T](script)); err == nil && !good(value) {
			page, _ := run(b, chromedp.Evaluate[string]("document.body.innerText"))
			err = fmt.Errorf("%s gives %.2000s on this page:\n%.1000s", script, fmt.Sprintf("%#v", value), page)
		}
		return err
	}))
	return value
}

func (b *tab) holds(condition string) {
	b.Helper()
	until(b, "Boolean("+condition+")", func(held bool) bool { return held })
}

// texts waits until the texts of the elements that match pass a check. Their white space is collapsed.
func (b *tab) texts(selector string, good func([]string) bool) []string {
	b.Helper()
	return until(b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.replace(/\s+/g, ' ').trim())`, selector), good)
}

// sees waits for an element that has all of the phrases.
func (b *tab) sees(selector string, phrases ...string) {
	b.Helper()
	b.texts(selector, func(texts []string) bool {
		return slices.ContainsFunc(texts, func(text string) bool {
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
		})
	})
}

func (b *tab) lists(selector string, want ...string) {
	b.Helper()
	b.texts(selector, func(texts []string) bool { return slices.Equal(texts, want) })
}

func (b *tab) counts(selector string, want int) {
	b.Helper()
	b.texts(selector, func(texts []string) bool { return len(texts) == want })
}

// figure waits for one of a page's headline figures.
func (b *tab) figure(label, value string) {
	b.Helper()
	b.texts(".tiles > div", func(texts []string) bool { return slices.Contains(texts, label+" "+value) })
}

// click presses the first enabled element that matches and has the text. It does so from a script,
// since a live page may move between finding a place and clicking there.
func (b *tab) click(selector, text string) {
	b.Helper()
	b.holds(fmt.Sprintf(`(() => {
		const e = [...document.querySelectorAll(%q)].find((e) => e.innerText.includes(%q) && e.checkVisibility() && !e.ariaDisabled);
		e?.focus();
		e?.click();
		return e;
	})()`, selector, text))
}

// press sends each key's character with its going down, as a keyboard does. chromedp.KeyEvent
// sends it apart, and so types it even if the page has taken the key for a shortcut.
func (b *tab) press(keys string) {
	b.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			b.must(err)
		}
	}
}

func (b *tab) focusIsOn(selector, text string) {
	b.Helper()
	b.holds(fmt.Sprintf(`document.activeElement.matches(%q) && document.activeElement.innerText.includes(%q)`, selector, text))
}
