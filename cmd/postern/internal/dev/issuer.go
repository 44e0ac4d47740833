package dev

import (
	"cmp"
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

	// DefaultSubject is who calls, unless Options names another.
	DefaultSubject = "developer"

	tokenDays = 30
)

// issuer is the embedded login.
type issuer struct {
	*login.Server
	caller login.Person
}

func newIssuer(state State, origin string, opts Options) (issuer, error) {
	key, err := state.loginKey()
	if err != nil {
		return issuer{}, err
	}
	caller := login.Person{Subject: cmp.Or(opts.Subject, DefaultSubject), Groups: tidy(opts.Groups)}
	server, err := login.New(login.Options{
		URL:              issuerURL,
		Key:              key,
		Clients:          []login.Client{{ID: pagesClient, RedirectURIs: []string{origin + pagesPath + "/callback"}}},
		Identify:         signIn{caller: caller, approverGroups: opts.ApproverGroups}.identify,
		AuthorizationURL: origin + loginPath + "/authorize",
	})
	return issuer{server, caller}, err
}

// RoundTrip answers in process.
func (i issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	i.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// admit returns an endpoint with a token for it.
func (i issuer) admit(name, url string, tools []*catalog.Tool) (*Endpoint, error) {
	token, err := i.Issue(login.Grant{Subject: i.caller.Subject, Groups: i.caller.Groups, Client: "postern-dev", Audience: url, Lifetime: tokenDays * 24 * time.Hour})
	if err != nil {
		return nil, err
	}
	endpoint := &Endpoint{Name: name, URL: url, Token: token}
	for _, t := range tools {
		endpoint.Tools = append(endpoint.Tools, t.Name)
	}
	return endpoint, nil
}
