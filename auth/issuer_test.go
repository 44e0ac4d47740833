package auth_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/tool"
)

const otherURL = "https://other.test"

// as makes the guard's one issuer this one.
func as(issuer auth.Issuer) func(*auth.Options) {
	issuer.URL = issuerURL
	return func(o *auth.Options) { o.Issuers = []auth.Issuer{issuer} }
}

func wantRefusal(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got the error %v, want %q", what, err, want)
	}
}

func TestWhichTokensAreForThisServer(t *testing.T) {
	key := newKey("a")
	byApp := auth.Issuer{Audience: "app"}
	byClient := auth.Issuer{Audience: "app", Claims: auth.ClaimPaths{Audience: "client_id"}}
	demanding := auth.Issuer{Require: map[string]string{"scp": "read", "org.id": "7", "amr": "mfa", "staff": "true"}}
	meeting := func(name string, value any) object {
		claims := object{"scp": "a read", "org": object{"id": 7}, "amr": []string{"pwd", "mfa"}, "staff": true}
		claims[name] = value
		return claims
	}
	for name, test := range map[string]struct {
		issuer  auth.Issuer
		claims  object
		refusal string
	}{
		"a person's token for an app":     {byApp, object{"aud": "app", "scp": "use"}, ""},
		"a service's token for an app":    {byApp, object{"aud": "app", "roles": []string{"a"}, "azpacr": "1"}, ""},
		"the URL, in place of the app":    {byApp, object{"scp": "use"}, "expected audience"},
		"the URL with a last slash":       {auth.Issuer{}, object{"aud": readURL + "/"}, ""},
		"the URL with two":                {auth.Issuer{}, object{"aud": readURL + "//"}, "expected audience"},
		"an app with a last slash":        {byApp, object{"aud": "app/", "scp": "use"}, "expected audience"},
		"the app's ID token":              {byApp, object{"aud": "app", "roles": []string{"a"}, "nonce": "n"}, "ID token"},
		"the same, with no nonce":         {byApp, object{"aud": "app", "roles": []string{"a"}, "azp": "app"}, "ID token"},
		"an ID token with a client_id":    {byApp, object{"aud": "app", "client_id": "app", "at_hash": "h"}, "ID token"},
		"an ID token for the URL":         {auth.Issuer{}, object{"nonce": "n"}, "ID token"},
		"typ ID":                          {auth.Issuer{}, object{"typ": "ID", "scope": "a"}, "not an access token"},
		"typ Bearer, with a nonce":        {auth.Issuer{}, object{"typ": "Bearer", "nonce": "n"}, ""},
		"bound to a key":                  {auth.Issuer{}, object{"cnf": object{"jkt": "k"}}, "bound to a key"},
		"the client as the audience":      {byClient, object{"aud": nil, "client_id": "app", "token_use": "access"}, ""},
		"another client":                  {byClient, object{"aud": "app", "client_id": "other"}, `"app" in client_id got ["other"]`},
		"token_use id":                    {byClient, object{"client_id": "app", "token_use": "id"}, "not an access token"},
		"all that is required":            {demanding, meeting("more", 1), ""},
		"a required scope, in an array":   {demanding, meeting("scp", []string{"read"}), ""},
		"a part of a required scope":      {demanding, meeting("scp", "reader"), "claim scp"},
		"a required value among words":    {demanding, meeting("amr", "no mfa"), "claim amr"},
		"a required claim that is false":  {demanding, meeting("staff", false), "claim staff"},
		"a required claim that is absent": {demanding, meeting("org", nil), "claim org.id"},
	} {
		_, err := newGuard(newProvider(key), as(test.issuer)).Identify(t.Context(), sign(t, key, test.claims))
		wantRefusal(t, name, err, test.refusal)
	}
}

func TestWhatClientsAreToldToAskFor(t *testing.T) {
	grants := func(tool.Caller) []string { return nil }
	use := []string{"api://app/use"}
	for name, test := range map[string]struct {
		issuer        auth.Issuer
		grants        func(tool.Caller) []string
		first, stepUp string
	}{
		"a prefix":                  {auth.Issuer{ScopePrefix: "p/"}, nil, "p/billing:read p/crm:read p/wiki:read", "p/crm:read p/wiki:read"},
		"request_scopes":            {auth.Issuer{RequestScopes: use}, nil, use[0], "api://app/use crm:read wiki:read"},
		"request_scopes and grants": {auth.Issuer{RequestScopes: use}, grants, use[0], ""},
		"scopes that are roles":     {auth.Issuer{Claims: auth.ClaimPaths{Scopes: []string{"roles"}}}, nil, "", ""},
		"consent and grants":        {auth.Issuer{Consented: true}, grants, "billing:read crm:read wiki:read", "crm:read wiki:read"},
	} {
		g := newGuard(newProvider(), as(test.issuer), func(o *auth.Options) { o.Grants = test.grants })
		_, first := g.send()
		stepUp := httptest.NewRecorder()
		g.DemandScope(stepUp, tool.Caller{Issuer: issuerURL, Scopes: []string{"wiki:read"}}, "crm:read")
		if got, next := askedFor(first), askedFor(stepUp); got != test.first || next != test.stepUp {
			t.Errorf("%s: got %q then %q, want %q then %q", name, got, next, test.first, test.stepUp)
		}
	}
}

func askedFor(w *httptest.ResponseRecorder) string {
	_, rest, _ := strings.Cut(w.Header().Get("WWW-Authenticate"), ` scope="`)
	scopes, _, _ := strings.Cut(rest, `"`)
	return scopes
}

func TestAStepUpIsWordedForTheCallersIssuer(t *testing.T) {
	g := newGuard(newProvider(), func(o *auth.Options) { o.Issuers = append(o.Issuers, auth.Issuer{URL: otherURL, ScopePrefix: "p/"}) })
	w := httptest.NewRecorder()
	g.DemandScope(w, tool.Caller{Issuer: otherURL}, "crm:read")
	if got := askedFor(w); got != "p/crm:read" {
		t.Errorf("got %q, want p/crm:read", got)
	}
}

func TestTheScopesThatACallerHolds(t *testing.T) {
	key := newKey("a")
	token := sign(t, key, object{"scope": "p/a b q/c"})
	grants := func(tool.Caller) []string { return []string{"b", "d"} }
	for name, test := range map[string]struct {
		issuer auth.Issuer
		grants func(tool.Caller) []string
		want   []string
	}{
		"a prefix":           {auth.Issuer{ScopePrefix: "p/"}, nil, []string{"a", "b", "q/c"}},
		"grants":             {auth.Issuer{}, grants, []string{"b", "d"}},
		"consent":            {auth.Issuer{Consented: true}, nil, []string{"p/a", "b", "q/c"}},
		"consent and grants": {auth.Issuer{Consented: true}, grants, []string{"b"}},
	} {
		g := newGuard(newProvider(key), as(test.issuer), func(o *auth.Options) { o.Grants = test.grants })
		for range 2 { // The second comes from the cache.
			if got, w := g.send("Bearer " + token); w.Code != http.StatusOK || !slices.Equal(got.Scopes, test.want) {
				t.Errorf("%s: got %d %q, want 200 %q", name, w.Code, got.Scopes, test.want)
			}
		}
	}
}

func BenchmarkACachedToken(b *testing.B) {
	key := newKey("a")
	g, w := newGuard(newProvider(key)), httptest.NewRecorder()
	r := httptest.NewRequest(http.MethodPost, "/read/mcp", nil)
	r.Header.Set("Authorization", "Bearer "+sign(b, key, nil))
	for b.Loop() {
		if _, ok := g.Authenticate(w, r); !ok {
			b.Fatal(w.Body)
		}
	}
}
