package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"braid/jepsen/rig"
)

func TestKillsMidWriteLoseNothing(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{})
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	var ledgers []*ledger
	for _, key := range shardKeys {
		for suffix, addrs := range map[string][]string{"direct": cluster.Addrs(), "proxied": cluster.ProxyAddrs()} {
			l := newLedger("{" + key + "}:" + suffix)
			w.call(w.Connect(cluster.Nodes[0].ProxyAddr()), "XGROUP CREATE "+l.key+" g $ MKSTREAM")
			ledgers = append(ledgers, l)
			working.Go(func() { l.work(ctx, addrs) })
		}
	}
	awaitProgress := func() {
		t.Helper()
		for _, l := range ledgers {
			want := l.rounds.Load() + 5
			w.Must(rig.Eventually(rig.Patience, func() error {
				if l.rounds.Load() < want {
					return fmt.Errorf("no progress on %s", l.key)
				}
				return nil
			}))
		}
	}

	awaitProgress()
	w.leader(cluster, shardKeys[0]).Kill()
	awaitProgress()
	w.Must(cluster.Start())
	w.Must(cluster.WaitHealthy())
	// One node restarts from a snapshot, and the others from their logs.
	w.Must(cluster.Nodes[0].Snapshot())
	awaitProgress()
	cluster.Kill()
	w.Must(cluster.Start())
	awaitProgress()
	stop()
	working.Wait()

	w.Must(cluster.WaitBalanced())
	for _, l := range ledgers {
		w.audit(l, w.Connect(cluster.Nodes[0].ProxyAddr()))
	}
	w.Must(cluster.Verify())
}

func TestIdempotentAppendHoldsAcrossFailover(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Shards: 1})
	ids := map[string]string{"XADD k IDMP producer 7 * f v": "", "XADD k IDMPAUTO producer * f w": ""}
	leader := w.leader(cluster, "k")
	conn := w.Connect(leader.Addr())
	for command := range ids {
		ids[command] = w.call(conn, command).String()
	}
	leader.Kill()
	conn = w.Connect(w.leader(cluster, "k").Addr())
	for command, id := range ids {
		w.expect(conn, command, id)
	}
	w.expect(conn, "XLEN k", ":2")
}

func TestTheProxyPortRidesOutAnElection(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			cluster := w.cluster(rig.Options{})
			leader := w.leader(cluster, "k")
			addr := cluster.Others(leader)[0].ProxyAddr()
			writer, reader, blocked := w.Connect(addr), w.Connect(addr), w.Connect(addr)
			w.call(writer, "XADD k 1-1 f v")
			w.Must(blocked.Send("XREAD", "BLOCK", "0", "STREAMS", "k", "$"))
			w.awaitBlocked(addr, 1)

			w.Must(leader.Signal(signal))
			_, err := leader.Wait(rig.Patience)
			w.Must(err)
			w.expect(reader, "XLEN k", ":1")
			// Nothing was in flight, so no outcome is unknown.
			w.expect(writer, "XADD k 2-1 f v", `$"2-1"`)
			if reply, err := blocked.Receive(); err != nil || !strings.Contains(reply.String(), `*[*[$"2-1" `) {
				t.Errorf("the blocked reader got %v, %v", reply, err)
			}
			w.expect(reader, "KEYS *", `*[$"k"]`)
		})
	}
}

func TestAMinorityRefusesToWriteOrRead(t *testing.T) {
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Shards: 1})
	leader := w.leader(cluster, "k")
	conns := map[string]*rig.Conn{"XADD k 2-1 f v": w.Connect(leader.Addr()), "XLEN k": w.Connect(leader.ProxyAddr())}
	w.call(conns["XLEN k"], "XADD k 1-1 f v")
	for _, follower := range cluster.Others(leader) {
		follower.Kill()
	}
	for command, conn := range conns {
		w.Must(conn.Send(strings.Fields(command)...))
	}
	for command, conn := range conns {
		if reply, err := conn.Receive(); err != nil || reply.Err() == nil {
			t.Errorf("%s: got %v, %v", command, reply, err)
		}
	}
}
