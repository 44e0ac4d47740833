package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
)

// oauthClient is one that postern-login has at a provider: for signing in, or for an account.
type oauthClient struct {
	notes
	name, provider, callback string
	// scopesKey is where the catalog lists its scopes.
	scopesKey string
	// unreached is what it weighs that the provider is down.
	unreached Level
}

// needsPerson are the answers to a sound request with prompt=none (OpenID Connect Core, section 3.1.2.6).
var needsPerson = []string{"", "login_required", "interaction_required", "consent_required", "account_selection_required"}

// checkRedirect sends the authorization request, unless err says why there is none.
// A provider redirects only to a URI that the client has registered.
func (c oauthClient) checkRedirect(ctx context.Context, address string, err error) {
	var r reply
	if err == nil {
		r, err = send(ctx, http.MethodGet, address, http.Header{"Accept": {"text/html"}}, nil, oidc.MaxDocumentBytes)
	}
	const rule = "provider-redirect"
	register := fmt.Sprintf("see that the provider has this client, with the redirect URI %s", c.callback)
	switch back := r.redirect(address); {
	case err != nil:
		level := Error
		if isDown(err) {
			level = c.unreached
		}
		c.add(level, rule, fmt.Sprintf("%s cannot send anyone to the provider, as %v", c.name, err), "see that the provider's authorization endpoint can be reached")
	case r.Status == http.StatusBadRequest || r.Status == http.StatusUnauthorized:
		c.add(Error, rule, fmt.Sprintf("the provider answers %d to %s, as it does for an unknown client or redirect URI", r.Status, c.name), register)
	case back == nil || withoutQuery(back.String()) != c.callback:
		c.add(Unchecked, rule, "the provider's answer does not show whether it knows the redirect URI of "+c.name, register)
	case !slices.Contains(needsPerson, back.Query().Get("error")):
		answer := back.Query()
		c.add(Error, "provider-request", fmt.Sprintf("the provider refuses the request of %s with %.64q %.200q", c.name, answer.Get("error"), answer.Get("error_description")),
			"correct `"+c.scopesKey+"` or `parameters`, or allow them for this client at the provider")
	default:
		c.pass("%s knows %s, its scopes and %s", c.provider, c.name, c.callback)
	}
}

// noteCredentials takes the result of codeflow.Client.TryCredentials.
func (c oauthClient) noteCredentials(err error) {
	switch {
	case errors.Is(err, codeflow.ErrCredentials):
		c.add(Error, "provider-secret", fmt.Sprintf("the provider refuses the id or the secret of %s, so each sign-in there fails at its end", c.name), "copy both from the provider, and see that the secret has not expired")
	case err != nil:
		c.add(Unchecked, "provider-secret", fmt.Sprintf("the secret of %s was not checked, as %v", c.name, err), "sign in there once to see")
	default:
		c.pass("%s does not refuse the id and secret of %s", c.provider, c.name)
	}
}
