//go:build heavy

package clients

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// tool runs a command line, given as words, against a port. It must print want, and no complaint.
func tool(t *testing.T, port int, commandLine, input, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	words := strings.Fields(commandLine)
	cmd := exec.CommandContext(ctx, words[0], append([]string{"-h", rig.Loopback, "-p", strconv.Itoa(port)}, words[1:]...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if text := string(output); err != nil || !strings.Contains(text, want) || strings.Contains(text, "ERR") || strings.Contains(text, "WARNING") {
		t.Errorf("%s: %v; want %q in:\n%s", commandLine, err, want, output)
	}
}

func TestTools(t *testing.T) {
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{})
	must(t, err)
	node := cluster.Nodes[0]
	expectLength := func(t *testing.T, key string, want int64) {
		t.Helper()
		if got := call(t, node.ProxyAddr(), "XLEN", key).Int(); got != want {
			t.Errorf("%s has %d entries, want %d", key, got, want)
		}
	}
	keys := []string{"a", "b", "c"} // one in each shard

	t.Run("redis-cli", func(t *testing.T) {
		var pipe []byte
		for _, key := range keys {
			tool(t, node.Port, "redis-cli -c XADD "+key+" 1-1 f v", "", "1-1")
			tool(t, node.Port, "redis-cli -c -3", "XRANGE "+key+" - +\n", "1-1\nf\nv\n")
		}
		for i := range 3000 {
			pipe = rig.AppendCommand(pipe, "XADD", keys[i%3], "*", "n", strconv.Itoa(i))
		}
		tool(t, node.ProxyPort, "redis-cli --pipe", string(pipe), "errors: 0, replies: 3000")
		for _, key := range keys {
			expectLength(t, key, 1001)
			tool(t, node.ProxyPort, "redis-cli --scan", "", key+"\n")
		}
	})

	t.Run("redis-benchmark", func(t *testing.T) {
		tool(t, node.ProxyPort, "redis-benchmark -q -n 500 -t ping,set,get,incr,hset,xadd", "", "XADD: ")
		tool(t, node.ProxyPort, "redis-benchmark -q -n 2000 -c 4 -P 50 XADD piped * f v", "", "requests per second")
		expectLength(t, "piped", 2000)
		tool(t, node.Port, "redis-benchmark --cluster -q -n 500 -t set,get,xadd", "", "Cluster has 3 master nodes")
	})
}
