package credential

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/tool"
)

// OAuthClient is Postern's own client at the issuer of a backend's tokens.
type OAuthClient struct {
	// TokenURL must be https, unless it is on loopback.
	TokenURL, ID, Secret Source
	Scopes               []string
	// Audience and Resource name the backend to the issuer, where it asks for that.
	Audience, Resource string
}

const (
	exchangeGrant   = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	// cachedCallers bounds the exchanged tokens that one credential keeps.
	cachedCallers = 4096
)

// grant is the scheme that gets its tokens from an issuer.
type grant struct {
	key      string // in the catalog
	exchange bool
	settings OAuthClient
	endpoint *tokenEndpoint
	tokens   *tokenCache
}

func newClientCredentials(opts OAuthClient, files *tlsFiles) *grant {
	return &grant{key: "client_credentials", settings: opts, endpoint: newTokenEndpoint(files), tokens: newTokenCache(1)}
}

func newTokenExchange(opts OAuthClient, files *tlsFiles) *grant {
	return &grant{
		key: "token_exchange", exchange: true, settings: opts,
		endpoint: newTokenEndpoint(files), tokens: newTokenCache(cachedCallers),
	}
}

func (g *grant) check() error {
	_, err := g.request()
	return err
}

func (g *grant) obtain(ctx context.Context, caller tool.Caller) (material, error) {
	request, err := g.request()
	if err != nil {
		return material{}, unusable(err)
	}
	if g.exchange {
		if request.subject = caller.Token; caller.Token.Reveal() == "" {
			return material{}, tool.Errorf(tool.Forbidden, "This tool acts as the signed-in user, and this call has no sign-in. Tell the user.").
				Because(errors.New("token_exchange needs the caller's token"))
		}
	}
	slot := g.tokens.slot(request.digest())
	token, err := slot.get(ctx, func(ctx context.Context) (*cachedToken, error) { return g.endpoint.fetch(ctx, request) }, 0)
	if err != nil {
		return material{}, err
	}
	p := bearerMaterial(token.Reveal())
	p.secrets = append(p.secrets, request.secret)
	p.drop = func() { slot.drop(token) }
	return p, nil
}

// request reads the settings as they are now.
func (g *grant) request() (tokenRequest, error) {
	address, urlErr := g.settings.TokenURL.read(g.key + ".token_url")
	id, idErr := g.settings.ID.line(g.key+".id", notHeaderText)
	secret, secretErr := g.settings.Secret.line(g.key+".secret", notHeaderText)
	if urlErr == nil {
		urlErr = checkTokenURL(g.key+".token_url", address)
	}
	return tokenRequest{
		url: address, id: id, secret: secret,
		scopes: g.settings.Scopes, audience: g.settings.Audience, resource: g.settings.Resource,
	}, errors.Join(urlErr, idErr, secretErr)
}

// checkTokenURL does not quote the URL, which may hold a password.
func checkTokenURL(key, address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return fmt.Errorf("%s is not a whole URL; write one such as https://login.example.com/token", key)
	case u.User != nil:
		return fmt.Errorf("%s holds a user or a password; give them as id and secret", key)
	case !safehttp.IsSecure(u):
		return fmt.Errorf("%s would carry the secret in the clear; use https, unless it is on loopback", key)
	default:
		return nil
	}
}
