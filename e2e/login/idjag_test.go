package login

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/e2e/harness"
)

// idToken signs the person in to an application at the provider itself.
func (p person) idToken(provider *harness.Provider, id, secret string) string {
	p.t.Helper()
	config := oauth2.Config{
		ClientID: id, ClientSecret: secret, RedirectURL: callback(p.t), Scopes: []string{"openid"},
		Endpoint: oauth2.Endpoint{AuthURL: provider.URL + "/auth", TokenURL: provider.URL + "/token"},
	}
	p.SignIn(config.AuthCodeURL("state"), p.name)
	back, err := url.Parse(p.URL())
	harness.Must(p.t, err)
	tokens, err := config.Exchange(p.t.Context(), back.Query().Get("code"))
	harness.Must(p.t, err)
	token, _ := tokens.Extra("id_token").(string)
	return token
}

func TestTheOfficialClientSignsInByIDJAG(t *testing.T) {
	t.Parallel()
	provider := helpful(t)
	id, secret := provider.Register(t, callback(t))
	options := harness.Options{Provider: provider, Login: true, Settings: settings{
		"login.id_jag":  true,
		"login.clients": settings{id: settings{"secret": settings{"env": "AGENT_SECRET"}}},
		"login.allow":   `!("contractors" in caller.groups)`,
		"auth.grants":   []settings{{"if": `"payers" in caller.groups`, "scopes": []string{"shop:pay"}}},
	}}
	s := newSite(t, newFront(t), options)
	s.Login.Env = append(s.Login.Env, "AGENT_SECRET="+secret)
	s.start(t)
	signedIn := harness.EnterpriseOptions{
		URL: s.Write.URL, Issuer: s.Login.URL, Provider: provider.URL, ClientID: id, ClientSecret: secret,
		IDToken: newPerson(t, "payers-1").idToken(provider, id, secret),
	}

	paid := harness.StartEnterpriseApp(t, signedIn).Call(t, "shop_pay", `{}`).Succeeded(t)
	s.Database.Want(t, "SELECT * FROM effects", "pay|payers-1")
	wantScopes(t, paid.Tokens, "shop:pay")
	paid.Tokens.Want(t, "refresh_token", "")
	s.count(paid.Tokens).WantStatus(t, http.StatusUnauthorized)

	provider.SetGroups(t, "payers-1", "payers", "contractors")
	if got := harness.StartEnterpriseApp(t, signedIn).Call(t, "shop_pay", `{}`); !strings.Contains(got.Error, "may not sign in here") {
		t.Errorf("a contractor got the result %s and the error %q", got.Result, got.Error)
	}
	s.Database.Want(t, "SELECT count(*) FROM effects", "1")
}
