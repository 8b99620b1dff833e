//go:build heavy

package diff

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"braid/jepsen/rig"
)

// upheavals each make the cluster answer from state that it got some other way than by running the commands.
var upheavals = []struct {
	name  string
	cause func(*rig.Cluster) error
}{
	{"a replay of the log", crashAll},
	{"a restart from a snapshot", func(cluster *rig.Cluster) error {
		if err := snapshotAll(cluster.Nodes); err != nil {
			return err
		}
		return crashAll(cluster)
	}},
	{"an install", failOverToInstalledSnapshot},
}

func crashAll(cluster *rig.Cluster) error {
	cluster.Kill()
	return startAll(cluster)
}

func startAll(cluster *rig.Cluster) error {
	if err := cluster.Start(); err != nil {
		return err
	}
	return cluster.WaitBalanced()
}

func snapshotAll(nodes []*rig.Node) error {
	for _, node := range nodes {
		if err := node.Snapshot(); err != nil {
			return err
		}
	}
	return nil
}

// failOverToInstalledSnapshot wipes each node in turn, so that whichever leads afterwards holds only what it was sent.
func failOverToInstalledSnapshot(cluster *rig.Cluster) error {
	for _, node := range cluster.Nodes {
		if err := node.Wipe(); err != nil {
			return err
		}
		if err := snapshotAll(cluster.Others(node)); err != nil {
			return err
		}
		if err := startAll(cluster); err != nil {
			return err
		}
	}
	status, err := cluster.Status()
	if err != nil {
		return err
	}
	for _, replica := range status.Shards[0].Replicas {
		if replica.Installs == 0 {
			return fmt.Errorf("%s caught up without a snapshot", replica.Node)
		}
	}
	return nil
}

// cut returns one of several consecutive parts of a script. Only the last cleans up.
func cut(script Script, part, parts int) Script {
	units := len(script.Units)
	script.Name = fmt.Sprintf("%s, part %d of %d", script.Name, part+1, parts)
	script.Units = script.Units[units*part/parts : units*(part+1)/parts]
	if part < parts-1 {
		script.Cleanup = nil
	}
	return script
}

// compareAcrossUpheavals plays scripts side by side, and stops them for each upheaval. Whatever a part leaves
// behind is read back whole after the upheaval, before the next part changes it.
func compareAcrossUpheavals(t *testing.T, cluster *rig.Cluster, c *Comparison, scripts []Script) {
	parts, after := len(upheavals)+1, "the start"
	for part := range parts {
		var group errgroup.Group
		group.SetLimit(parallelScripts)
		for _, script := range scripts {
			group.Go(func() error {
				piece := cut(script, part, parts)
				piece.Units = slices.Concat(script.Units[len(script.Units)-1:], piece.Units)
				differences, err := c.check(piece)
				for _, difference := range differences {
					t.Errorf("after %s:\n%v", after, difference)
				}
				return err
			})
		}
		check(t, group.Wait())
		if t.Failed() {
			t.FailNow()
		}
		if part < len(upheavals) {
			after = upheavals[part].name
			if err := upheavals[part].cause(cluster); err != nil {
				t.Fatalf("%s: %v", after, err)
			}
			check(t, cluster.Verify())
		}
	}
}

func TestRestartsAndInstallsBetweenCommands(t *testing.T) {
	cluster := startBraid(t, 3, 1)
	c := against(t, cluster.Nodes[0].ProxyAddr())
	check(t, PrepareForGenerated(c.Redis))
	check(t, PrepareForGenerated(c.Braid))
	scripts := slices.DeleteFunc(slices.Collect(generated(t, 40_000, 300_000, false)), func(s Script) bool { return s.Exclusive })
	compareAcrossUpheavals(t, cluster, c, scripts)
	if !testing.Short() {
		compareAcrossUpheavals(t, cluster, c, []Script{Generate(*seedFlag, Options{Family: Settings})})
	}
	t.Logf("compared %d commands", c.Coverage.Commands)
}
