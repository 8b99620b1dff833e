package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// shardKeys has a key in each of three shards.
var shardKeys = []string{"b", "c", "a"}

type world struct{ rig.World }

func newWorld(t *testing.T) world { return world{rig.NewWorld(t)} }

func (w world) cluster(options rig.Options) *rig.Cluster {
	w.Helper()
	cluster, err := w.StartCluster(options)
	w.Must(err)
	return cluster
}

func (w world) node() *rig.Node {
	w.Helper()
	node, err := w.NewNode()
	w.Must(err)
	return node
}

func (w world) dev(flags ...string) *rig.Dev {
	w.Helper()
	dev, err := w.NewDev(flags...)
	w.Must(err)
	return dev
}

func (w world) leader(cluster *rig.Cluster, key string) *rig.Node {
	w.Helper()
	leader, err := cluster.Leader(key)
	w.Must(err)
	return leader
}

// call sends a command, given as words, that must succeed.
func (w world) call(conn *rig.Conn, command string) rig.Reply {
	w.Helper()
	reply, err := conn.Call(strings.Fields(command)...)
	if err != nil {
		w.Fatalf("%s: %v", command, err)
	}
	return reply
}

// expect sends a command, given as words, whose reply must begin with want when printed.
func (w world) expect(conn *rig.Conn, command, want string) {
	w.Helper()
	reply, err := conn.Do(strings.Fields(command)...)
	if err != nil || !strings.HasPrefix(reply.String(), want) {
		w.Fatalf("%s: got %v, %v; want %s", command, reply, err, want)
	}
}

// braid runs a command of the binary, and checks its exit code and what it mentions.
func (w world) braid(wantExitCode int, args []string, mentions ...string) string {
	w.Helper()
	binary, err := rig.Binary()
	w.Must(err)
	output, exitCode, err := w.Rig.Run(rig.Patience, append([]string{binary}, args...)...)
	if err != nil || exitCode != wantExitCode {
		w.Fatalf("braid %v: exit code %d, %v; want %d\n%s", args, exitCode, err, wantExitCode, output)
	}
	w.mentions(output, mentions...)
	return output
}

func (w world) mentions(text string, words ...string) {
	w.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.Errorf("no %q in:\n%s", word, text)
		}
	}
}

// awaitBlocked waits until a server has n blocked clients.
func (w world) awaitBlocked(addr string, n int) {
	w.Helper()
	w.Must(rig.Eventually(rig.Patience, func() error {
		info, err := rig.Call(addr, "INFO", "clients")
		if err == nil && !strings.Contains(info.Text, "blocked_clients:"+strconv.Itoa(n)+"\r") {
			return fmt.Errorf("not %d blocked in %s", n, info.Text)
		}
		return err
	}))
}

func (w world) awaitHTTP(process *rig.Process, url string, want int) {
	w.Helper()
	w.Must(rig.Eventually(rig.Patience, func() error {
		if err := process.Alive(); err != nil {
			return err
		}
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}))
}

func logMentions(process *rig.Process, text string) error {
	if !strings.Contains(process.Log(), text) {
		return fmt.Errorf("%s has not printed %q", process.Name, text)
	}
	return nil
}

// site is a node, or `braid dev`.
type site interface{ HTTPAddr() string }

func (w world) metrics(node site) string {
	page, err := fetch(http.DefaultClient, "http://"+node.HTTPAddr()+"/metrics")
	w.Must(err)
	return page
}

func (w world) awaitMetrics(node site, lines ...string) (page string) {
	w.Helper()
	w.Must(rig.Eventually(rig.Patience, func() error {
		page = w.metrics(node)
		for _, line := range lines {
			if !strings.Contains(page, "\n"+line+"\n") {
				return fmt.Errorf("no %s in\n%s", line, page)
			}
		}
		return nil
	}))
	return page
}
