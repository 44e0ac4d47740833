package pages_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestSignInReturnsToThePageAskedFor(t *testing.T) {
	for _, address := range []string{pagesURL, pagesURL + "/", "https://pages.example.com", "http://localhost:8082/a/b"} {
		s := newSite(t, address)
		for _, route := range []string{"/", "/audit?tool=x&next=//elsewhere.example", s.ask(`"payment_id":7731`)} {
			got := s.browser(staff("lead", "sre", "finance")).get(route).want(http.StatusOK, "lead@example.com")
			if got.Request.URL.String() != s.url+route {
				t.Errorf("ended at %s, want %s", got.Request.URL, s.url+route)
			}
		}
		b := s.browser(staff("lead"))
		b.get("").want(http.StatusOK, "Waiting for you")
		for _, route := range []string{"//elsewhere.example", "/%5Celsewhere.example", "/static/none", "/static/..", "/static/..%2Ftemplates%2Fframe.html"} {
			s.browser(staff("lead")).stepwise().get(route).want(http.StatusNotFound)
		}
	}
}

func TestCookiesAreGuardedAndWorkOnAnyReplica(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.browser(staff("lead")).stepwise()
	first, second := b.get("/"), b.get("/unknown")
	asked, err := url.Parse(first.location())
	must(t, err)
	for name, want := range map[string]string{"redirect_uri": pagesURL + "/callback", "code_challenge_method": "S256", "scope": "email groups openid profile"} {
		if got := asked.Query().Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	for _, begun := range []page{first, second} {
		s.restart()
		finished := b.get(b.get(begun.location()).location()).want(http.StatusSeeOther)
		for _, c := range append(begun.Cookies(), finished.Cookies()...) {
			if !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(c.Path, "/approvals") || c.MaxAge == 0 ||
				(c.MaxAge > 1800 && !strings.HasSuffix(c.Name, "_device")) {
				t.Errorf("the cookie is not guarded: %s", c)
			}
		}
	}
	s.restart()
	b.get("/").want(http.StatusOK, "lead@example.com")
	b.submit("/sign-out", nil).want(http.StatusSeeOther)
	b.get("/signed-out").want(http.StatusOK, "You are signed out")
	b.get("/").want(http.StatusSeeOther)
	if got := b.get("/sign-in").location(); !strings.Contains(got, "prompt=login") {
		t.Errorf("signing in again goes to %s, which lets nobody else sign in", got)
	}
}

func TestACallbackWorksOnceInTheBrowserThatBeganIt(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.browser(staff("lead")).stepwise()
	answer := func() string { return b.get(b.get("/").location()).location() }
	b.get(answer()+"&iss=https://other.example").want(http.StatusBadGateway, "not signed in")
	b.get(answer()+"&error=access_denied").want(http.StatusForbidden, "access_denied")
	b.get(strings.Replace(answer(), "code=", "code=x", 1)).want(http.StatusBadGateway)
	callback := answer()
	s.browser(staff("lead")).get(callback).want(http.StatusBadRequest, "lapsed")
	b.get(callback + "x").want(http.StatusBadRequest)
	b.get("/callback").want(http.StatusBadRequest)
	b.get("/").want(http.StatusSeeOther)
	b.get(callback).want(http.StatusSeeOther)
	if again := b.get(callback).want(http.StatusSeeOther); again.location() != pagesURL+"/" || len(again.Cookies()) > 0 {
		t.Errorf("a used callback leads to %s with the cookies %v, want the queue under the same session", again.location(), again.Cookies())
	}
	b.submit("/sign-out", nil)
	b.get(callback).want(http.StatusBadRequest, "lapsed", "Sign in")
}

func TestABadIDTokenSignsNobodyIn(t *testing.T) {
	s := newSite(t, pagesURL)
	for logged, bad := range map[string]account{
		"nonce":              {id: claims{"nonce": "other"}},
		"expected audience":  {id: claims{"aud": "other"}},
		"another client":     {id: claims{"aud": []string{"pages", "other"}, "azp": "other"}},
		"different provider": {id: claims{"iss": "https://other.example"}},
		"expired":            {id: claims{"exp": time.Now().Add(-time.Hour).Unix()}},
		"no sub":             {id: claims{"sub": ""}},
		"claim groups":       {id: claims{"groups": 7}},
		"signature":          {key: newKey()},
		"another subject":    {id: claims{"groups": nil}, userinfo: claims{"sub": "other", "groups": "finance"}},
		"userinfo endpoint":  {id: claims{"groups": nil}},
	} {
		id := staff("lead").id
		maps.Copy(id, bad.id)
		bad.id = id
		before, b := len(s.Logs()), s.browser(bad)
		b.get("/").want(http.StatusBadGateway, "not signed in")
		b.stepwise().get("/").want(http.StatusSeeOther)
		if got := s.Logs()[before:]; !strings.Contains(got, logged) {
			t.Errorf("the log lacks %q: %s", logged, got)
		}
	}
}

func TestUserinfoFillsInWhatTheIDTokenLacks(t *testing.T) {
	s := newSite(t, pagesURL)
	route := s.ask(`"payment_id":7731`)
	info := claims{"sub": "lead", "email": "lead@example.com", "email_verified": true, "groups": "finance"}
	for name, c := range map[string]struct {
		id   claims
		want int
	}{
		"nothing but a subject":        {claims{"sub": "lead"}, http.StatusOK},
		"the same email":               {claims{"sub": "lead", "email": "lead@example.com"}, http.StatusOK},
		"an email that nobody vouches": {claims{"sub": "lead", "email": "other@example.com"}, http.StatusNotFound},
		"groups of its own":            {claims{"sub": "lead", "groups": []string{"sales"}}, http.StatusNotFound},
	} {
		if got := s.browser(account{id: c.id, userinfo: info}).get(route).StatusCode; got != c.want {
			t.Errorf("an ID token with %s got %d, want %d", name, got, c.want)
		}
	}
}

func TestManyGroupsFitOrAreRefusedClearly(t *testing.T) {
	s := newSite(t, pagesURL)
	member := func(n int) account {
		groups := make([]string, n)
		for i := range groups {
			var id [16]byte
			_, _ = rand.Read(id[:])
			groups[i] = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}
		return staff("lead", append(groups, "sre")...)
	}
	b := s.browser(member(200)).stepwise()
	for _, c := range b.get(b.get(b.get("/").location()).location()).Cookies() {
		if size := len(c.String()); size > 4096 {
			t.Errorf("a cookie has %d bytes", size)
		}
	}
	b.get("/unknown").want(http.StatusOK)
	s.browser(member(1000)).get("/").want(http.StatusForbidden, "more groups")
}

func TestTheIssuerMayBeDownOrRefuseTheClient(t *testing.T) {
	s := newSite(t, pagesURL)
	s.issuer.change(func() { s.issuer.down = true })
	s.restart()
	b := s.browser(staff("lead"))
	b.get("/").want(http.StatusServiceUnavailable, "cannot be reached", "the server's log says more. Try again")
	s.issuer.change(func() { s.issuer.down, s.issuer.secret = false, "rotated" })
	b.get("/").want(http.StatusBadGateway)
	if logs := s.Logs(); !strings.Contains(logs, "invalid_client") || strings.Contains(logs, clientSecret) {
		t.Errorf("the log must name the error and not the secret: %s", logs)
	}
	s.WriteFile(t, "pages_secret", "rotated")
	b.get("/").want(http.StatusOK)
}

func TestAPublicClientNeedsNoSecret(t *testing.T) {
	s := newSite(t, pagesURL, "secret: {file: pages_secret}, ", "")
	s.issuer.change(func() { s.issuer.secret = "" })
	s.signIn(staff("lead"))
}

func TestACopyOfASessionThatSignedOutOpensNothing(t *testing.T) {
	s := newSite(t, pagesURL)
	route := s.ask(`"payment_id":7731`)
	b, elsewhere, copied := s.signIn(staff("lead", "finance")), s.signIn(staff("lead", "finance")), s.browser(staff("nobody")).stepwise()
	address, err := url.Parse(pagesURL)
	must(t, err)
	copied.client.Jar.SetCookies(address, b.client.Jar.Cookies(address))
	form := decision("approve", "").Encode() + "&csrf=" + copied.formToken()

	b.submit("/sign-out", nil).want(http.StatusOK, "You are signed out")
	s.redis.FlushAll()
	s.restart()
	copied.get(route).want(http.StatusSeeOther)
	copied.send(http.MethodPost, route, form, "Sec-Fetch-Site", "same-origin").want(http.StatusForbidden, "Your session has ended")
	s.refund(`"payment_id":7731`).Want(t, "error.code", "approval_required")
	elsewhere.submit(route, decision("approve", "")).want(http.StatusOK, "Approved by")
}

func TestAfterSigningOutTheProviderMustAskAgain(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.browser(staff("lead")).stepwise()
	asksAgain := func(p page) bool { return strings.Contains(p.want(http.StatusSeeOther).location(), "prompt=login") }
	first, leftOpen := b.get("/"), b.get("/")
	b.get(b.get(first.location()).location())
	b.submit("/sign-out", nil)
	back := b.get("/")
	if asksAgain(first) || !asksAgain(back) || !asksAgain(b.get(b.get(leftOpen.location()).location())) {
		t.Error("want prompt=login after signing out, for a sign-in that began before it too, and not until then")
	}
	b.get(b.get(back.location()).location())
	b.get("/").want(http.StatusOK)
}

func TestASignInInASecondTabLeavesTheFirstWorking(t *testing.T) {
	s := newSite(t, pagesURL)
	route, b := s.ask(`"payment_id":7731`), s.signIn(staff("lead", "finance"))
	firstTab := decision("deny", "No.").Encode() + "&csrf=" + b.formToken()
	signInAs := func(name string) {
		s.issuer.change(func() { s.issuer.next = staff(name, "finance") })
		b.get("/sign-in").want(http.StatusOK, name+"@example.com")
	}
	signInAs("other")
	b.send(http.MethodPost, route, firstTab).want(http.StatusForbidden, "Someone else has signed in", "Open it again")
	b.get("/request").want(http.StatusNotFound, "See your queue")
	b.send(http.MethodPost, "/sign-out", firstTab).want(http.StatusOK, "You are signed out")
	signInAs("lead")
	b.send(http.MethodPost, route, firstTab).want(http.StatusOK, "Denied by lead@example.com")
}
