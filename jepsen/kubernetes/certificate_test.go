//go:build heavy && linux

package kubernetes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// writeCertificate puts a self-signed tls.crt, its tls.key and ca.crt in dir, and returns a client's
// configuration that expects the first name.
func writeCertificate(t *testing.T, dir string, names ...string) *tls.Config {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: names, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	must(t, os.MkdirAll(dir, 0o700))
	for name, content := range map[string][]byte{
		"tls.crt": public, "ca.crt": public, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: names[0]}
	config.RootCAs.AppendCertsFromPEM(public)
	return config
}
