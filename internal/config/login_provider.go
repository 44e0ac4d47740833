package config

import (
	"slices"
	"time"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/oidc"
)

// LoginProvider is the `login.provider` section: where people sign in.
type LoginProvider struct {
	URL    setting.Setting
	Client OIDCClient
	// Parameters are added to the authorization request.
	Parameters map[string]string
	Claims     auth.ClaimPaths
	// Further is `claims.others`.
	Further oidc.FurtherClaims
	// RememberFor is how long a sign-in lasts if the provider gives no refresh token. Zero is one access token.
	RememberFor time.Duration
	// OneRefreshToken says that each sign-in there ends the person's refresh token from the one before.
	OneRefreshToken bool
}

// OIDCClient is a client that is registered at an issuer.
type OIDCClient struct {
	// A public client has no Secret.
	ID, Secret setting.Setting
	// Scopes are asked for at sign-in, beside openid, email and profile.
	Scopes []string
}

// reservedParameters are those on which the flow's safety rests.
var reservedParameters = []string{
	"client_id", "client_secret", "redirect_uri", "response_type", "response_mode", "state", "nonce",
	"code_challenge", "code_challenge_method", "request", "request_uri",
}

func loadLoginProvider(n *yamldoc.Node) LoginProvider {
	n = n.Only("url", "client", "parameters", "claims", "remember_for", "one_refresh_token")
	p := LoginProvider{
		URL:             CheckedSetting(n.Need("url", "give the provider's issuer URL"), setting.Setting.ResolveSecureURL),
		Client:          loadOIDCClient(n.Need("client", "give the `id` and `secret` of postern-login's client at the provider")),
		Parameters:      loadParameters(n.Get("parameters"), "client.scopes"),
		OneRefreshToken: n.Get("one_refresh_token").Bool(false),
		RememberFor:     n.Get("remember_for").Duration(0, 0, 7*24*time.Hour),
	}
	p.Claims, p.Further = loadProviderClaims(n.Get("claims"))
	if resource := n.Get("parameters").Entry("resource").Key; resource != nil {
		resource.Errorf("postern-login issues the servers' tokens itself, so it names no `resource` to the provider; remove it")
	}
	return p
}

// loadParameters reads those of an authorization request. scopes is the key that lists its scopes.
func loadParameters(n *yamldoc.Node, scopes string) map[string]string {
	parameters := map[string]string{}
	for _, parameter := range n.Entries() {
		switch name := parameter.Name; {
		case name == "scope":
			parameter.Key.Errorf("`scope` is not set here; list the scopes under `%s`", scopes)
		case slices.Contains(reservedParameters, name):
			parameter.Key.Errorf("postern-login decides `%s` itself; remove it", name)
		default:
			parameters[name] = parameter.Value.Text()
		}
	}
	return parameters
}

func loadProviderClaims(n *yamldoc.Node) (auth.ClaimPaths, oidc.FurtherClaims) {
	n = n.Only("subject", "email", "groups", "others")
	further := oidc.FurtherClaims{}
	for _, claim := range n.Get("others").Entries() {
		if oidc.IsReservedClaim(claim.Name) {
			claim.Key.Errorf("postern-login decides a token's `%s` itself; remove it, or pass the claim on under another name, such as `provider_%[1]s`", claim.Name)
		}
		further[claim.Name] = claim.Value.Text()
	}
	return loadClaimPaths(n.Without(func(e yamldoc.Entry) bool { return e.Name == "others" })), further
}

func loadOIDCClient(n *yamldoc.Node) OIDCClient {
	n = n.Only("id", "secret", "scopes")
	return OIDCClient{ID: LoadSetting(n.Need("id", "give the OIDC client's id")), Secret: LoadSetting(n.Get("secret")), Scopes: LoadScopes(n.Get("scopes"))}
}
