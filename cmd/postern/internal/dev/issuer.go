package dev

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const (
	// issuerURL has no port in it. It is half of the caller's identity, which
	// owns the idempotency keys, so it must be the same in every run.
	issuerURL = oidc.DevIssuer

	// DefaultSubject is who calls, unless Options names another.
	DefaultSubject = "developer"

	// accessTTL is long, for a client that cannot refresh.
	accessTTL = 12 * time.Hour
)

// issuer is the embedded login.
type issuer struct {
	*login.Server
	origin   string
	provider signIn
	secret   keyring.Ring
	options  login.Options
	// current is the issuer of the newest catalog, which the servers reach.
	current *atomic.Pointer[issuer]
	close   func() error
}

// newIssuer serves the scopes of c, and the accounts that the tools of running use.
func newIssuer(state State, origin string, c, running *catalog.Catalog, opts Options) (*issuer, error) {
	secret, key, err := state.loginSecret()
	if err != nil {
		return nil, err
	}
	store, err := openLoginStore(state)
	if err != nil {
		return nil, err
	}
	i := &issuer{origin: origin, secret: keyring.Ring{key}, current: &atomic.Pointer[issuer]{}, close: store.close}
	caller := login.Person{Subject: cmp.Or(opts.As.Subject, DefaultSubject), Email: opts.As.Email, EmailVerified: opts.As.Email != "", Groups: tidy(opts.As.Groups)}
	caller.Claims, caller.Further = opts.As.Claims, opts.As.Claims
	i.provider = signIn{origin: origin, secret: i.secret, caller: caller, approverGroups: opts.ApproverGroups}
	i.options = login.Options{
		URL:               origin + loginPath,
		Secrets:           []string{secret},
		Provider:          i.provider,
		Redis:             store.Client,
		Clients:           []login.Client{{ID: pagesClient, RedirectURIs: []string{origin + pagesPath + "/callback"}, SignInOnly: true}},
		Registration:      &login.Registration{},
		MetadataDocuments: &login.MetadataDocuments{},
		AccessTTL:         accessTTL,
		Logger:            opts.Logger,
	}
	first, err := i.forCatalog(c, running)
	if err != nil {
		return nil, errors.Join(err, i.close())
	}
	i.current.Store(first)
	return first, nil
}

// forCatalog returns an issuer with the same keys, sign-ins and connections.
func (i *issuer) forCatalog(c, running *catalog.Catalog) (_ *issuer, err error) {
	next := *i
	next.options.Resources = resourcesOf(c, i.origin)
	for n := range next.options.Resources {
		if err := i.addAccounts(&next.options.Resources[n], running); err != nil {
			return nil, err
		}
	}
	next.Server, err = i.Next(next.options)
	return &next, err
}

// RoundTrip answers in process.
func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	i.current.Load().ServeHTTP(reply, r.Clone(r.Context()))
	return reply.Result(), nil
}

// advertise makes a server's metadata name the login at an address that a client can reach.
func (i *issuer) advertise(metadata http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		metadata.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), []byte(issuerURL), []byte(i.origin+loginPath))) // It fails only if the client has gone.
	})
}
