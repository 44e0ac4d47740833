// Package auth tells a server who is calling. It is an OAuth 2.1 resource
// server: it checks bearer tokens against their issuer's keys or by
// introspection, publishes RFC 9728 metadata, and answers with the challenges
// that lead a client to a token that will do.
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

// ErrUnavailable means that a token could not be checked, and may well be good.
var ErrUnavailable = oidc.ErrUnavailable

// Options configures a Guard.
type Options struct {
	// Resource is the server's public URL, and by default the audience that a
	// token must name.
	Resource string
	// Issuers are offered to clients in this order, and most take the first.
	Issuers []Issuer
	// Scopes are enough to reach every tool of the server.
	Scopes []string
	// Grants, if set, is the only source of a caller's scopes. It is asked on
	// each request, and sees the token's own scopes in its argument. Clients
	// are then told of no scope, since asking the issuer for one cannot help.
	// An issuer that is Consented is the exception.
	Grants func(tool.Caller) []string
	// HTTPClient reaches the issuers. The default is http.DefaultClient.
	HTTPClient *http.Client
	// Logger is told why each token was refused. The default is slog.Default().
	Logger *slog.Logger
}

// Guard authenticates the requests of one server. It is safe for concurrent
// use, and needs no closing.
type Guard struct {
	resource *url.URL
	metadata metadata
	issuers  issuers
	scopes   []string
	grants   func(tool.Caller) []string
	tokens   *tokenCache
	logger   *slog.Logger
}

// New returns a Guard. It does not touch the network: keys are fetched when a
// token needs them, so a server can start while its issuer is down.
func New(opts Options) (*Guard, error) {
	resource, err := oidc.ParseIdentifier(opts.Resource)
	if err != nil {
		return nil, fmt.Errorf("the server's public URL: %w", err)
	}
	if err := checkScopes(opts.Scopes); err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	all, err := newIssuers(opts)
	if err != nil {
		return nil, err
	}
	telemetry.MayRefuse(noToken, invalidToken, issuerUnavailable)
	about := newMetadata(opts, all)
	if tooManyToName(about.Scopes) {
		opts.Logger.Warn("the 401 names more scopes than some proxies and clients take in a header; "+
			"give related tools one `scope`, or set the issuer's `request_scopes`", "scopes", len(about.Scopes))
	}
	return &Guard{
		resource: resource, metadata: about, issuers: all, scopes: sortedSet(opts.Scopes),
		grants: opts.Grants, tokens: newTokenCache(all), logger: opts.Logger,
	}, nil
}

// The reasons that refusals are counted under.
const (
	noToken           = "no_token"
	invalidToken      = "invalid_token"
	issuerUnavailable = "issuer_unavailable"
)

// Authenticate returns the caller that the request's bearer token names. If
// there is none, it answers the request with 401, or with 503 when the
// issuer cannot be asked, and returns false.
//
// The caller's slices are shared between requests and must not be modified.
func (g *Guard) Authenticate(w http.ResponseWriter, r *http.Request) (tool.Caller, bool) {
	caller, err := g.identifyBearer(r)
	switch {
	case err == nil:
		return caller, true
	case errors.Is(err, errNoToken):
		g.logger.DebugContext(r.Context(), "request without a token")
		telemetry.Refused(r.Context(), noToken)
		g.demandToken(w)
	case errors.Is(err, ErrUnavailable):
		g.logger.ErrorContext(r.Context(), "token not checked", "reason", reason(err))
		telemetry.Refused(r.Context(), issuerUnavailable)
		askToRetry(w)
	default:
		g.logger.WarnContext(r.Context(), "token refused", "reason", reason(err))
		telemetry.Refused(r.Context(), invalidToken)
		g.refuseToken(w)
	}
	return tool.Caller{}, false
}

func (g *Guard) identifyBearer(r *http.Request) (tool.Caller, error) {
	raw, err := bearerToken(r.Header)
	if err != nil {
		return tool.Caller{}, err
	}
	return g.Identify(r.Context(), raw)
}

// Identify returns the caller that an access token names, with the scopes that
// it holds here. The error says why not, in words for an operator. It wraps
// ErrUnavailable if the token could not be checked.
func (g *Guard) Identify(ctx context.Context, token string) (tool.Caller, error) {
	switch {
	case token == "":
		return tool.Caller{}, errNoToken
	case len(token) > oidc.MaxTokenBytes:
		return tool.Caller{}, fmt.Errorf("the token has %d bytes, and the limit is %d", len(token), oidc.MaxTokenBytes)
	}
	verified, err := g.tokens.verify(ctx, token)
	if err != nil {
		return tool.Caller{}, err
	}
	caller := verified.caller
	caller.Token = tool.NewToken(token, verified.expiry)
	if g.grants != nil {
		granted := g.grants(caller)
		if verified.issuer.Consented {
			granted, _ = oidc.SplitScopes(caller.Scopes, granted)
		}
		caller.Scopes = granted
	}
	return caller, nil
}

var errNoToken = errors.New("no bearer token")

// bearerToken reads the Authorization header alone, as MCP forbids a token in
// the URL.
func bearerToken(header http.Header) (string, error) {
	if len(header.Values("Authorization")) > 1 {
		return "", errors.New("the request has several Authorization headers")
	}
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", errNoToken
	}
	return token, nil
}

// reason bounds an error's text for the log, since it may quote parts of a
// token that nobody signed.
func reason(err error) string {
	return fmt.Sprintf("%.1000s", err)
}

// checkScopes follows RFC 6749, section 3.3.
func checkScopes(scopes []string) error {
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	for _, scope := range scopes {
		if scope == "" || strings.ContainsFunc(scope, forbidden) {
			return fmt.Errorf("%q is not an OAuth scope; use printable ASCII without spaces, quotes or backslashes", scope)
		}
	}
	return nil
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
