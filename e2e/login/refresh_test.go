package login

import (
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestALoginOutlivesItsAccessToken(t *testing.T) {
	eachClient(t, func(t *testing.T, major string) {
		s := loginSite(t, settings{"login.access_ttl": "1s"})
		app := startApp(t, major, harness.AppOptions{URL: s.Read.URL}, newPerson(t, "clerk").allow)
		old := app.Call(t, "shop_count", `{}`).Succeeded(t, signedIn...).Tokens
		app.Browse = nil

		expiry, err := strconv.ParseInt(accessToken(t, old, claims).Get("exp").Text(), 10, 64)
		harness.Must(t, err)
		testbed.Eventually(t, "the token to expire", func() bool { return time.Now().Unix() > expiry })
		// A server would allow it another minute, for the clocks' sake. With
		// another period of rotation its key is gone, and it is refused now.
		s.restartLogins(t, settings{"login.key_rotation": "48h"})
		s.restartRead(t)
		s.count(old).WantStatus(t, http.StatusUnauthorized)

		fresh := app.Call(t, "shop_count", `{}`).Succeeded(t, refreshed...).Tokens
		if fresh.Get("refresh_token") == old.Get("refresh_token") {
			t.Error("the refresh token did not rotate")
		}
	})
}

const reuseGrace = 10 * time.Second

// refreshAtOnce sends two refreshes, of which the front gives each replica one.
func (c client) refreshAtOnce(a, b harness.JSON) (replies [2]harness.Reply) {
	var racing sync.WaitGroup
	for i, tokens := range []harness.JSON{a, b} {
		racing.Go(func() { replies[i] = c.refresh(tokens) })
	}
	racing.Wait()
	return replies
}

func TestRefreshTokens(t *testing.T) {
	t.Parallel()
	s := loginSite(t, grants)
	c := s.register(t, "Sample assistant", callback(t))
	c.resource = s.Write.URL
	clerk := newPerson(t, "clerk")

	t.Run("used twice at once, both work; used later, the family ends", func(t *testing.T) {
		var first, latest harness.JSON
		var twins, children [2]harness.Reply
		testbed.Eventually(t, "a run that no stall takes past the grace", func() bool {
			first = c.signIn(t, clerk.in(t))
			began := time.Now()
			twins = c.refreshAtOnce(first, first)
			children = c.refreshAtOnce(twins[0].Body, twins[1].Body)
			return time.Since(began) < reuseGrace
		})
		for i, twin := range twins {
			tokens := twin.WantStatus(t, http.StatusOK).Body
			harness.Client{URL: s.Write.URL, Token: tokens.Get("access_token").Text()}.Call("shop_pay", `{}`).Result(t)
			latest = children[i].WantStatus(t, http.StatusOK).Body
		}
		s.Database.Want(t, "SELECT count(*) FROM effects", "2")

		testbed.Eventually(t, "the grace to end", func() bool { return c.refresh(first).Status != http.StatusOK })
		wantInvalidGrant(t, c.refresh(first))
		wantInvalidGrant(t, c.refresh(latest))
	})

	t.Run("end when revoked", func(t *testing.T) {
		tokens := c.refresh(c.signIn(t, clerk.in(t))).WantStatus(t, http.StatusOK).Body
		form := url.Values{"client_id": {c.id}, "token": {tokens.Get("refresh_token").Text()}}
		harness.PostForm(c.endpoint("revocation"), form).WantStatus(t, http.StatusOK)
		for range s.logins {
			wantInvalidGrant(t, c.refresh(tokens))
		}
	})

	t.Run("follow the account at the provider", func(t *testing.T) {
		const name = "finance-leaver"
		s.Provider.SetGroups(t, name, "finance")
		tokens := c.refresh(c.signIn(t, newPerson(t, name))).WantStatus(t, http.StatusOK).Body
		wantScopes(t, tokens, "shop:pay", "shop:refund")

		s.Provider.SetGroups(t, name, "sales")
		tokens = c.refresh(tokens).WantStatus(t, http.StatusOK).Body
		wantScopes(t, tokens, "shop:pay")

		s.Provider.Disable(t, name)
		wantInvalidGrant(t, c.refresh(tokens))
	})
}
