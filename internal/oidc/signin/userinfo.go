package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
)

var (
	errTokenRefused = errors.New("the provider's userinfo endpoint does not take the access token")
	errOtherSubject = errors.New("is about another subject")
)

func refusesPerson(err error) bool {
	return errors.Is(err, errTokenRefused) || errors.Is(err, errOtherSubject)
}

// userInfo asks that endpoint, at most once. It is nil if the provider has none.
type userInfo func() (claims, error)

func (c *Client) userInfoOf(ctx context.Context, provider oidc.Metadata, tokens *oauth2.Token, sub string) userInfo {
	const advice = "mend it, or have the ID token carry email, email_verified, groups and each claim that is passed on"
	if provider.UserInfoURL == "" {
		return nil
	}
	return sync.OnceValues(func() (said claims, _ error) {
		watch := &replyWatch{next: c.http.Transport}
		ctx := gooidc.ClientContext(ctx, &http.Client{Timeout: c.http.Timeout, Transport: watch})
		endpoints := gooidc.ProviderConfig{UserInfoURL: provider.UserInfoURL, JWKSURL: provider.KeysURL}
		info, err := endpoints.NewProvider(ctx).UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		switch {
		case err != nil && watch.refused:
			return nil, fmt.Errorf("%w; if the account is not disabled, %s", errTokenRefused, advice)
		case err != nil || info.Claims(&said) != nil:
			// The library's error quotes the reply, which may repeat the token.
			return nil, errors.New("the provider's userinfo endpoint gave no claims; " + advice)
		case said.text("sub") != sub: // OpenID Connect Core, section 5.3.2
			return nil, fmt.Errorf("userinfo %w", errOtherSubject)
		}
		return said, nil
	})
}

// refusal passes over an outage.
func (info userInfo) refusal() error {
	if info == nil {
		return nil
	}
	if _, err := info(); refusesPerson(err) {
		return err
	}
	return nil
}

// addTo fills in the claims that are absent.
func (info userInfo) addTo(said claims) error {
	more, err := info()
	if err != nil {
		return err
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

// replyWatch notes whether the last reply was a refusal, which the library tells only in words.
type replyWatch struct {
	next    http.RoundTripper
	refused bool
}

func (w *replyWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := w.next.RoundTrip(r)
	w.refused = err == nil && isRefusal(reply)
	return reply, err
}

func isRefusal(reply *http.Response) bool {
	switch reply.StatusCode {
	case http.StatusOK: // A page that says that the account is disabled, or asks to sign in.
		return strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html")
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	default:
		return reply.StatusCode >= http.StatusBadRequest && reply.StatusCode < http.StatusInternalServerError
	}
}
