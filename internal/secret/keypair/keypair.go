// Package keypair follows a TLS certificate and its key while they are replaced.
package keypair

import (
	"crypto/tls"
	"errors"
	"sync"
)

var errNoPair = errors.New("cert and key are not a PEM certificate and its unencrypted private key; give each as {file: PATH}, and check that they belong together")

// Latest remembers the last good pair, since two files cannot change in one
// instant. The zero value is ready, and safe for concurrent use.
type Latest struct {
	mu        sync.Mutex
	cert, key string
	pair      *tls.Certificate
}

// Offer takes cert and key, in PEM, if they make a pair.
func (l *Latest) Offer(cert, key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pair != nil && cert == l.cert && key == l.key {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return errNoPair
	}
	l.cert, l.key, l.pair = cert, key, &pair
	return nil
}

// Pair returns the last pair that was taken, or nil.
func (l *Latest) Pair() *tls.Certificate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pair
}
