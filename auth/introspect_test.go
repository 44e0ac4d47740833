package auth_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/auth"
)

const (
	introspectionURL = issuerURL + "/introspect"
	opaque           = "opaque-0123456789"
	clientSecret     = "s3cret: +/"
)

func introspection(prefix string) *auth.Introspection {
	return &auth.Introspection{ID: "postern", Secret: func() (string, error) { return clientSecret, nil }, Prefix: prefix}
}

// introspecting returns a guard whose issuer knows the token opaque alone, and
// says of it what sign would, with the edits.
func introspecting(edits object) (guarded, *provider) {
	p := newProvider(newKey("a"))
	p.replies[discoveryURL].(object)["introspection_endpoint"] = introspectionURL
	p.replies[introspectionURL] = answering(opaque, edits)
	return newGuard(p, as(auth.Issuer{Introspection: introspection("")})), p
}

func answering(token string, edits object) http.HandlerFunc {
	active := object{"active": true, "sub": "clerk", "aud": readURL, "exp": in(time.Hour), "token_type": "Bearer", "scope": "crm:read"}
	maps.Copy(active, edits)
	return func(w http.ResponseWriter, r *http.Request) {
		switch id, secret, _ := r.BasicAuth(); {
		case id != "postern" || secret != url.QueryEscape(clientSecret):
			w.WriteHeader(http.StatusUnauthorized)
		case r.PostFormValue("token") == token:
			_, _ = w.Write(must(json.Marshal(active)))
		default:
			_, _ = w.Write([]byte(`{"active":false}`))
		}
	}
}

func TestWhatIntrospectionMustSay(t *testing.T) {
	for refusal, edits := range map[string]object{
		"":                    {"exp": nil, "token_type": nil, "jti": opaque},
		"not active":          {"active": false},
		"did not say":         {"active": "true"},
		"expected audience":   {"aud": writeURL},
		"no audience":         {"aud": nil},
		"expected the issuer": {"iss": otherURL},
		"token_type":          {"token_type": "DPoP"},
		"token_use":           {"token_use": "refresh_token"},
		"expired at":          {"exp": in(-time.Second)},
		"not valid before":    {"nbf": in(time.Hour)},
		"no sub":              {"sub": nil},
	} {
		g, _ := introspecting(edits)
		caller, err := g.Identify(t.Context(), opaque)
		wantRefusal(t, fmt.Sprint(edits), err, refusal)
		if err == nil && (caller.Principal() != issuerURL+" clerk" || !caller.Holds("crm:read") || strings.Contains(string(caller.Claims), opaque)) {
			t.Errorf("got %+v, want the clerk, and claims without the token", caller)
		}
	}
}

func TestHowLongAnAnswerIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, p := introspecting(nil)
		g.want(t, "at first", opaque, http.StatusOK)
		p.change(func() { p.replies[introspectionURL] = answering("another", nil) })
		time.Sleep(29 * time.Second)
		g.want(t, "29 s after its revocation", opaque, http.StatusOK)
		time.Sleep(time.Second)
		g.want(t, "30 s after", opaque, http.StatusUnauthorized)

		p.change(func() { p.replies[introspectionURL] = answering(opaque, object{"exp": in(15 * time.Second)}) })
		time.Sleep(9 * time.Second)
		g.want(t, "9 s after a refusal", opaque, http.StatusUnauthorized)
		p.wantRequests(t, introspectionURL, 2)
		time.Sleep(time.Second)
		g.want(t, "10 s after", opaque, http.StatusOK)
		time.Sleep(5 * time.Second)
		g.want(t, "at its exp", opaque, http.StatusUnauthorized)
		p.wantRequests(t, discoveryURL, 1)
	})
}

func TestIntrospectionThatFailsIsNoRefusal(t *testing.T) {
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", otherURL)
			http.Error(w, r.PostFormValue("token")+clientSecret, status)
		}
	}
	for _, status := range []int{200, 307, 400, 401, 429, 500} {
		g, p := introspecting(nil)
		p.replies[introspectionURL] = echo(status)
		g.want(t, fmt.Sprint(status), opaque, http.StatusServiceUnavailable)
		p.wantRequests(t, otherURL, 0)
		if log := g.log.String(); strings.Contains(log, opaque) || strings.Contains(log, "s3cret") {
			t.Errorf("%d: the log has a secret: %s", status, log)
		}
		p.replies[introspectionURL] = answering(opaque, nil)
		g.want(t, "once it is mended", opaque, http.StatusOK)
	}
}

func TestIntrospectionIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, p := introspecting(nil)
		answer, release := answering(opaque, nil), make(chan struct{})
		p.replies[introspectionURL] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-release
			answer(w, r)
		})
		var calls sync.WaitGroup
		for range 40 {
			calls.Go(func() { g.want(t, "one token", opaque, http.StatusOK) })
		}
		synctest.Wait()
		p.wantRequests(t, introspectionURL, 1)
		for n := range 40 {
			calls.Go(func() { g.want(t, "junk", fmt.Sprint("junk", n), http.StatusUnauthorized) })
		}
		synctest.Wait()
		p.wantRequests(t, introspectionURL, 16)
		close(release)
		calls.Wait()

		time.Sleep(time.Minute)
		for n := range 1000 {
			g.send(fmt.Sprint("Bearer more", n))
		}
		p.wantRequests(t, introspectionURL, 41+100)
		g.want(t, "a new token in the flood", "new", http.StatusServiceUnavailable)
		g.want(t, "a known token in the flood", opaque, http.StatusOK)
	})
}

func TestATokenGoesToItsOwnIssuerAlone(t *testing.T) {
	const otherIntrospection = otherURL + "/introspect"
	_, p := introspecting(nil)
	p.replies[otherURL+"/.well-known/openid-configuration"] = object{"issuer": otherURL, "jwks_uri": otherURL + "/keys"}
	p.replies[otherURL+"/keys"] = object{"keys": []any{}}
	other := introspection("other_")
	other.URL = otherIntrospection
	for _, reversed := range []bool{false, true} {
		issuers := []auth.Issuer{{URL: issuerURL, Introspection: introspection("")}, {URL: otherURL, Introspection: other}}
		if reversed {
			issuers[0], issuers[1] = issuers[1], issuers[0]
		}
		g := newGuard(p, func(o *auth.Options) { o.Issuers = issuers })
		clear(p.requests)
		for _, token := range []string{"other_1", sign(t, newKey("unpublished"), object{"iss": otherURL})} {
			p.replies[otherIntrospection] = answering(token, nil)
			if caller, _ := g.send("Bearer " + token); caller.Issuer != otherURL {
				t.Errorf("got %+v, want a caller from %s", caller, otherURL)
			}
		}
		g.want(t, "unknown to its issuer", "other_2", http.StatusUnauthorized)
		g.want(t, "of a third issuer", sign(t, newKey("a"), object{"iss": "https://third.test"}), http.StatusUnauthorized)
		g.want(t, "encrypted", "eyJhbGciOiJkaXIifQ..aXY.dGV4dA.dGFn", http.StatusUnauthorized)
		g.want(t, "a wrong signature", sign(t, newKey("a"), nil), http.StatusUnauthorized)
		p.wantRequests(t, introspectionURL, 0)
		g.want(t, "with no prefix", opaque, http.StatusOK)
		p.wantRequests(t, otherIntrospection, 3)
	}
}

func TestTheSecretGoesInTheFormWhereTheIssuerAsks(t *testing.T) {
	g, p := introspecting(nil)
	p.replies[discoveryURL].(object)["introspection_endpoint_auth_methods_supported"] = []string{"client_secret_post"}
	p.replies[introspectionURL] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.SetBasicAuth(r.PostFormValue("client_id"), url.QueryEscape(r.PostFormValue("client_secret")))
		answering(opaque, nil)(w, r)
	})
	g.want(t, "client_secret_post", opaque, http.StatusOK)
}

func TestBadIntrospection(t *testing.T) {
	plain := introspection("")
	plain.URL = "http://login.test/introspect"
	for _, test := range []struct {
		a, b *auth.Introspection
		want string
	}{
		{introspection(""), introspection(""), "told apart"},
		{introspection("a_"), introspection("a_b"), "told apart"},
		{&auth.Introspection{ID: "postern"}, nil, "id and secret"},
		{plain, nil, "must use https"},
	} {
		_, err := auth.New(auth.Options{Resource: readURL, Issuers: []auth.Issuer{{URL: issuerURL, Introspection: test.a}, {URL: otherURL, Introspection: test.b}}})
		wantRefusal(t, test.want, err, test.want)
	}
}

func FuzzIntrospectionReply(f *testing.F) {
	f.Add(`{"active":true,"sub":"clerk","aud":"` + readURL + `","jti":"` + opaque + `","` + opaque + `":1}`)
	f.Add(`{"active":true,"active":false,"exp":1e999,"aud":[7]`)
	f.Fuzz(func(t *testing.T, reply string) {
		g, p := introspecting(nil)
		p.replies[introspectionURL] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(reply)) })
		caller, err := g.Identify(t.Context(), opaque)
		if err == nil && (caller.Subject == "" || !strings.Contains(reply, "true") || strings.Contains(string(caller.Claims), opaque)) {
			t.Errorf("got the caller %+v", caller)
		}
	})
}
