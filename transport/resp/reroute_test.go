package resp

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/engine"
	"braid/engine/reply"
)

// startBeforeSplit starts two nodes with two shards. split adds a third, so that the first shard splits.
func startBeforeSplit(t *testing.T) (nodes []*testNode, split func()) {
	t.Parallel()
	configs := clustertest.Configs(t, 3, 2)
	start := func(i int) *testNode {
		listener := clustertest.Listen(t, "127.0.0.1:0")
		configs[i].ClientPort, configs[i].Join = listener.Addr().(*net.TCPAddr).Port, configs[i].Join[:2]
		return serveOn(t, Config{Node: clustertest.StartNode(t, configs[i])}, listener, clustertest.Listen(t, "127.0.0.1:0"))
	}
	nodes = []*testNode{start(0), start(1)}
	clustertest.AwaitHealthy(t, nodes[0].node, nodes[1].node)
	return nodes, func() {
		third := start(2)
		awaitValue(t, "shards", func() int { return len(nodes[0].node.Topology().Shards) }, 3)
		clustertest.AwaitHealthy(t, nodes[0].node, nodes[1].node, third.node)
	}
}

// Keys in the lower and upper half of the shard that splits, and in the other shard.
const lowKey, highKey, farKey = "{b}", "{c}", "{a}"

func TestWaitingClientsCrossASplit(t *testing.T) {
	nodes, split := startBeforeSplit(t)
	keys := []string{lowKey, highKey, farKey}
	c := dial(t, nodes[0].proxyAddr)
	c.play(`
		CONFIG SET stream-node-max-entries 7 => +OK
		XADD $1:s 1-0 f old => 1-0
		XGROUP CREATE $0:s g $ MKSTREAM => +OK
		XGROUP CREATE $1:s g $ => +OK
		XGROUP CREATE $1:s wide $ => +OK
		XGROUP CREATE $0:s wide $ => +OK
		XGROUP CREATE $2:s wide $ MKSTREAM => +OK
		SET $1:ttl v EX 1000 => +OK`, keys...)
	var readers []*client
	for _, n := range nodes {
		for _, command := range []string{
			"XREAD BLOCK 0 STREAMS {c}:s $",
			"XREAD BLOCK 0 STREAMS {b}:s {c}:s $ $",
			"XREAD BLOCK 100000 STREAMS {a}:s {c}:s {b}:s $ $ $",
		} {
			readers = append(readers, dial(t, n.proxyAddr))
			readers[len(readers)-1].send(command)
		}
	}
	for i, command := range []string{"XREADGROUP GROUP g x BLOCK 0 STREAMS {c}:s >", "XREADGROUP GROUP wide x BLOCK 0 STREAMS {a}:s {b}:s {c}:s > > >"} {
		readers = append(readers, dial(t, nodes[i].proxyAddr))
		readers[len(readers)-1].send(command)
		nodes[i].awaitBlocked(t, 4)
	}
	calm, tripped := dial(t, nodes[0].proxyAddr), dial(t, nodes[1].proxyAddr)
	calm.play("WATCH $1:ttl $1:none => +OK", keys...)
	tripped.play("WATCH $1:w => +OK", keys...)
	c.play("SET $1:w 1 => +OK\nDEL $1:w => :1", keys...)
	page := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(c.do("SCAN 0 COUNT 1")))

	split()
	if after := nodes[0].node.Topology(); after.Shards[1].ID != 3 || after.Shards[1].Slots.First != 4096 {
		t.Fatalf("%+v", after.Shards)
	}
	for listed := page[1:]; ; listed = append(listed, page[1:]...) {
		if page[0] == "0" {
			if slices.Sort(listed); strings.Join(listed, " ") != "{a}:s {b}:s {c}:s {c}:ttl" {
				t.Errorf("SCAN lists %v", listed)
			}
			break
		}
		page = strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(c.do("SCAN " + page[0] + " COUNT 1")))
	}
	c.play("XADD $1:s 2-0 f new => 2-0\nDBSIZE => :4", keys...)
	for _, reader := range readers {
		reader.expect("[[{c}:s [[2-0 [f new]]]]]")
	}
	calm.play("MULTI => +OK\nPERSIST $1:ttl => +QUEUED\nEXEC => [:1]", keys...)
	tripped.play("MULTI => +OK\nSET $1:w 2 => +QUEUED\nEXEC => nil", keys...)
	for _, n := range nodes {
		dial(t, n.clusterAddr).play("CONFIG GET stream-node-max-entries => [stream-node-max-entries 7]")
	}
}

func TestBusyClientsCrossASplitInOrder(t *testing.T) {
	nodes, split := startBeforeSplit(t)
	scripts := []func(round int) string{
		func(round int) string {
			var script strings.Builder
			for i := range 9 {
				fmt.Fprintf(&script, "INCR $%d => :%d\n", i%3, 3*round+i/3+1)
			}
			return script.String()
		},
		func(round int) string {
			return fmt.Sprintf("SET $0 %[1]d => +OK\nSET $1 %[1]d => +OK\nSET $2 %[1]d => +OK\nMGET $0 $1 $2 => [%[1]d %[1]d %[1]d]\nDEL $0 $1 $2 => :3", round)
		},
		func(round int) string {
			return fmt.Sprintf("WATCH $1 => +OK\nMULTI => +OK\nINCR $1 => +QUEUED\nPING => +QUEUED\nEXEC => [:%d +PONG]", round+1)
		},
		func(int) string { return "KEYS ?[abc]?:fixed => [{b}:fixed {c}:fixed {a}:fixed]" },
		func(int) string { return "MGET {b}:fixed {c}:fixed => [1 2]" },
	}
	dial(t, nodes[0].proxyAddr).play("SET {b}:fixed 1 => +OK\nSET {c}:fixed 2 => +OK\nSET {a}:fixed 3 => +OK")
	var clients sync.WaitGroup
	stop := make(chan struct{})
	defer clients.Wait()
	defer close(stop)
	for i := range 2 * len(scripts) {
		c, suffix := dial(t, nodes[i%2].proxyAddr), fmt.Sprint(":", i)
		clients.Go(func() {
			for round := 0; ; round++ {
				c.play(scripts[i/2](round), lowKey+suffix, highKey+suffix, farKey+suffix)
				select {
				case <-stop:
					return
				default:
				}
			}
		})
	}
	split()
}

// A connection that holds an old topology meets the split for certain, whatever the timing.
func TestCommandsRoutedBeforeASplitAreRoutedAgain(t *testing.T) {
	nodes, split := startBeforeSplit(t)
	old := nodes[0].node.Topology()
	split()
	listener := clustertest.Listen(t, "127.0.0.1:0")
	c := dial(t, listener.Addr().String())
	socket, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	served := newConn(nodes[0].Server, 0, socket, cluster.Forward)
	for _, step := range [][2]string{
		{"SET {b} 1; SET {c} 2; SET {a} 3; SET {c} 4", "+OK; +OK; +OK; +OK"},
		{"INCR {c}; PING; DECR {c}; GET {a}; GET {c}", ":5; +PONG; :4; 3; 4"},
		{"MGET {b} {c}", "[1 4]"},
		{"MGET {c}; MGET {a}; MGET {b} {c}", "[4]; [3]; [1 4]"},
		{"MGET {a} {c} {b}", "[3 4 1]"},
		{"MULTI; GET {c}; EXEC", "+OK; +QUEUED; [4]"},
		{"MULTI; GET {c}; PING; EXEC", "+OK; +QUEUED; +QUEUED; [4 +PONG]"},
		{"WATCH {c}; UNWATCH", "+OK; +OK"},
		{"DBSIZE", ":3"},
		{"SCAN 0", "[2251799813685248 [{b}]]"},
		{"CONFIG SET stream-idmp-maxsize 5", "+OK"},
		{"DEL {a} {b} {c}", ":3"},
		{"XGROUP CREATE {a} g 0 MKSTREAM; XGROUP CREATE {b} g 0 MKSTREAM; XGROUP CREATE {c} g 0 MKSTREAM", "+OK; +OK; +OK"},
		{"XADD {c} 1 f v; XADD {a} 1 f v", "1-0; 1-0"},
		{"XREAD STREAMS {c} {b} {a} 0 0 0", "[[{c} [[1-0 [f v]]]] [{a} [[1-0 [f v]]]]]"},
		{"XREADGROUP GROUP g x STREAMS {c} {b} {a} > > >", "[[{c} [[1-0 [f v]]]] [{a} [[1-0 [f v]]]]]"},
		{"XREAD BLOCK 1 STREAMS {b} {c} $ $", "nil"},
		{"FLUSHALL; DBSIZE", "+OK; :0"},
	} {
		served.openBatch().topology = old
		for command := range strings.SplitSeq(step[0], "; ") {
			err = errors.Join(err, served.execute(bytes.Fields([]byte(command))))
		}
		if err = errors.Join(err, served.flush()); err != nil {
			t.Fatal(err)
		}
		c.expect(strings.Split(step[1], "; ")...)
	}
	for _, shard := range nodes[0].node.Topology().Shards {
		var r cluster.Request
		r.Reset(reply.RESP2)
		r.Add(engine.GetSettings())
		if err := nodes[0].node.Do(t.Context(), shard.ID, &r, cluster.Forward); err != nil {
			t.Fatal(err)
		}
		if settings, _ := r.Replies.Head(0); !bytes.HasSuffix(settings, []byte("maxsize\r\n$1\r\n5\r\n")) {
			t.Errorf("shard %d has %q", shard.ID, settings)
		}
	}
}
