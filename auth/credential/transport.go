package credential

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"
)

// idleConnections is far above Go's two a host, with which concurrent calls
// would dial again and again.
const idleConnections = 128

// Transport returns a new pooled transport for one backend. It has the
// credential's certificate and CA, and the proxy that the environment names.
// The caller may tune it, but should leave Proxy and TLSClientConfig in place.
func (c *Credential) Transport() *http.Transport { return c.tls.transport(privateRoots) }

func (f *tlsFiles) transport(trusted trust) *http.Transport {
	t := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConns:           idleConnections,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
	if f.Cert != nil {
		t.TLSClientConfig.GetClientCertificate = f.certificate
	} else {
		// Each write has a connection of its own. With a certificate, a resumed session would outlive its rotation.
		t.TLSClientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	if f.CA != nil {
		f.trustCA(t, trusted)
	}
	return t
}

// trustCA replaces the check of crypto/tls, whose roots cannot change while a
// transport is in use.
func (f *tlsFiles) trustCA(t *http.Transport, trusted trust) {
	// A handshake with an IP address does not tell its hook which one. Proxy
	// is the one hook that sees every request before it is dialled.
	var asked addresses
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		asked.note(r.URL.Hostname())
		return http.ProxyFromEnvironment(r)
	}
	t.TLSClientConfig.InsecureSkipVerify = true
	t.TLSClientConfig.VerifyConnection = func(state tls.ConnectionState) error {
		if state.ServerName == "" {
			return f.verify(state.PeerCertificates, asked.all(), trusted)
		}
		return f.verify(state.PeerCertificates, []string{state.ServerName}, trusted)
	}
}

// addresses are the IP addresses that a transport's requests have named. As a
// transport serves one backend, there is at most one.
type addresses struct {
	mu    sync.Mutex
	hosts []string
}

func (a *addresses) note(host string) {
	if _, err := netip.ParseAddr(host); err != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.hosts, host) {
		a.hosts = append(a.hosts, host)
	}
}

func (a *addresses) all() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.hosts)
}
