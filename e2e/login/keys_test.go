package login

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestServersFollowANewSecret(t *testing.T) {
	t.Parallel()
	s := loginSite(t, nil)
	c := s.register(t, "Sample assistant", callback(t))
	old := c.signIn(t, newPerson(t, "clerk"))
	unseen := c.refresh(old).WantStatus(t, http.StatusOK).Body
	s.count(old).Result(t)

	s.WriteFile(t, "keys/next", rand.Text()+rand.Text())
	s.restartLogins(t, settings{"login.secret.file": "keys/next", "login.previous_secrets": []settings{{"file": "keys/login_secret"}}})
	fresh := c.refresh(unseen).WantStatus(t, http.StatusOK).Body
	if keyOf(t, fresh) == keyOf(t, old) {
		t.Fatal("the old secret still signs")
	}
	s.count(fresh).Result(t)
	s.count(unseen).Result(t)
}

func TestServersFollowKeysThatRotate(t *testing.T) {
	t.Parallel()
	s := loginSite(t, settings{"login.key_rotation": "10s", "login.access_ttl": "10s"})
	c := s.register(t, "Sample assistant", callback(t))
	tokens := c.signIn(t, newPerson(t, "clerk"))

	// The server has the next key before it signs. Only if this test stalls
	// through a whole period may the server need time to fetch the keys again.
	period := func() int64 { return time.Now().Unix() / 10 }
	began := period()
	useFreshToken := func() {
		testbed.Eventually(t, "the server to take a fresh token", func() bool {
			tokens = c.refresh(tokens).WantStatus(t, http.StatusOK).Body
			reply := s.count(tokens)
			if reply.Status == http.StatusUnauthorized && period() > began+1 {
				return false
			}
			reply.Result(t)
			return true
		})
	}
	useFreshToken()
	first := keyOf(t, tokens)

	published := func() harness.JSON {
		return harness.Get(nil, c.metadata.Get("jwks_uri").Text()).WantStatus(t, http.StatusOK).Body
	}
	before := published()
	testbed.Eventually(t, "the keys to rotate", func() bool { return published() != before })
	for range s.logins {
		tokens = c.refresh(tokens).WantStatus(t, http.StatusOK).Body
		if keyOf(t, tokens) == first {
			t.Fatal("the first key still signs")
		}
	}
	useFreshToken()
}

func keyOf(t *testing.T, tokens harness.JSON) harness.JSON {
	t.Helper()
	return accessToken(t, tokens, header).Get("kid")
}
