//go:build heavy

package scenarios

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

var pods = chaos.Options{Namespaces: true}

// When all pods got new addresses, clusters never formed again (redis/redis#15136, hashicorp/consul#1580, rqlite/rqlite#695).
func TestEveryAddressChangesAtOnce(t *testing.T) {
	t.Parallel()
	s := busy(t, pods)
	s.commit(orders, 10)
	old := clientAddrs(s.Nodes...)
	isCurrent := func(text string) error {
		return unless(!slices.ContainsFunc(old, func(addr string) bool { return strings.Contains(text, addr) }), "an old address is in %q", text)
	}
	s.must(s.Lift(s.inject(chaos.NewAddressAll, s.Nodes[0])))
	for _, n := range s.Nodes {
		s.eventually(func() error {
			_, err := n.Call(promptly, "XLEN", orders)
			if err != nil && strings.HasPrefix(err.Error(), "MOVED") {
				s.must(isCurrent(err.Error()))
				return nil
			}
			return err
		})
	}
	s.must(s.Heal())
	for _, n := range s.Nodes {
		nodes, err := n.Call(promptly, "CLUSTER", "NODES")
		s.must(cmp.Or(err, isCurrent(nodes.Text)))
		for _, other := range s.Nodes {
			s.must(unless(strings.Contains(nodes.Text, other.Addr()), "%s is not in %s", other, nodes.Text))
		}
	}
	s.finish()
}

// A cached DNS answer locked a peer out (ArcadeData/arcadedb#4696).
func TestNamesAreResolvedAgainUntilTheyAreRight(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := prepare(t, pods)
	startAndMislead := func() {
		answers := func(address func() netip.Addr) {
			for _, n := range s.Nodes {
				s.DNS.Set(n.DNSName(), address())
			}
		}
		keepRunning := func() {
			s.throughout(2*time.Second, func() error { return cmp.Or(s.Nodes[0].Alive(), s.Nodes[1].Alive(), s.Nodes[2].Alive()) })
			for _, n := range s.Nodes {
				s.eventually(func() error { return s.aliveButNotReady(n) })
			}
		}
		answers(func() netip.Addr { return netip.Addr{} })
		for _, n := range s.Nodes {
			n.Flags = []string{"--advertise", n.DNSName(), "--advertise-client", n.Host}
			s.must(n.Start())
		}
		keepRunning()
		answers(s.Network.NewAddress) // where nothing answers, not even with a reset
		keepRunning()
		for _, n := range s.Nodes {
			s.DNS.Set(n.DNSName(), n.Machine.Address())
		}
		corrected := time.Now()
		s.must(s.AwaitHealth())
		t.Logf("healthy %v after the names were right", time.Since(corrected))
	}
	startAndMislead()
	s.load()
	s.commit(orders, 10)
	for _, n := range s.Nodes {
		s.must(n.Move(s.Network.NewAddress()))
	}
	startAndMislead()
	s.finish()
}

// Pod 0 awaited peers that were not started until it was ready (cockroachdb/cockroach-operator#470, kyma-project/kyma#16569).
func TestAColdStartInAnyOrderFormsAQuorum(t *testing.T) {
	t.Parallel()
	for _, order := range sample([3]int{2, 1, 0}, [3]int{1, 2, 0}, [3]int{0, 2, 1}, [3]int{2, 0, 1}, [3]int{0, 1, 2}, [3]int{1, 0, 2}) {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			s := prepare(t, pods)
			early, late := []*chaos.Node{s.Nodes[order[0]], s.Nodes[order[1]]}, s.Nodes[order[2]]
			// A pod has no name in DNS until it exists.
			start := func(nodes ...*chaos.Node) {
				for _, n := range nodes {
					s.DNS.Set(n.DNSName(), n.Machine.Address())
					s.must(n.Start())
					s.eventually(func() error { return s.probe(n, "/livez") })
				}
			}
			deleteAll := func() {
				for _, n := range s.Nodes {
					n.Kill()
					s.DNS.Set(n.DNSName(), netip.Addr{})
				}
			}
			deleteAll()
			start(early...)
			// Only the missing founder could say that there is no cluster yet.
			s.throughout(time.Second, func() error { return cmp.Or(s.aliveButNotReady(early[0]), s.aliveButNotReady(early[1])) })
			start(late)
			s.must(s.AwaitHealth())
			s.load()
			s.commit(orders, 10)

			deleteAll()
			start(early...)
			s.writesResumePromptly()
			for _, n := range early {
				s.eventually(func() error { return s.probe(n, "/readyz") })
			}
			start(late)
			s.finish()
		})
	}
}

// An emptied pod 0 founded a second etcd cluster (rancher/k3k#836).
func TestAnEmptiedFirstNodeFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	s := busy(t, pods)
	first, cluster := s.Nodes[0], s.status(s.Nodes[0]).Cluster
	s.commit(orders, 10)
	s.inject(chaos.Partition, first)
	s.must(first.Wipe())
	s.must(first.Start())
	s.mustServeNothing(first)
	s.must(unless(s.status(first).Cluster == "", "alone, %s is in the cluster %s", first.Name, s.status(first).Cluster))
	s.must(s.Heal())
	for _, n := range s.Nodes {
		if status := s.status(n); status.Cluster != cluster || len(status.Nodes) != len(s.Nodes) {
			t.Errorf("the cluster was %s, and %s reports %+v", cluster, n.Name, status)
		}
	}
	s.finish()
}

// Probes restarted NATS while it was catching up (nats-io/nats-server#3563).
func TestASlowStartIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	leader, slow, other := s.roles()
	// What had committed when the node last started.
	var committed uint64
	start := func() {
		committed = s.replica(leader, leader).AppliedIndex
		s.must(slow.Start())
	}
	notReadyForAWhile := func() {
		t.Helper()
		s.eventually(func() error { return s.probe(slow, "/livez") })
		s.throughout(severalElections, func() error { return s.aliveButNotReady(slow) })
	}
	readyOnceCaughtUp := func(end *chaos.Injection) {
		t.Helper()
		s.must(s.Lift(end))
		s.eventually(func() error { return s.probe(slow, "/readyz") })
		s.must(unless(s.replica(slow, slow).AppliedIndex >= committed, "it is ready before it has applied entry %d", committed))
	}

	// Replaying its own log.
	s.fill("{orders}:replayed", 4*mib)
	slow.Kill()
	hang := s.inject(chaos.DiskRule(chaos.Rule{Pattern: `^read shard-1/raft/log/.*\.seg$`, Skip: 1, Effect: chaos.Hang}), slow)
	start()
	s.awaitStrike(hang)
	notReadyForAWhile()
	readyOnceCaughtUp(hang)

	// Fetching the leader's.
	slow.Kill()
	s.fill("{orders}:fetched", 8*mib)
	throttle := s.inject(chaos.CutLinks(network.Damage{BytesPerSecond: 200_000}, chaos.Link(leader, slow)), slow)
	start()
	notReadyForAWhile()
	readyOnceCaughtUp(throttle)

	// With no quorum, which restarting it would not mend.
	leader.Kill()
	other.Kill()
	s.throughout(severalElections, func() error { return s.probe(slow, "/livez") })
	s.must(slow.Restart())
	notReadyForAWhile()
	s.finish()
}

// Reused addresses merged two Redis clusters (redis/redis#6174, spotahome/redis-operator#550).
func TestAStrangerAtADeadNodesAddressChangesNothing(t *testing.T) {
	t.Parallel()
	notInSample(t)
	// The two have the same names, peer ports and --join, as two releases of one chart have, and no secret.
	ours := idle(t, chaos.Options{Shards: 1})
	theirs := prepare(t, chaos.Options{Shards: 1})
	for i, n := range theirs.Nodes {
		n.PeerPort, n.Join = ours.Nodes[i].PeerPort, ours.Nodes[i].Join
	}
	theirs.must(theirs.Start())
	// Theirs gets ahead in terms, which would depose our leader if it ever heard of them.
	theirs.failOver(orders)
	theirs.failOver(orders)
	at := 0
	for ours.Nodes[at] == ours.leader(orders) || theirs.Nodes[at] == theirs.leader(orders) {
		at++
	}
	dead, stranger := ours.Nodes[at], theirs.Nodes[at]
	var unchanged []func() error
	for _, s := range []*scenario{ours, theirs} {
		s.load()
		s.commit(orders, 10)
		leader := s.leader(orders)
		identities := func() string {
			status := s.status(leader)
			return fmt.Sprint(status.Cluster, len(status.Nodes), status.Nodes[0].ID, status.Nodes[1].ID, status.Nodes[2].ID)
		}
		before := identities()
		unchanged = append(unchanged, s.watchTerm(leader), s.watchIncarnations(), func() error {
			return unless(identities() == before, "the cluster was %s, and is %s", before, identities())
		})
	}

	dead.Kill()
	theirs.must(stranger.Move(dead.Machine.Address()))
	theirs.must(theirs.Heal())
	ours.awaitLog(ours.leader(orders), "node of another cluster")
	ours.throughout(severalElections, func() error {
		ours.commit(orders, 1)
		theirs.commit(orders, 1)
		return unless(!ours.status(ours.leader(orders)).Nodes[at].Reachable, "the stranger passes for %s", dead.Name)
	})
	ours.must(dead.Move(ours.Network.NewAddress()))
	ours.must(ours.Heal())
	for _, check := range unchanged {
		ours.must(check())
	}
	ours.finish()
	theirs.finish()
}

func TestNodesThatSwapAddressesAreNotTakenForEachOther(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := prepare(t, chaos.Options{Shards: 1, Namespaces: true})
	var founders []string
	for _, n := range s.Nodes {
		n.PeerPort = s.Nodes[0].PeerPort
		founders = append(founders, rig.HostPort(n.DNSName(), n.PeerPort))
	}
	for _, n := range s.Nodes {
		n.Join = strings.Join(founders, ",")
	}
	s.must(s.Start())
	s.load()
	noRebuild := s.watchIncarnations()
	leader, ahead, behind := s.roles()
	behind.Kill()
	s.commit(orders, 10)
	first, second := ahead.Machine.Address(), behind.Machine.Address()
	s.must(ahead.Move(s.Network.NewAddress()))
	s.must(behind.Move(first))
	s.must(ahead.Move(second))
	s.must(behind.Start())
	s.leader(orders)
	s.commit(orders, 10)
	s.must(unless(!s.replica(leader, ahead).CaughtUp, "%s is down, and passes for caught up", ahead.Name))
	s.must(s.Heal())
	s.must(noRebuild())
	s.finish()
}
