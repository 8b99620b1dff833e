//go:build heavy

package scenarios

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// A failed fsync leaves its pages marked clean, and five stores mishandled that (Can Applications
// Recover from fsync Failures?, ATC 2020).
func TestAFailedWriteOrSyncStopsTheNodeAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	type failure struct {
		name, operation, dir string
		onLeader             bool
	}
	for _, f := range sample(
		failure{"leader's log sync", logSync, "raft/log", true},
		failure{"follower's log sync", logSync, "raft/log", false},
		failure{"log write", `^write shard-1/raft/log/.*\.seg$`, "raft/log", false},
		failure{"table sync", `^sync shard-1/state/.*\.sst$`, "state", true},
		failure{"table write", `^write shard-1/state/.*\.sst$`, "state", false},
		failure{"manifest sync", `^sync shard-1/state/MANIFEST`, "state", false},
	) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := busy(t, chaos.Options{Shards: 1})
			leader, follower, absent := s.roles()
			victim, partner := follower, leader
			if f.onLeader {
				victim, partner = leader, follower
			}
			absent.Kill() // so that every write needs the victim
			s.commit(orders, 10)
			s.inject(chaos.DiskRule(chaos.Rule{Pattern: f.operation, Effect: chaos.Fail}), victim)
			if f.dir == "state" {
				s.must(unless(victim.Snapshot() != nil, "a snapshot succeeded although its files were not stored"))
			} else {
				s.must(unless(s.attempt(leader.Addr(), time.Second, 5) == 0, "a write was acknowledged that the victim did not store"))
			}
			s.mustStopNaming(victim, filepath.Join(victim.Dir, "shard-1", f.dir)+"/")

			// The pages that failed read back well until the power goes. Then only the victim has the entries.
			s.must(victim.Start())
			s.leader(orders)
			s.commit(orders, 10)
			s.must(victim.Snapshot())
			s.commit(orders, 10)
			powerCut := s.inject(chaos.PowerLoss, victim)
			partner.Kill()
			s.must(s.Lift(powerCut))
			s.must(absent.Start())
			s.audit()
			s.finish()
		})
	}
}

// A full disk broke etcd's log (etcd-io/etcd#2819) and stalled a whole cluster (etcd-io/etcd#3068).
func TestALeaderWhoseDiskFillsOrStallsIsReplacedAndRejoins(t *testing.T) {
	t.Parallel()
	// inSnapshot holds the leader's snapshot at one of its operations.
	inSnapshot := func(s *scenario, leader *chaos.Node, operation string) *chaos.Injection {
		hold := s.inject(chaos.DiskRule(chaos.Rule{Pattern: "^" + operation + ` shard-1/state/.*\.sst$`, Effect: chaos.Hang}), leader)
		s.sent(leader.Addr(), "BRAID", "SNAPSHOT")
		s.awaitStrike(hold)
		return hold
	}
	type mishap struct {
		name   string
		strike func(s *scenario, leader *chaos.Node)
	}
	for _, m := range sample(
		mishap{"stalls in an append", func(s *scenario, leader *chaos.Node) { s.awaitStrike(s.inject(hungLog, leader)) }},
		mishap{"stalls in a snapshot", func(s *scenario, leader *chaos.Node) {
			inSnapshot(s, leader, "sync")
			s.inject(chaos.HungSync, leader)
		}},
		mishap{"fills in an append", func(s *scenario, leader *chaos.Node) {
			// An append is admitted, and its log has to grow, before the node can see that there is no room.
			hold := s.inject(chaos.DiskRule(chaos.Rule{Pattern: `^(create|write|sync) shard-1/raft/log/`, Effect: chaos.Hang}), leader)
			s.sent(leader.Addr(), "SET", "{orders}:large", noise(8*mib))
			s.awaitStrike(hold)
			time.Sleep(200 * time.Millisecond)
			s.inject(chaos.FreeSpace(0), leader)
			s.must(s.Lift(hold))
			s.mustStopNaming(leader, leader.Dir+"/")
		}},
		mishap{"fills in a snapshot", func(s *scenario, leader *chaos.Node) {
			hold := inSnapshot(s, leader, "create")
			s.inject(chaos.FreeSpace(0), leader)
			s.must(s.Lift(hold))
			s.mustStopNaming(leader, leader.Dir+"/")
		}},
	) {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			s := busy(t, chaos.Options{Shards: 1})
			leader, noRebuild := s.leader(orders), s.watchIncarnations()
			s.fill("{orders}:bulk", mib/2)
			s.commit(orders, 10)
			m.strike(s, leader)
			s.writesResumePromptly()
			s.must(unless(s.leader(orders) != leader, "%s still leads", leader.Name))
			s.commit(orders, 10)
			s.must(s.Heal())
			s.must(noRebuild())
			s.finish()
		})
	}
}

// The disks are real and small: each is a tmpfs that only its node can see, and that ends with it.
func TestANearlyFullDiskRefusesOnlyWhatAddsDataAndRecovers(t *testing.T) {
	notInSample(t)
	const diskBytes, trimmed, deleted = 384 * mib, "{orders}:trimmed", "{orders}:deleted"
	s := prepare(t, released)
	for _, n := range s.Nodes {
		mount := fmt.Sprintf(`mkdir "$0" && mount -t tmpfs -o size=%d tmpfs "$0" && exec "$@"`, diskBytes)
		n.Prefix = []string{"unshare", "--mount", "sh", "-c", mount, n.Dir}
	}
	s.must(s.Start())
	s.load()
	leader, follower, _ := s.roles()
	s.commit(orders, 20)
	s.do("XGROUP CREATE %s workers 0", orders)
	s.fill(deleted, 48*mib)

	// A node that runs short first gives back its log, so it takes more than one refusal to be full.
	conn, added := s.dial(leader.Addr()), 0
	for lastAdded := time.Now(); time.Since(lastAdded) < 5*time.Second; {
		reply, err := conn.Do("XADD", trimmed, "*", "bulk", noise(64<<10))
		s.must(err)
		if reply.Kind == rig.Bulk {
			added, lastAdded = added+1, time.Now()
		} else {
			s.must(unless(strings.HasPrefix(reply.Text, "OOM the disk is nearly full"), "an append got %v", reply))
			time.Sleep(100 * time.Millisecond)
		}
	}
	t.Logf("full after %d MiB", 48+added/16)
	s.must(unless(s.attempt(follower.ProxyAddr(), promptly, 3) == 0, "the proxy port still adds"))
	status := s.status(follower)
	s.must(unless(strings.Contains(strings.Join(status.Problems, "\n"), "nearly full disk"), "the status is silent: %+v", status))

	s.audit()
	ids := deliveredIDs(s.do("XREADGROUP GROUP workers one COUNT 10 STREAMS %s >", orders))
	for _, served := range []struct {
		command []string
		want    int
	}{
		{words("XLEN %s", trimmed), added},
		{words("XACK %s workers %s", orders, strings.Join(ids, " ")), 10},
		{words("XDEL %s 1-0", deleted), 1},
		{words("XTRIM %s MAXLEN 10", trimmed), added - 10},
		{words("DEL %s", deleted), 1},
	} {
		reply, err := conn.Call(served.command...)
		s.must(cmp.Or(err, unless(reply.Int() == int64(served.want), "%v gave %v, not %d", served.command, reply, served.want)))
	}
	freed := time.Now()
	s.must(s.AwaitWrites())
	t.Logf("appends resumed %v after the deletes", time.Since(freed))
	s.fill(deleted, 48*mib)
	s.finish()
}
