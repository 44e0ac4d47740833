package dev

import (
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
)

const (
	// issuerURL has no port in it. It is half of the caller's identity, which
	// owns the idempotency keys, so it must be the same in every run. The name
	// is reserved (RFC 6761), and the servers reach it without the network.
	issuerURL = "https://postern.invalid/login"

	subject   = "developer"
	tokenDays = 30
)

// issuer is the embedded login.
type issuer struct{ *login.Server }

func newIssuer(state State) (issuer, error) {
	key, err := state.loginKey()
	if err != nil {
		return issuer{}, err
	}
	server, err := login.New(login.Options{URL: issuerURL, Key: key})
	return issuer{server}, err
}

// RoundTrip answers in process.
func (i issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	i.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// admit returns an endpoint with a token for it.
func (i issuer) admit(name, url string, tools []*catalog.Tool) (*Endpoint, error) {
	token, err := i.Issue(login.Grant{Subject: subject, Client: "postern-dev", Audience: url, Lifetime: tokenDays * 24 * time.Hour})
	if err != nil {
		return nil, err
	}
	endpoint := &Endpoint{Name: name, URL: url, Token: token}
	for _, t := range tools {
		endpoint.Tools = append(endpoint.Tools, t.Name)
	}
	return endpoint, nil
}
