package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxDocumentBytes = 1 << 20
	maxRedirects     = 5
)

// keySource fetches an issuer's keys from where its metadata says they are.
type keySource struct {
	issuer       string
	metadataURLs []string
	client       *http.Client
}

func newKeySource(issuer string, client *http.Client) (*keySource, error) {
	u, err := parseIdentifier(issuer)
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
	return &keySource{issuer: issuer, client: &guarded, metadataURLs: []string{
		origin + path + "/.well-known/openid-configuration",       // OpenID Connect Discovery, section 4
		origin + "/.well-known/oauth-authorization-server" + path, // RFC 8414, section 3.1
	}}, nil
}

// fetch reads the metadata each time, so that it follows keys that have moved.
func (s *keySource) fetch(ctx context.Context) ([]publicKey, error) {
	keysURL, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	document, err := s.get(ctx, keysURL)
	if err != nil {
		return nil, err
	}
	return parseKeys(document)
}

func (s *keySource) discover(ctx context.Context) (string, error) {
	var failures []error
	for _, metadataURL := range s.metadataURLs {
		keysURL, err := s.keysURLAt(ctx, metadataURL)
		if err == nil {
			return keysURL, nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

func (s *keySource) keysURLAt(ctx context.Context, metadataURL string) (string, error) {
	document, err := s.get(ctx, metadataURL)
	if err != nil {
		return "", err
	}
	var found struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(document, &found); err != nil {
		return "", fmt.Errorf("%s is not an issuer's metadata: %w", metadataURL, err)
	}
	if found.Issuer != s.issuer {
		return "", fmt.Errorf("%s names the issuer %q, not %q; they must match exactly", metadataURL, found.Issuer, s.issuer)
	}
	keysURL, err := url.Parse(found.KeysURL)
	if err != nil || keysURL.Host == "" {
		return "", fmt.Errorf("%s gives no jwks_uri", metadataURL)
	}
	return found.KeysURL, requireTLS(keysURL)
}

func (s *keySource) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	reply, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", address, reply.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(reply.Body, maxDocumentBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", address, err)
	}
	if len(document) > maxDocumentBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", address, maxDocumentBytes)
	}
	return document, nil
}
