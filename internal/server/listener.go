package server

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/secret/keypair"
	"github.com/postern-mcp/postern/internal/server/conns"
)

func listen(l config.Listener, pool *conns.Pool, log *slog.Logger) (net.Listener, error) {
	address, err := l.Address.ResolveAddress()
	if err != nil {
		return nil, err
	}
	files := &certificateFiles{settings: l, log: log}
	if l.Cert.IsSet() {
		if err := files.read(); err != nil {
			return nil, err
		}
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, l.Address.Errorf("%w; free the address, or choose another", err)
	}
	listener := pool.Listener(tcp.(*net.TCPListener))
	if !l.Cert.IsSet() {
		return listener, nil
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: files.current,
	}), nil
}

// certificateFiles reads a listener's certificate again for each handshake.
type certificateFiles struct {
	settings config.Listener
	log      *slog.Logger
	latest   keypair.Latest
	broken   atomic.Bool
}

func (f *certificateFiles) read() error {
	cert, certErr := f.settings.Cert.Resolve()
	key, keyErr := f.settings.Key.Resolve()
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	if err := f.latest.Offer(cert, key); err != nil {
		return f.settings.Cert.Errorf("%w", err)
	}
	return nil
}

func (f *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	err := f.read()
	if wasBroken := f.broken.Swap(err != nil); err != nil && !wasBroken {
		f.log.Warn("the last good certificate still serves", "error", err)
	}
	return f.latest.Pair(), nil
}
