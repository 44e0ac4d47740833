package login

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/tool"
)

func TestASignInGivesATokenForOneServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	answer := s.follow(s.begin("redirect_uri=" + url.QueryEscape(returnURL+"?a=b")).form("")).answer
	if answer.Get("state") != "a&b" || answer.Get("iss") != issuerURL || answer.Get("a") != "b" {
		t.Errorf("got %v, want the state, the issuer and the URI's own query", answer)
	}
	tokens := s.want(s.redeem(answer.Get("code"), "redirect_uri=&resource="+writeURL+"/"), "pay refund")
	got, _ := s.callerAt(writeURL, tokens.Access)
	want := tool.Caller{
		Issuer: issuerURL, Subject: "clerk", Email: "clerk@example.com", Client: "app",
		Scopes: []string{"pay", "refund"}, Groups: s.provider.person.Groups, Claims: got.Claims, Token: got.Token,
	}
	if !reflect.DeepEqual(got, want) || tokens.ExpiresIn != 600 || tokens.ID != "" {
		t.Errorf("got %+v for %d s, want %+v", got, tokens.ExpiresIn, want)
	}
	wantText(t, string(got.Claims), `"client_name":"The app"`, `"client_name_verified":true`)
	if _, ok := s.callerAt(readURL, tokens.Access); ok {
		t.Error("the read server took the write server's token")
	}
	s.provider.person.EmailVerified = false
	if got, ok := s.callerAt(writeURL, s.signIn().Access); !ok || strings.Contains(string(got.Claims), "email") {
		t.Errorf("got the claims %s, want no unverified email", got.Claims)
	}
	wantText(t, s.logs.String(), `"msg":"signed in"`, `"subject":"clerk"`)
	for _, hidden := range []string{answer.Get("code"), tokens.Access, tokens.Refresh, "session-", verifier} {
		if strings.Contains(s.logs.String(), hidden) {
			t.Errorf("the log has %s", hidden)
		}
	}
}

func TestTheResourceAndScopesAreDecided(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for changes, want := range map[string]string{
		"resource=HTTPS://MCP.test:443/read/mcp/":         "read",
		"resource=" + readURL + "&resource=" + readURL:    "read",
		"resource=&scope=read":                            "read",
		"resource=&scope=refund+offline_access+refund":    "refund",
		"scope=openid+profile+email":                      "pay refund",
		"scope=pay+erase&resource=" + writeURL + "%3Fa=b": "pay",
	} {
		s.want(s.redeem(s.code(changes), ""), want)
	}
	single := newSite(t, func(o *Options) { o.Resources = o.Resources[:1] })
	single.want(single.redeem(single.code("resource="), ""), "read")

	mail := newSite(t, func(o *Options) { o.Grants, o.Resources[1].Scopes[2].Name = nil, "email" })
	mail.want(mail.redeem(mail.code("scope=email+pay"), ""), "email pay")
}

func TestABadRequestGetsNoCode(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for changes, want := range map[string]string{ // empty if the browser must not be sent anywhere
		"client_id=stranger": "", "client_id=other": "", "client_id=": "", "redirect_uri=": "",
		"redirect_uri=" + returnURL + "/&response_type=token":  "",
		"redirect_uri=" + returnURL + "&redirect_uri=//a.test": "",
		"nonce=" + strings.Repeat("n", maxRequestBytes):        "",
		"response_type=token":                                  "unsupported_response_type",
		"response_mode=form_post":                              "invalid_request",
		"code_challenge=":                                      "invalid_request",
		"code_challenge_method=plain":                          "invalid_request",
		"nonce=%ff":                                            "invalid_request",
		"nonce=" + noise(8000):                                 "invalid_request",
		"prompt=none":                                          "login_required",
		"scope=read":                                           "invalid_scope",
		"resource=&scope=read+pay":                             "invalid_scope",
		"resource=":                                            "invalid_target",
		"resource=https://mcp.test":                            "invalid_target",
		"resource=" + writeURL + "%23a":                        "invalid_target",
		"resource=" + readURL + "&resource=" + writeURL:        "invalid_target",
		"client_id=pages&scope=openid":                         "invalid_target",
		"client_id=pages&resource=":                            "invalid_scope",
	} {
		got := s.begin(changes)
		if got.answer.Has("code") || got.answer.Get("error") != want || got.answer.Has("iss") != (want != "") || (got.Code == http.StatusBadRequest) != (want == "") {
			t.Errorf("%.70s: got %d %v, want the error %q", changes, got.Code, got.answer, want)
		}
	}
}

func noise(size int) (text string) {
	for len(text) < size {
		text += oauth2.GenerateVerifier()
	}
	return text
}

func TestWhoIsNotAdmittedGetsNoConsentPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.provider.failure = errors.New("down")
	if got := s.begin(""); got.Code != http.StatusServiceUnavailable {
		t.Errorf("with the provider down: got status %d", got.Code)
	}
	s.provider.failure = ErrRefused
	wantText(t, s.begin("").at, returnURL, "error=access_denied", "provider")
	s.provider.failure, s.provider.person.Claims = nil, json.RawMessage(`{"standing":"barred"}`)
	wantText(t, s.begin("").at, returnURL, "error=access_denied", "may+not+sign+in")
	wantText(t, s.begin("client_id=pages&resource=&scope=openid").at, returnURL, "error=access_denied")
}

func TestAFlowBelongsToItsBrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	departed := s.send(get(authorizeURL("")))
	wantText(t, departed.Header().Get("Set-Cookie"), "__Host-", "HttpOnly", "Secure", "SameSite=Lax")
	callback, asked, own := departed.Header().Get("Location"), s.begin("scope=pay"), s.cookies
	wantLapsed := func(r *http.Request) {
		t.Helper()
		wantText(t, s.follow(r).Body.String(), "began in another browser")
	}
	s.cookies = must(cookiejar.New(nil))
	wantLapsed(get(callback))
	wantLapsed(get(asked.at))
	wantLapsed(asked.form(""))

	s.cookies = own
	second := s.follow(get(callback))
	if again := s.follow(get(callback)); again.at != second.at {
		t.Errorf("coming back twice led to %s, want %s", again.at, second.at)
	}
	s.want(s.redeem(s.follow(asked.form("")).answer.Get("code"), ""), "pay")
	s.want(s.redeem(s.follow(second.form("")).answer.Get("code"), ""), "pay refund")
	wantText(t, s.follow(second.form("")).Body.String(), "You are signed in")

	callback, asked = s.send(get(authorizeURL(""))).Header().Get("Location"), s.begin("")
	s.pass(stepLifetime)
	wantLapsed(get(callback))
	wantLapsed(asked.form(""))
}

func TestAbandonedFlowsDoNotPileUpInABrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for range 50 {
		s.send(get(authorizeURL("")))
	}
	if size := len(fmt.Sprint(s.cookies.Cookies(must(url.Parse(issuerURL))))); size > maxJarBytes+200 {
		t.Errorf("the browser holds %d bytes of cookies", size)
	}
	s.signIn()
}

func TestConsentDecidesTheScopes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	asked := s.begin("")
	given, withheld, _ := strings.Cut(asked.Body.String(), "Not given")
	wantText(t, given, "The app", "operator", "app.test", "clerk@example.com", `type="checkbox" name="scope" value="refund"`)
	wantText(t, withheld, "<code>erase</code>")
	wantText(t, fmt.Sprint(asked.Header()), "frame-ancestors 'none'", "default-src 'none'", "DENY", "no-store")

	foreign := asked.form("")
	foreign.Header.Set("Sec-Fetch-Site", "same-site")
	for _, r := range []*http.Request{foreign, asked.form("csrf="), asked.form("csrf=guess")} {
		if got := s.send(r).Code; got != http.StatusForbidden {
			t.Errorf("got status %d, want 403", got)
		}
	}
	s.want(s.redeem(s.follow(asked.form("scope=refund&scope=erase&scope=read")).answer.Get("code"), ""), "refund")
	for _, r := range []*http.Request{
		s.begin("").form("decision=deny"), s.begin("").form("scope="), s.begin("scope=erase").form("scope=erase"), s.begin("scope=pay").form("scope=refund"),
	} {
		if got := s.follow(r).answer; got.Get("error") != "access_denied" || got.Has("code") {
			t.Errorf("got %v, want access_denied", got)
		}
	}
}

func TestARegisteredClientIsShownForWhatItIs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.provider.person = Person{Subject: "a\u202eb", Groups: []string{"pay"}}
	var registered struct {
		ID string `json:"client_id"`
	}
	registration := httptest.NewRequest(http.MethodPost, issuerURL+"/register", strings.NewReader(
		`{"client_name":"<b>\u3164\u202eapp","token_endpoint_auth_method":"none","redirect_uris":["http://localhost/cb","editor://auth/cb"]}`))
	registration.Header.Set("Content-Type", "application/json")
	if w := s.send(registration); json.Unmarshal(w.Body.Bytes(), &registered) != nil || registered.ID == "" {
		t.Fatalf("got %s", w.Body)
	}
	for uri, warning := range map[string]string{"http://localhost:4321/cb": "a program on this computer", "editor://auth/cb": "whichever app"} {
		client := "client_id=" + registered.ID + "&redirect_uri=" + uri
		asked := s.begin(client)
		wantText(t, asked.Body.String(), warning, "Registered itself", "&lt;b&gt;<mark>U&#43;3164", "a<mark>U&#43;202E</mark>b")
		if strings.ContainsAny(asked.Body.String(), "\u202e\u3164") {
			t.Error("the page has a hidden character")
		}
		back := s.follow(asked.form(""))
		wantText(t, back.at, uri+"?code=")
		got, _ := s.callerAt(writeURL, s.want(s.redeem(back.answer.Get("code"), client), "pay").Access)
		if claims := string(got.Claims); !strings.Contains(claims, `"client_name":"<b>`) || strings.Contains(claims, "client_name_verified") {
			t.Errorf("got the claims %s, want the client's own name, not verified", claims)
		}
	}
}

func TestThePagesLearnWhoSignedInAndNoMore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctx := oidc.ClientContext(t.Context(), &http.Client{Transport: s})
	provider := must(oidc.NewProvider(ctx, issuerURL))
	client := oauth2.Config{ClientID: "pages", Endpoint: provider.Endpoint(), RedirectURL: returnURL, Scopes: []string{"openid", "groups"}}
	answer := s.follow(get(client.AuthCodeURL("state", oidc.Nonce("once"), oauth2.S256ChallengeOption(verifier)))).answer
	tokens := must(client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier)))
	raw, _ := tokens.Extra("id_token").(string)
	identity := must(provider.Verifier(&oidc.Config{ClientID: "pages"}).Verify(ctx, raw))
	var got claims
	if identity.Claims(&got) != nil || got.Subject != "clerk" || got.Nonce != "once" || !got.EmailVerified || len(got.Groups) != 3 || tokens.RefreshToken != "" {
		t.Errorf("got %+v and the refresh token %q", got, tokens.RefreshToken)
	}
	for _, token := range []string{raw, tokens.AccessToken} {
		if _, ok := s.callerAt(writeURL, token); ok {
			t.Errorf("a server took %s", token)
		}
	}
}

func FuzzAuthorizeRedirectsOnlyToTheRegistered(f *testing.F) {
	_, valid, _ := strings.Cut(authorizeURL(""), "?")
	f.Add(valid)
	f.Add(valid + "&redirect_uri=//elsewhere.test")
	f.Add(valid + "&scope=%00")
	s := newSite(f)
	f.Fuzz(func(t *testing.T, query string) {
		r := get(issuerURL + "/authorize")
		r.URL.RawQuery = query
		s.logs.Reset()
		if to, _, _ := strings.Cut(s.send(r).Header().Get("Location"), "?"); !slices.Contains([]string{"", issuerURL + "/callback", returnURL, "https://other.test/"}, to) {
			t.Errorf("got a redirect to %s", to)
		}
	})
}

func FuzzAResourceKeepsItsHostAndPath(f *testing.F) {
	for _, seed := range []string{"HTTPS://MCP.test:443/read/mcp/?a", "https://mcp.test@a.test/read/mcp", "https://mcp.test/read%2Fmcp", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if _, found := (resources{{URL: readURL}}).find(address); found {
			if u := must(url.Parse(strings.Split(address, "?")[0])); strings.ToLower(u.Hostname()) != "mcp.test" || strings.TrimRight(u.Path, "/") != "/read/mcp" {
				t.Errorf("%q was taken for %s", address, readURL)
			}
		}
	})
}

func FuzzScopesSurviveAToken(f *testing.F) {
	f.Add(" b openid\ta b")
	f.Fuzz(func(t *testing.T, parameter string) {
		scopes, _ := resources{}.parseScopes(parameter)
		if again, openID := (resources{}).parseScopes(strings.Join(scopes, " ")); openID || !slices.Equal(again, scopes) {
			t.Errorf("%q became %q", scopes, again)
		}
	})
}
