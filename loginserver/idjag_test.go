package loginserver_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
)

const (
	jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	idJAGType = "oauth-id-jag+jwt"
)

type said = signintest.Claims

// idJAGSite takes further keys of `login`, of which one is id_jag.
func idJAGSite(t *testing.T, keys string) *site {
	t.Helper()
	s := newSite(t)
	s.WriteFile(t, "agent_secret", "the-agents-secret")
	return s.start("login: {clients: {agent: {secret: {file: agent_secret}}}, " + keys + "}")
}

// idJAGClaims are good ones, with changes. A nil removes a claim.
func (s *site) idJAGClaims(changes said) said {
	claims := said{
		"iss": s.provider.URL, "aud": s.origin + "/login", "client_id": "agent", "resource": s.origin + "/write/mcp", "scope": "shop:refund shop:close",
		"sub": "u1", "email": "lead@example.com", "email_verified": true, "groups": []string{"finance"},
		"jti": rand.Text(), "iat": time.Now().Unix(), "exp": time.Now().Add(5 * time.Minute).Unix(),
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, claim any) bool { return claim == nil })
	return claims
}

func (s *site) idJAG(changes said) string {
	return signintest.Sign(s.t, s.provider.Key(), idJAGType, s.idJAGClaims(changes))
}

func (s *site) present(assertion string, changes url.Values) page {
	form := url.Values{"grant_type": {jwtBearer}, "assertion": {assertion}, "client_id": {"agent"}, "client_secret": {"the-agents-secret"}}
	maps.Copy(form, changes)
	return s.browser().open(s.origin+"/login/token", form)
}

func decoded[T any](t *testing.T, text string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

func payloadOf(t *testing.T, token string) said {
	t.Helper()
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		t.Fatalf("%q is no JWT", token)
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	must(t, err)
	return decoded[said](t, string(payload))
}

// tokenIn returns the claims of the access token in a reply.
func tokenIn(t *testing.T, reply page) said {
	t.Helper()
	token, _ := decoded[said](t, reply.text)["access_token"].(string)
	if token == "" {
		t.Fatalf("got %d %s, want a token", reply.status, reply.text)
	}
	return payloadOf(t, token)
}

func strangersKey(id string) jose.SigningKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: id}}
}

func TestIDJAGIsOffUntilTheCatalogTurnsItOn(t *testing.T) {
	for keys, on := range map[string]bool{"access_ttl: 5m": false, "id_jag: false": false, "id_jag: true": true} {
		t.Run(keys, func(t *testing.T) {
			s := newSite(t)
			s.WriteFile(t, "agent_secret", "the-agents-secret")
			s.start("login: {clients: {agent: {secret: {file: agent_secret}, redirect_uris: [http://localhost/]}}, " + keys + "}")
			metadata, reply := s.browser().open(s.origin+oidc.OAuthPath+"/login", nil).text, s.present(s.idJAG(nil), nil)
			profile := `"authorization_grant_profiles_supported":["urn:ietf:params:oauth:grant-profile:id-jag"]`
			if strings.Contains(metadata, jwtBearer) != on || strings.Contains(metadata, profile) != on || strings.Contains(reply.text, "unsupported_grant_type") == on {
				t.Errorf("got %s under the metadata %s", reply.text, metadata)
			}
		})
	}
}

func TestAnIDJAGGivesOneTokenAndNoMoreThanAllAllow(t *testing.T) {
	s := idJAGSite(t, "id_jag: true")
	read, write := s.origin+"/read/mcp", s.origin+"/write/mcp"
	for name, c := range map[string]struct {
		claims          said
		form            url.Values
		resource, scope string
	}{
		"grants narrow it":           {nil, nil, write, "shop:refund"},
		"the form cannot widen it":   {said{"resource": read, "scope": "openid shop:read"}, url.Values{"scope": {"shop:read shop:refund"}}, read, "shop:read"},
		"lists of one":               {said{"aud": []string{s.origin + "/login"}, "resource": []string{write}}, url.Values{"resource": {write}}, write, "shop:refund"},
		"the form names the server":  {said{"resource": nil}, url.Values{"resource": {write}}, write, "shop:refund"},
		"the scopes name the server": {said{"resource": nil, "scope": "shop:read"}, nil, read, "shop:read"},
		"a person in no group":       {said{"groups": []string{}, "resource": read, "scope": "shop:read"}, nil, read, "shop:read"},
	} {
		reply := s.present(s.idJAG(c.claims), c.form)
		answer, token := decoded[said](t, reply.text), tokenIn(t, reply)
		if token["aud"] != c.resource || token["scope"] != c.scope || token["sub"] != "u1" || token["client_id"] != "agent" || token["email"] != "lead@example.com" {
			t.Errorf("%s: the token says %v", name, token)
		}
		if answer["resource"] != c.resource || answer["scope"] != c.scope || answer["refresh_token"] != nil || answer["id_token"] != nil {
			t.Errorf("%s: the answer is %v", name, answer)
		}
	}
}

func TestIDJAGRefusals(t *testing.T) {
	s := idJAGSite(t, "id_jag: true")
	read, write := s.origin+"/read/mcp", s.origin+"/write/mcp"
	at := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	signed := func(key jose.SigningKey, typ string) string { return signintest.Sign(t, key, typ, s.idJAGClaims(nil)) }
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"`+idJAGType+`"}`)) + "." + strings.Split(s.idJAG(nil), ".")[1] + "."
	as := func(id string) url.Values { return url.Values{"client_id": {id}, "client_secret": nil} }
	for name, c := range map[string]struct {
		assertion    string
		form         url.Values
		code, reason string // The code is invalid_grant by default.
	}{
		"no assertion":          {"", nil, "", "must be a JWT"},
		"no signature":          {unsigned, nil, "", "must be a JWT"},
		"a shared key":          {signed(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, idJAGType), nil, "", "must be a JWT"},
		"an ID token's typ":     {signed(s.provider.Key(), "JWT"), nil, "", "typ must be"},
		"an access token's typ": {signed(s.provider.Key(), "at+jwt"), nil, "", "typ must be"},
		"another's signature":   {signed(strangersKey("k"), idJAGType), nil, "", "not the provider's"},
		"an unknown key":        {signed(strangersKey("other"), idJAGType), nil, "", "not the provider's"},
		"another issuer":        {s.idJAG(said{"iss": s.origin + "/login"}), nil, "", "not the provider's"},
		"no issuer":             {s.idJAG(said{"iss": nil}), nil, "", "not the provider's"},
		"another audience":      {s.idJAG(said{"aud": write}), nil, "", "aud must be"},
		"a second audience":     {s.idJAG(said{"aud": []string{s.origin + "/login", write}}), nil, "", "aud must be"},
		"AUD for aud":           {s.idJAG(said{"aud": nil, "AUD": s.origin + "/login"}), nil, "", "aud must be"},
		"no sub":                {s.idJAG(said{"sub": nil}), nil, "", "needs sub"},
		"no jti":                {s.idJAG(said{"jti": nil}), nil, "", "needs sub"},
		"no iat":                {s.idJAG(said{"iat": nil}), nil, "", "needs sub"},
		"no exp":                {s.idJAG(said{"exp": nil}), nil, "", "needs sub"},
		"expired":               {s.idJAG(said{"iat": at(-5 * time.Minute), "exp": at(-2 * time.Minute)}), nil, "", "has expired"},
		"before nbf":            {s.idJAG(said{"nbf": at(10 * time.Minute)}), nil, "", "not valid yet"},
		"issued tomorrow":       {s.idJAG(said{"iat": at(24 * time.Hour), "exp": at(24*time.Hour + time.Minute)}), nil, "", "not valid yet"},
		"long-lived":            {s.idJAG(said{"exp": at(61 * time.Minute)}), nil, "", "within an hour"},
		"issued long ago":       {s.idJAG(said{"iat": at(-time.Hour)}), nil, "", "within an hour"},
		"bound to a key":        {s.idJAG(said{"cnf": said{"jkt": "x"}}), nil, "", "cannot enforce"},
		"limited in detail":     {s.idJAG(said{"authorization_details": []said{{"type": "x"}}}), nil, "", "cannot enforce"},

		"another client's": {s.idJAG(said{"client_id": "editor"}), nil, "", "not this client's"},
		"no client's":      {s.idJAG(said{"client_id": nil}), nil, "", "not this client's"},
		"no secret":        {s.idJAG(nil), as("agent"), "invalid_client", "must authenticate"},
		"a wrong secret":   {s.idJAG(nil), url.Values{"client_secret": {"wrong"}}, "invalid_client", "secret"},
		"a public client":  {s.idJAG(said{"client_id": "editor"}), as("editor"), "unauthorized_client", "authenticates"},
		"the pages":        {s.idJAG(said{"client_id": "postern-approvals"}), as("postern-approvals"), "unauthorized_client", "no resource"},

		"an unknown server":          {s.idJAG(said{"resource": s.origin + "/other"}), url.Values{"resource": {write}}, "", "exactly one"},
		"two servers":                {s.idJAG(said{"resource": []string{write, read}}), nil, "", "exactly one"},
		"another server in the form": {s.idJAG(nil), url.Values{"resource": {read}}, "invalid_target", "another resource"},
		"another server's scope":     {s.idJAG(said{"scope": "shop:refund shop:read"}), nil, "", "has no scope shop:read"},
		"scopes in a list":           {s.idJAG(said{"scope": []string{"shop:refund"}}), nil, "", "wrong type"},
		"no scope":                   {s.idJAG(said{"scope": nil}), url.Values{"scope": {"shop:refund"}}, "invalid_scope", "none that was asked for"},
		"a scope of the form alone":  {s.idJAG(said{"scope": "shop:close"}), url.Values{"scope": {"shop:refund"}}, "invalid_scope", "none that was asked for"},
		"the form narrows it":        {s.idJAG(nil), url.Values{"scope": {"shop:close"}}, "invalid_scope", "granted none"},
		"no grant":                   {s.idJAG(said{"groups": []string{"sales"}}), nil, "invalid_scope", "granted none"},

		"a barred group":      {s.idJAG(said{"groups": []string{"finance", "contractors"}}), nil, "", "may not sign in"},
		"no groups":           {s.idJAG(said{"groups": nil, "resource": read, "scope": "shop:read"}), nil, "", "has no groups"},
		"no email":            {s.idJAG(said{"email": nil}), nil, "", "no verified email"},
		"an unverified email": {s.idJAG(said{"email_verified": nil}), nil, "", "no verified email"},
	} {
		reply := s.present(c.assertion, c.form)
		got := decoded[oidc.Problem](t, reply.text)
		if code := cmp.Or(c.code, "invalid_grant"); got.Code != code || !strings.Contains(got.Description, c.reason) {
			t.Errorf("%s: got %d %s, want %s and %q", name, reply.status, reply.text, code, c.reason)
		}
		s.wantUnrepeated(c.assertion, reply)
	}
}

func (s *site) wantUnrepeated(assertion string, reply page) {
	s.t.Helper()
	for part := range strings.SplitSeq(assertion, ".") {
		if part != "" && strings.Contains(s.Logs()+decoded[oidc.Problem](s.t, reply.text).Description, part) {
			s.t.Errorf("a part of the assertion is in the log or the refusal: %s", part)
		}
	}
}

func TestAnIDJAGWorksOnceAmongReplicas(t *testing.T) {
	s := idJAGSite(t, "id_jag: true")
	assertion := s.idJAG(said{"jti": "one"})
	// Nobody but the provider can use up a jti.
	s.present(signintest.Sign(t, strangersKey("k"), idJAGType, s.idJAGClaims(said{"jti": "one"})), nil)
	var issued atomic.Int64
	var all sync.WaitGroup
	for range 10 {
		all.Go(func() {
			reply := s.present(assertion, nil)
			if s.wantUnrepeated(assertion, reply); reply.status == http.StatusOK {
				issued.Add(1)
			} else {
				wantText(t, reply.text, "invalid_grant", "already used")
			}
		})
	}
	if all.Wait(); issued.Load() != 1 {
		t.Errorf("%d tokens were issued, want 1", issued.Load())
	}
	s.redis.Stop(t)
	if reply := s.present(s.idJAG(nil), nil); reply.status != http.StatusServiceUnavailable {
		t.Errorf("without Redis, got %d %s", reply.status, reply.text)
	}
}

func TestAnIDJAGNamesAPersonAsTheBrowserDoes(t *testing.T) {
	s := idJAGSite(t, "id_jag: true, provider: {claims: {subject: [tid, oid], email: upn, groups: realm.roles}}")
	person := said{"tid": "acme", "oid": "7", "upn": "lead@acme.example", "realm": said{"roles": []string{}}}
	s.provider.With(func(p *state) { maps.Copy(p.ID, person) })
	signedIn, _ := s.signIn("read")
	maps.Copy(person, said{"resource": nil, "scope": "shop:read"})
	want, got := payloadOf(t, signedIn.AccessToken), tokenIn(t, s.present(s.idJAG(person), nil))
	if got["sub"] != "acme/7" || got["sub"] != want["sub"] || got["iss"] != want["iss"] || got["email"] != want["email"] || got["groups"] != nil {
		t.Errorf("got %v, want the person of %v", got, want)
	}
	delete(person, "oid")
	wantText(t, s.present(s.idJAG(person), nil).text, "invalid_grant", "names nobody")
	wantText(t, s.Logs(), "the token has no oid")
}

func TestAnIDJAGMayOmitOnlyWhatTheCatalogSays(t *testing.T) {
	for omitted, other := range map[string]string{"groups": "email", "email": "groups"} {
		t.Run(omitted, func(t *testing.T) {
			s := idJAGSite(t, "id_jag: {may_omit: ["+omitted+"]}")
			without := func(claim string) page {
				return s.present(s.idJAG(said{claim: nil, "resource": nil, "scope": "shop:read"}), nil)
			}
			if token := tokenIn(t, without(omitted)); token[omitted] != nil {
				t.Errorf("the token says %v", token)
			}
			wantText(t, without(other).text, "invalid_grant", other)
		})
	}
}

func TestBadIDJAGsCauseFewFetchesOfKeys(t *testing.T) {
	s := idJAGSite(t, "id_jag: true")
	var fetches atomic.Int64
	s.mux.Handle("/counted/", http.StripPrefix("/counted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		s.provider.ServeHTTP(w, r)
	})))
	s.provider.With(func(p *state) { p.Metadata["jwks_uri"] = s.origin + "/counted/keys" })
	for range 20 {
		wantText(t, s.present(signintest.Sign(t, strangersKey(rand.Text()), idJAGType, s.idJAGClaims(nil)), nil).text, "invalid_grant")
	}
	tokenIn(t, s.present(s.idJAG(nil), nil))
	// Each of two replicas fetches them once, and once more for a key that it does not know.
	if got := fetches.Load(); got < 2 || got > 4 {
		t.Errorf("the keys were fetched %d times", got)
	}
}

func TestAnIDJAGIsNotCalledBadWhileTheKeysCannotBeHad(t *testing.T) {
	s := idJAGSite(t, "id_jag: true")
	s.provider.With(func(p *state) { p.Failures["/keys"] = signintest.Failure{Status: http.StatusBadGateway} })
	wantText(t, s.present(s.idJAG(nil), nil).text, "temporarily_unavailable")
}
