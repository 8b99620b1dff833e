package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"sync"
)

const (
	// Whoever connects sees the public key and can try secrets against it
	// offline, so each guess is made to cost something.
	keyIterations = 100_000
	corkBytes     = 256 << 10
)

// DeriveKey returns 32 bytes that depend only on the secret and the purpose.
// It is slow by design.
func DeriveKey(secret, purpose string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, secret, []byte("braid key derivation: "+purpose), keyIterations, ed25519.SeedSize)
}

// secretTLS returns the configuration of both ends. Every node has the same key
// pair, and the certificate is only an envelope for its public half.
func secretTLS(secret string) (*tls.Config, error) {
	seed, err := DeriveKey(secret, "peer TLS")
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		// This skips the chain, name and dates. TLS still checks that the far
		// side holds the private half of the key compared below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrSecret
			}
			return nil
		},
	}, nil
}

// corkedConn sits under TLS, which would otherwise make a system call for every
// record: one per part of a frame, and one per 16 KiB.
type corkedConn struct {
	net.Conn
	mu   sync.Mutex // TLS may write an alert from the reading goroutine
	held *[]byte    // nil unless corked
}

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = corkBuffers.Get().(*[]byte)
}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	if len(*c.held) < corkBytes {
		return len(p), nil
	}
	return len(p), c.flush()
}

func (c *corkedConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.flush()
	corkBuffers.Put(c.held)
	c.held = nil
	return err
}

func (c *corkedConn) flush() error {
	if len(*c.held) == 0 {
		return nil
	}
	_, err := c.Conn.Write(*c.held)
	*c.held = (*c.held)[:0]
	return err
}
