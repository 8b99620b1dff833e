package e2e

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"braid/jepsen/rig"
)

// tapHost is a second loopback address, which only Linux has without setting up.
const tapHost = "127.0.0.2"

// tap keeps what passes over some connections.
type tap struct {
	mu   sync.Mutex
	seen strings.Builder
}

func (t *tap) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen.Write(p)
}

func (t *tap) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen.String()
}

// relay passes connections on from a listener until it closes.
func (t *tap) relay(listener net.Listener, to string) {
	pass := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, io.TeeReader(src, t))
		_ = dst.Close()
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", to)
		if err != nil {
			_ = near.Close()
			continue
		}
		go pass(near, far)
		go pass(far, near)
	}
}

// tappedCluster starts nodes that know each other only by the addresses of a tap.
func (w world) tappedCluster(flags ...string) (*rig.Cluster, *tap) {
	cluster, err := w.NewCluster(rig.Options{Shards: 1, Flags: append(flags, "--advertise", tapHost, "--advertise-client", rig.Loopback)})
	w.Must(err)
	wire := new(tap)
	for _, node := range cluster.Nodes {
		listener, err := net.Listen("tcp", rig.HostPort(tapHost, node.PeerPort))
		w.Must(err)
		w.Cleanup(func() { _ = listener.Close() })
		go wire.relay(listener, node.PeerAddr())
		node.Join = strings.ReplaceAll(node.Join, rig.Loopback, tapHost)
	}
	w.Must(cluster.Start())
	w.Must(cluster.WaitHealthy())
	return cluster, wire
}

func TestTheSecretHidesAllThatNodesSay(t *testing.T) {
	for name, secret := range map[string]string{"without": "", "with": "a secret of the founders"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cluster, wire := w.tappedCluster("--cluster-secret=" + secret)
			forwarding := w.Connect(cluster.Others(w.leader(cluster, "k"))[0].ProxyAddr())
			w.call(forwarding, "XADD k * f private-value")
			w.mentions(w.call(forwarding, "XRANGE k - +").String(), "private-value")
			status, err := cluster.Status()
			w.Must(err)
			seen := wire.text()
			for _, text := range []string{"private-value", status.Cluster, status.Nodes[0].ID, tapHost} {
				if strings.Contains(seen, text) != (secret == "") {
					t.Errorf("%q on the wire: %t", text, secret != "")
				}
			}
			if secret != "" && strings.Contains(seen, secret) {
				t.Error("the secret is on the wire")
			}
		})
	}
}

func TestANodeWithoutTheSecretLearnsNothing(t *testing.T) {
	w := newWorld(t)
	cluster, wire := w.tappedCluster("--cluster-secret", "a secret of the founders")
	w.call(w.Connect(cluster.Nodes[0].ProxyAddr()), "XADD k * f private-value")
	before, err := cluster.Status()
	w.Must(err)
	for _, secret := range []string{"", "another secret"} {
		stranger := w.node()
		stranger.Join, stranger.Flags = cluster.Nodes[0].Join, []string{"--cluster-secret=" + secret, "--log-level", "debug"}
		w.Must(stranger.Start())
		w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(stranger.Process, "secret") }))
		w.expect(w.Connect(stranger.ProxyAddr()), "XLEN k", `-"CLUSTERDOWN `)
		stranger.Kill()
		for _, text := range []string{"private-value", before.Cluster, before.Nodes[0].ID} {
			if strings.Contains(wire.text(), text) || strings.Contains(stranger.Log(), text) {
				t.Errorf("with the secret %q, a stranger was told %q", secret, text)
			}
		}
	}
	if after, err := cluster.Status(); err != nil || len(after.Nodes) != len(before.Nodes) {
		t.Errorf("got %+v, %v", after, err)
	}
}
