package config

import (
	"errors"
	"slices"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/oidc"
)

// Side is one of the two servers.
type Side int

// The sides, which index a BySide.
const (
	ReadSide Side = iota
	WriteSide
)

func (s Side) String() string { return [...]string{"read", "write"}[s] }

// BySide is a value for each server. It is written once for both, or as {read: …, write: …}.
type BySide[T any] [2]T

// Issuer is a provider whose tokens are accepted. All but URL may be zero.
type Issuer struct {
	URL      setting.Setting
	Audience BySide[setting.Setting]
	Claims   auth.ClaimPaths
	// Require holds a value for each claim's path.
	Require       BySide[map[string]string]
	ScopePrefix   BySide[string]
	RequestScopes BySide[[]string]
	Introspection *Introspection
	// Consented is set for postern-login, whose tokens `grants` may only narrow.
	Consented bool
}

// Introspection is how an issuer is asked about its opaque tokens.
type Introspection struct {
	ID, Secret BySide[setting.Setting]
	URL        setting.Setting
	Prefix     string
}

func loadIssuers(n *yamldoc.Node) []Issuer {
	var issuers []Issuer
	for _, item := range n.Items() {
		item = item.Only("url", "audience", "claims", "require", "scope_prefix", "request_scopes", "introspection")
		issuer := loadIssuer(item)
		for _, earlier := range issuers {
			if issuer.URL.SameSource(earlier.URL) {
				item.Get("url").Errorf("this issuer is listed twice; remove one")
			}
			if a, b := issuer.Introspection, earlier.Introspection; a != nil && b != nil && oidc.PrefixesOverlap(a.Prefix, b.Prefix) {
				item.Get("introspection").Errorf("this issuer's opaque tokens cannot be told from an earlier one's, so one would be sent the other's; give each a `prefix` that its tokens alone begin with")
			}
		}
		issuers = append(issuers, issuer)
	}
	if n != nil && n.IsEmpty() && !n.IsMapping() {
		n.Errorf("no issuer is listed; add one, as {url: https://login.example.com}")
	}
	return issuers
}

func loadIssuer(n *yamldoc.Node) Issuer {
	issuer := Issuer{
		URL:           CheckedSetting(n.Need("url", "give the provider's issuer URL"), setting.Setting.ResolveSecureURL),
		Audience:      loadBySide(n.Get("audience"), LoadSetting),
		Claims:        loadClaimPaths(n.Get("claims")),
		Require:       BySide[map[string]string]{{}, {}},
		ScopePrefix:   loadBySide(n.Get("scope_prefix"), LoadScope),
		RequestScopes: loadBySide(n.Get("request_scopes"), LoadScopes),
		Introspection: loadIntrospection(n.Get("introspection")),
	}
	for _, claim := range n.Get("require").Entries() {
		for side, value := range loadBySide(claim.Value, (*yamldoc.Node).Text) {
			if value != "" {
				issuer.Require[side][claim.Name] = value
			}
		}
	}
	return issuer
}

func loadBySide[T any](n *yamldoc.Node, load func(*yamldoc.Node) T) BySide[T] {
	namesSource := func(e yamldoc.Entry) bool { return e.Name == "env" || e.Name == "file" }
	if !n.IsMapping() || n.IsEmpty() || slices.ContainsFunc(n.Entries(), namesSource) {
		both := load(n)
		return BySide[T]{both, both}
	}
	n = n.Only("read", "write")
	return BySide[T]{load(n.Get("read")), load(n.Get("write"))}
}

func loadClaimPaths(n *yamldoc.Node) auth.ClaimPaths {
	n = n.Only("subject", "email", "groups", "client", "scopes", "audience")
	return auth.ClaimPaths{
		Subject: loadPaths(n.Get("subject")), Scopes: loadPaths(n.Get("scopes")),
		Email: n.Get("email").Text(), Groups: n.Get("groups").Text(), Client: n.Get("client").Text(), Audience: n.Get("audience").Text(),
	}
}

// loadPaths reads one claim's path, or a list of them.
func loadPaths(n *yamldoc.Node) []string {
	switch {
	case n == nil:
		return nil
	case !n.IsList():
		return []string{n.Text()}
	case n.IsEmpty():
		n.Errorf("no claim is listed; name one, or remove the key")
	}
	return n.Texts()
}

func loadIntrospection(n *yamldoc.Node) *Introspection {
	if n == nil {
		return nil
	}
	n = n.Only("id", "secret", "url", "prefix")
	return &Introspection{
		ID:     loadForBoth(n.Need("id", "give the id of a client that may introspect tokens")),
		Secret: loadForBoth(n.Need("secret", "give that client's secret, as {env: NAME}")),
		URL:    CheckedSetting(n.Get("url"), setting.Setting.ResolveSecureURL),
		Prefix: n.Get("prefix").Text(),
	}
}

// loadForBoth reads a setting that neither server can do without.
func loadForBoth(n *yamldoc.Node) BySide[setting.Setting] {
	both := loadBySide(n, LoadSetting)
	if both[ReadSide].IsSet() != both[WriteSide].IsSet() {
		n.Errorf("both servers need this; give `read` and `write`, or one value for the two")
	}
	return both
}

// Resolve returns the issuer as one server uses it. It reads no secret of the other.
func (i Issuer) Resolve(side Side) (auth.Issuer, error) {
	url, urlErr := i.URL.Resolve()
	audience, audienceErr := i.Audience[side].Resolve()
	introspection, introspectionErr := i.Introspection.resolve(side)
	return auth.Issuer{
		URL: url, Audience: audience, Claims: i.Claims, Require: i.Require[side], ScopePrefix: i.ScopePrefix[side],
		RequestScopes: i.RequestScopes[side], Consented: i.Consented, Introspection: introspection,
	}, errors.Join(urlErr, audienceErr, introspectionErr)
}

func (i *Introspection) resolve(side Side) (*auth.Introspection, error) {
	if i == nil {
		return nil, nil
	}
	id, idErr := i.ID[side].Resolve()
	secret, secretErr := i.Secret[side].Resolve()
	url, urlErr := i.URL.Resolve()
	resolved := &auth.Introspection{ID: id, URL: url, Prefix: i.Prefix}
	if secret != "" {
		resolved.Secret = i.Secret[side].Resolve
	}
	return resolved, errors.Join(idErr, secretErr, urlErr)
}
