package login

import (
	"errors"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func TestASecondClickGetsTheSameRedirect(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	twice := func(asked page, changes string) (pages [2]page) {
		var clicks sync.WaitGroup
		for i := range pages {
			clicks.Go(func() { pages[i] = s.follow(asked.form(changes)) })
		}
		clicks.Wait()
		return pages
	}
	asked := s.begin("")
	allowed := twice(asked, "")
	wantText(t, s.follow(asked.form("decision=deny")).Body.String(), "You have allowed access", returnURL+"?code=")
	s.want(s.redeem(allowed[1].answer.Get("code"), ""), "pay refund")
	for _, r := range []*http.Request{asked.form(""), get(asked.at)} {
		if body := s.follow(r).Body.String(); !strings.Contains(body, "You are signed in") || strings.Contains(body, "code=") {
			t.Errorf("once the client has its access, the page is %s", body)
		}
	}
	if got := s.redeem(allowed[0].answer.Get("code"), ""); !allowed[0].answer.Has("code") || got.Error != "invalid_grant" {
		t.Errorf("the other click led to %s, and then %+v; want one code's worth in all", allowed[0].at, got)
	}

	asked = s.begin("")
	if denied := twice(asked, "decision=deny"); denied[0].at != denied[1].at || denied[0].answer.Get("error") != "access_denied" {
		t.Errorf("two denials led to %s and %s", denied[0].at, denied[1].at)
	}
	if body := s.follow(asked.form("")).Body.String(); !strings.Contains(body, "No access was given") || strings.Contains(body, "code=") {
		t.Errorf("allowing what was denied gave %s", body)
	}
}

func TestWhenTheProviderFailsThePersonCanTryAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.provider.failure = errors.New("down")
	failed := s.begin("scope=pay+openid&nonce=n&prompt=login").Body.String()
	link := regexp.MustCompile(`href="([^"]+)">Try again`).FindStringSubmatch(failed)
	if link == nil {
		t.Fatalf("there is no way on from %s", failed)
	}
	wantText(t, link[1], "prompt=login", "nonce=n")
	s.provider.failure = nil
	answer := s.follow(s.follow(get(html.UnescapeString(link[1]))).form("")).answer
	if got := s.want(s.redeem(answer.Get("code"), ""), "pay"); got.ID == "" || answer.Get("state") != "a&b" {
		t.Errorf("got %v and %+v, want the state and an ID token", answer, got)
	}
}

func TestBackAfterSigningInToThePagesLeadsToThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	callback := s.send(get(authorizeURL("client_id=pages&resource=&scope=openid"))).Header().Get("Location")
	wantText(t, s.follow(get(callback)).at, returnURL+"?code=")
	s.pass(codeLifetime)
	wantText(t, s.follow(get(callback)).Body.String(), "This sign-in is finished", `href="`+returnURL+`"`)
}
