package safehttp

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
)

// IsSecure reports whether secrets may travel to a URL: it is https, or http on loopback.
func IsSecure(u *url.URL) bool {
	return u.Scheme == "https" || (u.Scheme == "http" && IsLoopback(u.Hostname()))
}

// IsLoopback reports whether host, which has no port or brackets, is localhost or a
// loopback address. It looks up no name.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// SameOrigin compares scheme, host and port, whether or not a usual port is written.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
