//go:build heavy

package scenarios

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

// flipByte damages a node's file of one kind where it holds some text, and returns the file's path.
func (s *scenario) flipByte(n *chaos.Node, extension, text string) (damaged string) {
	s.t.Helper()
	s.must(rig.EachFile(n.Dir, func(path string) error {
		content, err := os.ReadFile(path)
		at := bytes.Index(content, []byte(text))
		if err != nil || at < 0 || filepath.Ext(path) != extension {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		damaged = path
		_, err = file.WriteAt([]byte{content[at] ^ 1}, int64(at))
		return cmp.Or(err, file.Close())
	}))
	s.must(unless(damaged != "", "no %s file of %s holds the text", extension, n.Name))
	return damaged
}

// storeCold puts data that no client reads into every node's blob files, and returns a piece of it.
func (s *scenario) storeCold() (piece string) {
	const cold = "{orders}:cold"
	s.fill(cold, mib)
	piece = s.do("XRANGE %s 20 20", cold).Items[0].Items[1].Field("bulk").Text[1000:1032]
	s.mustHaveEqualReplicas() // so all have applied it
	for _, n := range s.Nodes {
		s.must(n.Snapshot())
	}
	return piece
}

func (s *scenario) mustStopNaming(n *chaos.Node, path string) {
	s.t.Helper()
	log, err := n.AwaitFailStop()
	s.must(err)
	lines := strings.Split(strings.TrimSpace(log), "\n")
	if last := lines[len(lines)-1]; !strings.Contains(last, path) {
		s.t.Errorf("the last words of %s do not name %s: %s", n.Name, path, last)
	}
}

// Truncating a log at a bad checksum can lose committed data (Protocol-Aware Recovery, FAST 2018), and
// a Redis primary that came back on an empty volume wiped its replica (apecloud/kubeblocks#10753).
func TestAReplicaThatLostEntriesElectsNobody(t *testing.T) {
	t.Parallel()
	type loss struct {
		name   string
		strike func(s *scenario, n *chaos.Node, committed string)
	}
	for _, loss := range sample(
		loss{"wiped disk", func(s *scenario, n *chaos.Node, _ string) { s.must(n.Wipe()) }},
		loss{"damaged log", func(s *scenario, n *chaos.Node, committed string) { s.flipByte(n, ".seg", committed) }},
		loss{"missing shard", func(s *scenario, n *chaos.Node, _ string) { s.must(os.RemoveAll(filepath.Join(n.Dir, "shard-1"))) }},
	) {
		t.Run(loss.name, func(t *testing.T) {
			t.Parallel()
			s := busy(t, chaos.Options{Shards: 1})
			a, b, c := s.roles()
			before := s.replica(a, b)
			c.Kill()
			committed := s.commit(orders, 10)
			s.commit(orders, 10)
			b.Kill()
			a.Kill()
			loss.strike(s, b, committed)
			s.must(b.Start())
			s.must(c.Start())
			s.mustServeNothing(b, c)
			s.must(s.aliveButNotReady(b))
			s.must(s.Heal())
			if after := s.replica(a, b); after.Incarnation == before.Incarnation || !after.Voter {
				t.Errorf("the replica was not rebuilt: it was %+v, and is %+v", before, after)
			}
			s.finish()
		})
	}
}

func TestAReplicaDoesNotVoteUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1, Namespaces: true})
	leader, wiped, other := s.roles()
	s.fill("{orders}:bulk", 8*mib)
	s.commit(orders, 10)
	s.must(wiped.Wipe())
	s.inject(chaos.CutLinks(network.Damage{BytesPerSecond: 200_000}, chaos.Link(leader, wiped), chaos.Link(other, wiped)), wiped)
	s.must(wiped.Start())
	s.awaitLog(leader, `msg="added a learner" group=shard-1`)
	if replica := s.replica(leader, wiped); replica.Voter || s.status(leader).Healthy {
		t.Errorf("a replica with no data counts already: %+v", replica)
	}
	s.must(s.aliveButNotReady(wiped))
	other.Kill()
	s.mustServeNothing(leader, wiped)
	s.finish()
	s.eventually(func() error { return s.probe(wiped, "/readyz") })
}

// fileKinds returns a pattern for each kind of file in a node's directory, with "shard-N" for a shard's.
func (s *scenario) fileKinds(n *chaos.Node) []string {
	shard, number := regexp.MustCompile(`^shard-\d+`), regexp.MustCompile(`\d[0-9a-f]*`)
	kinds := map[string]bool{}
	s.must(rig.EachFile(n.Dir, func(path string) error {
		info, err := os.Stat(path)
		if err == nil && info.Size() > 0 {
			name := shard.ReplaceAllString(strings.TrimPrefix(path, n.Dir+"/"), "shard-N")
			kinds["^"+number.ReplaceAllString(regexp.QuoteMeta(name), `[0-9a-f]+`)+"$"] = true
		}
		return err
	}))
	return slices.Sorted(maps.Keys(kinds))
}

// everyByteCounts matches the kinds of file that have no padding, no spare copy and nothing outdated.
var everyByteCounts = regexp.MustCompile(`(node|replica|snapshot|layout)\$$`)

// Damage to a minority's files lost NATS writes (Jepsen). TigerBeetle also expects misdirected writes.
func TestDamageToAnyKindOfFileIsNeverServedOrSpread(t *testing.T) {
	t.Parallel()
	for _, harm := range sample(chaos.Flip, chaos.Truncate, chaos.Misdirect) {
		t.Run(string(harm), func(t *testing.T) {
			t.Parallel()
			s := busy(t, chaos.Options{})
			victim, keys := s.Nodes[1], s.keyInEachShard()
			restock := func() {
				for _, key := range keys {
					s.commit(key, 100)
				}
				s.mustHaveEqualReplicas()
				s.must(victim.Snapshot())
			}
			restock()
			kinds := s.fileKinds(victim)
			if testing.Short() {
				kinds = slices.DeleteFunc(kinds, func(kind string) bool { return !strings.Contains(kind, "seg") && !strings.Contains(kind, "blob") })
			}
			s.must(unless(len(kinds) >= 2, "the only kinds of file are %v", kinds))
			for _, kind := range kinds {
				// Every shard is harmed, since the cluster has each node lead one of them.
				patterns := map[string]bool{}
				for shard := range keys {
					patterns[strings.Replace(kind, "shard-N", fmt.Sprint("shard-", shard+1), 1)] = true
				}
				for pattern := range patterns {
					s.must(unless(s.inject(chaos.DamageFile(harm, pattern), victim).Struck(), "no file matches %s", pattern))
				}
				s.must(s.Heal())
				s.must(s.AwaitBalance())
				s.audit()
				s.awaitRepair()
				detected := strings.Contains(victim.Log(), "rebuilt from the others")
				t.Logf("%s: detected: %t", kind, detected)
				s.must(unless(detected || !everyByteCounts.MatchString(kind), "damage to %s went unnoticed", kind))
				restock()
			}
			s.finish()
		})
	}
}

func (s *scenario) keyInEachShard() (keys []string) {
	status := s.status(s.Nodes[0])
	for i := 0; len(keys) < len(status.Shards); i++ {
		if key := fmt.Sprint("stream", i); status.ShardOf(key).ID == len(keys)+1 {
			keys = append(keys, key)
		}
	}
	return keys
}

// awaitRepair waits for equal digests. A replica that meets damage may give none, but never a wrong one.
func (s *scenario) awaitRepair() {
	s.t.Helper()
	s.eventually(func() error {
		s.must(s.AwaitHealth())
		verification, err := s.Nodes[0].Verify()
		s.must(unless(!slices.ContainsFunc(verification.Shards, check.Diverged), "damage changed a replica's content: %+v", verification))
		return cmp.Or(err, unless(verification.Equal, "%+v", verification))
	})
}

func TestAnUnreadableSectorIsRepairedFromTheOthers(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1})
	for _, file := range []string{`raft/log/.*\.seg`, `state/.*\.sst`, `state/.*\.blob`} {
		_, victim, _ := s.roles()
		s.do("DEL {orders}:cold")
		s.storeCold()
		victim.Kill()
		unreadable := s.inject(chaos.DiskRule(chaos.Rule{Pattern: `^read shard-1/` + file, Effect: chaos.Fail}), victim)
		s.must(victim.Start())
		s.eventually(func() error {
			_, _ = s.leader(orders).Verify() // which reads everything
			return unless(unreadable.Struck(), "nothing has read %s", file)
		})
		s.awaitRepair()
		s.must(unless(strings.Contains(victim.Log(), "rebuilt from the others"), "%s was not rebuilt after failing to read %s", victim.Name, file))
	}
	s.finish()
}

// restartWithChecks leaves a node running with its first background check just ahead. Later ones
// come less often on a busy machine.
func (s *scenario) restartWithChecks(n *chaos.Node) {
	n.Flags = []string{"--check-interval", "2s"}
	s.must(n.Restart())
	s.eventually(func() error { return s.probe(n, "/readyz") })
}

func TestBackgroundChecksFindDamageThatNobodyReads(t *testing.T) {
	t.Parallel()
	for _, extension := range sample(".blob", ".seg") {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			s := busy(t, chaos.Options{Shards: 1})
			leader, victim, _ := s.roles()
			before, text := s.replica(leader, victim), s.storeCold()
			if extension == ".seg" {
				text = s.commit(orders, 1)
				s.mustHaveEqualReplicas()
			}
			s.restartWithChecks(victim)
			path := s.flipByte(victim, extension, text)
			s.awaitLog(victim, path)
			s.awaitLog(victim, "a replica has been rebuilt")
			if after := s.replica(leader, victim); after.Incarnation == before.Incarnation || !victim.Running() {
				t.Errorf("the replica was not rebuilt in place: it was %+v, and is %+v", before, after)
			}
			s.finish()
		})
	}
}

func TestDamageThatNoReplicaCanRepairStopsTheNode(t *testing.T) {
	t.Parallel()
	notInSample(t)
	t.Run("a lone node", func(t *testing.T) {
		s := idle(t, chaos.Options{Nodes: 1, Shards: 1})
		text := s.storeCold()
		s.restartWithChecks(s.Nodes[0])
		path := s.flipByte(s.Nodes[0], ".blob", text)
		s.mustStopNaming(s.Nodes[0], path)
		_, err := os.Stat(path) // which is left for the operator
		s.must(err)
	})
	t.Run("every replica", func(t *testing.T) {
		s := idle(t, chaos.Options{Shards: 1})
		committed := s.commit(orders, 1)
		s.commit(orders, 1)
		s.mustHaveEqualReplicas()
		down := s.inject(chaos.KillAll, s.Nodes[0])
		var paths []string
		for _, n := range s.Nodes {
			paths = append(paths, s.flipByte(n, ".seg", committed))
		}
		s.must(s.Lift(down))
		for i, n := range s.Nodes {
			s.mustStopNaming(n, paths[i])
		}
	})
}

func TestRecoverMakesAClusterFromTheSurvivor(t *testing.T) {
	t.Parallel()
	s := idle(t, chaos.Options{})
	survivor, lost, keys := s.Nodes[1], s.Others(s.Nodes[1]), s.keyInEachShard()
	for _, key := range append(keys, orders) {
		s.commit(key, 50)
	}
	s.do("XGROUP CREATE %s workers 0", orders)
	s.do("XREADGROUP GROUP workers one COUNT 5 STREAMS %s >", orders)
	s.mustHaveEqualReplicas() // so the survivor has it all
	pending := func() string { return s.do("XPENDING %s workers", orders).String() }
	wasPending, oldCluster := pending(), s.status(survivor).Cluster
	for _, n := range lost {
		s.must(n.Wipe())
	}
	for _, n := range lost { // only now, or the first could be rebuilt from the second
		s.must(n.Start())
	}
	s.mustServeNothing(s.Nodes...)

	runRecover := func(wantExit int, wantText string, flags ...string) {
		output, exitCode, err := s.Rig.Run(rig.Patience, append([]string{survivor.Binary, "recover", "--dir", survivor.Dir}, flags...)...)
		s.must(cmp.Or(err, unless(exitCode == wantExit && strings.Contains(output, wantText), "recover %v exited %d: %s", flags, exitCode, output)))
	}
	runRecover(1, "in use")
	s.must(survivor.Stop())
	runRecover(0, "Nothing was changed", "--dry-run")
	runRecover(0, "may be missing")
	s.must(survivor.Start())
	s.audit()
	s.eventually(func() error {
		status := s.status(survivor)
		return unless(status.Healthy && len(status.ShardOf(orders).Replicas) == len(s.Nodes), "the others have not joined: %+v", status)
	})
	s.must(s.AwaitBalance()) // so that the other shards have their replicas too
	s.must(unless(s.status(survivor).Cluster != oldCluster, "the cluster kept its ID, so a lost node could still join it"))
	s.must(unless(pending() == wasPending, "pending were %s, and are %s", wasPending, pending()))

	s.load()
	s.inject(chaos.Kill, survivor)
	s.writesResumePromptly()
	s.audit()
	s.finish()
}

func (s *scenario) stateBytes(n *chaos.Node) int64 {
	s.t.Helper()
	size, err := rig.DiskBytes(filepath.Join(n.Dir, "shard-1", "state"))
	s.must(err)
	return size
}
