// Package pages serves the pages on which people approve writes, settle
// unknown outcomes and read the audit trail.
//
// They have a login of their own, so nothing that a model holds opens them, and
// keep their state in sealed cookies, so any replica serves any request.
package pages

import (
	"context"
	"crypto/ed25519"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/health"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Options is what the pages stand on. Only Claims, IssuerClient and Replaces may be left out.
type Options struct {
	Section *config.Approvals
	// Issuer is where people sign in, and Claims says where its tokens name them.
	Issuer       setting.Setting
	Claims       auth.ClaimPaths
	IssuerClient *http.Client
	Secrets      keyring.Ring
	Queue        *approval.Queue
	Journal      *operation.Journal
	Chain        *chain.Chain
	// ChainKeys are those that may have signed a part of the chain.
	ChainKeys []ed25519.PublicKey
	// NoticeMarks are those of the webhooks that hear of a pause.
	NoticeMarks func(context.Context) []string
	Logger      *slog.Logger
	// Replaces is the pages of an earlier catalog. The two share what is verified of the chain, and closing either closes both.
	Replaces *Pages
}

// Pages is an http.Handler that expects whole paths. It must be closed.
type Pages struct {
	// url has no slash at its end.
	url       *url.URL
	hosts     config.Hosts
	operators *expr.Expr
	provider  *signin.Client
	cookies   cookies
	queue     *approval.Queue
	journal   *operation.Journal
	chain     *chain.Chain
	verifier  *verifier
	templates *template.Template
	routes    http.Handler
	log       *slog.Logger

	noticeMarks func(context.Context) []string
}

// New does not touch the network, so a server starts while its issuer is down.
func New(o Options) (*Pages, error) {
	base, err := o.Section.ResolveBase()
	if err != nil {
		return nil, err
	}
	p := &Pages{
		url: base, hosts: o.Section.Hosts, operators: o.Section.Operators, cookies: newCookies(base, o.Secrets),
		queue: o.Queue, journal: o.Journal, chain: o.Chain, log: o.Logger, noticeMarks: o.NoticeMarks,
	}
	var providerErr, templatesErr error
	p.provider, providerErr = signin.New(signin.Options{
		Issuer: o.Issuer, Client: o.Section.Client, RedirectURL: base.String() + callbackPath, HTTPClient: o.IssuerClient,
		Claims: o.Claims, ClaimsOfAccessTokens: true, PublicSubjects: o.Section.PublicSubjects,
	})
	p.templates, templatesErr = p.parseTemplates()
	if err := errors.Join(providerErr, templatesErr); err != nil {
		return nil, err
	}
	if o.Replaces != nil {
		p.verifier = o.Replaces.verifier
	} else {
		p.verifier = newVerifier(o.Chain.Verify, o.ChainKeys, o.Logger)
	}
	p.routes = http.StripPrefix(base.Path, p.router())
	return p, nil
}

func (p *Pages) router() http.Handler {
	r := chi.NewRouter()
	r.Get("/", p.signedIn(p.showQueue))
	r.Get("/requests/{id}", p.signedIn(p.showRequest))
	r.Post("/requests/{id}", p.signedIn(p.decide))
	r.Get("/unknown", p.signedIn(forOperators(p.showUnknown)))
	r.Get("/operations/{id}", p.signedIn(forOperators(p.showOperation)))
	r.Post("/operations/{id}", p.signedIn(forOperators(p.operate)))
	r.Get("/pauses", p.signedIn(forOperators(p.showPauses)))
	r.Post("/pauses", p.signedIn(forOperators(p.changePauses)))
	r.Get("/audit", p.signedIn(forOperators(p.showTrail)))
	r.Get("/story", p.signedIn(forOperators(p.showStory)))

	r.Get("/sign-in", p.public(p.signInAfresh))
	r.Get(callbackPath, p.public(p.finishSignIn))
	r.Post(signOutPath, p.signedIn(p.signOut))
	r.Get("/signed-out", p.public(p.showSignedOut))
	r.Get("/static/{name}", p.public(serveStatic))
	r.NotFound(p.public(func(*visit) error { return noSuchPage().then("See your queue", p.link("/")) }))
	return r
}

// ServeHTTP implements http.Handler.
func (p *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	harden(w.Header())
	if refusal := p.screen(r); refusal != nil {
		health.Or(p.public(refusal))(w, r)
		return
	}
	p.routes.ServeHTTP(w, r)
}

// Close stops a verification of the chain that is under way.
func (p *Pages) Close() { p.verifier.close() }

// link returns where a browser finds a route.
func (p *Pages) link(route string) string { return p.url.EscapedPath() + route }

// redirect names the pages' own origin, so no route can lead off it.
func (p *Pages) redirect(v *visit, route string) error {
	http.Redirect(v.w, v.r, p.url.String()+route, http.StatusSeeOther)
	return nil
}
