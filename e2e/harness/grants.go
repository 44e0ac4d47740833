package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"
)

// Grant is one answer of the provider's token endpoint about a person.
type Grant struct {
	// ID is shared by a code and the refreshes that follow it.
	ID           string `json:"id"`
	Person       string `json:"person"`
	Type         string `json:"grant_type"`
	Client       string `json:"client_id"`
	Resource     string `json:"resource"`
	Scope        string `json:"scope"`
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
}

// Grants returns them all, the oldest first.
func (p *Provider) Grants(t testing.TB) (grants []Grant) {
	t.Helper()
	Must(t, json.Unmarshal([]byte(p.console(t, "grants", nil)), &grants))
	return grants
}

// SetAccessLifetime applies to the access tokens that people get from now on.
func (p *Provider) SetAccessLifetime(t testing.TB, lifetime time.Duration) {
	t.Helper()
	p.console(t, "policy", object{"seconds": lifetime.Seconds()})
}

// WithholdRefreshes makes the provider carry out one person's refreshes and never answer.
// It prints "withheld from NAME" when the client has gone. An empty name ends that.
func (p *Provider) WithholdRefreshes(t testing.TB, name string) {
	t.Helper()
	p.console(t, "policy", object{"withhold": name})
}

// Revoke ends a grant's tokens, as its person would at the provider.
func (p *Provider) Revoke(t testing.TB, grant Grant) {
	t.Helper()
	p.console(t, "revoke", object{"id": grant.ID})
}

// Holder returns whose an opaque access token is, or nothing if it does not serve. It is safe in any goroutine.
func (p *Provider) Holder(token string) (string, error) {
	reply := PostForm(p.URL+"/token/introspection", url.Values{"token": {token}, "client_id": {BackendClient}, "client_secret": {BackendSecret}})
	if reply.Err == nil && reply.Status != http.StatusOK {
		return "", fmt.Errorf("introspection answered %d: %s", reply.Status, reply.Body)
	}
	return reply.Body.Get("sub").Text(), reply.Err
}
