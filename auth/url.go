package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// parseIdentifier parses the URL that names a resource or an issuer. Its
// errors do not quote the URL, which may hold a password.
func parseIdentifier(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, errors.New("it must be a whole URL, such as https://example.com/path")
	}
	if u.User != nil || strings.ContainsAny(raw, "?# ") {
		return nil, errors.New("it must have no user, query, fragment or space")
	}
	return u, nil
}

// requireTLS refuses a URL over which keys could be swapped on the way.
func requireTLS(u *url.URL) error {
	if u.Scheme == "https" || (u.Scheme == "http" && isLoopback(u.Hostname())) {
		return nil
	}
	return fmt.Errorf("%q must use https, unless it is on loopback", u.Redacted())
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
