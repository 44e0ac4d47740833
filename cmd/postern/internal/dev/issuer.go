package dev

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const (
	// issuerURL has no port in it. It is half of the caller's identity, which
	// owns the idempotency keys, so it must be the same in every run.
	issuerURL = config.DevIssuer

	// DefaultSubject is who calls, unless Options names another.
	DefaultSubject = "developer"

	// accessTTL is long because a restart forgets every refresh token.
	accessTTL = 12 * time.Hour
)

// issuer is the embedded login.
type issuer struct {
	*login.Server
	origin   string
	provider signIn
	secret   keyring.Ring
	options  login.Options
	close    func() error
}

func newIssuer(state State, origin string, c *catalog.Catalog, opts Options) (*issuer, error) {
	secret, key, err := state.loginSecret()
	if err != nil {
		return nil, err
	}
	store, password, err := embedRedis()
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: store.Addr(), Password: password})
	i := &issuer{origin: origin, secret: keyring.Ring{key}}
	i.close = func() error { defer store.Close(); return client.Close() }
	caller := login.Person{Subject: cmp.Or(opts.As.Subject, DefaultSubject), Email: opts.As.Email, EmailVerified: opts.As.Email != "", Groups: tidy(opts.As.Groups)}
	caller.Claims, caller.Further = opts.As.Claims, opts.As.Claims
	i.provider = signIn{origin: origin, secret: i.secret, caller: caller, approverGroups: opts.ApproverGroups}
	i.options = login.Options{
		URL:               origin + loginPath,
		Secrets:           []string{secret},
		Provider:          i.provider,
		Redis:             client,
		Clients:           []login.Client{{ID: pagesClient, RedirectURIs: []string{origin + pagesPath + "/callback"}, SignInOnly: true}},
		Registration:      &login.Registration{},
		MetadataDocuments: &login.MetadataDocuments{},
		AccessTTL:         accessTTL,
		Logger:            opts.Logger,
	}
	first, err := i.forCatalog(c)
	if err != nil {
		return nil, errors.Join(err, i.close())
	}
	return first, nil
}

// forCatalog returns an issuer of the catalog's scopes, with the same keys and sign-ins.
func (i *issuer) forCatalog(c *catalog.Catalog) (_ *issuer, err error) {
	next := *i
	next.options.Resources = resourcesOf(c, i.origin)
	next.Server, err = i.Next(next.options)
	return &next, err
}

// RoundTrip answers in process.
func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	i.ServeHTTP(reply, r.Clone(r.Context()))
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
