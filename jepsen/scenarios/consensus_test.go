//go:build heavy

package scenarios

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

// logSync matches the fsync that a write to the only shard waits for.
const logSync = `^sync shard-1/raft/log/.*\.seg$`

var hungLog = chaos.DiskRule(chaos.Rule{Pattern: logSync, Effect: chaos.Hang})

// Redis-Raft lost all data at a failover (Jepsen), and Sentinel lost writes (OT-CONTAINER-KIT/redis-operator#1158).
func TestKillingEachLeaderUnderSkewedClocksLosesNothing(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{})
	// No two clocks agree, so each node leads, and the first one's successor is an hour or two behind it.
	s.inject(chaos.ClockOffset(time.Hour), s.Nodes[0])
	s.inject(chaos.ClockOffset(-time.Hour), s.Nodes[2])
	for _, n := range s.Nodes {
		s.must(s.AwaitBalance())
		s.must(s.AwaitWrites())
		kill := s.inject(chaos.Kill, n)
		s.writesResumePromptly()
		s.must(s.Lift(kill))
		s.must(s.AwaitHealth())
	}
	s.finish()
}

func (s *scenario) writesResumePromptly() {
	s.t.Helper()
	began := time.Now()
	s.must(s.AwaitWrites())
	s.must(unless(time.Since(began) < promptly, "writes resumed only after %v", time.Since(began)))
}

// writeVersion changes everything that versionReads looks at.
func (s *scenario) writeVersion(version int) {
	s.do("XGROUP CREATE %s group%d $ MKSTREAM", orders, version)
	s.commit(orders, 1)
	s.do("SET {%s}:version %d", orders, version)
}

var versionReads = [][]string{
	words("XLEN %s", orders), words("XRANGE %s - +", orders), words("XREAD STREAMS %s 0", orders),
	words("XREAD BLOCK 0 STREAMS %s 0", orders), words("XINFO GROUPS %s", orders), words("GET {%s}:version", orders),
}

func currentOrRefused(read []string, got, current rig.Reply) error {
	return unless(isRefusal(got) || got.String() == current.String(), "%v gave %v, where the last write left %v", read, got, current)
}

// A deposed etcd leader served stale reads (etcd-io/etcd#741).
func TestAResumedLeaderServesNoStaleRead(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	s.writeVersion(0)
	for round, staysCutOff := range sample(true, false) {
		leader := s.leader(orders)
		var conns []*rig.Conn
		for _, addr := range clientAddrs(leader) {
			for range versionReads {
				conns = append(conns, s.dial(addr))
			}
		}
		if staysCutOff { // so that it cannot learn of its successor before it answers
			s.inject(chaos.Partition, leader)
		}
		pause := s.inject(chaos.Pause, leader)
		s.leader(orders)
		s.writeVersion(round + 1)
		current := s.run(orders, versionReads...)
		for i, conn := range conns {
			s.must(conn.Send(versionReads[i%len(versionReads)]...))
		}
		s.must(s.Lift(pause))
		for i, conn := range conns {
			got, err := conn.Receive()
			s.must(cmp.Or(err, currentOrRefused(versionReads[i%len(versionReads)], got, current[i%len(versionReads)])))
		}
		s.must(s.Heal())
	}
	s.finish()
}

// Redis-Raft answered from an empty state just after a start (RedisLabs/redisraft#18).
func TestRestartedNodesServeNoStaleRead(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{Shards: 1})
	for version := range 3 {
		s.writeVersion(version)
		current := s.run(orders, versionReads...)
		down := s.inject(chaos.KillAll, s.Nodes[0])
		var readers sync.WaitGroup
		for _, addr := range clientAddrs(s.Nodes...) {
			readers.Go(func() {
				var replies []rig.Reply
				if err := rig.Eventually(rig.Patience, func() (err error) {
					replies, err = s.call(addr, promptly, versionReads...)
					for i, got := range replies {
						if err := currentOrRefused(versionReads[i], got, current[i]); err != nil {
							t.Error(addr, err)
						}
					}
					return cmp.Or(err, unless(!strings.Contains(fmt.Sprint(replies), "CLUSTERDOWN"), "%v", replies))
				}); err != nil {
					t.Error(addr, err)
				}
			})
		}
		err := s.Lift(down)
		readers.Wait()
		s.must(err)
		s.must(s.Heal())
	}
	s.finish()
}

// A write that Redis-Raft refused with NOLEADER took effect (RedisLabs/redisraft#23).
func TestADeposedLeaderRefusesOnlyWhatCanNeverCommit(t *testing.T) {
	t.Parallel()
	s := idle(t, chaos.Options{Shards: 1, Namespaces: true})
	// depose cuts the leader off while it has proposals in flight, which the followers have or have not received.
	depose := func(received bool) {
		leader, follower, other := s.roles()
		var writers sync.WaitGroup
		defer writers.Wait()
		write := func() {
			for _, addr := range clientAddrs(leader) {
				for range 4 {
					writers.Go(func() { s.attempt(addr, promptly, 5) })
				}
			}
		}
		var hangs []*chaos.Injection
		if received {
			hangs = append(hangs, s.inject(hungLog, follower), s.inject(hungLog, other))
			write()
			for _, hang := range hangs {
				s.awaitStrike(hang)
			}
		}
		s.inject(chaos.Partition, leader)
		write()
		for _, hang := range hangs {
			s.must(s.Lift(hang))
		}
		s.commit(orders, 1)
	}
	// A hang may strike an earlier sync, and the cut then come before any proposal has left.
	var rounds int64
	s.eventually(func() error {
		depose(true)
		rounds++
		length := s.do("XLEN %s", orders).Int()
		s.must(s.Heal())
		return unless(length > rounds, "no proposal of an old leader committed, so this tested nothing")
	})
	s.load()
	for _, received := range sample(false, true) {
		depose(received)
		s.must(s.Heal())
	}
	s.finish()
}

// Redis-Raft sent replies to the wrong client (RedisLabs/redisraft#26).
func TestPipelinedRepliesMatchTheirRequestsThroughElections(t *testing.T) {
	t.Parallel()
	const clientsPerPort, depth = 4, 8
	s := busy(t, chaos.Options{})
	var stops []func()
	var answered, refused atomic.Int64
	for client, addrs := 0, clientAddrs(s.Nodes...); client < clientsPerPort*len(addrs); client++ {
		addr, key, name := addrs[client%len(addrs)], fmt.Sprint("pipeline", client), rand.Text()
		nameKey := "{" + key + "}:name"
		s.run(key, []string{"SET", nameKey, name})
		var conn *rig.Conn
		sent := 0
		stops = append(stops, s.repeatedly(func() (err error) {
			time.Sleep(50 * time.Millisecond)
			if conn == nil {
				if conn, err = s.DialTimeout(addr, promptly); err != nil {
					return nil // its node is down
				}
			}
			// Each right reply is known beforehand, and is no other client's.
			var commands [][]string
			var want []string
			for range depth {
				sent++
				add, token := s.ledger.adds(key, 1)[0], rand.Text()
				add[2] = fmt.Sprintf("%d-%d", sent, client)
				commands = append(commands, add, []string{"ECHO", token}, []string{"GET", nameKey})
				want = append(want, add[2], token, name)
			}
			replies, err := pipeline(conn, commands...)
			if err != nil {
				_ = conn.Close()
				conn = nil
			}
			for i, reply := range replies {
				switch moved, isMoved := strings.CutPrefix(reply.Text, "MOVED "); {
				case reply.Kind == rig.Bulk && reply.Text == want[i]:
					answered.Add(1)
				case commands[i][0] != "ECHO" && (isRefusal(reply) || isUnknown(reply)) &&
					(!isMoved || strings.HasPrefix(moved, strconv.Itoa(rig.Slot(key))+" ")):
					refused.Add(1)
				default:
					return fmt.Errorf("%v on %s gave %v, not %s", commands[i], addr, reply, want[i])
				}
				if commands[i][0] == "XADD" {
					s.ledger.record(commands[i], reply)
				}
			}
			return nil
		}))
	}
	for i, fault := range []chaos.Fault{chaos.Pause, chaos.Kill, chaos.Terminate} {
		s.must(s.AwaitBalance())
		s.inject(fault, s.Nodes[i])
		s.must(s.AwaitWrites())
		s.must(s.Heal())
	}
	for _, stop := range stops {
		stop()
	}
	s.must(unless(answered.Load() > 0 && refused.Load() > 0, "%d commands were answered and %d refused", answered.Load(), refused.Load()))
	s.finish()
}

// Redpanda duplicated retried writes (redpanda-data/redpanda#3039).
func TestAWriteWhoseReplyIsLostAppliesOnce(t *testing.T) {
	t.Parallel()
	notInSample(t)
	const retried = "{orders}:retried"
	s := idle(t, chaos.Options{Shards: 1, Namespaces: true})
	awaitLength := func(witness *chaos.Node, key string, length int64) {
		s.eventually(func() error {
			replies, err := s.call(witness.ProxyAddr(), promptly, words("XLEN %s", key))
			return cmp.Or(err, unless(err == nil && replies[0].Int() == length, "XLEN gave %v", replies))
		})
	}

	// A proxy loses the leader's reply, and must not propose the write to the next leader.
	leader, proxy, witness := s.roles()
	s.must(unless(s.attempt(proxy.ProxyAddr(), promptly, 1) == 1, "the proxy does not forward"))
	s.inject(chaos.CutLinks(chaos.Cut, chaos.Link(leader, proxy)), leader)
	add := s.ledger.adds(orders, 1)[0]
	forwarded := s.sent(proxy.ProxyAddr(), add...)
	awaitLength(witness, orders, 2)
	s.inject(chaos.Kill, leader)
	reply, err := forwarded.Receive()
	s.must(err)
	s.ledger.record(add, reply)
	s.must(s.Heal())
	s.audit()

	// A client loses the reply, and sends the write again.
	s.load()
	leader, witness, _ = s.roles()
	explicit, idempotent := words("XADD %s 5-5 f v", retried), words("XADD %s IDMP producer 1 * f v", retried)
	conn := s.dial(leader.Addr())
	s.inject(chaos.LostReplies, leader)
	conn.Queue(explicit...)
	s.must(conn.Send(idempotent...))
	awaitLength(witness, retried, 2)
	before, err := s.dial(witness.ProxyAddr()).Call("XRANGE", retried, "-", "+")
	s.must(err)
	s.inject(chaos.Kill, leader)
	replies, err := s.call(s.leader(orders).Addr(), promptly, explicit, idempotent, words("XRANGE %s - +", retried))
	s.must(err)
	if !strings.Contains(replies[0].Text, "equal or smaller") || replies[1].Text != entryIDs(before)[1] || replies[2].String() != before.String() {
		t.Errorf("the stream was %v, and the retries gave %v", before, replies)
	}
	s.finish()
}

// A half-broken switch kept etcd electing (Cloudflare, "A Byzantine failure in the real world").
func TestABrokenLinkLeavesOneStableLeader(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	type choice func(leader, follower, other *chaos.Node) []network.Link
	for _, links := range sample[choice](
		func(leader, follower, _ *chaos.Node) []network.Link { return chaos.Between(leader, follower) },
		func(leader, follower, _ *chaos.Node) []network.Link { return linksTo(follower, leader) },
		func(leader, follower, _ *chaos.Node) []network.Link { return linksTo(leader, follower) },
		func(leader, follower, other *chaos.Node) []network.Link { return linksTo(follower, leader, other) },
		func(_, follower, other *chaos.Node) []network.Link { return chaos.Between(follower, other) },
	) {
		s.must(rig.Undisturbed(t, rig.ElectionStall, func() error {
			leader, follower, other := s.roles()
			sameTerm := s.watchTerm(other)
			cut := s.inject(chaos.CutLinks(chaos.Cut, links(leader, follower, other)...), follower)
			var election error
			s.throughout(severalElections, func() error {
				s.commit(orders, 1)
				election = cmp.Or(election, sameTerm())
				return nil
			})
			s.must(unless(cut.Struck(), "no packet met the cut"))
			s.must(s.Heal())
			return cmp.Or(election, sameTerm())
		}))
	}

	// A leader that can send but not hear has no majority, and gives way to one that then stays.
	s.must(rig.Undisturbed(t, rig.ElectionStall, func() error {
		s.must(s.Heal())
		leader, follower, other := s.roles()
		s.inject(chaos.CutLinks(chaos.Cut, linksTo(leader, follower, other)...), leader)
		s.must(unless(s.leader(orders) != leader, "a leader that hears nobody committed a write"))
		sameTerm := s.watchTerm(other)
		s.mustServeNothing(leader)
		return sameTerm()
	}))
	s.finish()
}

func linksTo(to *chaos.Node, from ...*chaos.Node) (links []network.Link) {
	for _, n := range from {
		links = append(links, chaos.Link(n, to))
	}
	return links
}

// Redis-Raft lost writes when members changed during a partition (RedisLabs/redisraft#17).
func TestALeaderWithNoMajorityRemovesNoMember(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	leader, lost, stuck := s.roles()
	s.commit(orders, 10)
	// A replica that comes back blank asks, in effect, for its old self to be removed. The leader
	// still hears heartbeats, so it tries, but has nobody to commit that with.
	hang := s.inject(hungLog, stuck)
	lost.Kill()
	s.must(os.RemoveAll(filepath.Join(lost.Dir, "shard-1")))
	s.must(lost.Start())
	s.awaitLog(lost, "will be built from the others")
	s.throughout(severalElections, func() error {
		return unless(s.attempt(leader.Addr(), time.Second, 1) == 0, "the leader committed a write with no voter but itself")
	})
	s.inject(chaos.Partition, stuck)
	s.must(s.Lift(hang))
	s.mustServeNothing(s.Nodes...)
	for _, change := range []string{"removed a lost replica", "added a learner", "promoted a learner"} {
		s.must(unless(!strings.Contains(leader.Log(), change), "with no majority, the leader %s", change))
	}
	s.finish()
}

// Consul followers fetched one snapshot after another (hashicorp/consul#6186).
func TestAFollowerBehindTheLogCatchesUpOnASlowLinkWithOneSnapshot(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	leader, behind, other := s.roles()
	down := s.inject(chaos.Kill, behind)
	s.fill("{orders}:bulk", 8*mib)
	s.cutLogsBehind(behind)
	s.inject(chaos.CutLinks(network.Damage{Delay: 10 * time.Millisecond, BytesPerSecond: 2 * mib}, chaos.Between(behind, leader, other)...), behind)
	s.must(s.Lift(down))
	// The leader goes on cutting its log while the snapshot is on its way.
	s.eventually(func() error {
		s.must(leader.Snapshot())
		time.Sleep(500 * time.Millisecond)
		replica := s.replica(leader, behind)
		return unless(replica.CaughtUp, "it has not caught up: %+v", replica)
	})
	if installs := s.replica(leader, behind).Installs; installs != 1 {
		t.Errorf("it took %d snapshots", installs)
	}
	s.finish()
}

// cutLogsBehind has the others drop log entries that a node which is down has not seen.
func (s *scenario) cutLogsBehind(down *chaos.Node) {
	s.t.Helper()
	s.commit(orders, 1)
	s.commit(orders, 1)
	time.Sleep(1100 * time.Millisecond) // log is kept for a replica that answered in the last second
	for _, n := range s.Others(down) {
		s.must(n.Snapshot())
	}
}
