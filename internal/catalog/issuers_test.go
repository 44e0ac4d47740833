package catalog_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

func issuerWith(keys string) string {
	return "read: {url: 'https://mcp.test/read'}\nauth: {issuers: [{url: 'https://a.test', " + keys + "}]}"
}

func TestEachServerResolvesItsOwnSideOfAnIssuer(t *testing.T) {
	t.Setenv("READ_SECRET", "s")
	issuer := load(t, issuerWith(`audience: app, scope_prefix: {read: r/}, request_scopes: {read: [a], write: [b]},
		claims: {subject: [tid, oid], scopes: roles, audience: client_id}, require: {org: 7, scp: {read: a, write: b}},
		introspection: {id: me, secret: {read: {env: READ_SECRET}, write: {env: UNSET_WRITE_SECRET}}}`)).Auth.Issuers[0]
	got, err := issuer.Resolve(config.ReadSide)
	if err != nil {
		t.Fatal(err)
	}
	if secret, _ := got.Introspection.Secret(); got.Introspection.ID != "me" || secret != "s" {
		t.Errorf("got the client %q with the secret %q", got.Introspection.ID, secret)
	}
	want := auth.Issuer{
		URL: "https://a.test", Audience: "app", ScopePrefix: "r/", RequestScopes: []string{"a"}, Introspection: got.Introspection,
		Claims:  auth.ClaimPaths{Subject: []string{"tid", "oid"}, Scopes: []string{"roles"}, Audience: "client_id"},
		Require: map[string]string{"org": "7", "scp": "a"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, err := issuer.Resolve(config.WriteSide); err == nil || !strings.Contains(err.Error(), "UNSET_WRITE_SECRET") {
		t.Errorf("got %v, want the write server's variable named", err)
	}
}

func TestFaultyIssuers(t *testing.T) {
	const shared, client = "accept each other's tokens", "introspection: {id: a, secret: b}"
	for keys, want := range map[string]string{
		"audience: app": shared,
		"audience: {read: {env: A}, write: {env: A}}":                shared,
		"audience: {write: 'https://mcp.test/read'}":                 shared,
		"audience: app, require: {token_use: access}":                shared,
		"audience: app, require: {scp: {write: b}}":                  shared,
		"audience: app, require: {scp: {read: a, write: a}}":         shared,
		"audience: {raed: a}":                                        "read",
		"claims: {subject: []}":                                      "no claim is listed",
		"request_scopes: ['a b']":                                    "not one OAuth scope",
		"introspection: {id: a}":                                     "secret",
		"introspection: {id: a, secret: {read: b}}":                  "write",
		"introspection: {id: a, secret: b, url: 'http://a.test/in'}": "https",
		"claims: {}}, {url: 'https://a.test'":                        "listed twice",
		client + "}, {url: 'https://b.test', " + client:              "`prefix`",
	} {
		_, err := catalog.Load(catalog.Source{File: valid, Overrides: []byte(issuerWith(keys))})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one problem with %q", keys, err, want)
		}
	}
}

func TestTwoVariablesThatHoldOneAudience(t *testing.T) {
	c := load(t, issuerWith("audience: {read: {env: READ_APP}, write: {env: WRITE_APP}}"))
	t.Setenv("READ_APP", "one")
	for write, refused := range map[string]bool{"one": true, "two": false, "": false} {
		t.Setenv("WRITE_APP", write)
		if err := c.CheckAudiences(c.Auth.Issuers[0]); (err != nil) != refused {
			t.Errorf("%q: got %v", write, err)
		}
	}
}
