//go:build heavy

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

const (
	alertsFile    = "../../deploy/monitoring/alerts.yml"
	dashboardFile = "../../deploy/monitoring/dashboard.json"
	manualFile    = "../../docs/monitoring.md"
)

var metricName = regexp.MustCompile(`\b(braid|process|go)_[a-z_]+`)

func promtool(input string, args ...string) error {
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("promtool %v: %w\n%s", args, err, output)
	}
	return nil
}

func (w world) read(path string) string {
	content, err := os.ReadFile(path)
	w.Must(err)
	return string(content)
}

func TestPromtoolAcceptsTheRulesAndTheDashboard(t *testing.T) {
	w := newWorld(t)
	w.Must(promtool("", "check", "rules", alertsFile))
	w.Must(promtool("", "test", "rules", "testdata/alert_cases.yml"))

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	w.Must(json.Unmarshal([]byte(w.read(dashboardFile)), &dashboard))
	rules, queries := "groups:\n- name: dashboard\n  rules:\n", 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(w.Dir, "dashboard.yml")
	w.Must(os.WriteFile(path, []byte(rules), 0o600))
	if w.Must(promtool("", "check", "rules", path)); queries == 0 {
		t.Error("the dashboard has no queries")
	}
}

func TestLiveMetricsAreValidBoundedAndComplete(t *testing.T) {
	const groups, mostShown = 1000, 100
	w := newWorld(t)
	cluster := w.cluster(rig.Options{Shards: 1})
	leader := w.leader(cluster, "k")
	conn := w.Connect(leader.ProxyAddr())
	awkward := []string{"", "\xff", "\xfe", `\xff`, "a\"} 1\nbraid_forged 1", strings.Repeat("\x00", 1<<20)}
	for _, name := range awkward {
		for _, command := range [][]string{{"XGROUP", "CREATE", name, name, "0", "MKSTREAM"}, {"XADD", name, "*", "f", "v"}} {
			_, err := conn.Call(command...)
			w.Must(err)
		}
	}
	for i := range groups {
		conn.Queue("XGROUP", "CREATE", "idle-"+strconv.Itoa(i), "g", "0", "MKSTREAM")
	}
	w.Must(conn.Flush())
	for range groups {
		_, err := conn.Receive()
		w.Must(err)
	}
	for _, command := range []string{"XGROUP CREATE k g 0 MKSTREAM", "XADD k * f v", "XADD k * f v", "XADD k * f v", "XREADGROUP GROUP g c COUNT 1 STREAMS k >"} {
		w.call(conn, command)
	}
	figures := []string{
		`braid_group_lag{group="g",stream="k"} 2`, `braid_group_pending{group="g",stream="k"} 1`, `braid_group_lag{group="\\xff",stream="\\xff"} 1`,
		fmt.Sprintf(`braid_shard_groups{shard="1"} %d`, groups+len(awkward)+1), fmt.Sprintf(`braid_shard_lag{shard="1"} %d`, len(awkward)+2),
		`braid_raft_leader{shard="1"} 1`,
	}
	page := w.awaitMetrics(leader, append(figures, `braid_commands_total{command="xreadgroup"} 1`)...)
	w.Must(promtool(page, "check", "metrics"))
	if promtool(page+"braid_unexplained 1\n", "check", "metrics") == nil {
		t.Error("promtool accepts a metric without help")
	}
	if shown := strings.Count(page, "\nbraid_group_lag{"); shown != mostShown || len(page) > 128<<10 || strings.Contains(page, "\nbraid_forged") {
		t.Errorf("%d groups in %d bytes:\n%s", shown, len(page), page)
	}
	if follower := w.metrics(cluster.Others(leader)[0]); strings.Contains(follower, "braid_group_") || strings.Contains(follower, "braid_shard_lag") {
		t.Error("a follower reports groups, which sums would count twice")
	}

	pair := w.keyPair()
	secure, _ := w.secureNode(pair)
	more, err := fetch(pair.httpClient(), "https://"+secure.HTTPAddr()+"/metrics")
	w.Must(err)
	w.Must(promtool(more, "check", "metrics"))
	page += more
	for _, file := range []string{alertsFile, dashboardFile, manualFile} {
		for _, name := range metricName.FindAllString(w.read(file), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[{ ]`).MatchString(page) {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (braid_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(w.read(manualFile), "`"+match[1]+"`") {
			t.Errorf("%s does not describe %s", manualFile, match[1])
		}
	}

	// The next leader finds the groups, although no client uses them.
	leader.Kill()
	w.awaitMetrics(w.leader(cluster, "k"), append(figures,
		`braid_peer_reachable{peer="`+leader.Name+`"} 0`, `braid_raft_follower_healthy{peer="`+leader.Name+`",shard="1"} 0`)...)
}
