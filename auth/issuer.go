package auth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// Issuer is an authorization server whose tokens are accepted. Only URL is
// needed for one that follows RFC 9068.
type Issuer struct {
	// URL is the issuer's identifier, exactly as its tokens give it in iss.
	URL string
	// Audience is what a token for this server names. The default is the
	// server's public URL.
	Audience string
	Claims   ClaimPaths
	// Require gives, by path, a value that a claim must be or must list.
	Require map[string]string
	// ScopePrefix is what the issuer puts before the name of a scope. Clients
	// are told to ask with it, and it is taken off the scopes of a token.
	ScopePrefix string
	// RequestScopes, if set, are what a client without a token is told to ask
	// for, in place of the server's scopes.
	RequestScopes []string
	// Consented says that a token's scopes are those that a person agreed to.
	// Grants then narrow them, and never add to them. Such an issuer must offer
	// every scope to a client that names none, as is done where they are too many.
	Consented bool
	// Introspection, if set, checks the tokens that the issuer's keys cannot.
	Introspection *Introspection
}

// ClaimPaths says where a provider keeps each fact. An empty field means the
// usual place.
//
// A path is a claim's name, with dots to lead into objects: realm_access.roles.
// A name that has dots itself needs no quoting: https://acme.com/groups.
type ClaimPaths struct {
	// Subject is the claims that together identify a caller: sub by default.
	// Several are percent-encoded, and joined with slashes.
	Subject []string
	// Email is email by default. An address that the token calls unverified is left out.
	Email string
	// Groups is groups by default.
	Groups string
	// Client is by default the first of client_id, azp, cid and appid.
	Client string
	// Scopes are all added up. The default is scope, or else scp.
	Scopes []string
	// Audience is aud by default.
	Audience string
	// GroupsUnused says that nothing depends on groups. A token whose groups are no
	// list of names is then taken as in no group, where it would else be refused.
	GroupsUnused bool
}

// issuer is an Issuer as one server uses it.
type issuer struct {
	Issuer
	// namesResource is whether the audience is the server's URL, which no ID token has.
	namesResource bool
	// stepsUp is whether a client can gain a scope by asking the issuer for it.
	stepsUp      bool
	keys         *oidc.KeySet
	introspector *introspector // nil without Introspection
}

func newIssuer(given Issuer, opts Options) (*issuer, error) {
	_, err := oidc.ParseIdentifier(given.URL)
	if err == nil {
		err = oidc.CheckEndpoint(given.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("an issuer's URL: %w", err)
	}
	client := oidc.NewClient(opts.HTTPClient)
	i := &issuer{Issuer: given, keys: oidc.NewKeySet(given.URL, client, opts.Logger)}
	if i.Audience == "" {
		i.Audience = opts.Resource
	}
	i.namesResource = i.Audience == opts.Resource && i.Claims.Audience == ""
	asked := len(i.Claims.Scopes) == 0 || slices.ContainsFunc(i.Claims.Scopes, oidc.IsScopeClaim)
	i.stepsUp = asked && (opts.Grants == nil || i.Consented)
	err = checkScopes(i.scopesToAsk(opts.Scopes))
	if err == nil && given.Introspection != nil {
		i.introspector, err = newIntrospector(*given.Introspection, given.URL, client)
	}
	if err != nil {
		return nil, fmt.Errorf("the issuer %s: %w", given.URL, err)
	}
	return i, nil
}

// scopesToAsk is what a client must ask the issuer for, to hold these scopes.
func (i *issuer) scopesToAsk(scopes []string) []string {
	ask := slices.Clone(i.RequestScopes)
	if unnamed := i.Consented && tooManyToName(scopes); i.stepsUp && !unnamed {
		for _, scope := range scopes {
			ask = append(ask, i.ScopePrefix+scope)
		}
	}
	return sortedSet(ask)
}

// tooManyToName keeps a challenge within the 4 KiB that nginx allows a reply's headers.
func tooManyToName(scopes []string) bool { return len(strings.Join(scopes, " ")) > 3<<10 }

// admit returns the caller, if the claims are of an access token for this
// server. declared is whether the token has said so outside its claims.
func (i *issuer) admit(c *claims, declared bool) (tool.Caller, error) {
	if err := errors.Join(i.checkAudience(c.all), i.checkKind(c.all, declared), i.checkRequired(c.all)); err != nil {
		return tool.Caller{}, err
	}
	caller, err := oidc.ClaimPaths(i.Claims).CallerOf(c.all, c.payload)
	if err != nil {
		return tool.Caller{}, err
	}
	caller.Issuer = i.URL
	for n, scope := range caller.Scopes {
		caller.Scopes[n] = strings.TrimPrefix(scope, i.ScopePrefix)
	}
	return caller, nil
}

func (i *issuer) checkAudience(all oidc.Claims) error {
	path, where := "aud", ""
	if i.Claims.Audience != "" {
		path, where = i.Claims.Audience, " in "+i.Claims.Audience
	}
	got, err := all.List(path)
	// Clients add a slash to the URL that they were given, or drop one, before they ask for a token.
	bare := strings.TrimSuffix(i.Audience, "/")
	respelled := i.namesResource && (slices.Contains(got, bare) || slices.Contains(got, bare+"/"))
	if err == nil && !respelled && !slices.Contains(got, i.Audience) {
		return fmt.Errorf("expected audience %q%s got %q", i.Audience, where, got)
	}
	return err
}

func (i *issuer) checkRequired(all oidc.Claims) error {
	for _, path := range slices.Sorted(maps.Keys(i.Require)) {
		got, err := all.Values(path)
		if err != nil {
			return err
		}
		if !slices.Contains(got, i.Require[path]) {
			return fmt.Errorf("expected %q in the claim %s, got %q", i.Require[path], path, got)
		}
	}
	return nil
}
