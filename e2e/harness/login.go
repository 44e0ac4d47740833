package harness

import (
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// addLogin gives postern-login a Redis, and a client at the provider.
func (d *Deployment) addLogin(t testing.TB, origin string) {
	t.Helper()
	d.Login = d.newRole(t, "login", origin, "/login")
	id, secret := d.Provider.Register(t, d.Login.URL+"/callback")
	d.LoginRedis = testbed.Redis(t)
	d.Login.Env = []string{"LOGIN_REDIS_URL=" + d.LoginRedis.URL(), "CLIENT_ID=" + id, "CLIENT_SECRET=" + secret}
}

func (d *Deployment) loginSection() object {
	return object{
		"url":    d.Login.URL,
		"listen": object{"env": "LISTEN"},
		"admin":  object{"env": "ADMIN"},
		"redis":  object{"env": "LOGIN_REDIS_URL"},
		"secret": object{"file": "keys/login_secret"},
		"provider": object{
			"url":    d.Provider.URL,
			"client": object{"id": object{"env": "CLIENT_ID"}, "secret": object{"env": "CLIENT_SECRET"}},
		},
	}
}
