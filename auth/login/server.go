// Package login is an OAuth 2.1 authorization server in front of a provider that
// knows the people. It gives MCP clients short tokens for one server each, and
// signs people in to the approval pages by OpenID Connect.
//
// A sign-in passes through authorize.go, callback.go, consent.go and exchange.go,
// and lives on through refresh.go until it ends or revoke.go ends it. A person's
// account at a backend is made in connect.go, and account_token.go lends its token
// to a server. Any replica may serve any step.
package login

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/secret/cookie"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// Server issues tokens. As an http.Handler it expects whole paths, so mount it
// without stripping a prefix, and give it /.well-known/ too. It needs no closing.
type Server struct {
	opts Options
	// issuer is the name in access tokens, and stable is that name parsed. See stableProvider.
	issuer      string
	url, stable *url.URL
	keys        signingKeys
	sealer      sealer
	store       store
	flows       flows
	visitors    cookie.Jar
	resources   resources
	clients     *clients.Registry
	// signIns bounds what one person can have stored.
	signIns *ratelimit.Limiter
	routes  http.Handler
	log     *slog.Logger
	now     func() time.Time
}

// New returns a Server. It does not touch the network.
func New(opts Options) (_ *Server, err error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	s := &Server{opts: opts, issuer: opts.URL, log: opts.Logger, now: time.Now}
	if p, ok := opts.Provider.(stableProvider); ok {
		s.issuer = p.StableIssuer()
	}
	if s.url, err = oidc.ParseIdentifier(opts.URL); err != nil {
		return nil, fmt.Errorf("the issuer's URL: %w", err)
	}
	if s.stable, err = oidc.ParseIdentifier(s.issuer); err != nil {
		return nil, fmt.Errorf("the issuer's stable URL: %w", err)
	}
	ring := make(keyring.Ring, len(opts.Secrets))
	for i, secret := range opts.Secrets {
		if ring[i], err = keyring.NewKey(secret); err != nil {
			return nil, err
		}
	}
	s.keys, s.sealer = signingKeys{opts.Secrets, opts.KeyRotation}, sealer{ring}
	s.signIns = ratelimit.New(ratelimit.Rate{PerSecond: 0.2, Burst: 200})
	if opts.Provider != nil {
		if err := s.offerSignIn(); err != nil {
			return nil, err
		}
	}
	s.routes = s.router()
	return s, nil
}

// Next is New for options that have changed. The two Servers share their count
// of each person's sign-ins. s, which may be nil, goes on working.
func (s *Server) Next(opts Options) (*Server, error) {
	next, err := New(opts)
	if err == nil && s != nil {
		next.signIns = s.signIns
	}
	return next, err
}

func (s *Server) offerSignIn() (err error) {
	if s.resources, err = newResources(s.opts.Resources); err != nil {
		return err
	}
	if s.clients, err = s.newRegistry(); err != nil {
		return err
	}
	s.store, s.flows = store{s.opts.Redis, s.sealer}, newFlows(s.sealer.ring, s.url.Scheme == "https")
	s.visitors = s.flows.jar
	s.visitors.Prefix = strings.Replace(s.visitors.Prefix, "login", "accounts", 1) // Or it would be dropped as an old flow.
	startCounts()
	s.warnOfLargeTokens()
	return nil
}

func (s *Server) path(below string) string { return strings.TrimSuffix(s.url.Path, "/") + below }

func (s *Server) link(below string) string { return strings.TrimSuffix(s.opts.URL, "/") + below }

// issuerTowards is the issuer as the client that made the request knows it.
func (s *Server) issuerTowards(asked request) string {
	if s.signInOnly(asked.Client) {
		return s.issuer
	}
	return s.opts.URL
}
