//go:build heavy

package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"braid/jepsen/rig"
)

// With -v it prints how long each page took.
func TestPagesAtScale(t *testing.T) {
	if testing.Short() {
		t.Skip("TestConsole pages through smaller lists")
	}
	const size = 1_000_000
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	v := newVisit(t, startBrowser(t), cluster)
	v.repeat(size, func(n int) string { return fmt.Sprintf("XADD device:%d * reading 1", n) })
	v.repeat(size, func(n int) string { return fmt.Sprintf("XADD jobs %d-0 n %d", n, n) })
	v.say("XGROUP CREATE jobs workers 0")
	v.repeat(size/10, func(n int) string {
		return fmt.Sprintf("XREADGROUP GROUP workers worker%d COUNT 10 STREAMS jobs >", n%1000)
	})

	all, last := humanize.Comma(size), fmt.Sprint("device:", size)
	for _, page := range []struct {
		what, address string
		await         func()
	}{
		{"the cluster", "cluster", func() { v.counts(".chip.leader", 3) }},
		{"the first streams", "streams", func() { v.sees("tbody tr", "device:", " B ") }},
		{"a stream by its whole name", "streams?q=" + last, func() { v.sees("tbody tr", last, " B ") }},
		{"a search of every name", "streams?q=nowhere", func() { v.sees(".empty", "No streams found") }},
		{"the middle of a stream", fmt.Sprintf("stream?key=jobs&from=%d", size/2), func() { v.sees(".pager", "of "+all) }},
		{"a group's pending entries", "group?key=jobs&name=workers&tab=pending", func() { v.figure("Pending", all); v.counts("tbody tr", 50) }},
		{"the count of all streams", "cluster", func() { v.figure("Streams", humanize.Comma(size+1)) }},
		{"all groups", "groups", func() { v.sees("tbody tr", "workers", all) }},
	} {
		began := time.Now()
		v.load(page.address)
		page.await()
		took := time.Since(began)
		requests := `performance.getEntriesByType('resource').filter((r) => r.name.includes('/api/'))`
		slowestMs := until(v.tab, "Math.max(..."+requests+".map((r) => r.duration))", func(float64) bool { return true })
		v.holds(requests + ".every((r) => r.decodedBodySize < 200_000)")
		t.Logf("%-28s %6d ms, slowest request %4.0f ms", page.what, took.Milliseconds(), slowestMs)
	}
}
