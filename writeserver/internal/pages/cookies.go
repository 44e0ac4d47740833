package pages

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/secret/cookie"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/tool"
)

const (
	sessionLifetime = config.SessionLifetime
	attemptLifetime = 10 * time.Minute
	// deviceLifetime is the longest that a browser keeps a cookie, since a provider may remember someone as long.
	deviceLifetime = 400 * day
	// A session has two parts, and many proxies take 8 KiB in a header.
	partBytes = 3600
)

// session is a person who has signed in.
type session struct {
	Claims    jsontext.Value `json:"claims"`
	FormToken string         `json:"form_token"`
	// ID is what signing out ends. A session of the first release has none, and goes by its FormToken.
	ID      string    `json:"id,omitzero"`
	Expires time.Time `json:"expires"`
}

func (s session) id() string { return cmp.Or(s.ID, s.FormToken) }

// device is what a browser keeps from one session to the next. It opens nothing.
type device struct {
	// Token begins each of its form tokens.
	Token string `json:"token"`
	// SignedOut is set until the provider has asked again who is there.
	SignedOut bool `json:"signed_out,omitzero"`
}

// attempt is a sign-in that waits for the provider's answer.
type attempt struct {
	signin.Attempt
	// Route is the page that was asked for.
	Route   string    `json:"route"`
	Afresh  bool      `json:"afresh,omitzero"`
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

func (c cookies) ofDevice() cookie.Cookie { return c.named("device", "", deviceLifetime, 0) }

// device makes a new one for a browser that has none.
func (c cookies) device(r *http.Request) (d device, known bool) {
	if c.jar.Get(r, c.ofDevice(), &d) {
		return d, true
	}
	return device{Token: rand.Text()}, false
}

func (c cookies) keepDevice(w http.ResponseWriter, d device) error {
	_, err := c.jar.Set(w, c.ofDevice(), d)
	return err
}

// formToken is the same each time that a person signs in with a browser, so their older tabs go on working.
func (c cookies) formToken(d device, person tool.Caller) string {
	return d.Token + "_" + c.jar.Secrets.Digests("pages form", d.Token, person.Principal())[0]
}

// deviceOf returns the part of a form token that does not depend on the person.
func deviceOf(formToken string) string {
	token, _, _ := strings.Cut(formToken, "_")
	return token
}

// outdatePages changes a cookie. Until one changes, Chromium shows a page on Back
// as it was left, with its buttons, whatever Cache-Control says.
func (c cookies) outdatePages(w http.ResponseWriter) error {
	_, err := c.jar.Set(w, c.named("changed", "", time.Minute, 0), time.Now())
	return err
}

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
