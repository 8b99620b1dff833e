package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

// Certificate makes a certificate for loopback that is its own authority, and its key, in PEM.
func (w World) Certificate() (cert, key []byte) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Must(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(Loopback)}}
	cert, err = x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	w.Must(err)
	key, err = x509.MarshalPKCS8PrivateKey(signer)
	w.Must(err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
