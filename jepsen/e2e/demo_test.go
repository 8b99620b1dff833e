//go:build heavy

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

func TestDemoShowsItsWholeStoryAndRestarts(t *testing.T) {
	w := newWorld(t)
	dev := w.dev("--demo")
	start := func() *rig.Conn {
		w.Must(dev.Start())
		w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(dev.Process, "Open http://"+dev.HTTPAddr()+"/") }))
		return w.Connect(dev.ProxyAddr())
	}
	conn := start()
	awaitLength := func(key string, least int64) {
		w.Must(rig.Eventually(rig.Patience, func() error {
			if length := w.call(conn, "XLEN "+key).Int(); length < least {
				return fmt.Errorf("%s has %d entries, not %d", key, length, least)
			}
			return nil
		}))
	}

	for _, key := range []string{"{demo:orders}:dead", "demo:payments", "demo:stock:MUG-01", "demo:shipments"} {
		awaitLength(key, 1)
	}
	letter := w.call(conn, "XRANGE {demo:orders}:dead - + COUNT 1").Items[0].Items[1]
	if !json.Valid([]byte(letter.Field("order").Text)) || letter.Field("group").Text != "billing" {
		t.Errorf("the dead letter is %v", letter)
	}
	if analytics := w.call(conn, "XINFO GROUPS demo:orders").Items[0]; analytics.Field("name").Text != "analytics" || analytics.Field("lag").Int() == 0 {
		t.Errorf("the lagging group is %v", analytics)
	}
	if len(w.call(conn, "XSCHEDULE LIST demo:shipments COUNT 1").Items) != 1 {
		t.Error("nothing is scheduled")
	}
	for _, key := range w.call(conn, "KEYS *").Texts() {
		if policy := w.call(conn, "XPOLICY GET "+key); !strings.Contains(key, "demo:") || policy.Field("maxlen").Int() == 0 {
			t.Errorf("%s has the policy %v", key, policy)
		}
	}
	paid := w.call(conn, "XLEN demo:payments").Int()
	w.Must(dev.Stop())

	conn = start()
	awaitLength("demo:payments", paid+10)
	w.call(conn, "FLUSHALL")
	awaitLength("demo:stock:MUG-01", 1)
	w.Must(dev.Stop())
}
