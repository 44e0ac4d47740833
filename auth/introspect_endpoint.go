package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
)

// introspectionEndpoint is the wire side of RFC 7662.
type introspectionEndpoint struct {
	Introspection
	source *oidc.Source
	found  atomic.Pointer[foundEndpoint]
}

type foundEndpoint struct {
	url string
	// inForm is whether the issuer takes the client's secret in the form alone.
	inForm bool
	at     time.Time
}

func newIntrospectionEndpoint(opts Introspection, source *oidc.Source) (*introspectionEndpoint, error) {
	if opts.ID == "" || opts.Secret == nil {
		return nil, errors.New("introspection needs a client's id and secret")
	}
	if opts.URL != "" {
		if err := oidc.CheckEndpoint(opts.URL); err != nil {
			return nil, fmt.Errorf("the introspection URL: %w", err)
		}
	}
	return &introspectionEndpoint{Introspection: opts, source: source}, nil
}

func (e *introspectionEndpoint) locate(ctx context.Context) (*foundEndpoint, error) {
	if e.URL != "" {
		return &foundEndpoint{url: e.URL}, nil
	}
	known := e.found.Load()
	if known != nil && time.Since(known.at) < refreshAfter {
		return known, nil
	}
	about, err := e.source.Discover(ctx, "introspection_endpoint", func(m oidc.Metadata) string { return m.IntrospectionURL })
	if err != nil {
		return nil, err
	}
	found := &foundEndpoint{url: about.IntrospectionURL, at: time.Now(), inForm: oidc.WantsSecretInForm(about.IntrospectionMethods)}
	e.found.Store(found)
	return found, nil
}

// ask returns what the issuer says of an active token, and nil for any other.
// Its errors quote no reply, which may repeat the token or the secret.
func (e *introspectionEndpoint) ask(ctx context.Context, raw string) (map[string]json.RawMessage, error) {
	request, err := e.request(ctx, raw)
	if err != nil {
		return nil, err
	}
	answer, err := e.source.Post(request)
	if err != nil {
		return nil, err
	}
	var reply map[string]json.RawMessage
	_ = json.Unmarshal(answer.Body, &reply) // What cannot be read has none of the members below.
	switch status, active, code := answer.Status, string(reply["active"]), string(reply["error"]); {
	case status == http.StatusOK && active == "true":
		return reply, nil
	case status == http.StatusOK && active == "false",
		status == http.StatusBadRequest && (code == `"unsupported_token_type"` || code == `"invalid_token"`):
		return nil, nil
	case status == http.StatusOK:
		return nil, fmt.Errorf("%s did not say whether the token is active", request.URL.Redacted())
	case status == http.StatusUnauthorized || status == http.StatusForbidden || code == `"invalid_client"`:
		return nil, fmt.Errorf("%s answered %d; check the client's id and secret, and that it may introspect", request.URL.Redacted(), status)
	default:
		return nil, fmt.Errorf("%s answered %d", request.URL.Redacted(), status)
	}
}

func (e *introspectionEndpoint) request(ctx context.Context, raw string) (*http.Request, error) {
	found, err := e.locate(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := e.Secret()
	if err != nil {
		return nil, err
	}
	form := url.Values{"token": {raw}, "token_type_hint": {"access_token"}}
	if found.inForm {
		form.Set("client_id", e.ID)
		form.Set("client_secret", secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, found.url, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if !found.inForm {
		request.SetBasicAuth(url.QueryEscape(e.ID), url.QueryEscape(secret)) // RFC 6749, section 2.3.1
	}
	return request, nil
}
