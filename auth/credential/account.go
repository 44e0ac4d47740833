package credential

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	cachedAccounts = 16384
	// loginPatience is how long a call that has a cached token waits to hear whether it still stands.
	loginPatience = 2 * time.Second
)

// Account is each caller's own account at a backend.
type Account struct {
	// Name is the account's at the login.
	Name string
	Via  *Accounts
}

// AccountsOptions needs Login and Secret.
type AccountsOptions struct {
	// Login is the URL of postern-login, as its tokens give it.
	Login string
	// Internal, if set, is the URL that is asked in its place. It alone may be plain http on any host.
	Internal string
	// Secret is this server's accounts_secret.
	Secret Source
	// Trust is how long a token is used before the login is asked again, and so how
	// long a disconnection can go unnoticed. While the login is down, tokens serve on.
	Trust time.Duration
	// HTTPClient defaults to http.DefaultClient.
	HTTPClient *http.Client
}

// Accounts gets people's tokens from postern-login, for one server. It is safe for concurrent use.
type Accounts struct {
	opts   AccountsOptions
	client *http.Client
	tokens *tokenCache
}

// Next returns Accounts that share the tokens of a, which may be nil. It does not touch the network.
func (a *Accounts) Next(opts AccountsOptions) (*Accounts, error) {
	if _, err := opts.Secret.line("accounts_secret", notHeaderText); err != nil {
		return nil, err
	}
	next := &Accounts{opts: opts, client: oidc.NewClient(opts.HTTPClient), tokens: newTokenCache(cachedAccounts)}
	if opts.Internal != "" {
		next.client = new(*cmp.Or(opts.HTTPClient, http.DefaultClient))
	}
	next.client.CheckRedirect = safehttp.NoRedirects
	if a != nil {
		next.tokens = a.tokens
	}
	return next, nil
}

// Check returns the *tool.Error that a request for the caller would end in for lack of a token.
func (a Account) Check(ctx context.Context, caller tool.Caller) error {
	return errorOf(a.obtain(ctx, caller))
}

func (a Account) check() error { return nil }

func (a Account) obtain(ctx context.Context, caller tool.Caller) (material, error) {
	switch {
	case a.Via == nil:
		return material{}, unusable(errors.New("an account needs postern-login, and a person who has signed in there"))
	case caller.Issuer != a.Via.opts.Login:
		return material{}, tool.Errorf(tool.Forbidden, "This tool acts under a person's own account, and this caller did not sign in where accounts are kept. Tell the user.").
			Because(errors.New("the caller's token is not from login.url"))
	}
	// The login knows people by sub. The catalog may make a subject of other claims, which two people can share.
	var claims struct {
		Sub string `json:"sub"`
	}
	_ = json.Unmarshal(caller.Claims, &claims, value.Lenient) // A caller with no claims has only a subject.
	sub := cmp.Or(claims.Sub, caller.Subject)
	slot := a.Via.tokens.slot(sha256.Sum256([]byte(a.Name + " " + caller.Issuer + " " + sub)))
	fetch := func(ctx context.Context) (*cachedToken, error) { return a.fetch(ctx, sub, slot.refused.Swap(nil)) }
	token, err := slot.get(ctx, fetch, loginPatience)
	if err != nil {
		return material{}, err
	}
	p := bearerMaterial(token.Reveal())
	p.connection = token.connection
	p.drop = func() { slot.drop(token) }
	p.again = func(ctx context.Context) error {
		_, err := slot.get(ctx, fetch, loginPatience)
		return err
	}
	return p, nil
}

// fetch returns a token or a *tool.Error.
func (a Account) fetch(ctx context.Context, sub string, refused *cachedToken) (*cachedToken, error) {
	form := url.Values{"account": {a.Name}, "subject": {sub}}
	if refused != nil {
		form.Set("refused", oidc.TokenDigest(refused.Reveal()))
	}
	asked := time.Now()
	answer, err := a.Via.ask(ctx, form)
	if err != nil {
		return nil, err
	}
	if answer.Token == "" {
		e := tool.Errorf(tool.ConnectionRequired, "This tool acts under the user's own %s account, which is not connected. Show them the url in details, or call again to get it. Once they have connected, send the same call again.", a.Name)
		if a.Via.opts.Login == oidc.DevIssuer { // The server may be that of `postern stdio`, which has no pages.
			e.Message += " The link opens only while `postern dev` serves this catalog."
		}
		e.Details = value.JSON(value.Texts("url", answer.ConnectURL, "account", a.Name))
		return nil, e
	}
	token := newCachedToken(&oauth2.Token{AccessToken: answer.Token, Expiry: asked.Add(time.Duration(answer.ExpiresIn * float64(time.Second)))}, asked, time.Time{})
	token.connection = sub + " " + answer.Connection
	if until := asked.Add(a.Via.opts.Trust); until.Before(token.renewAt) {
		token.renewAt = until
	}
	return token, nil
}

func (a *Accounts) ask(ctx context.Context, form url.Values) (answer oidc.AccountToken, _ error) {
	secret, err := a.opts.Secret.line("accounts_secret", notHeaderText)
	if err != nil {
		return answer, unusable(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(cmp.Or(a.opts.Internal, a.opts.Login), "/")+oidc.AccountTokenPath, strings.NewReader(form.Encode()))
	if err != nil {
		return answer, unusable(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/x-www-form-urlencoded"}}
	reply, err := oidc.Send(a.client, request)
	if err == nil && reply.Status == http.StatusOK && json.Unmarshal(reply.Body, &answer) == nil && answer.Token+answer.ConnectURL != "" {
		return answer, nil
	}
	if err == nil {
		var problem oidc.Problem
		_ = json.Unmarshal(reply.Body, &problem) // A proxy's page has only its status to tell.
		err = fmt.Errorf("postern-login answered %d: %.200q", reply.Status, problem.Description)
		if !(refusal{status: reply.Status}).isTemporary() {
			return answer, unusable(err)
		}
	}
	return answer, tool.Errorf(tool.Unavailable, "The service that keeps the user's account is not answering, so the backend was not asked. Try again shortly.").Because(err)
}

func isUnconnected(err error) bool {
	e, ok := errors.AsType[*tool.Error](err)
	return ok && e.Code == tool.ConnectionRequired
}
