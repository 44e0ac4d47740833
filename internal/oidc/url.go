package oidc

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

// ParseIdentifier parses the URL that names a resource or an issuer. Its
// errors do not quote the URL, which may hold a password.
func ParseIdentifier(raw string) (*url.URL, error) {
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
	if safehttp.IsSecure(u) {
		return nil
	}
	return fmt.Errorf("%q must use https, as plain http is for loopback alone", u.Redacted())
}

// CheckEndpoint refuses an address that keys or tokens must not travel by.
func CheckEndpoint(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return errors.New("it is missing, or not a whole URL")
	}
	return requireTLS(u)
}
