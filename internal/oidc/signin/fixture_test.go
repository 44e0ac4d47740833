package signin_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
	"github.com/postern-mcp/postern/tool"
)

type claims = signintest.Claims

func literal(text string) setting.Setting {
	return setting.Literal(text, setting.Origin{Place: "here"})
}

func newClient(t *testing.T, p *signintest.Provider, edit func(*signin.Options)) *signin.Client {
	t.Helper()
	options := signin.Options{
		Issuer: literal(p.URL), Client: config.OIDCClient{ID: literal(signintest.ClientID), Secret: literal(signintest.ClientSecret)},
		RedirectURL: "https://mcp.example.com/login/callback", VerifiedEmailOnly: true,
	}
	if edit != nil {
		edit(&options)
	}
	c, err := signin.New(options)
	must(t, err)
	return c
}

func signIn(t *testing.T, p *signintest.Provider, c *signin.Client) (tool.Caller, []byte, error) {
	t.Helper()
	attempt := signin.NewAttempt()
	address, err := c.Begin(t.Context(), "state", attempt, signin.Wishes{Offline: true})
	must(t, err)
	return c.Finish(t.Context(), p.Visit(t, address).Query(), attempt)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
