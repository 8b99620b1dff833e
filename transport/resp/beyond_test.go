package resp

import (
	"strings"
	"testing"
)

func TestBraidsOwnCommandsOnTheProxyPort(t *testing.T) {
	node := startNodes(t, 1, 3, Config{})[0]
	c, rival := dial(t, node.proxyAddr), dial(t, node.proxyAddr)
	c.play(`
		multi => +OK
		xappend s 0-0 entry 1 a 1 entry 1 a 2 => +QUEUED
		xappend s 0-0 entry 1 a 3 => +QUEUED
		xgroup create s g 0 => +QUEUED
		xpolicy set s maxlen 9 => +QUEUED
		xpolicy group s g redeliver 900000 maxdeliveries 3 deadletter {s}:dead => +QUEUED
		xschedule add s after 900000 a 4 => +QUEUED`)
	if got := c.do("exec"); !strings.Contains(got, "] -CONFLICT ") || !strings.Contains(got, " +OK +OK +OK ") {
		t.Fatalf("EXEC gave %s", got)
	}
	token, _, _ := strings.Cut(strings.TrimLeft(c.do("xschedule list s"), "["), " ")
	for _, change := range []string{
		"xappend s * entry 1 a 5", "xschedule cancel s " + token, "xschedule add s after 900000 a 6", "xpolicy set s maxlen 8", "xpolicy group s g consumerttl 7",
	} {
		c.play("watch s => +OK")
		rival.do(change)
		if c.play("multi => +OK\nxlen s => +QUEUED"); c.do("exec") != "nil" {
			t.Errorf("WATCH missed %s", change)
		}
	}
	c.play(`
		xpolicy group s g deadletter dead => -CROSSSLOT the dead-letter key must be in the same slot as the stream: use one such as {s}:dead
		hello 3 => {...
		xpolicy get s => {maxage :0 maxbytes :0 maxlen :8 acked :1 groups {g {redeliver :900000 backoff-factor 1 backoff-max :0 maxdeliveries :3 deadletter {s}:dead consumerttl :7}}}
		command getkeys xappend s * entry 1 a 1 => [s]
		command getkeys xschedule add s after 1 a 1 => [s]
		command getkeys xpolicy group s g maxdeliveries 1 deadletter {s}:dead => [s]
		command info xpolicy|get => [[xpolicy|get :3 [+readonly] :2 :2 :1 ...
		command docs xschedule => {xschedule {summary Manages entries that are to be appended later. group stream subcommands {xschedule|add ...
		xpolicy help => [+XPOLICY SET key ...
		xschedule help => [+XSCHEDULE ADD key ...`)
}
