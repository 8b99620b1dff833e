package transfer

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

type world struct{ rig.World }

func newWorld(t *testing.T) world { return world{rig.NewWorld(t)} }

func (w world) path(name string) string { return filepath.Join(w.Dir, name) }

// server is a connection to a Redis, or to a proxy port.
type server struct {
	world
	*rig.Conn
	addr    string
	cluster *rig.Cluster
}

func (w world) dial(addr string) server {
	w.Helper()
	return server{world: w, Conn: w.Connect(addr), addr: addr}
}

func (w world) braid(nodes, shards int) server {
	w.Helper()
	cluster, err := w.StartCluster(rig.Options{Nodes: nodes, Shards: shards})
	w.Must(err)
	s := w.dial(cluster.Nodes[0].ProxyAddr())
	s.cluster = cluster
	return s
}

func (s server) call(args ...string) rig.Reply {
	s.Helper()
	reply, err := s.Call(args...)
	if err != nil {
		s.Fatalf("%.60q: %v", args, err)
	}
	return reply
}

// pipe sends lines of words without waiting for each reply.
func (s server) pipe(lines ...string) {
	s.Helper()
	for batch := range slices.Chunk(lines, 500) {
		for _, line := range batch {
			s.Queue(strings.Fields(line)...)
		}
		s.Must(s.Flush())
		for _, line := range batch {
			reply, err := s.Receive()
			if s.Must(err); reply.Err() != nil {
				s.Fatalf("%.80s: %v", line, reply.Err())
			}
		}
	}
}

func (s server) want(line, want string) {
	s.Helper()
	reply, err := s.Do(strings.Fields(line)...)
	if s.Must(err); !strings.HasPrefix(reply.String(), want) {
		s.Errorf("%s: got %.200s, want %s", line, reply, want)
	}
}

func (s server) command(args ...string) *exec.Cmd {
	s.Helper()
	binary, err := rig.Binary()
	s.Must(err)
	return exec.CommandContext(s.Context(), binary, append(args, "--addr", s.addr)...)
}

// run has braid work on s, checks its exit code and that it says some things, and returns its standard output.
func (s server) run(stdin io.Reader, args []string, exitCode int, says ...string) []byte {
	s.Helper()
	var stdout, stderr bytes.Buffer
	command := s.command(args...)
	command.Stdin, command.Stdout, command.Stderr = stdin, &stdout, &stderr
	_ = command.Run()
	if got := command.ProcessState.ExitCode(); got != exitCode || slices.ContainsFunc(says, func(text string) bool { return !strings.Contains(stderr.String(), text) }) {
		s.Fatalf("braid %q: want exit code %d and %q, got %d and:\n%s", args, exitCode, says, got, &stderr)
	}
	return stdout.Bytes()
}

func words(line ...string) []string { return line }

// noise is text that does not compress much.
func noise(r *rand.Rand, bytes int) string {
	text := make([]byte, bytes)
	for i := range text {
		text[i] = byte('0' + r.IntN(64))
	}
	return string(text)
}

// fill writes keys of every kind and shape, using only what Redis 6.2 has. Their names start with prefix.
func (s server) fill(prefix string) {
	s.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	script := []string{
		"SET @text hello", "SET @number 42 PX 5000000", "SETRANGE @sparse 300000 end", "SET @long " + noise(r, 1<<20),
		"HSET @small z 1 a 2", "PEXPIRE @small 6000000", "HSET @wide short 1 long " + noise(r, 700_000),
		"XGROUP CREATE @never g $ MKSTREAM", "XADD @emptied 5-5 f v", "XDEL @emptied 5-5", "XADD @huge 1-1 f " + noise(r, 700_000),
		"XADD @top 18446744073709551615-18446744073709551615 f v f again", "XGROUP CREATE @top g 0", "XREADGROUP GROUP g c STREAMS @top >",
	}
	for i := range 3000 {
		script = append(script, fmt.Sprintf("XADD @orders %d-%d item %s count %d", 1+i/3, i%3, noise(r, 150), i))
	}
	for i := range 1500 {
		script = append(script, fmt.Sprintf("HSET @many field%d %s", i, noise(r, 200)))
	}
	for i := range 60 {
		script = append(script, fmt.Sprintf("XADD @stream%d %[1]d-1 f %[1]d", i))
	}
	script = append(script,
		"XGROUP CREATE @orders billing 0", "XGROUP CREATE @orders late 500", "XGROUP CREATE @orders quiet $", "XGROUP CREATECONSUMER @orders quiet idle",
		"XREADGROUP GROUP billing amy COUNT 1500 STREAMS @orders >", "XREADGROUP GROUP billing bob COUNT 700 STREAMS @orders >",
		"XREADGROUP GROUP late cy COUNT 5 NOACK STREAMS @orders >", "XACK @orders billing 7-0 7-2 600-1",
		"XCLAIM @orders billing bob 0 20-0 21-1 TIME 1234567 RETRYCOUNT 9 JUSTID", "XDEL @orders 21-1 900-0", "XTRIM @orders MINID 4",
		"PEXPIRE @orders 7000000",
	)
	for i := range script {
		script[i] = strings.ReplaceAll(script[i], " @", " "+prefix)
	}
	s.pipe(script...)
	s.call("SET", prefix+"\x00\xff\r\n"+strings.Repeat("name", 300), "")
	s.call("XADD", prefix+"binary", "1-1", "", "\x00\r\n\xff")
}

// fillModern adds what needs Redis 8.8, for checkModern.
func (s server) fillModern(prefix string) (ids []string) {
	s.Helper()
	key := prefix + "modern"
	s.pipe("XGROUP CREATE "+key+" g 0 MKSTREAM ENTRIESREAD 0", "XCFGSET "+key+" IDMP-DURATION 5000 IDMP-MAXSIZE 7")
	for _, token := range []string{"first", "123", strings.Repeat("a", 50)} {
		ids = append(ids, s.call("XADD", key, "IDMP", "producer", token, "*", "f", "v").Text)
	}
	s.pipe("XADD "+key+" IDMP producer first * f v", "XREADGROUP GROUP g amy STREAMS "+key+" >",
		"XNACK "+key+" g FAIL IDS 1 "+ids[2], "XNACK "+key+" g FATAL IDS 1 "+ids[0], "XDEL "+key+" "+ids[1], "XSETID "+key+" 9999999999999-9 ENTRIESADDED 77")
	return ids
}

// checkModern changes the stream, to see what no command lists.
func (s server) checkModern(prefix string, ids []string) {
	s.Helper()
	key := prefix + "modern"
	s.want("XADD "+key+" IDMP producer 123 * f v", fmt.Sprintf("$%q", ids[1]))
	s.want("XADD "+key+" IDMP producer "+strings.Repeat("a", 50)+" * f v", fmt.Sprintf("$%q", ids[2]))
	s.want("XREADGROUP GROUP g bob COUNT 1 CLAIM 9999999 STREAMS "+key+" >", fmt.Sprintf("*[*[$%q *[*[$%q", key, ids[2]))
}

// contents maps each key of some servers to a digest of everything that commands say of it.
func contents(servers ...server) map[string]string {
	all := map[string]string{}
	for _, s := range servers {
		for _, key := range s.call("KEYS", "*").Texts() {
			all[key] = s.describe(key)
		}
	}
	return all
}

func (s server) describe(key string) string {
	kind, sum := s.call("TYPE", key).Text, sha256.New()
	details := ""
	switch kind {
	case "string":
		sum.Write([]byte(s.call("GET", key).Text))
	case "hash":
		pairs := slices.Collect(slices.Chunk(s.call("HGETALL", key).Texts(), 2))
		// Only a small hash of short values has an order.
		if len(pairs) > 100 || slices.ContainsFunc(pairs, func(pair []string) bool { return len(pair[1]) > 64 }) {
			slices.SortFunc(pairs, slices.Compare)
		}
		sum.Write(fmt.Appendf(nil, "%q", pairs))
	case "stream":
		const pageEntries = 5000
		for from, more := "-", true; more; {
			page := s.call("XRANGE", key, from, "+", "COUNT", fmt.Sprint(pageEntries))
			sum.Write([]byte(page.String()))
			if more = len(page.Items) == pageEntries; more {
				from = "(" + page.Items[pageEntries-1].Items[0].Text
			}
		}
		// Beyond this, the lists of pending rows are left to the counts.
		info := s.call("XINFO", "STREAM", key, "FULL", "COUNT", "20000")
		for pair := range slices.Chunk(info.Items, 2) {
			if name := pair[0].Text; name == "groups" {
				sum.Write([]byte(pair[1].String()))
			} else if name != "entries" && !strings.HasPrefix(name, "radix-tree") {
				details += " " + name + " " + pair[1].Text
			}
		}
	}
	return fmt.Sprintf("%s, deadline %s,%s %x", kind, s.call("PEXPIRETIME", key).Text, details, sum.Sum(nil)[:8])
}

func (s server) wantContents(want map[string]string) {
	s.Helper()
	got, all := contents(s), maps.Clone(want)
	maps.Copy(all, got)
	for key := range all {
		if got[key] != want[key] {
			s.Errorf("key %.50q\n got: %s\nwant: %s", key, got[key], want[key])
		}
	}
}
