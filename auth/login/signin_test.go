package login_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth/login"
)

const (
	issuerURL = "https://login.test/at"
	callback  = "https://app.test/callback"
	verifier  = "a-verifier-that-has-at-least-forty-three-characters"
)

// desk is a Server in process, which takes the word of a posted form.
type desk struct{ *login.Server }

func newDesk(t testing.TB) desk {
	server, err := login.New(login.Options{
		URL:     issuerURL,
		Clients: []login.Client{{ID: "the app", RedirectURIs: []string{callback}}, {ID: "other", RedirectURIs: []string{"https://other.test/"}}},
		Identify: func(_ http.ResponseWriter, r *http.Request) (login.Person, bool) {
			return login.Person{Subject: r.PostFormValue("name"), Email: "clerk@example.com", EmailVerified: true, Groups: []string{"finance"}}, r.Method == http.MethodPost
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return desk{server}
}

func (d desk) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w
}

func (d desk) RoundTrip(r *http.Request) (*http.Response, error) { return d.send(r).Result(), nil }

func post(address string, form url.Values) *http.Request {
	r := httptest.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func authorizeURL(changes url.Values) string {
	query := url.Values{
		"client_id": {"the app"}, "redirect_uri": {callback}, "response_type": {"code"}, "scope": {"openid"}, "state": {"a&b"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}
	maps.Copy(query, changes)
	return issuerURL + "/authorize?" + query.Encode()
}

// signIn returns what the client's callback is sent, or nil if the browser stays.
func (d desk) signIn(address, name string) url.Values {
	location := d.send(post(address, url.Values{"name": {name}})).Header().Get("Location")
	if location == "" {
		return nil
	}
	answer, _ := url.ParseQuery(strings.TrimPrefix(location, callback+"?"))
	return answer
}

func (d desk) code() string { return d.signIn(authorizeURL(nil), "clerk").Get("code") }

// redeem returns the error's code, or "granted".
func (d desk) redeem(code string, changes url.Values) string {
	form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "client_id": {"the app"}, "redirect_uri": {callback}, "code_verifier": {verifier}}
	maps.Copy(form, changes)
	w := d.send(post(issuerURL+"/token", form))
	if w.Code == http.StatusOK {
		return "granted"
	}
	var refused struct{ Error string }
	_ = json.Unmarshal(w.Body.Bytes(), &refused)
	return cmp.Or(refused.Error, w.Body.String())
}

func TestAnOIDCClientSignsAPersonIn(t *testing.T) {
	d := newDesk(t)
	ctx := oidc.ClientContext(t.Context(), &http.Client{Transport: d})
	provider, err := oidc.NewProvider(ctx, issuerURL)
	if err != nil {
		t.Fatal(err)
	}
	client := oauth2.Config{ClientID: "the app", Endpoint: provider.Endpoint(), RedirectURL: callback, Scopes: []string{"openid", "email"}}
	answer := d.signIn(client.AuthCodeURL("a&b", oidc.Nonce("once"), oauth2.S256ChallengeOption(verifier)), "clerk")
	if answer.Get("state") != "a&b" || answer.Get("iss") != issuerURL {
		t.Errorf("got %v, want the state and the issuer", answer)
	}
	tokens, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		t.Fatal(err)
	}
	identity, err := provider.Verifier(&oidc.Config{ClientID: "the app"}).Verify(ctx, tokens.Extra("id_token").(string))
	if err != nil {
		t.Fatal(err)
	}
	type claims struct {
		Sub, Nonce, Email string
		Verified          bool `json:"email_verified"`
		Groups            []string
	}
	got, want := claims{}, claims{"clerk", "once", "clerk@example.com", true, []string{"finance"}}
	if err := identity.Claims(&got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestABadRequestGetsNoCode(t *testing.T) {
	d := newDesk(t)
	for _, test := range []struct {
		change url.Values
		want   string // empty if the browser must not be sent anywhere
	}{
		{url.Values{"client_id": {"stranger"}}, ""},
		{url.Values{"client_id": {"other"}}, ""},
		{url.Values{"redirect_uri": nil}, ""},
		{url.Values{"redirect_uri": {callback + "/"}}, ""},
		{url.Values{"redirect_uri": {callback + "?a=b"}}, ""},
		{url.Values{"redirect_uri": {callback, "https://other.test/"}}, ""},
		{url.Values{"nonce": {strings.Repeat("n", 9000)}}, ""},
		{url.Values{"response_type": {"token"}}, "unsupported_response_type"},
		{url.Values{"scope": {"email"}}, "invalid_scope"},
		{url.Values{"code_challenge": nil}, "invalid_request"},
		{url.Values{"code_challenge_method": {"plain"}}, "invalid_request"},
		{url.Values{"prompt": {"none"}}, "login_required"},
	} {
		got := d.signIn(authorizeURL(test.change), "clerk")
		if got.Has("code") || got.Get("error") != test.want || (got == nil) != (test.want == "") {
			t.Errorf("%.60v: got %v, want the error %q", test.change, got, test.want)
		}
	}
	if got := d.signIn(authorizeURL(nil), ""); got.Get("error") != "server_error" {
		t.Errorf("a person with no subject: got %v", got)
	}
}

func TestOnlyItsOwnPageSignsIn(t *testing.T) {
	d := newDesk(t)
	page := d.send(httptest.NewRequest(http.MethodGet, authorizeURL(nil), nil)).Header()
	if page.Get("Location") != "" || page.Get("X-Frame-Options") != "DENY" {
		t.Errorf("got the headers %v, want a page that cannot be framed", page)
	}
	for name, value := range map[string]string{"Origin": "https://other.test", "Sec-Fetch-Site": "same-site"} {
		r := post(authorizeURL(nil), url.Values{"name": {"clerk"}})
		r.Header.Set(name, value)
		if got := d.send(r).Code; got != http.StatusForbidden {
			t.Errorf("%s: got status %d, want 403", name, got)
		}
	}
}

func TestAWrongAttemptSpendsTheCode(t *testing.T) {
	d := newDesk(t)
	for _, change := range []url.Values{
		{"code_verifier": nil}, {"code_verifier": {verifier + "x"}}, {"client_id": {"other"}}, {"client_id": nil}, {"redirect_uri": {callback + "/"}},
	} {
		code := d.code()
		if first, second := d.redeem(code, change), d.redeem(code, nil); code == "" || first != "invalid_grant" || second != "invalid_grant" {
			t.Errorf("%v: got %s and then %s, want invalid_grant twice", change, first, second)
		}
	}
	for want, change := range map[string]url.Values{
		"unsupported_grant_type": {"grant_type": {"password"}},
		"invalid_request":        {"padding": {strings.Repeat("x", 20_000)}},
	} {
		if got := d.redeem(d.code(), change); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRacingExchangesGetOneToken(t *testing.T) {
	d := newDesk(t)
	code := d.code()
	var granted atomic.Int32
	var racers sync.WaitGroup
	for range 20 {
		racers.Go(func() {
			if d.redeem(code, nil) == "granted" {
				granted.Add(1)
			}
		})
	}
	if racers.Wait(); granted.Load() != 1 {
		t.Errorf("got %d tokens, want 1", granted.Load())
	}
}

func TestCodesAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t)
		first := d.code()
		for range 999 {
			d.code()
		}
		if got := d.signIn(authorizeURL(nil), "clerk").Get("error"); got != "temporarily_unavailable" {
			t.Errorf("past the bound: got the error %q", got)
		}
		time.Sleep(time.Minute)
		if old, fresh := d.redeem(first, nil), d.redeem(d.code(), nil); old != "invalid_grant" || fresh != "granted" {
			t.Errorf("after a minute: got %s for an old code and %s for a new one", old, fresh)
		}
	})
}

func TestBadClients(t *testing.T) {
	nobody := func(http.ResponseWriter, *http.Request) (login.Person, bool) { return login.Person{}, false }
	good := login.Client{ID: "app", RedirectURIs: []string{callback}}
	for name, opts := range map[string]login.Options{
		"no Identify":    {Clients: []login.Client{good}},
		"one id twice":   {Identify: nobody, Clients: []login.Client{good, good}},
		"no redirect":    {Identify: nobody, Clients: []login.Client{{ID: "app"}}},
		"a fragment":     {Identify: nobody, Clients: []login.Client{{ID: "app", RedirectURIs: []string{callback + "#"}}}},
		"a relative URL": {Identify: nobody, Clients: []login.Client{good}, AuthorizationURL: "/authorize"},
	} {
		opts.URL = issuerURL
		if _, err := login.New(opts); err == nil {
			t.Errorf("%s: got no error", name)
		}
	}
}

func FuzzAuthorizeRedirectsOnlyToTheRegistered(f *testing.F) {
	_, valid, _ := strings.Cut(authorizeURL(nil), "?")
	f.Add(valid)
	f.Add(valid + "&redirect_uri=//elsewhere.test")
	d := newDesk(f)
	f.Fuzz(func(t *testing.T, query string) {
		r := post(issuerURL+"/authorize", url.Values{"name": {"clerk"}})
		r.URL.RawQuery = query
		if to, _, _ := strings.Cut(d.send(r).Header().Get("Location"), "?"); to != "" && to != callback && to != "https://other.test/" {
			t.Errorf("got a redirect to %s", to)
		}
	})
}
