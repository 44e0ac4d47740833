package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
)

const addLogin = "add a `login` section, so that postern-login signs people in at this provider"

// checkSignIn reads the issuer's metadata as a client that is about to sign in does.
func (i issuer) checkSignIn(m oidc.Metadata, address string) {
	if i.Consented && address != oidc.PlacesOf(i.url).OAuth {
		i.add(Warning, "issuer-metadata", "postern-login's metadata is not at the first place where clients look, and some look no further", routeLogin(i.url))
	}
	if !i.checkCodeFlow(m, "list first the issuer at which people sign in") {
		return
	}
	switch {
	case slices.Contains(m.ChallengeMethods, "S256"):
		i.pass("%s offers PKCE with S256", i.url)
	case m.ChallengeMethods == nil:
		i.add(Warning, "pkce", i.url+" does not announce PKCE, so a client that follows the MCP specification strictly will not sign in", addLogin)
	default:
		i.add(Error, "pkce", i.url+" does not offer PKCE with S256, so no MCP client will sign in", "turn it on at the provider, or "+addLogin)
	}
	i.checkRegistration(m)
	for _, s := range i.servers {
		i.checkScopes(m, s)
	}
}

func (i issuer) checkRegistration(m oidc.Metadata) {
	const why = " neither registers clients nor takes client ID metadata documents, so only a client that you register there by hand can sign in"
	switch {
	case m.RegistrationURL != "" && m.TakesDocuments:
		i.pass("%s offers registration, and takes client ID metadata documents", i.url)
	case m.RegistrationURL != "":
		i.pass("%s offers registration, though it may not admit every client", i.url)
	case i.Consented:
		i.pass("%s registers no client, and knows those that `login` allows", i.url)
	case m.TakesDocuments:
		i.add(Warning, "registration", i.url+" does not register clients, so one without a client ID metadata document cannot sign in", addLogin)
	case len(i.RequestScopes[0])+len(i.RequestScopes[1]) > 0:
		// Whoever wrote request_scopes has set the provider up for known clients.
		i.add(Warning, "registration", i.url+why, addLogin)
	default:
		i.add(Error, "registration", i.url+why, addLogin)
	}
}

// checkScopes only warns, since an issuer need not list all that it knows.
func (i issuer) checkScopes(m oidc.Metadata, s *server) {
	asked := slices.Clone(i.RequestScopes[s.side])
	if slices.Contains(asked, "offline_access") {
		i.add(Warning, "scopes", fmt.Sprintf("%s tells clients to ask for offline_access, and many then add prompt=consent, which blocks people who may not consent for themselves", s),
			"remove it from `request_scopes`; a client that wants a refresh token asks for it itself")
	}
	if len(asked) == 0 && i.catalog.Auth.Grants == nil && len(i.Claims.Scopes) == 0 {
		for _, scope := range i.catalog.Scopes(s.side) {
			asked = append(asked, i.ScopePrefix[s.side]+scope)
		}
	}
	unknown := slices.DeleteFunc(asked, func(scope string) bool { return slices.Contains(m.Scopes, scope) })
	if m.Scopes == nil || len(unknown) == 0 {
		return
	}
	fix := "see that the provider has them, or say who holds them in `auth.grants`"
	if len(i.RequestScopes[s.side]) > 0 {
		fix = "see that the provider has them, or correct `request_scopes`"
	}
	i.add(Warning, "scopes", fmt.Sprintf("clients of %s ask for scopes that %s does not list, and may get invalid_scope: %s", s, i.url, strings.Join(unknown, " ")), fix)
}
