package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"braid/jepsen/rig"
)

// fetch returns a page whose status is 200.
func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	page, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return string(page), errors.Join(err, response.Body.Close())
}

// exchange sends bytes, and returns all that comes back before the node hangs up.
func (w world) exchange(addr, request string) string {
	conn := w.Connect(addr)
	w.Must(conn.SetDeadline(time.Now().Add(rig.Patience)))
	_, err := io.WriteString(conn, request)
	w.Must(err)
	_ = conn.Conn.(*net.TCPConn).CloseWrite() // fails if the node has hung up already
	answer, err := io.ReadAll(conn.Conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.Fatal(err)
	}
	return string(answer)
}

func TestAWebPageReachesNoPortOfALoopbackNode(t *testing.T) {
	w := newWorld(t)
	node := w.cluster(rig.Options{Nodes: 1}).Nodes[0]
	conn := w.Connect(node.ProxyAddr())
	w.call(conn, "XGROUP CREATE private-name g 0 MKSTREAM")
	const commands = "\r\nSET reached 1\r\nKEYS *\r\n"
	body := fmt.Sprintf("Content-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s", len(commands), commands)
	for _, addr := range []string{node.Addr(), node.ProxyAddr(), node.PeerAddr(), node.HTTPAddr()} {
		crossSite := "Host: " + addr + "\r\nOrigin: http://page.example\r\nSec-Fetch-Site: cross-site\r\n"
		for name, request := range map[string]string{
			"a form":           "POST / HTTP/1.1\r\n" + crossSite + "Sec-Fetch-Dest: document\r\n" + body,
			"a script":         "GET /metrics HTTP/1.1\r\n" + crossSite + "Sec-Fetch-Dest: script\r\n\r\n",
			"a WebSocket":      "GET /metrics HTTP/1.1\r\nHost: " + addr + "\r\nOrigin: http://page.example\r\nUpgrade: websocket\r\n\r\n" + commands,
			"a rebound name":   "GET /metrics HTTP/1.1\r\nHost: page.example\r\n\r\n",
			"a rebound method": "KEYS /* HTTP/1.1\r\nHost: page.example\r\n" + body,
			"a TLS hello":      "\x16\x03\x01\x02\x00" + commands,
			"a STUN request":   "\x00\x03\x00\x20" + commands,
		} {
			answer := w.exchange(addr, request)
			if strings.Contains(answer, "private-name") || strings.Contains(answer, "OK") || addr == node.HTTPAddr() && !strings.HasPrefix(answer, "HTTP/1.1 40") {
				t.Errorf("%s got from %s: %.200q", name, addr, answer)
			}
		}
	}
	w.expect(conn, "EXISTS reached", ":0")
	// The same bytes do work when no browser's words come first.
	w.mentions(w.exchange(node.ProxyAddr(), commands), "+OK", "private-name")
	w.mentions(w.exchange(node.HTTPAddr(), "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n"), "private-name")
}

func TestNoSecretIsShownOrStored(t *testing.T) {
	const password, secret, value = "classified-password", "classified-secret", "private-value"
	w := newWorld(t)
	node := w.cluster(rig.Options{Nodes: 1, Password: password, Flags: []string{"--cluster-secret", secret, "--log-level", "debug"}}).Nodes[0]
	conn := w.Connect(node.ProxyAddr())
	w.expect(conn, "SLOWLOG GET", `-"NOAUTH `)
	var shown []string
	for _, command := range []string{
		"AUTH " + password, "CONFIG SET slowlog-log-slower-than 0", "AUTH default " + password, "AUTH " + secret,
		"HELLO 2 AUTH default " + password, "CONFIG SET requirepass " + password,
		"XGROUP CREATE orders billing 0 MKSTREAM", "XADD orders * " + value + " " + value, "SET " + value + " " + value,
		"XREADGROUP GROUP billing " + value + " STREAMS orders >", "CLIENT SETNAME " + value,
		"CONFIG GET *", "INFO", "CLIENT LIST", "BRAID STATUS", "SLOWLOG GET -1",
	} {
		reply, err := conn.Do(strings.Fields(command)...)
		w.Must(err)
		shown = append(shown, reply.String())
	}
	w.mentions(shown[len(shown)-1], "(redacted)")

	page := w.awaitMetrics(node, `braid_group_pending{group="billing",stream="orders"} 1`)
	if strings.Contains(page, value) {
		t.Error("/metrics shows more of the data than the names of streams and groups")
	}
	w.awaitHTTP(node.Process, "http://"+node.HTTPAddr()+"/", http.StatusUnauthorized)

	const usageError = 1
	shown = append(shown, page,
		w.braid(usageError, []string{"serve", "--password", "-" + password}, "--password=VALUE"),
		w.braid(usageError, []string{"status", "--addr", "redis://:" + password + "@" + node.Addr()}, "--addr"))
	w.Must(node.Stop())
	for _, text := range append(shown, node.Log()) {
		if strings.Contains(text, "classified") {
			t.Errorf("a secret is in %s", text)
		}
	}
	w.Must(rig.EachFile(node.Dir, func(path string) error {
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte("classified")) {
			t.Errorf("a secret is in %s", path)
		}
		return err
	}))
}
