package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"braid/jepsen/rig"
)

// keyPair is a certificate for loopback that is its own authority, in PEM.
type keyPair struct{ cert, key []byte }

func (w world) keyPair() keyPair {
	cert, key := w.Certificate()
	return keyPair{cert, key}
}

// trusting returns the configuration of a client that accepts this certificate alone.
func (p keyPair) trusting() *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(p.cert)
	return config
}

// mount puts a pair in dir as Kubernetes does: in a new directory, behind a link that is swapped.
func (w world) mount(dir string, p keyPair) {
	version := w.NextName("..version")
	w.Must(os.MkdirAll(filepath.Join(dir, version), 0o700))
	for name, content := range map[string][]byte{"tls.crt": p.cert, "tls.key": p.key} {
		w.Must(os.WriteFile(filepath.Join(dir, version, name), content, 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !errors.Is(err, os.ErrExist) {
			w.Must(err)
		}
	}
	w.Must(os.Symlink(version, filepath.Join(dir, "..next")))
	w.Must(os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
}

// secureNode starts a node that serves p from the directory that it returns.
func (w world) secureNode(p keyPair) (node *rig.Node, dir string) {
	node, dir = w.node(), filepath.Join(w.Dir, "tls")
	w.mount(dir, p)
	node.Flags = []string{"--tls-cert", filepath.Join(dir, "tls.crt"), "--tls-key", filepath.Join(dir, "tls.key")}
	w.Must(node.Start())
	w.Must(rig.Eventually(rig.Patience, func() error { return serves(node, p) }))
	return node, dir
}

func (p keyPair) httpClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: p.trusting(), DisableKeepAlives: true}}
}

// serves checks that the node is ready, and has p on its three ports.
func serves(node *rig.Node, p keyPair) error {
	for _, addr := range []string{node.Addr(), node.ProxyAddr()} {
		socket, err := tls.Dial("tcp", addr, p.trusting())
		if err != nil {
			return errors.Join(err, node.Alive())
		}
		if _, err = rig.NewConn(socket).Call("PING"); errors.Join(err, socket.Close()) != nil {
			return fmt.Errorf("no PONG from %s: %w", addr, err)
		}
	}
	_, err := fetch(p.httpClient(), "https://"+node.HTTPAddr()+"/readyz")
	return err
}

func TestTLSCoversClientsAndHTTPAndFollowsRenewals(t *testing.T) {
	w := newWorld(t)
	first, second, third := w.keyPair(), w.keyPair(), w.keyPair()
	node, dir := w.secureNode(first)
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	socket, err := tls.Dial("tcp", node.ProxyAddr(), first.trusting())
	w.Must(err)
	lasting := rig.NewConn(socket)
	defer func() { _ = lasting.Close() }()

	w.expect(w.Connect(node.Addr()), "PING", `-"ERR this port needs TLS`)
	if page, err := fetch(http.DefaultClient, "http://"+node.HTTPAddr()+"/metrics"); err == nil {
		t.Errorf("plain HTTP got %.100s", page)
	}
	w.braid(0, []string{"status", "--addr", node.Addr(), "--tls-ca", certFile})
	w.braid(1, []string{"status", "--addr", node.Addr()}, "--tls-ca")
	w.braid(1, []string{"status", "--addr", node.Addr(), "--tls-ca", keyFile}, "no PEM certificate")
	otherCA := filepath.Join(w.Dir, "other.crt")
	w.Must(os.WriteFile(otherCA, second.cert, 0o600))
	w.braid(1, []string{"status", "--addr", node.Addr(), "--tls-ca", otherCA}, "unknown authority")

	w.mount(dir, second)
	w.Must(rig.Eventually(rig.Patience, func() error { return serves(node, second) }))

	keepsSecond := func(complaint string) {
		w.Must(rig.Eventually(rig.Patience, func() error {
			w.Must(serves(node, second))
			return logMentions(node.Process, complaint)
		}))
	}
	w.Must(os.WriteFile(certFile, third.cert, 0o600))
	keepsSecond("does not match")
	w.Must(os.WriteFile(certFile, slices.Concat(third.cert, first.cert[:100]), 0o600))
	w.Must(os.WriteFile(keyFile, third.key, 0o600))
	keepsSecond("tls.crt ends in an incomplete PEM block")
	w.Must(os.WriteFile(certFile, third.cert, 0o600))
	w.Must(rig.Eventually(rig.Patience, func() error { return serves(node, third) }))

	w.expect(lasting, "XADD k 1-1 f v", `$"1-1"`)
	w.Must(node.Stop())
}
