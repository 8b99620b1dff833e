//go:build heavy

package clients

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(t *testing.T, addr string, args ...string) rig.Reply {
	t.Helper()
	reply, err := rig.Call(addr, args...)
	must(t, err)
	return reply
}

// programs returns the command line of each library's loop.
func programs(t *testing.T) map[string][]string {
	goLoop, err := rig.Build("goloop", "./jepsen/clients/goloop", "heavy")
	must(t, err)
	install := exec.Command("npm", "ci", "--prefer-offline", "--ignore-scripts")
	install.Dir = "node"
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm ci: %v\n%s", err, output)
	}
	return map[string][]string{
		"go-redis":   {goLoop, "go-redis"},
		"rueidis":    {goLoop, "rueidis"},
		"redis-py":   {"python3", "redis_py.py"},
		"ioredis":    {"node", "node/loop.js", "ioredis"},
		"node-redis": {"node", "node/loop.js", "node-redis"},
	}
}

// A loop is one library at work in one mode.
type loop struct {
	*rig.Process
	key   string
	plain bool
}

// awaitRounds waits until each loop has claimed and acknowledged some more.
func awaitRounds(t *testing.T, loops []loop) {
	t.Helper()
	claims := func(l loop) int { return strings.Count(l.Log(), "\nclaimed ") }
	wanted := make([]int, len(loops))
	for i, l := range loops {
		wanted[i] = claims(l) + 20
	}
	for i, l := range loops {
		must(t, rig.Eventually(rig.Patience, func() error {
			if err := l.Alive(); err != nil || claims(l) >= wanted[i] {
				return err
			}
			return fmt.Errorf("%s makes no progress", l.Name)
		}))
	}
}

// All the streams are in one slot, so that one kill hits every library. The leader stays dead.
func TestLibrariesWorkAcrossALeadersKill(t *testing.T) {
	programs, r := programs(t), rig.ForTest(t)
	cluster, err := r.StartCluster(rig.Options{})
	must(t, err)
	leader, err := cluster.Leader("{app}")
	must(t, err)
	proxy := cluster.Others(leader)[0].ProxyAddr()

	var loops []loop
	for library, argv := range programs {
		for mode, addrs := range map[string][]string{"plain": {proxy}, "cluster": cluster.Addrs()} {
			name := library + "-" + mode
			key := "{app}:" + name
			call(t, proxy, "XGROUP", "CREATE", key, "workers", "$", "MKSTREAM")
			process, err := r.Start(name, nil, slices.Concat(argv, []string{mode, key}, addrs)...)
			must(t, err)
			loops = append(loops, loop{process, key, mode == "plain"})
		}
	}
	awaitRounds(t, loops)
	leader.Kill()
	awaitRounds(t, loops)
	for _, l := range loops {
		call(t, proxy, "SET", l.key+":stop", "1")
	}

	for _, l := range loops {
		t.Run(l.Name, func(t *testing.T) {
			if exitCode, err := l.Wait(rig.Patience); exitCode != 0 || err != nil {
				t.Fatalf("exit code %d, %v", exitCode, err)
			}
			entries := map[string]string{}
			for _, entry := range call(t, proxy, "XRANGE", l.key, "-", "+").Items {
				entries[entry.Items[0].Text] = entry.Items[1].Field("n").Text
			}
			must(t, audit(l.Log(), entries, l.plain))
			group := call(t, proxy, "XINFO", "GROUPS", l.key).Items[0]
			if group.Field("pending").Text != "0" || group.Field("lag").Text != "0" {
				t.Errorf("the group is not drained: %v", group)
			}
			t.Logf("%d entries; the application saw %q", len(entries), regexp.MustCompile("(?m)^error .*").FindAllString(l.Log(), 5))
		})
	}
}
