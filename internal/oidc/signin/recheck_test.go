package signin_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
)

func TestRecheck(t *testing.T) {
	type state = signintest.State
	const refused, down = "refused", "down"
	fails := func(path string, status int, code string) func(*state) {
		return func(s *state) {
			s.Failures[path], s.NoNewIDToken = signintest.Failure{Status: status, Code: code}, path == "/userinfo"
		}
	}
	onlyUserInfo := func(sub string, groups any) func(*state) {
		return func(s *state) {
			s.NoNewIDToken, s.UserInfo = true, claims{"sub": sub, "email": "lead@example.com", "email_verified": true, "groups": groups}
		}
	}
	for name, c := range map[string]struct {
		change func(*state)
		want   string
	}{
		"nothing changed":                    {func(*state) {}, "[finance]"},
		"other groups":                       {func(s *state) { s.ID["groups"] = []string{"sales"} }, "[sales]"},
		"no groups any more":                 {func(s *state) { delete(s.ID, "groups") }, "[]"},
		"another sub":                        {func(s *state) { s.ID["sub"] = "u2" }, refused},
		"another part of the subject":        {func(s *state) { s.ID["oid"] = "o2" }, refused},
		"only userinfo, other groups":        {onlyUserInfo("u1", "sales"), "[sales]"},
		"only userinfo, empty groups":        {onlyUserInfo("u1", []string{}), "[]"},
		"only userinfo, silent":              {onlyUserInfo("u1", nil), refused},
		"only userinfo, another sub":         {onlyUserInfo("u2", "finance"), refused},
		"only userinfo, which refuses":       {fails("/userinfo", 401, "invalid_token"), refused},
		"only userinfo, which is down":       {fails("/userinfo", 502, ""), down},
		"only userinfo, which has lost them": {fails("/userinfo", 404, ""), refused},
		"only userinfo, which is busy":       {fails("/userinfo", 429, ""), down},
		"an ID token, and userinfo refuses":  {func(s *state) { s.Failures["/userinfo"] = signintest.Failure{Status: 400} }, refused},
		"an ID token, and userinfo is down":  {func(s *state) { s.Failures["/userinfo"] = signintest.Failure{Status: 502} }, "[finance]"},
		"a spent token, at Gitea":            {fails("/token", 400, "unauthorized_client"), refused},
		"a wrong secret, at Keycloak":        {fails("/token", 401, "unauthorized_client"), down},
		"a disabled account":                 {fails("/token", 400, "invalid_grant"), refused},
		"a blocked account":                  {fails("/token", 403, "access_denied"), refused},
		"a proxy in the way":                 {fails("/token", 403, ""), down},
		"too many requests":                  {fails("/token", 429, "too_many_requests"), down},
		"the token endpoint is down":         {fails("/token", 503, "invalid_grant"), down},
		"the client's secret was reset":      {fails("/token", 401, "invalid_client"), down},
		"the keys cannot be fetched":         {fails("/keys", 500, ""), down},
	} {
		t.Run(name, func(t *testing.T) {
			p := signintest.New(t)
			p.With(func(s *state) { s.OnlyAuth, s.ID["tid"], s.ID["oid"] = "basic", "t1", "o1" })
			client := newClient(t, p, func(o *signin.Options) { o.Claims.Subject = []string{"tid", "oid"} })
			before, session, err := signIn(t, p, client)
			must(t, err)
			p.With(c.change)
			person, _, err := client.Recheck(t.Context(), session)
			got := fmt.Sprint(person.Groups)
			switch {
			case errors.Is(err, signin.ErrRefused):
				got = refused
			case err != nil:
				got = down
			case person.Subject != before.Subject || person.Email != before.Email:
				t.Errorf("%+v became %+v", before, person)
			}
			if got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
			if err != nil && !strings.Contains(name, "keys") && strings.Contains(err.Error(), signintest.ClientSecret) {
				t.Errorf("the error has the secret: %v", err)
			}
		})
	}
}

func TestUserInfoThatNeverTookTheTokenEndsNoSignIn(t *testing.T) {
	p := signintest.New(t)
	p.With(func(s *signintest.State) { s.Failures["/userinfo"] = signintest.Failure{Status: 401} })
	c := newClient(t, p, nil)
	_, session, err := signIn(t, p, c)
	must(t, err)
	_, _, err = c.Recheck(t.Context(), session)
	must(t, err)
}

func TestARotatedTokenOutlivesAFailedRecheck(t *testing.T) {
	p := signintest.New(t)
	p.With(func(s *signintest.State) { s.Rotates = true })
	c := newClient(t, p, nil)
	_, first, err := signIn(t, p, c)
	must(t, err)
	p.With(func(s *signintest.State) { s.Failures["/keys"] = signintest.Failure{Status: 503} })
	_, second, err := c.Recheck(t.Context(), first)
	if err == nil || errors.Is(err, signin.ErrRefused) {
		t.Fatalf("got %v, want an outage", err)
	}
	p.With(func(s *signintest.State) { clear(s.Failures) })
	_, third, err := c.Recheck(t.Context(), second)
	must(t, err)
	_, _, err = c.Recheck(t.Context(), third)
	must(t, err)
	if _, _, err := c.Recheck(t.Context(), first); !errors.Is(err, signin.ErrRefused) {
		t.Errorf("the first token got %v, so the provider did not rotate it", err)
	}
}

func TestTheStoredSessionKeepsItsFormat(t *testing.T) {
	const version1 = `{"v":1,"refresh_token":"stored","sub":"u1","subject":"u1","had_groups":true,"had_email":true}`
	p := signintest.New(t)
	p.Accept("stored")
	c := newClient(t, p, nil)
	if _, next, err := c.Recheck(t.Context(), []byte(version1)); err != nil || !bytes.Equal(next, []byte(version1)) {
		t.Errorf("got %s, %v", next, err)
	}
	for _, other := range []string{"", "{}", strings.Replace(version1, `"v":1`, `"v":2`, 1)} {
		if _, _, err := c.Recheck(t.Context(), []byte(other)); !errors.Is(err, signin.ErrRefused) {
			t.Errorf("%q got %v", other, err)
		}
	}
}

func FuzzAStoredSession(f *testing.F) {
	f.Add([]byte(`{"v":1,"refresh_token":"unknown","sub":"u1","subject":"u1","access":{"token":"a","issued":"2026-01-01T00:00:00Z"}}`))
	p := signintest.New(f)
	f.Fuzz(func(t *testing.T, session []byte) {
		signin.AccessToken(session)
		if person, _, err := newClient(t, p, nil).Recheck(t.Context(), session); !errors.Is(err, signin.ErrRefused) {
			t.Errorf("a session that the provider never gave yields %+v and %v", person, err)
		}
	})
}
