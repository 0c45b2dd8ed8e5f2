package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"throng/benchmarks/peer"
)

// Secure gives the site a new self-signed P-256 certificate for loopback, and returns a pool that trusts it.
func (t *Trial) Secure(site *peer.Site) (*x509.CertPool, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "benchmarks"
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	site.Cert, site.Key = filepath.Join(t.Folder, "cert.pem"), filepath.Join(t.Folder, "key.pem")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return roots, errors.Join(certErr, keyErr, os.WriteFile(site.Cert, certPEM, 0o644),
		os.WriteFile(site.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
