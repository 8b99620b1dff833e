package peer

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func (n node) countServed(service Service) *atomic.Int32 {
	served := new(atomic.Int32)
	n.Handle(service, func(*Conn) { served.Add(1) })
	return served
}

// wantUntouched closes the node, so that all its handshakes have ended.
func (n node) wantUntouched(t *testing.T, served *atomic.Int32) {
	t.Helper()
	must(t, n.Close())
	if served.Load() != 0 || len(n.Cards()) != 1 {
		t.Errorf("served %d connections and knows %v", served.Load(), n.Cards())
	}
}

func dialRaw(t *testing.T, addr string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(20*time.Second)))
	return socket
}

func TestHandshakeExchangesCards(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		c := a.mustGet(t, b, Raft)
		wantEcho(t, c, []byte("x"))
		if learned, _ := b.Network.Card(a.Node); learned != a.Card || c.Remote() != b.Card || c.RemoteCluster() != testCluster {
			t.Errorf("the listener learned %v, and the dialler %v of %s", learned, c.Remote(), c.RemoteCluster())
		}
	})
}

func TestSecretsMustMatch(t *testing.T) {
	for name, secrets := range map[string][2]string{
		"different": {testSecret, "wrong"}, "dialler has none": {"", testSecret}, "listener has none": {testSecret, ""},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := start(t, testCluster, Config{Secret: secrets[0]}), start(t, testCluster, Config{Secret: secrets[1]})
			served := b.countServed(Formation)
			for range 5 {
				_, err := a.DialAddr(t.Context(), b.PeerAddr, Formation)
				wantFailure(t, err, ErrSecret)
			}
			eventually(t, "the listener names the cause", func() bool { return b.log.count(ErrSecret.Error()) > 0 })
			b.wantUntouched(t, served)
			if n := a.log.count(ErrSecret.Error()); n == 0 || n == 5 {
				t.Errorf("the dialler warned %d times of 5", n)
			}
		})
	}
}

// A real dialler gives up first, which would hide a listener that checks nothing.
func TestListenerChecksTheDiallersKey(t *testing.T) {
	right, err := secretTLS(testSecret)
	must(t, err)
	wrong, err := secretTLS("wrong")
	must(t, err)
	withoutKey := tls.Certificate{
		Certificate: right.Certificates[0].Certificate, PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	}
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate": nil, "another key": wrong.Certificates, "our certificate without its key": {withoutKey},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := start(t, testCluster, Config{}), start(t, testCluster, Config{Secret: testSecret})
			a.tls = right.Clone()
			a.tls.Certificates = certificates
			served := b.countServed(Raft)
			_, err := a.DialAddr(t.Context(), b.PeerAddr, Raft)
			wantFailure(t, err)
			b.wantUntouched(t, served)
		})
	}
}

// tap records what a listener's connections receive.
type tap struct {
	net.Listener
	seen *logBuffer
}

type tapped struct {
	net.Conn
	io.Reader
}

func (c tapped) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func (l tap) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return tapped{c, io.TeeReader(c, l.seen)}, err
}

func TestSecretHidesTheTraffic(t *testing.T) {
	for secret, want := range map[string]int{"": 2, testSecret: 0} {
		wire := tap{listen(t, anyPort), new(logBuffer)}
		a, b := start(t, testCluster, Config{Secret: secret}), start(t, testCluster, Config{Secret: secret, Listener: wire})
		a.Learn(b.Card)
		wantEcho(t, a.mustGet(t, b, Raft), []byte("confidential"))
		if got := wire.seen.count("confidential") + wire.seen.count(string(a.Node)); got != want {
			t.Errorf("with secret %q, %d of the frame and the card were readable", secret, got)
		}
	}
}

func TestStrangerAtAReusedAddress(t *testing.T) {
	for name, c := range map[string]struct {
		cluster ClusterID
		want    []error
	}{
		"of another cluster": {"theirs", []error{ErrGone, ErrOtherCluster}},
		"of no cluster":      {"", []error{ErrGone}},
		"of our cluster":     {testCluster, []error{ErrGone}},
	} {
		t.Run(name, func(t *testing.T) {
			a, stranger := start(t, testCluster, Config{}), start(t, c.cluster, Config{})
			served := stranger.countServed(Raft)
			a.Learn(Card{Node: "dead", PeerAddr: stranger.PeerAddr})
			_, err := a.Dial(t.Context(), "dead", Raft)
			wantFailure(t, err, c.want...)
			must(t, stranger.Close())
			_, weLearned := a.Network.Card(stranger.Node)
			_, theyLearned := stranger.Network.Card(a.Node)
			if ours := c.cluster == testCluster; served.Load() != 0 || weLearned != ours || theyLearned != ours {
				t.Errorf("served %d; cards learned: %v and %v", served.Load(), weLearned, theyLearned)
			}
		})
	}
}

func TestOnlyFormationIsOpenToOutsiders(t *testing.T) {
	for clusters, want := range map[[2]ClusterID][]error{
		{"", ""}: {ErrNoCluster}, {"", "b"}: {ErrNoCluster}, {"a", ""}: {ErrNoCluster}, {"a", "b"}: {ErrGone, ErrOtherCluster},
	} {
		a, b := start(t, clusters[0], Config{}), start(t, clusters[1], Config{})
		served := b.countServed(Raft)
		_, err := a.DialAddr(t.Context(), b.PeerAddr, Raft)
		wantFailure(t, err, want...)
		c, err := a.DialAddr(t.Context(), b.PeerAddr, Formation)
		must(t, err)
		wantEcho(t, c, []byte("x"))
		b.wantUntouched(t, served)
	}
}

func TestOtherVersionIsNamed(t *testing.T) {
	for version, advice := range map[byte]string{protocolVersion + 1: "upgrade this node", protocolVersion - 1: "upgrade that node"} {
		b := start(t, testCluster, Config{})
		_, err := dialRaw(t, b.PeerAddr).Write(append([]byte(magic), version, 0))
		must(t, err)
		eventually(t, "the log says "+advice, func() bool { return b.log.count(advice) == 1 })
	}
}

func TestBrowserRequestDoesNothing(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		served := b.countServed(Formation)
		body := opening(t, hello{Cluster: testCluster, Card: a.Card})
		for _, scheme := range []string{"http://", "https://"} {
			client := http.Client{Transport: new(http.Transport)} // with no proxy
			response, err := client.Post(scheme+b.PeerAddr, "text/plain", bytes.NewReader(body))
			if err == nil {
				must(t, response.Body.Close())
				t.Errorf("%s was answered: %s", scheme, response.Status)
			}
		}
		eventually(t, "the request is refused", func() bool { return b.log.count(ErrNotPeer.Error()) > 0 })
		b.wantUntouched(t, served)
	})
}

func TestSilentConnectionsLockNobodyOut(t *testing.T) {
	t.Parallel()
	a, b := pair(t, "")
	var last net.Conn
	for range maxHandshakes + 20 {
		last = dialRaw(t, b.PeerAddr)
	}
	wantEcho(t, a.mustGet(t, b, Raft), []byte("x"))
	if _, err := io.ReadAll(last); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a silent connection was kept")
	}
}

func TestCardsAreNewerAndWellFormed(t *testing.T) {
	var told []Card
	a := start(t, testCluster, Config{OnCard: func(card Card) { told = append(told, card) }})
	first, moved := Card{Node: "b", Started: 2, PeerAddr: "one:1"}, Card{Node: "b", Started: 3, PeerAddr: "two:1"}
	for _, card := range []Card{
		first, first, moved, first,
		{Node: a.Node, Started: 9}, {Started: 9}, {Node: "b c"}, {Node: "c", ClientHost: "x\r\n+OK"},
		{Node: "c", ClientPort: 1 << 16}, {Node: "c", PeerAddr: strings.Repeat("x", MaxAddrBytes+1)},
	} {
		a.Learn(card)
	}
	if got, _ := a.Network.Card("b"); got != moved || !slices.Equal(told, []Card{first, moved}) {
		t.Errorf("holds %v, having reported %v", got, told)
	}
}

// opening is all that a dialler without a secret sends.
func opening(t testing.TB, h hello) []byte {
	frame, err := json.Marshal(h)
	must(t, err)
	return append(preface(false), framed(frame)...)
}

// scripted is a connection that says a fixed text and ignores what it is told.
type scripted struct {
	net.Conn
	script io.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.script.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }
func (scripted) SetDeadline(time.Time) error  { return nil }
func (scripted) Close() error                 { return nil }

func FuzzHandshake(f *testing.F) {
	secure, err := secretTLS(testSecret)
	must(f, err)
	f.Add(opening(f, hello{Cluster: testCluster, Card: Card{Node: "b", PeerAddr: "b:1"}, Service: Raft, Served: true}))
	f.Add(opening(f, hello{Cluster: "theirs", Card: Card{Node: "b"}, Service: Raft, Want: "a", Served: true}))
	f.Add(opening(f, hello{Cluster: testCluster, Card: Card{Node: "b", ClientHost: "\r\n"}, Service: 200}))
	f.Add(append(preface(false), 0xff, 0xff, 0xff, 0xff))
	f.Add(append(preface(true), 22, 3, 1, 0, 4, 1, 0, 0, 0))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, script []byte) {
		for _, config := range []*tls.Config{nil, secure} {
			n := &Network{
				config: Config{Self: Card{Node: "a"}}, tls: config, cluster: testCluster,
				handlers: map[Service]func(*Conn){Raft: echo}, cards: map[NodeID]Card{}, conns: map[*Conn]struct{}{},
			}
			dialled, _ := n.track(scripted{script: bytes.NewReader(script)})
			accepted, _ := n.track(scripted{script: bytes.NewReader(script)})
			_, answerErr := accepted.answer()
			for c, err := range map[*Conn]error{dialled: dialled.greet("b", Raft), accepted: answerErr} {
				if err == nil && (config != nil || c.RemoteCluster() != testCluster || c.Remote().check() != nil) {
					t.Fatalf("admitted %+v", c.remote)
				}
			}
		}
	})
}
