package auth_test

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
)

func TestANewKeyWorksAtOnce(t *testing.T) {
	old, fresh := newKey("old"), newKey("fresh")
	p := newProvider(old)
	g := newGuard(p)
	p.wantRequests(t, discoveryURL, 0)
	g.want(t, "the old key", sign(t, old, nil), http.StatusOK)
	p.publish(old, fresh)
	g.want(t, "the new key", sign(t, fresh, nil), http.StatusOK)
}

func TestUnknownKeysCauseOneFetchIn30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey("a")
		p := newProvider(key)
		g := newGuard(p)
		g.want(t, "a good token", sign(t, key, nil), http.StatusOK)
		for _, fetches := range []int{2, 3} {
			for range 200 {
				g.want(t, "an unknown key", sign(t, newKey(rand.Text()), nil), http.StatusUnauthorized)
				time.Sleep(150 * time.Millisecond)
			}
			p.wantRequests(t, keysURL, fetches)
		}
	})
}

func TestAWithdrawnKeyTakesItsCachedTokensAlong(t *testing.T) {
	for name, replacements := range map[string][]jose.JSONWebKey{
		"by another": {newKey("b")}, "under its own id": {newKey("a")}, "by none": nil,
	} {
		synctest.Test(t, func(t *testing.T) {
			key := newKey("a")
			p := newProvider(key)
			g, token := newGuard(p), sign(t, key, nil)
			g.want(t, "before", token, http.StatusOK)
			p.publish(replacements...)
			time.Sleep(5 * time.Minute)
			g.want(t, "the call that starts the refresh", token, http.StatusOK)
			synctest.Wait()
			g.want(t, "replaced "+name, token, http.StatusUnauthorized)
		})
	}
}

func TestTheLastGoodKeysServeForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey("a")
		p := newProvider(key)
		g, token := newGuard(p), sign(t, key, nil)
		g.want(t, "before the outage", token, http.StatusOK)
		p.change(func() { p.down = true })
		time.Sleep(59 * time.Minute)
		g.want(t, "a cached token", token, http.StatusOK)
		g.want(t, "a new token", sign(t, key, nil), http.StatusOK)
		g.want(t, "a key that may be new", sign(t, newKey("b"), nil), http.StatusServiceUnavailable)
		p.wantRequests(t, discoveryURL, 2)

		time.Sleep(time.Minute)
		_, w := g.send("Bearer " + token)
		if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") != "5" || w.Header().Get("WWW-Authenticate") != "" {
			t.Errorf("after an hour: got %d %v, want 503 with Retry-After and no challenge", w.Code, w.Header())
		}
		g.want(t, "an expired token", sign(t, key, object{"exp": in(-time.Hour)}), http.StatusUnauthorized)
		p.change(func() { p.down = false })
		time.Sleep(5 * time.Second)
		g.want(t, "after the outage", token, http.StatusOK)
	})
}

func TestAnIssuerThatIsDownAtStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey("a")
		p := newProvider(key)
		p.down = true
		g, token := newGuard(p), sign(t, key, nil)
		for range 50 {
			g.want(t, "while it is down", token, http.StatusServiceUnavailable)
		}
		p.wantRequests(t, discoveryURL, 1)
		p.change(func() { p.down = false })
		time.Sleep(5 * time.Second)
		g.want(t, "once it is up", token, http.StatusOK)
	})
}

func TestAHungFetchIsSharedAndHoldsUpNoKnownKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		known, fresh := newKey("known"), newKey("fresh")
		p := newProvider(known)
		g := newGuard(p)
		g.want(t, "before", sign(t, known, nil), http.StatusOK)
		p.change(func() { p.hung = true })
		time.Sleep(5 * time.Minute)

		start := time.Now()
		var waiters sync.WaitGroup
		for range 20 {
			waiters.Go(func() { g.want(t, "a waiter", sign(t, fresh, nil), http.StatusServiceUnavailable) })
		}
		synctest.Wait()
		g.want(t, "a known key", sign(t, known, nil), http.StatusOK)
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a known key waited %v, want no wait", waited)
		}
		waiters.Wait()
		p.wantRequests(t, discoveryURL, 2)

		p.change(func() { p.hung = false })
		p.publish(known, fresh)
		time.Sleep(30 * time.Second)
		g.want(t, "after the hang", sign(t, fresh, nil), http.StatusOK)
	})
}

func TestDiscovery(t *testing.T) {
	const plainURL = "http://login.test/keys"
	key := newKey("a")
	keys := object{"keys": []any{key.Public()}}
	forEncryption := key.Public()
	forEncryption.Use = "enc"
	tests := []struct {
		name    string
		replies object
		status  int
		logged  string
	}{
		{"RFC 8414 alone", object{
			discoveryURL: nil,
			"https://login.test/.well-known/oauth-authorization-server/realm": object{"issuer": issuerURL, "jwks_uri": keysURL},
		}, 200, ""},
		{"a member of the wrong type", object{discoveryURL: object{"issuer": issuerURL, "jwks_uri": keysURL, "scopes_supported": "openid"}}, 200, ""},
		{"a key of an unknown kind", object{keysURL: object{"keys": []any{object{"kty": "new"}, key.Public()}}}, 200, ""},
		{"a key for encryption", object{keysURL: object{"keys": []any{forEncryption}}}, 401, "publishes no key"},
		{"a leaked private key", object{keysURL: object{"keys": []any{key}}}, 401, "publishes no key"},
		{"another issuer", object{discoveryURL: object{"issuer": issuerURL + "/", "jwks_uri": keysURL}}, 503, "must match exactly"},
		{"no jwks_uri", object{discoveryURL: object{"issuer": issuerURL}}, 503, "no jwks_uri"},
		{"keys without TLS", object{discoveryURL: object{"issuer": issuerURL, "jwks_uri": plainURL}, plainURL: keys}, 503, "must use https"},
		{"a redirect off TLS", object{keysURL: http.RedirectHandler(plainURL, http.StatusFound), plainURL: keys}, 503, "must use https"},
		{"a redirect loop", object{keysURL: http.RedirectHandler(keysURL, http.StatusFound)}, 503, "too many redirects"},
		{"not a key set", object{keysURL: object{"error": "busy"}}, 503, "not a JSON Web Key Set"},
		{"a huge reply", object{keysURL: object{"keys": keys["keys"], "pad": strings.Repeat("x", 1<<20)}}, 503, "larger than"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := newProvider(key)
			for url, reply := range test.replies {
				p.replies[url] = reply
			}
			g := newGuard(p)
			g.want(t, "a good token", sign(t, key, nil), test.status)
			p.wantRequests(t, plainURL, 0)
			if !strings.Contains(g.log.String(), test.logged) {
				t.Errorf("got the log %s, want %q", g.log, test.logged)
			}
		})
	}
}

func TestAShortRSAKeyIsNotTrusted(t *testing.T) {
	key := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 1024)), KeyID: "a", Algorithm: "RS256"}
	newGuard(newProvider(key)).want(t, "1024 bits", sign(t, key, nil), http.StatusUnauthorized)
}
