package safehttp

import (
	"net/netip"
	"strings"
)

// IsLoopback reports whether host, which has no port or brackets, is localhost or a
// loopback address. It looks up no name.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
