package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

const (
	// FetchTimeout bounds the fetch of an issuer's keys.
	FetchTimeout = 10 * time.Second
	maxRedirects = 5
)

// Source reads an issuer's metadata, and its keys from where that says they are.
type Source struct {
	issuer       string
	metadataURLs []string
	client       *http.Client
}

// Metadata is what Postern uses of RFC 8414, section 2.
type Metadata struct {
	Issuer               string   `json:"issuer"`
	KeysURL              string   `json:"jwks_uri"`
	IntrospectionURL     string   `json:"introspection_endpoint"`
	IntrospectionMethods []string `json:"introspection_endpoint_auth_methods_supported"`
}

// NewSource checks the issuer's URL. The client may be nil.
func NewSource(issuer string, client *http.Client) (*Source, error) {
	u, err := ParseIdentifier(issuer)
	if err != nil {
		return nil, err
	}
	if err := requireTLS(u); err != nil {
		return nil, err
	}
	guarded := *cmp.Or(client, http.DefaultClient)
	guarded.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return requireTLS(next.URL)
	}
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	return &Source{issuer: issuer, client: &guarded, metadataURLs: []string{
		origin + path + "/.well-known/openid-configuration",       // OpenID Connect Discovery, section 4
		origin + "/.well-known/oauth-authorization-server" + path, // RFC 8414, section 3.1
	}}, nil
}

// FetchKeys reads the metadata each time, so that it follows keys that have moved.
func (s *Source) FetchKeys(ctx context.Context) ([]Key, error) {
	about, err := s.Discover(ctx, "jwks_uri", func(m Metadata) string { return m.KeysURL })
	if err != nil {
		return nil, err
	}
	document, err := s.get(ctx, about.KeysURL)
	if err != nil {
		return nil, err
	}
	return parseKeys(document)
}

// Discover returns the first metadata that gives a safe address for the named endpoint.
func (s *Source) Discover(ctx context.Context, name string, address func(Metadata) string) (Metadata, error) {
	var failures []error
	for _, metadataURL := range s.metadataURLs {
		about, err := s.metadataAt(ctx, metadataURL)
		if err == nil {
			if err = CheckEndpoint(address(about)); err == nil {
				return about, nil
			}
			err = fmt.Errorf("%s gives no %s that will do: %w", metadataURL, name, err)
		}
		failures = append(failures, err)
	}
	return Metadata{}, errors.Join(failures...)
}

func (s *Source) metadataAt(ctx context.Context, metadataURL string) (about Metadata, err error) {
	document, err := s.get(ctx, metadataURL)
	if err != nil {
		return about, err
	}
	if err := json.Unmarshal(document, &about); err != nil {
		return about, fmt.Errorf("%s is not an issuer's metadata: %w", metadataURL, err)
	}
	if about.Issuer != s.issuer {
		return about, fmt.Errorf("%s names the issuer %q, not %q; they must match exactly", metadataURL, about.Issuer, s.issuer)
	}
	return about, nil
}

func (s *Source) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	reply, err := send(s.client, request)
	if err == nil && reply.Status != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", address, reply.Status)
	}
	return reply.Body, err
}

// Post follows no redirect, which would take a token or a secret elsewhere.
func (s *Source) Post(request *http.Request) (safehttp.Reply, error) {
	client := *s.client
	client.CheckRedirect = safehttp.NoRedirects
	return send(&client, request)
}

func send(client *http.Client, request *http.Request) (safehttp.Reply, error) {
	reply, err := safehttp.Send(client, request, MaxDocumentBytes)
	if err != nil && reply.Status != 0 {
		err = fmt.Errorf("reading %s: %w", request.URL.Redacted(), err)
	}
	return reply, err
}
