//go:build heavy

package scenarios

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/check"
	"braid/jepsen/rig"
)

// NATS acknowledged before fsync, so power cuts lost writes and split replicas (Jepsen).
func TestPowerCutsLoseNothingWithDefaultSettings(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{})
	noRebuild := s.watchIncarnations()
	for range sample(1, 2, 3) {
		for _, fault := range []chaos.Fault{chaos.PowerLoss, chaos.PowerLossAll} {
			leader := s.leader(orders)
			s.commit(orders, 10)
			s.inject(fault, leader)
			s.must(s.Heal())
			s.mustHaveEqualReplicas()
		}
	}
	s.must(noRebuild())
	s.finish()
}

// A restarted process reads what the last one never synced, from the page cache, and may act on it.
func TestAPowerCutAfterARestartTakesNothingThatTheNodeReliedOn(t *testing.T) {
	t.Parallel()
	notInSample(t)
	// A replica cuts its log behind its snapshot this long after it starts.
	const tidyTime = 5 * time.Second
	s := busy(t, chaos.Options{Shards: 1})
	noRebuild := s.watchIncarnations()
	_, victim, _ := s.roles()
	s.commit(orders, 10)
	crash := s.inject(chaos.DiskRule(chaos.Rule{Pattern: `^syncdir shard-1/raft$`, Effect: chaos.Crash}), victim)
	snapshotUnlessDead(victim)
	s.awaitStrike(crash)
	s.must(s.Heal())
	s.throughout(tidyTime*3/2, noRebuild)
	s.inject(chaos.PowerLoss, victim)
	s.must(s.Heal())
	s.must(noRebuild())
	s.finish()
}

// Cutting a log at a bad checksum is right only for what was never synced (Protocol-Aware Recovery, FAST 2018).
func TestATornTailIsCutAndIsNoDamage(t *testing.T) {
	t.Parallel()
	notInSample(t)
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			s := busy(t, chaos.Options{Nodes: nodes, Shards: 1})
			noRebuild := s.watchIncarnations()
			for round := range 3 {
				victim, leader := s.Nodes[round%nodes], s.leader(orders)
				s.commit(orders, 10)
				// Many sectors are in flight, so that some are kept and some lost.
				stop := s.repeatedly(func() error {
					_, _ = s.call(leader.Addr(), time.Second, []string{"SET", "{orders}:torn", noise(256 << 10)})
					return nil
				})
				hang := s.inject(hungLog, victim)
				s.awaitStrike(hang)
				s.inject(chaos.TornWrites, victim)
				stop()
				s.must(s.Heal())
			}
			s.must(noRebuild())
			s.finish()
		})
	}
}

func (s *scenario) mustHaveEqualReplicas() {
	s.t.Helper()
	verification, err := s.Nodes[0].Verify()
	s.must(err)
	if violations := check.Replicas(s.status(s.Nodes[0]), verification, 0); violations != nil {
		s.t.Fatal(violations)
	}
}

// A sweep crashes a node just before the first file operation of some work, then before the second,
// and so on until the work gets through.
type sweep struct {
	operations string
	// powerCut also drops what the crash left unsynced.
	powerCut bool
	// steps ends a sweep over work that has no end.
	steps int
	// prepare sets the stage and picks the victim.
	prepare func() *chaos.Node
	// work returns when it is done, or when the victim has died.
	work func(victim *chaos.Node)
}

// Operations that change what a crash leaves. A crash before a write adds little to one before its sync.
const (
	changes       = `^(create|sync|syncdir|rename|link|remove|mkdir) `
	stepsInSample = 4
)

func (s *scenario) sweep(w sweep) {
	s.t.Helper()
	noRebuild := s.watchIncarnations()
	step := 0
	for ; step != cmp.Or(w.steps, -1) && (step < stepsInSample || !testing.Short()); step++ {
		victim := w.prepare()
		crash := s.inject(chaos.DiskRule(chaos.Rule{Pattern: w.operations, Skip: step, Effect: chaos.Crash}), victim)
		w.work(victim)
		struck := crash.Struck()
		if struck {
			_, err := victim.Wait(rig.Patience)
			s.must(err)
			if w.powerCut {
				s.inject(chaos.PowerLoss, victim)
			}
		}
		s.must(s.Heal())
		s.mustHaveEqualReplicas()
		s.must(noRebuild())
		if !struck {
			break
		}
		s.t.Log("crashed", crash.Detail)
	}
	s.must(unless(step >= 2, "the work had only %d steps, so %q is out of date", step, w.operations))
}

// inTurn picks the leader and a follower in turn.
func (s *scenario) inTurn() func() *chaos.Node {
	turn := 0
	return func() *chaos.Node {
		leader, follower, _ := s.roles()
		turn++
		return []*chaos.Node{leader, follower}[turn%2]
	}
}

func snapshotUnlessDead(n *chaos.Node) { _ = n.Snapshot() }

// etcd 3.5 saved its applied index apart from its data, and skipped entries after a crash (its postmortem).
// The workload's transactions count, so an entry that is skipped or applied twice shows in the digests.
func TestACrashAtEachStepOfApplyAppliesEachEntryOnce(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{Shards: 1})
	awaitDeath := func(victim *chaos.Node) {
		_, err := victim.Wait(rig.Patience)
		s.must(err)
	}
	// An append is a write, a sync and a seal. With the victims in turn, each meets all three.
	s.sweep(sweep{operations: `^(write|sync) shard-1/raft/log/`, steps: 6, prepare: s.inTurn(), work: awaitDeath})
	s.sweep(sweep{operations: `^(create|write|sync|syncdir) shard-1/state`, prepare: s.inTurn(), work: snapshotUnlessDead})
	s.finish()
}

// churn adds, deletes and trims at random, and always deletes the newest entry. Only the stream's
// own record then knows the last ID, which is far ahead of any clock.
func (s *scenario) churn() (step func()) {
	const key, future = "{orders}:churned", 1 << 60
	random, added := rand.New(rand.NewPCG(1, 2)), 0
	return func() {
		s.t.Helper()
		var commands [][]string
		first, id := added+1, "*"
		if added == 0 {
			id = fmt.Sprint(future, "-1")
		}
		for range 10 + random.IntN(20) {
			commands, id = append(commands, []string{"XADD", key, id, "bulk", noise(random.IntN(8 << 10))}), "*"
			added++
		}
		commands = append(commands,
			words("XDEL %s %d-%d %d-%d", key, future, added, future, 1+random.IntN(added)),
			words("XTRIM %s MAXLEN %d", key, random.IntN(40)))
		if got, want := s.run(key, commands...)[0].Text, fmt.Sprint(future, "-", first); got != want {
			s.t.Fatalf("the next ID is %s, not %s", got, want)
		}
	}
}

// A crash in compaction lowered etcd's revision (etcd-io/etcd#17780), and Redis saved a file that it
// could not load (redis/redis#15808).
func TestACrashAtEachStepOfASnapshotIsSurvived(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1})
	churn, next := s.churn(), s.inTurn()
	// All but the workload's own syncs of the log, which would use the steps up.
	const snapshotSteps = `^((create|syncdir|rename|link|remove|mkdir) shard-1|sync shard-1/(state|raft/snapshot|raft/log/manifest))`
	s.sweep(sweep{operations: snapshotSteps, powerCut: true, work: snapshotUnlessDead, prepare: func() *chaos.Node {
		churn()
		return next()
	}})
	churn()
	s.finish()
}

func TestACrashAtEachStepOfACompactionIsSurvived(t *testing.T) {
	t.Parallel()
	notInSample(t)
	const doomed, doomedBytes = "{orders}:doomed", 2 * mib
	s := busy(t, chaos.Options{Shards: 1})
	churn := s.churn()
	var fullBytes int64
	s.sweep(sweep{operations: changes + `shard-1/state`, powerCut: true, prepare: func() *chaos.Node {
		_, victim, _ := s.roles()
		churn()
		s.fill(doomed, doomedBytes)
		s.mustHaveEqualReplicas() // so the victim has applied it
		s.must(victim.Snapshot())
		fullBytes = s.stateBytes(victim)
		return victim
	}, work: func(victim *chaos.Node) {
		s.do("DEL %s", doomed)
		s.eventually(func() error {
			snapshotUnlessDead(victim)
			time.Sleep(100 * time.Millisecond)
			return unless(!victim.Running() || s.stateBytes(victim) < fullBytes-doomedBytes/2, "deleted data keeps its space")
		})
	}})
	churn()
	s.finish()
}

func TestACrashAtEachStepOfAnInstallIsSurvived(t *testing.T) {
	t.Parallel()
	notInSample(t)
	s := busy(t, chaos.Options{Shards: 1})
	churn := s.churn()
	leader, victim, _ := s.roles()
	// The files of a checkpoint vary in number, and nothing depends on them until the last is synced.
	// So the sweep is over the first few of those, and then over each step that makes a change durable.
	const steps = `^(syncdir shard-1(/raft(/incoming|/log)?|/state.*)?$|rename shard-1/|sync shard-1/raft/(snapshot|log/manifest))`
	for _, w := range []sweep{{operations: `^(create|write|sync) shard-1/raft/incoming/`, steps: 4}, {operations: steps}} {
		w.powerCut = true
		w.prepare = func() *chaos.Node {
			victim.Kill()
			churn()
			s.cutLogsBehind(victim)
			return victim
		}
		w.work = func(*chaos.Node) {
			s.must(victim.Start())
			s.eventually(func() error {
				replica := s.replica(leader, victim)
				return unless(!victim.Running() || replica.Installs > 0 && replica.CaughtUp, "it has installed nothing: %+v", replica)
			})
		}
		s.sweep(w)
	}
	churn()
	s.finish()
}
