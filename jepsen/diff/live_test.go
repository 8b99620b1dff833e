//go:build heavy

package diff

import (
	"cmp"
	"flag"
	"iter"
	"slices"
	"testing"
	"time"

	"braid/jepsen/rig"
)

var (
	seedFlag      = flag.Uint64("seed", 1, "the seed of the first script")
	commandsFlag  = flag.Int("commands", 0, "how many commands to generate, in place of each test's own number")
	familyFlag    = flag.String("family", "", "generate only streams, keys, strings, hashes, connection, settings, transactions or blocking")
	keepGoingFlag = flag.Bool("keep-going", false, "report every kind of difference, not only the first")
	casesFlag     = flag.String("cases", caseFiles, "the case files to compare")
)

func startRedis(t *testing.T) string {
	t.Helper()
	server, err := rig.ForTest(t).StartRedis("--databases", "1")
	check(t, err)
	hello, err := rig.Call(server.Addr, "HELLO")
	check(t, err)
	if version := hello.Field("version").Text; version != "8.8.0" {
		t.Fatalf("the reference is Redis 8.8.0, but redis-server on PATH is %s", version)
	}
	return server.Addr
}

// generated returns the scripts that the flags ask for, by default of the given sizes.
func generated(t *testing.T, short, full int, sharded bool) iter.Seq[Script] {
	t.Helper()
	if !slices.Contains(Families, Family(*familyFlag)) {
		t.Fatalf("-family must be one of %q", Families)
	}
	if testing.Short() {
		full = short
	}
	return Scripts(*seedFlag, cmp.Or(*commandsFlag, full), Options{Family: Family(*familyFlag), Sharded: sharded})
}

// against compares a server with a new Redis, and fails the test at a difference.
func against(t *testing.T, addr string) *Comparison {
	t.Helper()
	return &Comparison{
		Redis: startRedis(t), Braid: addr, Shrink: true, KeepGoing: *keepGoingFlag,
		Report: func(d Difference) { t.Errorf("\n%v", d) },
	}
}

func compareGenerated(t *testing.T, addr string, scripts iter.Seq[Script]) {
	t.Helper()
	c := against(t, addr)
	check(t, PrepareForGenerated(c.Redis))
	check(t, PrepareForGenerated(c.Braid))
	start := time.Now()
	check(t, c.Run(scripts))
	t.Logf("compared %d commands in %v", c.Coverage.Commands, time.Since(start).Round(time.Second))
	if !t.Failed() && *commandsFlag == 0 && *familyFlag == "" {
		if gaps := c.Coverage.Gaps(1); len(gaps) > 0 {
			t.Errorf("never reached: %q\n%v", gaps, &c.Coverage)
		}
	}
}

// follower is the proxy port of a node that forwards the commands of a one-shard cluster.
func follower(t *testing.T, cluster *rig.Cluster) string {
	t.Helper()
	leader, err := cluster.Leader("")
	check(t, err)
	return cluster.Others(leader)[0].ProxyAddr()
}

func TestCases(t *testing.T) {
	check(t, against(t, follower(t, startBraid(t, 3, 1))).Run(slices.Values(readCaseFiles(t, *casesFlag))))
}

func TestGeneratedOnOneShard(t *testing.T) {
	cluster := startBraid(t, 3, 1)
	compareGenerated(t, follower(t, cluster), generated(t, 100_000, 1_000_000, false))
	check(t, cluster.Verify())
}

func TestGeneratedOnThreeShards(t *testing.T) {
	cluster := startBraid(t, 3, 3)
	compareGenerated(t, cluster.Nodes[0].ProxyAddr(), generated(t, 100_000, 300_000, true))
	check(t, cluster.Verify())
}

// The scripts have one right set of replies, so a difference is never the reference's doing.
func TestRedisAgreesWithItself(t *testing.T) {
	addr := startRedis(t)
	check(t, against(t, addr).Run(slices.Values(readCaseFiles(t, *casesFlag))))
	compareGenerated(t, addr, generated(t, 70_000, 300_000, false))
	compareGenerated(t, addr, generated(t, 100_000, 100_000, true))
}
