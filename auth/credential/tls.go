package credential

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/secret/keypair"
)

// TLS holds PEM text. Each source is asked again for each new connection.
type TLS struct {
	// Cert and Key are a client certificate, with its chain, and its private key.
	Cert, Key Source
	// CA is the authorities that the backend's certificate must come from, in
	// place of the system's. A token endpoint's may come from either.
	CA Source
}

// tlsFiles reads a credential's TLS settings as they change.
type tlsFiles struct {
	TLS
	latest keypair.Latest
}

func newTLSFiles(settings TLS) (*tlsFiles, error) {
	f := &tlsFiles{TLS: settings}
	if f.Cert != nil || f.Key != nil {
		if _, err := f.certificate(nil); err != nil {
			return nil, err
		}
	}
	if f.CA != nil {
		if _, err := f.roots(privateRoots); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// certificate returns the client certificate. While its two files do not make
// a pair, the last pair serves.
func (f *tlsFiles) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, certErr := f.Cert.read("cert")
	key, keyErr := f.Key.read("key")
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	err := f.latest.Offer(cert, key)
	if pair := f.latest.Pair(); pair != nil {
		return pair, nil
	}
	return nil, err
}

// trust says whether the system's authorities count beside a private CA.
type trust bool

const (
	privateRoots          trust = false
	privateAndSystemRoots trust = true
)

func (f *tlsFiles) roots(trusted trust) (*x509.CertPool, error) {
	text, err := f.CA.read("ca")
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if trusted == privateAndSystemRoots {
		if pool, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("reading the system's authorities: %w", err)
		}
	}
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("ca holds no PEM certificate; give it as {file: PATH}")
	}
	return pool, nil
}

// verify does what crypto/tls would, against the CA as it is now. The
// certificate must be good for each of hosts.
func (f *tlsFiles) verify(chain []*x509.Certificate, hosts []string, trusted trust) error {
	if len(chain) == 0 || len(hosts) == 0 {
		return errors.New("tls: the server has no certificate, or no name to check it against")
	}
	roots, err := f.roots(trusted)
	if err != nil {
		return fmt.Errorf("tls: %w", err)
	}
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	for _, opts.DNSName = range hosts {
		if _, err := chain[0].Verify(opts); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
	}
	return nil
}
