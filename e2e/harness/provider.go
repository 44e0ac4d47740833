package harness

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The provider's client for a catalog's `client_credentials`.
const (
	BackendClient = "backend"
	BackendSecret = "backend-secret-93d7"
)

// Provider is the npm oidc-provider.
type Provider struct {
	*testbed.Process
	// URL is the issuer.
	URL string
}

var sharedProvider = testbed.Shared(&Suite, func(t testing.TB) *Provider { return StartProvider(t) })

// ProviderOptions make the provider behave as others do.
type ProviderOptions struct {
	// Scopes are what clients may ask for. Token is not bound by them.
	Scopes         []string `json:"scopes,omitempty"`
	NoRegistration bool     `json:"noRegistration"`
	// NoResources refuses the parameter `resource`, and so Token too.
	NoResources bool `json:"noResources"`
	// NoPKCEMethods leaves them out of the discovery document.
	NoPKCEMethods bool `json:"noPKCEMethods"`
	// Audience, if set, is demanded as `audience` of each authorization request.
	Audience string `json:"audience,omitempty"`
	// RotateRefreshTokens lets each work once. A second use revokes its grant.
	RotateRefreshTokens bool `json:"rotateRefreshTokens"`
	// OpaqueTokens must be introspected, and so can be revoked.
	OpaqueTokens bool `json:"opaqueTokens"`
}

// StartProvider starts a provider with a key of its own. Clients that register
// themselves may ask for the scopes given.
func StartProvider(t testing.TB, scopes ...string) *Provider {
	t.Helper()
	return StartProviderWith(t, ProviderOptions{Scopes: scopes})
}

// StartProviderWith is StartProvider with more options.
func StartProviderWith(t testing.TB, options ProviderOptions) *Provider {
	t.Helper()
	addr := testbed.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	process := testbed.StartProcess(t, node(t, "provider.ts", port, encode(t, options)))
	process.AwaitOutput(t, "listening")
	return &Provider{Process: process, URL: "http://" + addr}
}

// Identity is what a token says of its holder.
type Identity struct {
	Subject string
	Scopes  []string
	Groups  []string
	// Claims adds to the token's claims, or replaces them.
	Claims map[string]any
}

// Token returns an access token for audience from the provider's token endpoint.
func (p *Provider) Token(t testing.TB, audience string, who Identity) string {
	t.Helper()
	claims := map[string]any{"sub": who.Subject, "scope": strings.Join(who.Scopes, " ")}
	if who.Groups != nil {
		claims["groups"] = who.Groups
	}
	maps.Copy(claims, who.Claims)

	form := url.Values{"grant_type": {"client_credentials"}, "resource": {audience}}
	request, err := http.NewRequest(http.MethodPost, p.URL+"/token", strings.NewReader(form.Encode()))
	Must(t, err)
	request.SetBasicAuth("tests", "tests")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Claims", encode(t, claims))
	return send(nil, request).WantStatus(t, http.StatusOK).Body.Get("access_token").Text()
}
