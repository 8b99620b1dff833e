package main

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// rereadTime is how long a certificate serves before its files are read again.
const rereadTime = time.Second

type tlsFlags struct {
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"A PEM certificate chain. It puts TLS on both client ports and on HTTP, and is reloaded when renewed."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
}

// certificate follows a pair of files. It reads them by name when a client
// arrives, so it sees them rewritten, renamed or swapped behind a symbolic link.
type certificate struct {
	files tlsFlags
	log   *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	problem string // the last one logged
}

// openCertificate returns nil if TLS is off.
func (f tlsFlags) openCertificate(log *slog.Logger) (*certificate, error) {
	if f == (tlsFlags{}) {
		return nil, nil
	}
	if f.TLSCert == "" || f.TLSKey == "" {
		return nil, errors.New("give both --tls-cert and --tls-key, or neither")
	}
	first, err := f.load()
	if err != nil {
		return nil, err
	}
	return &certificate{files: f, log: log, current: first, read: time.Now()}, nil
}

func (f tlsFlags) load() (*tls.Certificate, error) {
	chain, err := readPEM("tls-cert", f.TLSCert)
	if err != nil {
		return nil, err
	}
	key, err := readPEM("tls-key", f.TLSKey)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", f.TLSCert, f.TLSKey, err)
	}
	return &pair, nil
}

func readPEM(flag, path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, fmt.Errorf("--%s takes the name of a file, not its content", flag)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	// A chain that is cut short after its first certificate would load, and fail in clients.
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	block, rest := pem.Decode(content)
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	if bytes.Contains(rest, []byte("-----")) {
		return nil, fmt.Errorf("--%s: %s ends in an incomplete PEM block", flag, path)
	}
	return content, nil
}

// get returns the last pair that was whole.
func (c *certificate) get() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < rereadTime {
		return c.current
	}
	next, err := c.files.load()
	c.read = time.Now()
	if err != nil {
		if err.Error() != c.problem {
			c.log.Warn("keeping the old certificate", "error", err)
		}
		c.problem = err.Error()
		return c.current
	}
	if !slices.EqualFunc(next.Certificate, c.current.Certificate, bytes.Equal) {
		c.log.Info("loaded a new certificate", "expires", next.Leaf.NotAfter)
	}
	c.current, c.problem = next, ""
	return next
}

// serverConfig is nil if c is.
func (c *certificate) serverConfig() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.get(), nil }}
}
