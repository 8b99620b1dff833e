package resp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/slots"
)

// testNode is a real node with both client ports on loopback.
type testNode struct {
	*Server
	clusterAddr, proxyAddr string
}

// startNodes starts a healthy cluster.
func startNodes(t testing.TB, count, shards int, config Config, adjust ...func(int, *cluster.Config)) []*testNode {
	var nodes []*cluster.Node
	var listeners []net.Listener
	for i, nodeConfig := range clustertest.Configs(t, count, shards) {
		for _, change := range adjust {
			change(i, &nodeConfig)
		}
		listener := clustertest.Listen(t, "127.0.0.1:0")
		nodeConfig.ClientPort = listener.Addr().(*net.TCPAddr).Port
		nodes, listeners = append(nodes, clustertest.StartNode(t, nodeConfig)), append(listeners, listener)
	}
	clustertest.AwaitHealthy(t, nodes...)
	var served []*testNode
	for i, node := range nodes {
		config.Node = node
		served = append(served, serveOn(t, config, listeners[i], clustertest.Listen(t, "127.0.0.1:0")))
	}
	return served
}

// another serves the same node through a second server, which tune may change before it listens.
func (n *testNode) another(t testing.TB, config Config, tune ...func(*Server)) *testNode {
	config.Node = n.node
	return serveOn(t, config, clustertest.Listen(t, "127.0.0.1:0"), clustertest.Listen(t, "127.0.0.1:0"), tune...)
}

func serveOn(t testing.TB, config Config, clusterPort, proxyPort net.Listener, tune ...func(*Server)) *testNode {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := New(config)
	for _, change := range tune {
		change(s)
	}
	ended := make(chan error, 2)
	go func() { ended <- s.ServeCluster(clusterPort) }()
	go func() { ended <- s.ServeProxy(proxyPort) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), clustertest.Patience)
		defer cancel()
		if err := errors.Join(s.Shutdown(ctx), <-ended, <-ended); err != nil {
			t.Errorf("shutdown: %v", err)
		}
		if used, blocked := s.budget.used(), s.stats.blocked.Load(); used != 0 || blocked != 0 {
			t.Errorf("after shutdown %d bytes are charged and %d clients blocked", used, blocked)
		}
	})
	return &testNode{s, clusterPort.Addr().String(), proxyPort.Addr().String()}
}

// keysOn returns count keys of a shard, in different slots.
func (n *testNode) keysOn(shard int, prefix string, count int) (keys []string) {
	owned := n.node.Topology().Shards[shard].Slots
	for i := 0; len(keys) < count; i++ {
		if key := prefix + strconv.Itoa(i); owned.Contains(slots.Of([]byte(key))) {
			keys = append(keys, key)
		}
	}
	return keys
}

// keyPerShard returns one key of each shard.
func (n *testNode) keyPerShard(prefix string) (keys []string) {
	for shard := range n.node.Topology().Shards {
		keys = append(keys, n.keysOn(shard, prefix, 1)...)
	}
	return keys
}

func leaderOf(nodes []*testNode, key string) (leader *testNode, others []*testNode) {
	for _, n := range nodes {
		if topology := n.node.Topology(); topology.ShardOf(slots.Of([]byte(key))).Leader.ID == topology.Self.ID {
			leader = n
		} else {
			others = append(others, n)
		}
	}
	return leader, others
}

func (n *testNode) awaitBlocked(t testing.TB, count int64) {
	t.Helper()
	awaitValue(t, "blocked clients", n.stats.blocked.Load, count)
}

func awaitValue[T comparable](t testing.TB, what string, get func() T, want T) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s: %v, want %v", what, got, want)
		}
		return nil
	})
}

// client shows replies as text: [array], {map}, >[push], :integer, +status, -error, nil, or a string itself.
type client struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func dial(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	return clientOn(t, conn)
}

func clientOn(t testing.TB, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * clustertest.Patience))
	return &client{conn, t, bufio.NewReader(conn)}
}

func encode(args ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&text, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return text.String()
}

func (c *client) raw(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
}

// send writes commands, whose arguments are divided by spaces, in one piece.
func (c *client) send(commands ...string) {
	c.t.Helper()
	var text strings.Builder
	for _, command := range commands {
		text.WriteString(encode(strings.Fields(command)...))
	}
	c.raw(text.String())
}

func (c *client) tryReceive() (string, error) {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return "", err
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	open, closing := "[", "]"
	switch kind := line[0]; {
	case kind == '+' || kind == '-' || kind == ':':
		return line, nil
	case kind == '_' || n < 0:
		return "nil", nil
	case kind == '$' || kind == '=':
		text := make([]byte, n+2)
		_, err := io.ReadFull(c.in, text)
		return string(text[:n]), err
	case kind == '%':
		open, closing, n = "{", "}", 2*n
	case kind == '>':
		open = ">["
	case kind != '*' && kind != '~':
		return "", fmt.Errorf("not a reply: %.80q", line)
	}
	items := make([]string, n)
	for i := range items {
		if items[i], err = c.tryReceive(); err != nil {
			return "", err
		}
	}
	return open + strings.Join(items, " ") + closing, nil
}

func (c *client) receive() string {
	c.t.Helper()
	text, err := c.tryReceive()
	if err != nil {
		c.t.Fatal(err)
	}
	return text
}

func (c *client) do(command string) string {
	c.t.Helper()
	c.send(command)
	return c.receive()
}

// expect checks the next replies. One that ends with "..." is a prefix.
func (c *client) expect(replies ...string) {
	c.t.Helper()
	for i, want := range replies {
		got := c.receive()
		if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			c.t.Fatalf("reply %d is %.300q, want %.300q", i+1, got, want)
		}
	}
}

// play sends the commands of a script as one pipeline, and checks their replies.
// Its lines are "command => reply", with $0, $1 and so on standing for keys.
func (c *client) play(script string, keys ...string) {
	c.t.Helper()
	for i, key := range keys {
		script = strings.ReplaceAll(script, "$"+strconv.Itoa(i), key)
	}
	var commands, replies []string
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(line, "=>")
		if command = strings.TrimSpace(command); command != "" {
			commands = append(commands, command)
		}
		replies = append(replies, strings.TrimSpace(want))
	}
	c.send(commands...)
	c.expect(replies...)
}

func (c *client) expectClosed() {
	c.t.Helper()
	if text, err := c.tryReceive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %.80q, %v; want a closed connection", text, err)
	}
}
