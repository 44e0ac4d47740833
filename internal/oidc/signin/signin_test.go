package signin_test

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
)

func TestSignInCompletesWhateverTheProviderLacks(t *testing.T) {
	for name, c := range map[string]struct {
		quirk  func(*signintest.State)
		edit   func(*signin.Options)
		scopes string
	}{
		"no registration, PKCE methods or resource": {quirk: func(*signintest.State) {}},
		"needs an audience": {
			quirk: func(s *signintest.State) { s.Audience = "https://api.example.com/?a&b" },
			edit:  func(o *signin.Options) { o.Parameters = map[string]string{"audience": "https://api.example.com/?a&b"} },
		},
		"takes the secret only in the header": {quirk: func(s *signintest.State) { s.OnlyAuth = "basic" }},
		"takes the secret only in the form":   {quirk: func(s *signintest.State) { s.OnlyAuth = "post" }},
		"names groups and email only in userinfo": {quirk: func(s *signintest.State) {
			s.ID, s.UserInfo = claims{"sub": "u1"}, s.ID
		}},
		"has a scope for refresh tokens": {
			quirk:  func(s *signintest.State) { s.Metadata["scopes_supported"] = []string{"openid", "offline_access"} },
			edit:   func(o *signin.Options) { o.Client.Scopes = []string{"groups", "openid"} },
			scopes: "email groups offline_access openid profile",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := signintest.New(t)
			p.With(c.quirk)
			person, session, err := signIn(t, p, newClient(t, p, c.edit))
			must(t, err)
			if person.Issuer != p.URL || person.Subject != "u1" || person.Email != "lead@example.com" || !slices.Equal(person.Groups, []string{"finance"}) || session == nil {
				t.Errorf("got %+v and the session %q", person, session)
			}
			if c.scopes == "" {
				c.scopes = "email openid profile"
			}
			p.With(func(s *signintest.State) {
				if got := s.Asked.Get("scope"); got != c.scopes {
					t.Errorf("asked for %q, want %q", got, c.scopes)
				}
			})
		})
	}
}

func TestOnlyAnEmailThatIsVouchedForIsPassedOn(t *testing.T) {
	const address = "lead@example.com"
	for name, c := range map[string]struct {
		id, info   claims
		path, want string
	}{
		"verified":                               {id: claims{"email": address, "email_verified": true}, want: address},
		"verified, as text":                      {id: claims{"email": address, "email_verified": "true"}, want: address},
		"unverified":                             {id: claims{"email": address, "email_verified": false}},
		"nothing said":                           {id: claims{"email": address}},
		"verified in userinfo":                   {id: claims{"email": address}, info: claims{"email": address, "email_verified": true}, want: address},
		"another one is verified":                {id: claims{"email": address}, info: claims{"email": "other@example.com", "email_verified": true}},
		"a flag without its email":               {id: claims{"email_verified": true}, info: claims{"email": address}},
		"named by the catalog":                   {id: claims{"upn": address, "email": "other@example.com"}, path: "upn", want: address},
		"named, but unverified":                  {id: claims{"email": address, "email_verified": false}, path: "email"},
		"named, and nothing said":                {id: claims{"email": address}, path: "email", want: address},
		"named, but unverified in userinfo":      {id: claims{"email": address, "groups": "a"}, info: claims{"email": address, "email_verified": false}, path: "email"},
		"named, but unverified in the ID token":  {id: claims{"email_verified": false}, info: claims{"email": address}, path: "email"},
		"named, and a copy of an unverified one": {id: claims{"login": address, "email": "LEAD@example.com", "email_verified": false}, path: "login"},
	} {
		p := signintest.New(t)
		p.With(func(s *signintest.State) {
			s.ID, c.id["sub"] = c.id, "u1"
			if c.info != nil {
				s.UserInfo, c.info["sub"] = c.info, "u1"
			}
		})
		person, _, err := signIn(t, p, newClient(t, p, func(o *signin.Options) { o.Claims.Email = c.path }))
		must(t, err)
		if person.Email != c.want || (c.want == "" && strings.Contains(string(person.Claims), `"email`)) {
			t.Errorf("%s: got %q and the claims %s, want %q", name, person.Email, person.Claims, c.want)
		}
	}
}

func TestABadAnswerSignsNobodyIn(t *testing.T) {
	p := signintest.New(t)
	p.With(func(s *signintest.State) { s.Metadata["authorization_response_iss_parameter_supported"] = true })
	c := newClient(t, p, nil)
	for want, edit := range map[string]func(url.Values){
		"":               func(url.Values) {},
		"another issuer": func(v url.Values) { v.Set("iss", "https://other.example") },
		"has no iss":     func(v url.Values) { v.Del("iss") },
		"has no code":    func(v url.Values) { v.Del("code") },
		"invalid_grant":  func(v url.Values) { v.Set("code", "other") },
		"invalid_scope":  func(v url.Values) { v.Set("error", "invalid_scope") },
		"access_denied":  func(v url.Values) { v.Set("error", "access_denied") },
	} {
		attempt := signin.NewAttempt()
		address, err := c.Begin(t.Context(), "state", attempt, signin.Wishes{})
		must(t, err)
		answer := p.Visit(t, address).Query()
		answer.Set("iss", p.URL)
		edit(answer)
		_, _, err = c.Finish(t.Context(), answer, attempt)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) || errors.Is(err, signin.ErrRefused) != (want == "access_denied") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFreshSignInKeepsTheCatalogsPrompt(t *testing.T) {
	p := signintest.New(t)
	for given, want := range map[string]string{"": "login", "consent": "consent login", "select_account consent": "select_account consent"} {
		c := newClient(t, p, func(o *signin.Options) { o.Parameters = map[string]string{"prompt": given} })
		address, err := c.Begin(t.Context(), "state", signin.NewAttempt(), signin.Wishes{Afresh: true})
		must(t, err)
		if u, _ := url.Parse(address); u.Query().Get("prompt") != want {
			t.Errorf("%q gives %s, want %q", given, address, want)
		}
	}
}

func TestNoRefreshTokenMakesNoSession(t *testing.T) {
	p := signintest.New(t)
	p.With(func(s *signintest.State) { s.NoRefreshToken = true })
	if _, session, err := signIn(t, p, newClient(t, p, nil)); err != nil || session != nil {
		t.Errorf("got %q, %v", session, err)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTheProviderIsNotReachedWithoutTLS(t *testing.T) {
	p := signintest.New(t)
	p.With(func(s *signintest.State) { s.Metadata["token_endpoint"] = "http://login.example/token" })
	onlyTheProvider := transport(func(r *http.Request) (*http.Response, error) {
		if "http://"+r.URL.Host != p.URL {
			t.Errorf("a request for %s got through", r.URL)
			return nil, errors.ErrUnsupported
		}
		return http.DefaultTransport.RoundTrip(r)
	})
	c := newClient(t, p, func(o *signin.Options) { o.HTTPClient = &http.Client{Transport: onlyTheProvider} })
	if _, _, err := signIn(t, p, c); err == nil || !strings.Contains(err.Error(), "plain http") {
		t.Errorf("got %v", err)
	}
}
