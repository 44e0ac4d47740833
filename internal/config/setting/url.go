package setting

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

// ResolveURL resolves an http or https URL that has no login, query or fragment.
func (s Setting) ResolveURL() (*url.URL, error) {
	text, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || (u.Port() != "" && !isPort(u.Port())):
		return nil, s.Errorf("this is not an http or https URL; write it in full, as https://host/path")
	case u.User != nil || strings.ContainsAny(text, "?#"):
		return nil, s.Errorf("this URL has a login, a query or a fragment; end it at its path")
	}
	return u, nil
}

// ResolveSecureURL is ResolveURL for an address that tokens travel to, where
// plain http is safe on loopback alone.
func (s Setting) ResolveSecureURL() (*url.URL, error) {
	u, err := s.ResolveURL()
	if err != nil {
		return nil, err
	}
	if !safehttp.IsSecure(u) {
		return nil, s.Errorf("plain http is for loopback alone; use an https URL")
	}
	return u, nil
}

// ResolveAddress resolves a host:port to listen on.
func (s Setting) ResolveAddress() (string, error) {
	text, err := s.Resolve()
	if err != nil {
		return "", err
	}
	if _, port, _ := net.SplitHostPort(text); !isPort(port) {
		return "", s.Errorf(`this is not an address to listen on; write it as ":8080" or "127.0.0.1:8080"`)
	}
	return text, nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}
