package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

func TestThreeNodesFormSpreadLeadersAndRedirect(t *testing.T) {
	w := newWorld(t)
	cluster, err := w.NewCluster(rig.Options{})
	w.Must(err)
	// The last founder comes first, and may not serve alone.
	early := cluster.Nodes[2]
	w.Must(early.Start())
	w.awaitHTTP(early.Process, "http://"+early.HTTPAddr()+"/livez", http.StatusOK)
	w.awaitHTTP(early.Process, "http://"+early.HTTPAddr()+"/readyz", http.StatusServiceUnavailable)
	w.Must(cluster.Start())
	w.Must(cluster.WaitBalanced())

	status, err := cluster.Status()
	w.Must(err)
	leaders := map[string]bool{}
	for _, shard := range status.Shards {
		leaders[shard.Leader] = true
		if len(shard.Replicas) != 3 {
			t.Errorf("shard %d has the replicas %+v", shard.ID, shard.Replicas)
		}
	}
	if len(status.Shards) != 3 || len(leaders) != 3 {
		t.Fatalf("want three shards with a leader each, got %+v", status.Shards)
	}

	for _, key := range shardKeys {
		leader := w.leader(cluster, key)
		moved := fmt.Sprintf(`-"MOVED %d %s"`, rig.Slot(key), leader.Addr())
		for _, follower := range cluster.Others(leader) {
			conn := w.Connect(follower.Addr())
			w.expect(conn, "XADD "+key+" * f v", moved)
			w.expect(conn, "XLEN {"+key+"}:other", moved)
			w.expect(conn, "CLUSTER KEYSLOT x{"+key+"}", fmt.Sprint(":", rig.Slot(key)))
			w.mentions(w.call(conn, "CLUSTER SLOTS").String(), fmt.Sprintf(`:%d *[$"%s" :%d `, status.ShardOf(key).Slots.Last, leader.Host, leader.Port))
		}
		conn := w.Connect(leader.Addr())
		w.expect(conn, "XLEN "+key, ":0")
		w.expect(conn, "XADD "+key+" 1-1 f v", `$"1-1"`)
		w.expect(conn, "EXISTS "+key+" {"+key+"}:other", ":1")
		w.expect(conn, "XREAD STREAMS "+key+" other 0 0", `-"CROSSSLOT `)
		w.expect(conn, "KEYS *", `*[$"`+key+`"]`)
	}
	proxy := w.Connect(early.ProxyAddr())
	w.expect(proxy, "DBSIZE", ":3")
	w.expect(proxy, "DEL "+strings.Join(shardKeys, " "), ":3")
}

func TestASecretKeepsStrangersOut(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Shards: 1, Password: "open-sesame", Flags: []string{"--cluster-secret", "a secret of the three founders"}})
	conn := w.Connect(cluster.Nodes[0].ProxyAddr())
	w.expect(conn, "XADD k 1-1 f v", `-"NOAUTH `)
	w.expect(conn, "AUTH guess", `-"WRONGPASS `)
	w.expect(conn, "AUTH open-sesame", "+OK")
	w.expect(conn, "XADD k 1-1 f v", `$"1-1"`)
	w.Must(cluster.Verify())
	w.braid(0, []string{"status", "--addr", cluster.Nodes[1].Addr(), "--password", "open-sesame"})
	w.braid(1, []string{"status", "--addr", cluster.Nodes[1].Addr()}, "--password")

	for _, flags := range [][]string{nil, {"--cluster-secret", "the secret of some other cluster"}} {
		stranger := w.node()
		stranger.Join, stranger.Flags = cluster.Nodes[0].Join, flags
		w.Must(stranger.Start())
		w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(stranger.Process, "secret") }))
		stranger.Kill()
	}
	if status, err := cluster.Status(); err != nil || len(status.Nodes) != 3 {
		t.Errorf("got %+v, %v", status, err)
	}
	for _, node := range cluster.Nodes {
		if log := node.Log(); strings.Contains(log, "open-sesame") || strings.Contains(log, "three founders") {
			t.Errorf("%s logged a secret", node.Name)
		}
	}
}

func TestANodeThatWasAwayCatchesUpBySnapshot(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Shards: 1})
	leader := w.leader(cluster, "k")
	away := cluster.Others(leader)[0]
	away.Kill()
	// A leader keeps its log for a replica until it misses it.
	w.awaitMetrics(leader, `braid_raft_follower_healthy{peer="`+away.Name+`",shard="1"} 0`)

	conn := w.Connect(leader.Addr())
	w.call(conn, "XGROUP CREATE k g $ MKSTREAM")
	for range 200 {
		w.call(conn, "XADD k * f "+strings.Repeat("v", 1000))
	}
	w.call(conn, "XREADGROUP GROUP g c COUNT 7 STREAMS k >")
	for _, node := range cluster.Others(away) {
		w.Must(node.Snapshot())
	}
	w.call(conn, "XADD k * after snapshot")

	w.Must(away.Start())
	w.Must(cluster.WaitHealthy())
	w.Must(cluster.Verify())
	status, err := away.Status()
	w.Must(err)
	for _, replica := range status.Shards[0].Replicas {
		if replica.Node == away.Name && replica.Installs == 0 {
			t.Errorf("%s caught up without a snapshot: %+v", away.Name, replica)
		}
	}
	leader.Kill()
	w.leader(cluster, "k")
	conn = w.Connect(away.ProxyAddr())
	w.expect(conn, "XLEN k", ":201")
	w.expect(conn, "XPENDING k g", "*[:7 ")
}

func TestMalformedInputGetsAnErrorAndTheNodeLives(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Nodes: 1})
	node := cluster.Nodes[0]
	witness := w.Connect(node.ProxyAddr())
	for _, addr := range []string{node.Addr(), node.ProxyAddr()} {
		for wire, want := range map[string]string{
			"*x\r\n":                             "Protocol error",
			"*1\r\n:1\r\n":                       "Protocol error",
			"*1\r\n$-5\r\n":                      "Protocol error",
			"*1\r\n$4\r\nPINGxx":                 "Protocol error",
			"*99999999999999999999\r\n":          "Protocol error",
			"*1048577\r\n":                       "1048576 arguments",
			"*2\r\n$3\r\nGET\r\n$67108865\r\n":   "64 MiB",
			"SET k \"unclosed\r\n":               "unbalanced quotes",
			strings.Repeat("x", 64<<10+2):        "too big inline request",
			"NOSUCH \x00\xff\r\n":                "unknown command",
			"XADD k\r\n":                         "wrong number of arguments",
			"XADD k 1-x f v\r\n":                 "Invalid stream ID",
			"XADD k MAXLEN -1 * f v\r\n":         "MAXLEN",
			"XREADGROUP GROUP g c STREAMS k\r\n": "wrong number of arguments",
		} {
			conn := w.Connect(addr)
			_, err := io.WriteString(conn, wire)
			w.Must(err)
			if reply, err := conn.Receive(); err != nil || reply.Err() == nil || !strings.Contains(reply.Text, want) {
				t.Errorf("%.40q: got %v, %v; want %s", wire, reply, err, want)
			}
		}
	}
	// Half a command, and clients that have dialled the wrong port.
	for _, addr := range []string{node.Addr(), node.PeerAddr(), node.HTTPAddr()} {
		w.exchange(addr, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100\r\n"+strings.Repeat("\xff", 90))
	}
	w.expect(witness, "DBSIZE", ":0")
	w.expect(witness, "XADD k 1-1 f v", `$"1-1"`)
	w.Must(cluster.WaitHealthy())
}
