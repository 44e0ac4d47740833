package login

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
)

var grants = settings{"auth.grants": []settings{
	{"if": "true", "scopes": []string{"shop:read", "shop:pay"}},
	{"if": `"finance" in caller.groups`, "scopes": []string{"shop:refund"}},
}}

func TestTheConsentPage(t *testing.T) {
	t.Parallel()
	s, lead := loginSite(t, grants), newPerson(t, "finance-1")
	c := s.register(t, "Sample assistant", callback(t), "https://assistant.example.com/callback")

	t.Run("names the client and its host, and sets changes apart", func(t *testing.T) {
		lead, c := lead.in(t), c
		c.redirectURI = "https://assistant.example.com/callback"
		lead.reachConsent(c.link())
		lead.WantText("Sample assistant", "assistant.example.com", "finance-1@example.com", "It may read", "shop:read")
		lead.wantOffered()

		c.resource = s.Write.URL
		lead.reachConsent(c.link())
		lead.wantOffered("shop:pay", "shop:refund")
		lead.WantText("It may make these changes", "Record a payment.")
	})

	t.Run("keeps a name as text", func(t *testing.T) {
		const markup = `</title><img src=x id=planted><b>Bank</b>`
		lead := lead.in(t)
		lead.reachConsent(s.register(t, markup+strings.Repeat("W", 35), callback(t)).link())
		lead.WantText(markup)
		if browser.Evaluate[bool](lead.Tab, `!!document.getElementById("planted")`) {
			t.Error("the name became an element")
		}
		lead.WantToFitAPhone()
	})

	t.Run("can be denied", func(t *testing.T) {
		lead := lead.in(t)
		lead.reachConsent(c.link())
		if got := c.answer(t, lead.answer("Deny")); got.Get("error") != "access_denied" || got.Has("code") {
			t.Errorf("the client got %v", got)
		}
	})

	t.Run("takes a double click, and Back", func(t *testing.T) {
		lead := lead.in(t)
		lead.reachConsent(c.link())
		lead.PressTwice("Deny", &s.front.line)
		if got := c.answer(t, lead.URL()); got.Get("error") != "access_denied" {
			t.Errorf("the client got %v", got)
		}
		lead.reachConsent(c.link())
		lead.PressTwice("Allow", &s.front.line)
		harness.PostForm(c.endpoint("token"), c.redemption(c.answer(t, lead.URL()).Get("code"))).WantStatus(t, http.StatusOK)
		lead.Back()
		lead.WantText("You are signed in", "Sample assistant")
	})

	t.Run("is reached on another try after the provider fails", func(t *testing.T) {
		clerk := newPerson(t, "clerk")
		clerk.Open(c.link())
		// The provider's part is played here, since the real one cannot be made to fail.
		sent, err := url.Parse(clerk.Requested(s.Provider.URL + "/auth?"))
		harness.Must(t, err)
		failure := url.Values{"state": {sent.Query().Get("state")}, "iss": {s.Provider.URL}, "error": {"server_error"}}
		clerk.Open(s.Login.URL + "/callback?" + failure.Encode())
		clerk.WantText("cannot go on just now", "Try again")
		clerk.WantToFitAPhone()
		again := browser.Evaluate[string](clerk.Tab, `document.querySelector("a.button").href`)
		harness.PostForm(c.endpoint("token"), c.redemption(c.answer(t, clerk.allow(again)).Get("code"))).WantStatus(t, http.StatusOK)
	})

	t.Run("offers only what grants allow", func(t *testing.T) {
		clerk, c := newPerson(t, "clerk"), c
		c.resource = s.Write.URL
		clerk.reachConsent(c.link())
		clerk.wantOffered("shop:pay")
		clerk.WantText("Not given", "shop:refund")
		code := c.answer(t, clerk.answer("Allow")).Get("code")
		tokens := harness.PostForm(c.endpoint("token"), c.redemption(code)).WantStatus(t, http.StatusOK).Body
		wantScopes(t, tokens, "shop:pay")
		writer := harness.Client{URL: s.Write.URL, Token: tokens.Get("access_token").Text()}
		writer.Call("shop_refund", `{}`).WantStatus(t, http.StatusForbidden)
		writer.Call("shop_pay", `{}`).Result(t)
		s.Database.Want(t, "SELECT * FROM effects", "pay|clerk")
	})

	t.Run("is not reached with an unknown resource or scope", func(t *testing.T) {
		lead, other := lead.in(t), c
		other.resource = s.front.url + "/other/mcp"
		for link, want := range map[string]string{other.link(): "invalid_target", c.link() + "&scope=" + url.QueryEscape("shop:none"): "invalid_scope"} {
			lead.Open(link)
			if got := c.answer(t, lead.URL()); got.Get("error") != want {
				t.Errorf("the client got %v, want the error %s", got, want)
			}
		}
	})

	lead.WantNothingFromOutside(s.Login.URL)
}

func (p person) wantOffered(want ...string) {
	p.t.Helper()
	if got := p.offered(); !slices.Equal(got, want) {
		p.t.Errorf("the page offers %q, want %q", got, want)
	}
}
