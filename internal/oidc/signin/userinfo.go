package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
)

var (
	errTokenRefused = errors.New("the provider's userinfo endpoint does not take the access token")
	errOtherSubject = errors.New("is about another subject")
)

// addUserInfo fills in the claims that are absent.
func (c *Client) addUserInfo(ctx context.Context, provider oidc.Metadata, tokens *oauth2.Token, said claims) error {
	const advice = "mend it, or have the ID token carry email, email_verified and groups"
	watch := &statusWatch{next: c.http.Transport}
	var more claims
	ctx = gooidc.ClientContext(ctx, &http.Client{Timeout: c.http.Timeout, Transport: watch})
	endpoints := gooidc.ProviderConfig{UserInfoURL: provider.UserInfoURL, JWKSURL: provider.KeysURL}
	info, err := endpoints.NewProvider(ctx).UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	switch {
	case watch.status == http.StatusUnauthorized || watch.status == http.StatusForbidden:
		return fmt.Errorf("%w; %s", errTokenRefused, advice)
	case err != nil || info.Claims(&more) != nil:
		// The library's error quotes the reply, which may repeat the token.
		return errors.New("the provider's userinfo endpoint gave no claims; " + advice)
	case more.text("sub") != said.text("sub"): // OpenID Connect Core, section 5.3.2
		return fmt.Errorf("userinfo %w", errOtherSubject)
	}
	// email_verified vouches only for the address that it came with.
	switch {
	case !said.has("email") && (said.callsEmailVerified() || more.has("email_verified")):
		delete(said, "email_verified")
	case said.has("email") && more.text("email") != said.text("email"):
		delete(more, "email_verified")
	}
	for name, claim := range more {
		if !said.has(name) {
			said[name] = claim
		}
	}
	return nil
}

// statusWatch notes the status of a reply, which the library tells only in words.
type statusWatch struct {
	next   http.RoundTripper
	status int
}

func (w *statusWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := w.next.RoundTrip(r)
	if err == nil {
		w.status = reply.StatusCode
	}
	return reply, err
}
