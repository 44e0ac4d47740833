package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/secret/cookie"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const (
	sessionLifetime = config.SessionLifetime
	attemptLifetime = 10 * time.Minute
	// A session has two parts, and many proxies take 8 KiB in a header.
	partBytes = 3600
)

// session is a person who has signed in.
type session struct {
	Claims    jsontext.Value `json:"claims"`
	FormToken string         `json:"form_token"`
	Expires   time.Time      `json:"expires"`
}

// attempt is a sign-in that waits for the provider's answer.
type attempt struct {
	signin.Attempt
	// Route is the page that was asked for.
	Route   string    `json:"route"`
	Expires time.Time `json:"expires"`
}

// cookies keeps sessions and attempts in the browser.
type cookies struct {
	url *url.URL
	jar cookie.Jar
}

func newCookies(pages *url.URL, secrets keyring.Ring) cookies {
	jar := cookie.Jar{Secrets: secrets, Prefix: "postern_", Secure: pages.Scheme == "https"}
	if jar.Secure {
		jar.Prefix = "__Secure-" + jar.Prefix
	}
	return cookies{pages, jar}
}

// named gives a cookie a path that keeps it from an MCP server on the same host,
// and a label that binds it to its format's version and to these pages.
func (c cookies) named(name, route string, lifetime time.Duration, parts int) cookie.Cookie {
	return cookie.Cookie{
		Name: name, Path: cmp.Or(c.url.EscapedPath()+route, "/"), Label: "pages v1 " + c.url.String() + " " + name,
		Lifetime: lifetime, MaxBytes: partBytes, Parts: parts,
	}
}

func (c cookies) ofSession() cookie.Cookie { return c.named("session", "", sessionLifetime, 2) }

// Each attempt has a cookie named for its state, so several tabs can sign in at once.
func (c cookies) ofAttempt(state string) cookie.Cookie {
	return c.named("sign_in_"+state, callbackPath, attemptLifetime, 0)
}

func (c cookies) session(r *http.Request, now time.Time) (s session, ok bool) {
	ok = c.jar.Get(r, c.ofSession(), &s)
	return s, ok && now.Before(s.Expires)
}

func (c cookies) keepSession(w http.ResponseWriter, s session) error {
	_, err := c.jar.Set(w, c.ofSession(), s)
	return err
}

func (c cookies) dropSession(w http.ResponseWriter) { c.jar.Drop(w, c.ofSession()) }

func (c cookies) keepAttempt(w http.ResponseWriter, state string, a attempt) error {
	_, err := c.jar.Set(w, c.ofAttempt(state), a)
	return err
}

func (c cookies) takeAttempt(w http.ResponseWriter, r *http.Request, state string, now time.Time) (a attempt, ok bool) {
	if ok = c.jar.Get(r, c.ofAttempt(state), &a); ok {
		c.jar.Drop(w, c.ofAttempt(state))
	}
	return a, ok && now.Before(a.Expires)
}
