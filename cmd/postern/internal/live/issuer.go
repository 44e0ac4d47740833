package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc"
)

// issuer is one whose tokens the servers take. It is postern-login if Consented is set.
type issuer struct {
	notes
	config.Issuer
	url string
	// first is whether clients sign in here. The others' tokens come by other ways.
	first   bool
	catalog *catalog.Catalog
	servers []*server
}

const publishKeys = "have it publish RSA keys of 2048 bits or more, or elliptic-curve keys, at its jwks_uri"

var silent = slog.New(slog.DiscardHandler)

func (i issuer) check(ctx context.Context) {
	if err := i.catalog.CheckAudiences(i.Issuer); err != nil {
		i.add(Error, "shared-audience", "both servers have one audience at this issuer, so neither starts", "give each its own, or tell them apart with `require`")
	}
	m, address, err := discover(ctx, oidc.PlacesOf(i.url).ForClients()...)
	switch {
	case err == nil:
		if !i.checkName(m, address, i.url) {
			return
		}
		i.checkKeys(ctx)
		if i.first {
			i.checkSignIn(m, address)
			i.checkSubjects(m)
		}
	case i.Consented && isDown(err):
		i.add(Unchecked, "login-down", fmt.Sprintf("postern-login was not checked, as %v", err), "start postern-login, and check again")
	case i.Consented:
		i.add(Error, "issuer-metadata", fmt.Sprintf("a client cannot find postern-login, as %v", err), routeLogin(i.url))
	case !i.first && i.Introspection != nil && i.Introspection.URL.IsSet():
		// Nobody needs its metadata.
	default:
		i.add(Error, "issuer-metadata", fmt.Sprintf("the issuer cannot be found, as %v", err), "give the URL that its tokens have in `iss`, without /.well-known/…, and see that it is running")
		return
	}
	if i.Introspection != nil {
		for _, s := range i.servers {
			i.checkIntrospection(ctx, s)
		}
	}
}

// checkSubjects finds out whether the pages can tell an approver from a requester by their subjects.
func (i issuer) checkSubjects(m oidc.Metadata) {
	write := i.catalog.Write
	if write == nil || write.Approvals == nil || i.catalog.Login != nil {
		return
	}
	if oidc.NamesSub(i.Claims.Subject) && m.MayBePairwise(write.Approvals.PublicSubjects) {
		i.report.at(write.Approvals.URL).add(Warning, "pairwise-subjects",
			i.url+" may give one person another subject at each client, so nobody can decide a request unless both logins have a verified email",
			"put email and email_verified in its access tokens; or, if none of its clients gets pairwise subjects, set `public_subjects: true` here")
	}
}

func routeLogin(url string) string {
	return fmt.Sprintf("route %s, and all under %s, to postern-login", oidc.PlacesOf(url).OAuth, url)
}

func (i issuer) checkKeys(ctx context.Context) {
	switch err := tryKeys(ctx, i.url); {
	case err == nil:
		i.pass("%s publishes its metadata and its keys", i.url)
	case i.Introspection != nil:
		i.add(Warning, "issuer-keys", fmt.Sprintf("only opaque tokens of %s can be checked: %v", i.url, err), "if it issues JWTs too, "+publishKeys)
	default:
		i.add(Error, "issuer-keys", fmt.Sprintf("no token of %s can be verified: %v", i.url, err), publishKeys)
	}
}

// checkIntrospection asks about a token that does not exist, as the server would.
func (i issuer) checkIntrospection(ctx context.Context, s *server) {
	const what = "introspection"
	declared := i.Introspection
	if i.report.resolve(declared.ID[s.side], what) == "" || i.report.resolve(declared.Secret[s.side], what) == "" {
		return
	}
	if declared.URL.IsSet() && i.report.resolveURL(declared.URL, what) == "" {
		return
	}
	at := i.report.at(declared.ID[s.side])
	var guard *auth.Guard
	resolved, err := config.Issuer{URL: i.URL, Introspection: declared}.Resolve(s.side)
	if err == nil {
		guard, err = auth.New(auth.Options{Resource: s.url, Issuers: []auth.Issuer{resolved}, Logger: silent})
	}
	if err != nil {
		at.add(Error, what, fmt.Sprintf("%s cannot start: %v", s, err), "give `introspection` an `id` and a `secret` for this server")
		return
	}
	if _, err := guard.Identify(ctx, declared.Prefix+rand.Text()); errors.Is(err, auth.ErrUnavailable) {
		at.add(Error, what, fmt.Sprintf("%s would answer 503 to each opaque token: %v", s, err), "correct the `id`, `secret` or `url` of `introspection`")
		return
	}
	at.pass("%s lets %s introspect tokens", i.url, s)
}
