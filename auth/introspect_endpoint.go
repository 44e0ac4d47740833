package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
)

// introspectionEndpoint is the wire side of RFC 7662.
type introspectionEndpoint struct {
	Introspection
	discovery *oidc.Discovery
	// client follows no redirect, which would take a token or a secret elsewhere.
	client http.Client
}

func newIntrospectionEndpoint(opts Introspection, issuer string, client *http.Client) (*introspectionEndpoint, error) {
	if opts.ID == "" || opts.Secret == nil {
		return nil, errors.New("introspection needs a client's id and secret")
	}
	if opts.URL != "" {
		if err := oidc.CheckEndpoint(opts.URL); err != nil {
			return nil, fmt.Errorf("the introspection URL: %w", err)
		}
	}
	e := &introspectionEndpoint{Introspection: opts, client: *client}
	e.discovery = &oidc.Discovery{Issuer: issuer, Client: client, Endpoint: oidc.IntrospectionEndpoint}
	e.client.CheckRedirect = safehttp.NoRedirects
	return e, nil
}

func (e *introspectionEndpoint) locate(ctx context.Context) (oidc.Metadata, error) {
	if e.URL != "" {
		return oidc.Metadata{IntrospectionURL: e.URL}, nil
	}
	return e.discovery.Metadata(ctx)
}

// ask returns what the issuer says of an active token, and nil for any other.
// Its errors quote no reply, which may repeat the token or the secret.
func (e *introspectionEndpoint) ask(ctx context.Context, raw string) (map[string]jsontext.Value, error) {
	request, err := e.request(ctx, raw)
	if err != nil {
		return nil, err
	}
	answer, err := oidc.Send(&e.client, request)
	if err != nil {
		return nil, err
	}
	var reply map[string]jsontext.Value
	if json.Unmarshal(answer.Body, &reply, value.Lenient) != nil {
		reply = nil // A reply that was cut short may have lost what would refuse the token.
	}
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
	inForm := oidc.WantsSecretInForm(found.IntrospectionMethods)
	if inForm {
		form.Set("client_id", e.ID)
		form.Set("client_secret", secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, found.IntrospectionURL, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if !inForm {
		request.SetBasicAuth(url.QueryEscape(e.ID), url.QueryEscape(secret)) // RFC 6749, section 2.3.1
	}
	return request, nil
}
