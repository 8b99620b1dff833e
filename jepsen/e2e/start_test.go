package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

func TestDevRunsThreeNodesAndKeepsItsData(t *testing.T) {
	w := newWorld(t)
	dev := w.dev()
	for run := 1; run <= 2; run++ {
		w.Must(dev.Start())
		w.awaitHTTP(dev.Process, "http://"+dev.HTTPAddr()+"/readyz", http.StatusOK)
		conn := w.Connect(dev.ProxyAddr())
		for _, key := range shardKeys {
			w.call(conn, "XADD "+key+" * run "+strconv.Itoa(run))
			w.expect(conn, "XLEN "+key, ":"+strconv.Itoa(run))
		}
		for _, port := range dev.Ports {
			w.mentions(w.call(w.Connect(rig.HostPort(rig.Loopback, port)), "CLUSTER INFO").Text, "cluster_known_nodes:3")
		}
		w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(dev.Process, dev.ProxyAddr()) }))
		w.Must(dev.Stop())
	}
}

func TestSingleNodeSurvivesAKill(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Nodes: 1})
	node := cluster.Nodes[0]
	conn := w.Connect(node.Addr())
	for _, key := range shardKeys {
		w.expect(conn, "XADD "+key+" 1-1 f v", `$"1-1"`)
	}
	w.Must(node.Restart())
	w.Must(cluster.WaitHealthy())
	conn = w.Connect(node.Addr())
	for _, key := range shardKeys {
		w.expect(conn, "XRANGE "+key+" - +", `*[*[$"1-1" *[$"f" $"v"]]]`)
	}
	w.Must(node.Stop())
}

// refuses starts a node that must exit at once, with a message.
func (w world) refuses(node *rig.Node, mentions ...string) {
	w.Helper()
	w.Must(node.Start())
	if exitCode, err := node.Wait(rig.Patience); err != nil || exitCode <= 0 {
		w.Fatalf("exit code %d, %v", exitCode, err)
	}
	w.mentions(node.Log(), mentions...)
}

func TestATakenPortStopsTheStart(t *testing.T) {
	w := newWorld(t)
	for _, flag := range []string{"--port", "--proxy-port", "--peer-port", "--http-port"} {
		// Each round has new ports, since a process forked by another test holds the last listener until it execs.
		node := w.node()
		port := map[string]int{"--port": node.Port, "--proxy-port": node.ProxyPort, "--peer-port": node.PeerPort, "--http-port": node.HTTPPort}[flag]
		squatter, err := net.Listen("tcp", rig.HostPort(node.Host, port))
		w.Must(err)
		w.refuses(node, flag, strconv.Itoa(port))
		w.Must(squatter.Close())
	}
}

func TestALockedDirectoryStopsTheStart(t *testing.T) {
	w := newWorld(t)
	first := w.cluster(rig.Options{Nodes: 1}).Nodes[0]
	second := w.node()
	second.Dir = first.Dir
	w.refuses(second, first.Dir, "in use")
	w.call(w.Connect(first.Addr()), "SET k v")
}

func TestADirectoryFromAnotherClusterStopsTheStart(t *testing.T) {
	w := newWorld(t)
	stranger := w.cluster(rig.Options{Nodes: 1, Shards: 1}).Nodes[0]
	w.call(w.Connect(stranger.Addr()), "SET k theirs")
	stranger.Kill()

	cluster := w.cluster(rig.Options{Shards: 1})
	stranger.Join = cluster.Nodes[0].Join
	w.refuses(stranger, stranger.Dir, "--dir", "cluster")
	w.expect(w.Connect(cluster.Nodes[0].ProxyAddr()), "GET k", "$nil")

	stranger.Join = ""
	w.Must(stranger.Start())
	w.Must((&rig.Cluster{Nodes: []*rig.Node{stranger}}).WaitHealthy())
	w.expect(w.Connect(stranger.Addr()), "GET k", `$"theirs"`)
}

func TestBadSettingsStopTheStart(t *testing.T) {
	w := newWorld(t)
	missing := filepath.Join(w.Dir, "missing")
	for _, test := range []struct{ flags, env, mentions []string }{
		{flags: []string{"--shards", "0"}, mentions: []string{"--shards"}},
		{flags: []string{"--memory", "plenty"}, mentions: []string{"--memory"}},
		{env: []string{"BRAID_SHARDS=few"}, mentions: []string{"--shards"}},
		{flags: []string{"--password-file", missing}, mentions: []string{missing}},
	} {
		node := w.node()
		node.Flags, node.Env = test.flags, test.env
		w.refuses(node, test.mentions...)
	}
	node := w.node()
	w.Must(os.WriteFile(node.Dir, nil, 0o600))
	w.refuses(node, node.Dir)
}

func TestRemoveClaimsNothingOfAnUnknownName(t *testing.T) {
	w := newWorld(t)
	node := w.cluster(rig.Options{Nodes: 1, Shards: 1}).Nodes[0]
	remove := []string{"remove", "--addr", node.Addr(), "typo"}
	w.braid(1, remove, `"typo"`, node.Name)
	if said := w.braid(0, append(remove, "--if-present"), `no node named "typo"`); strings.Contains(said, "Removed") {
		t.Error(said)
	}
}

func TestForeignProtocolsDoNotFloodTheLog(t *testing.T) {
	w := newWorld(t)
	node := w.cluster(rig.Options{Nodes: 1, Shards: 1}).Nodes[0]
	const tries = 30
	for addr, warning := range map[string]string{node.ProxyAddr(): "another protocol", node.PeerAddr(): "refused a peer connection"} {
		for range tries {
			if page, err := fetch(http.DefaultClient, "http://"+addr); err == nil {
				t.Fatalf("%s answered %q", addr, page)
			}
		}
		w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(node.Process, warning) }))
		if count := strings.Count(node.Log(), warning); count > tries/3 {
			t.Errorf("%d of %d requests to %s were logged", count, tries, addr)
		}
	}
}

func TestStatusExitsZeroOnlyWhenHealthy(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{})
	asked, victim := cluster.Nodes[0], cluster.Nodes[2]
	status := []string{"status", "--addr", asked.ProxyAddr()}
	w.braid(0, status, asked.Name, victim.Name)
	w.braid(0, []string{"verify", "--addr", asked.Addr()})
	var parsed rig.Status
	w.Must(json.Unmarshal([]byte(w.braid(0, slices.Concat(status, []string{"--json"}))), &parsed))
	if len(parsed.Nodes) != 3 || len(parsed.Shards) != 3 {
		t.Errorf("got %+v", parsed)
	}

	victim.Kill()
	w.braid(1, status, victim.Name)
	w.braid(1, []string{"status", "--addr", victim.Addr()}, victim.Addr())
	w.Must(victim.Start())
	w.Must(cluster.WaitBalanced())
	w.braid(0, status)
}
