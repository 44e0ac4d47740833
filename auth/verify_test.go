package auth_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/tool"
)

func typed(typ jose.ContentType) *jose.SignerOptions { return new(jose.SignerOptions).WithType(typ) }

func TestRefusedTokens(t *testing.T) {
	key := newKey("a")
	parts := strings.Split(sign(t, key, nil), ".")
	otherPayload := strings.Split(sign(t, key, object{"sub": "manager"}), ".")[1]
	secret := jose.JSONWebKey{Key: make([]byte, 32), KeyID: "a", Algorithm: "HS256"}
	tests := []struct{ name, token, logged string }{
		{"opaque", "opaque-0123456789", "not a JWT"},
		{"unsigned", base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "asymmetric"},
		{"symmetric", sign(t, secret, nil), "asymmetric"},
		{"edited", parts[0] + "." + otherPayload + "." + parts[2], "no key of the issuer"},
		{"another key with the same id", sign(t, newKey("a"), nil), "no key of the issuer"},
		{"unpublished key", sign(t, newKey("b"), nil), `no key \"b\"`},
		{"for the other server", sign(t, key, object{"aud": writeURL}), writeURL},
		{"for the client", sign(t, key, object{"aud": "my-client"}), `\"` + readURL + `\" got [\"my-client\"]`},
		{"no audience", sign(t, key, object{"aud": nil}), "audience"},
		{"another issuer", sign(t, key, object{"iss": issuerURL + "/"}), "expected an issuer"},
		{"no subject", sign(t, key, object{"sub": nil}), "no sub"},
		{"no expiry", sign(t, key, object{"exp": nil}), "no exp"},
		{"expired", sign(t, key, object{"exp": in(-time.Hour)}), "expired at"},
		{"early", sign(t, key, object{"nbf": in(time.Hour)}), "not valid before"},
		{"logout token", signWith(t, key, typed("logout+jwt"), nil), "logout+jwt"},
		{"groups of objects", sign(t, key, object{"groups": []object{{"id": 1}}}), "array of strings"},
		{"huge", sign(t, key, object{"pad": strings.Repeat("x", 40_000)}), "the limit is"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			g := newGuard(newProvider(key))
			_, w := g.send("Bearer " + test.token)
			if challenge := w.Header().Get("WWW-Authenticate"); w.Code != http.StatusUnauthorized || !strings.Contains(challenge, `error="invalid_token"`) {
				t.Errorf("got %d %s, want 401 invalid_token", w.Code, challenge)
			}
			if log := g.log.String(); !strings.Contains(log, test.logged) || strings.Contains(log, test.token[len(test.token)-16:]) {
				t.Errorf("got the log %s, want %s and no token", log, test.logged)
			}
		})
	}
}

func TestAcceptedTokens(t *testing.T) {
	key := newKey("a")
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	rs256 := jose.JSONWebKey{Key: rsaKey, KeyID: "rs", Algorithm: "RS256"}
	ps256 := jose.JSONWebKey{Key: rsaKey, KeyID: "ps", Algorithm: "PS256"}
	es256 := jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: "es", Algorithm: "ES256"}
	g := newGuard(newProvider(rs256, ps256, es256, key))
	for _, key := range []jose.JSONWebKey{rs256, ps256, es256, key} {
		g.want(t, key.Algorithm, sign(t, key, nil), http.StatusOK)
	}
	for _, typ := range []jose.ContentType{"JWT", "jwt", "at+jwt", "AT+JWT", "application/at+jwt"} {
		g.want(t, string(typ), signWith(t, key, typed(typ), nil), http.StatusOK)
	}
	g.want(t, "both audiences", sign(t, key, object{"aud": []string{writeURL, readURL}}), http.StatusOK)
	g.want(t, "a number as sub", sign(t, key, object{"sub": 7}), http.StatusOK)
	g.want(t, "claims that only look like registered ones", sign(t, key, object{"ISS": 1, "eXp": 1, "iSs": 2, "nBf": "x"}), http.StatusOK)
	g.want(t, "half an emoji", sign(t, key, object{"name": json.RawMessage(`"cut \ud83d"`)}), http.StatusOK)
	key.KeyID = ""
	g.want(t, "no key id", sign(t, key, nil), http.StatusOK)
	rs256.Algorithm = "PS256"
	g.want(t, "an algorithm that the key is not for", sign(t, rs256, nil), http.StatusUnauthorized)
}

func TestCaller(t *testing.T) {
	key := newKey("a")
	g := newGuard(newProvider(key))
	tests := []struct {
		claims object
		want   tool.Caller
	}{
		{object{"scope": "a  b", "client_id": "c", "azp": "z"}, tool.Caller{Scopes: []string{"a", "b"}, Client: "c"}},
		{object{"scope": []string{"a", "b"}, "azp": "z"}, tool.Caller{Scopes: []string{"a", "b"}, Client: "z"}},
		{object{"scp": "a b", "email": "clerk@example.com"}, tool.Caller{Scopes: []string{"a", "b"}, Email: "clerk@example.com"}},
		{object{"scp": []string{"a"}, "groups": []string{"x", "y"}}, tool.Caller{Scopes: []string{"a"}, Groups: []string{"x", "y"}}},
		{object{"Scope": "a", "groups": "sales team"}, tool.Caller{Scopes: []string{}, Groups: []string{"sales team"}}},
	}
	for _, test := range tests {
		token := sign(t, key, test.claims)
		g.send("bearer " + token)
		got, _ := g.send("bearer " + token) // from the cache
		if got.Token.Reveal() != token || !got.Token.Expires().After(time.Now()) {
			t.Errorf("%v: the caller lacks its token, or its expiry: %v", test.claims, got.Token.Expires())
		}
		if !json.Valid(got.Claims) {
			t.Errorf("%v: got the claims %q, want JSON", test.claims, got.Claims)
		}
		test.want.Issuer, test.want.Subject, test.want.Claims, test.want.Token = issuerURL, "clerk", got.Claims, got.Token
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%v: got %+v, want %+v", test.claims, got, test.want)
		}
	}
}

func TestSkewIsOneMinuteAndBindsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey("a")
		g := newGuard(newProvider(key))
		token := sign(t, key, object{"nbf": in(61 * time.Second), "exp": in(2 * time.Minute)})
		g.want(t, "61 s early", token, http.StatusUnauthorized)
		time.Sleep(time.Second)
		g.want(t, "60 s early", token, http.StatusOK)
		time.Sleep(178 * time.Second)
		g.want(t, "59 s late", token, http.StatusOK)
		time.Sleep(time.Second)
		g.want(t, "60 s late", token, http.StatusUnauthorized)
	})
}

func TestAnIssuerCannotSignForAnother(t *testing.T) {
	const other = "https://other.test"
	key, otherKey := newKey("a"), newKey("a")
	p := newProvider(key)
	p.replies[other+"/.well-known/openid-configuration"] = object{"issuer": other, "jwks_uri": other + "/keys"}
	p.replies[other+"/keys"] = object{"keys": []any{otherKey.Public()}}
	g := newGuard(p, func(o *auth.Options) { o.Issuers = append(o.Issuers, auth.Issuer{URL: other}) })
	g.want(t, "the first issuer", sign(t, key, nil), http.StatusOK)
	g.want(t, "the second issuer", sign(t, otherKey, object{"iss": other}), http.StatusOK)
	g.want(t, "the second as the first", sign(t, otherKey, nil), http.StatusUnauthorized)
}

func TestACallerHoldsExactlyTheSignedScopes(t *testing.T) {
	key := newKey("a")
	g := newGuard(newProvider(key))
	rapid.Check(t, func(rt *rapid.T) {
		want := rapid.SliceOf(rapid.StringMatching(`[!#-\[\]-~]{1,12}`)).Draw(rt, "scopes")
		name := rapid.SampledFrom([]string{"scope", "scp"}).Draw(rt, "name")
		form := rapid.SampledFrom([]any{want, strings.Join(want, " ")}).Draw(rt, "form")
		got, w := g.send("Bearer " + sign(t, key, object{name: form}))
		if w.Code != http.StatusOK || !slices.Equal(got.Scopes, want) {
			rt.Fatalf("got %d %q, want 200 %q", w.Code, got.Scopes, want)
		}
	})
}

func FuzzAuthenticate(f *testing.F) {
	// Nothing that the published key signed is in the corpus, so nothing may pass.
	g := newGuard(newProvider(newKey("a")))
	f.Add("Bearer " + sign(f, newKey("a"), object{"scope": "a b", "groups": []string{"x"}}))
	f.Add("Bearer e30.e30.")
	f.Add("Basic YTpi")
	f.Fuzz(func(t *testing.T, authorization string) {
		g.log.Reset()
		if _, w := g.send(authorization); w.Code != http.StatusUnauthorized {
			t.Errorf("got status %d, want 401", w.Code)
		}
	})
}
