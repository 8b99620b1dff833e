//go:build heavy

package console

import (
	"fmt"
	"slices"
	"strings"

	"braid/jepsen/rig"
)

func showsTheCluster(v visit) {
	v.load("")
	v.sees(".health", "Healthy")
	v.counts(`[aria-label=Shards] tbody tr`, 4)
	v.counts(`.chip.leader`, 4)
	v.sees(`.chip.good`, "lag 0")
	for _, node := range v.cluster.Nodes {
		v.sees(`[aria-label=Nodes] tr`, node.Name, "up", node.Addr())
	}

	// Only another node has a client that writes.
	other, err := v.cluster.Nodes[3].DialProxy()
	v.must(err)
	defer func() { _ = other.Close() }()
	v.texts(".legend li", func(legends []string) bool {
		_, err := other.Call("XADD", "traffic", "*", "n", "1")
		v.must(err)
		return slices.ContainsFunc(legends, func(l string) bool { return strings.HasPrefix(l, "write p99") && strings.HasSuffix(l, "s") })
	})
	v.figure("Streams", "1")
}

func explainsAShardWithoutALeader(v visit) {
	status, err := v.cluster.Status()
	v.must(err)
	dead := v.cluster.Nodes[2:]
	keys := map[bool]string{} // by whether its shard survives
	for n := 0; len(keys) < 2; n++ {
		key := fmt.Sprint("outage", n)
		lost := slices.DeleteFunc(slices.Clone(status.ShardOf(key).Replicas), func(r rig.ReplicaStatus) bool { return r.Node != dead[0].Name && r.Node != dead[1].Name })
		keys[len(lost) < 2] = key
	}
	for _, key := range keys {
		v.call("XADD", key, "*", "still", "here")
	}

	v.load("")
	dead[0].Kill()
	v.sees(".banner.warn", dead[0].Name+" cannot be reached")
	dead[1].Kill()
	v.sees(".health", "Partly down")
	v.sees(".banner.bad li", fmt.Sprintf("Shard %d,", status.ShardOf(keys[false]).ID), "needs 2 of its 3 replicas", dead[0].Name+" and "+dead[1].Name)
	v.sees("[aria-label=Shards] tr", "no leader")
	v.snap("outage")

	v.load("streams?q=outage")
	v.lists("tbody a", keys[true])
	v.sees(".problem", "could not be searched")
	v.click("tbody a", "")
	v.sees(".entry", "still here")
	v.load("stream?key=" + keys[false])
	v.sees(".problem", "has no leader")

	v.must(dead[0].Start())
	v.sees(".entry", "still here")
	v.cluster.Nodes[0].Kill()
	v.sees(".banner", "This node does not answer")
}
