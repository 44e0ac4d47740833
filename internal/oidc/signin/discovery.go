package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	requestTimeout   = 10 * time.Second
	metadataLifetime = 5 * time.Minute
)

// metadata is what a provider says of itself.
type metadata struct {
	*gooidc.Provider `json:"-"`

	Scopes       []string `json:"scopes_supported"`
	SubjectTypes []string `json:"subject_types_supported"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
	NamesItself  bool     `json:"authorization_response_iss_parameter_supported"`

	fetched time.Time
}

func (c *Client) discover(ctx context.Context) (*metadata, error) {
	if known := c.known.Load(); known != nil && time.Since(known.fetched) < metadataLifetime {
		return known, nil
	}
	provider, err := gooidc.NewProvider(gooidc.ClientContext(ctx, c.http), c.issuer)
	found := &metadata{Provider: provider, fetched: time.Now()}
	if err == nil {
		err = provider.Claims(found)
	}
	if err != nil {
		// The library's error quotes the whole reply.
		return nil, fmt.Errorf("the provider's metadata cannot be read: %.400s", err.Error())
	}
	if signIn, err := url.Parse(provider.Endpoint().AuthURL); err != nil || signIn.Hostname() == "" || !safehttp.IsSecure(signIn) {
		return nil, errors.New("the provider's metadata has no authorization_endpoint on https or loopback")
	}
	c.known.Store(found)
	return found, nil
}

func (m *metadata) givesOnlyPairwiseSubjects() bool {
	return len(m.SubjectTypes) > 0 && !slices.Contains(m.SubjectTypes, "public")
}

// guarded keeps every exchange with the provider on TLS, and bounds its reply.
type guarded struct{ next http.RoundTripper }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if !safehttp.IsSecure(r.URL) {
		return nil, errors.New("the provider's metadata: plain http is for loopback alone; use an https URL")
	}
	reply, err := g.next.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, oidc.MaxDocumentBytes)
	}
	return reply, err
}
