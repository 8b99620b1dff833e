//go:build heavy

package console

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"braid/jepsen/rig"
)

var (
	pictureDir    = flag.String("pictures", "", "save pictures of the pages in this folder: light, dark and narrow")
	readmePicture = flag.String("readme", "", "save the README's picture in this file")
)

// The demo is what a newcomer sees first.
func TestDemoFillsEveryPage(t *testing.T) {
	posing := *pictureDir != "" || *readmePicture != ""
	if testing.Short() && !posing {
		t.Skip("TestConsole shows the same pages")
	}
	dev, err := rig.ForTest(t).NewDev("--demo")
	if err != nil {
		t.Fatal(err)
	}
	b := openTab(t, startBrowser(t), dev.HTTPAddr())
	b.must(dev.Start())
	b.must(rig.Eventually(rig.Patience, func() error {
		_, err := rig.Call(dev.ProxyAddr(), "XINFO", "STREAM", "demo:orders")
		return err
	}))

	b.load("groups")
	b.click("tbody tr:has([href$='key=demo:orders&name=billing']) a", "billing")
	if posing {
		time.Sleep(40 * time.Second) // for the charts to fill
	}
	b.click(".tabs button", "Dead letters")
	b.sees(".entry", "order")
	if *readmePicture != "" {
		b.holds("document.activeElement.blur() ?? true")
		b.resize(1180, 760)
		b.save(*readmePicture)
	}
	b.click(".entry", "order")
	b.sees(".detail .json-name", "")
	b.snap("group")
	b.click(".line button", "Replay")
	b.sees("dialog", "goes back to billing")
	b.snap("replay")
	b.click("dialog button", "Cancel")
	b.click(".tabs button", "Pending")
	b.click("button", "Rewind")
	b.press("10s")
	b.sees("dialog", "delivered again")
	b.snap("rewind")

	b.click("nav a", "Groups")
	b.sees("tbody tr", "analytics")
	b.snap("groups")
	b.click("nav a", "Cluster")
	b.counts(".chip.leader", 3)
	b.sees(".legend", "ms")
	b.snap("cluster")
	b.click("nav a", "Streams")
	b.texts("tbody td:nth-child(4)", func(rates []string) bool { return len(rates) > 0 && rates[0] != "–" })
	b.snap("streams")
	b.click("tbody a", "demo:shipments")
	b.click(".entry", "")
	b.sees(".detail dd", "")
	b.snap("stream")
	b.click(".tabs button", "Scheduled")
	b.sees("tbody .fields", "")
	b.snap("scheduled")
}

// snap pictures the page in each theme and width, if that was asked for.
func (b *tab) snap(name string) {
	if *pictureDir == "" {
		return
	}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.prefer(look.scheme)
		b.resize(look.width, 900)
		b.save(filepath.Join(*pictureDir, name+"-"+look.name+".png"))
	}
}

func (b *tab) save(path string) {
	picture, err := run(b, chromedp.CaptureScreenshot())
	b.must(err)
	b.must(os.WriteFile(path, picture, 0o644))
}
