package pages

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const (
	// A session cannot be revoked, so it is short and is never extended.
	sessionLifetime = 30 * time.Minute
	attemptLifetime = 10 * time.Minute
	// A browser keeps 4,096 bytes of a cookie, and many proxies take 8 KiB in a header.
	partBytes    = 3600
	sessionParts = 2
)

var errSessionTooLarge = errors.New("the claims do not fit in the session's cookies")

// session is a person who has signed in.
type session struct {
	Claims    json.RawMessage `json:"claims"`
	FormToken string          `json:"form_token"`
	Expires   time.Time       `json:"expires"`
}

// attempt is a sign-in that waits for the provider's answer.
type attempt struct {
	signin.Attempt
	// Route is the page that was asked for.
	Route   string    `json:"route"`
	Expires time.Time `json:"expires"`
}

// jar keeps sessions and attempts in sealed cookies.
type jar struct {
	url     *url.URL
	secrets keyring.Ring
}

func (j jar) session(r *http.Request, now time.Time) (s session, ok bool) {
	var text string
	for part := range sessionParts {
		text += j.get(r, sessionCookie(part))
	}
	ok = j.open("session", text, &s)
	return s, ok && now.Before(s.Expires)
}

func (j jar) keepSession(w http.ResponseWriter, s session) error {
	text, err := j.seal("session", s)
	switch {
	case err != nil:
		return err
	case len(text) > sessionParts*partBytes:
		return errSessionTooLarge
	}
	j.setSession(w, text)
	return nil
}

func (j jar) dropSession(w http.ResponseWriter) { j.setSession(w, "") }

func (j jar) setSession(w http.ResponseWriter, text string) {
	for part := range sessionParts {
		size := min(len(text), partBytes)
		j.set(w, sessionCookie(part), "", text[:size], sessionLifetime)
		text = text[size:]
	}
}

func sessionCookie(part int) string { return "session_" + strconv.Itoa(part) }

// Each attempt has a cookie named for its state, so several tabs can sign in at once.
func attemptCookie(state string) string { return "sign_in_" + state }

func (j jar) keepAttempt(w http.ResponseWriter, state string, a attempt) error {
	text, err := j.seal(attemptCookie(state), a)
	if err == nil {
		j.set(w, attemptCookie(state), callbackPath, text, attemptLifetime)
	}
	return err
}

func (j jar) takeAttempt(w http.ResponseWriter, r *http.Request, state string, now time.Time) (a attempt, ok bool) {
	name := attemptCookie(state)
	if ok = j.open(name, j.get(r, name), &a); ok {
		j.set(w, name, callbackPath, "", 0)
	}
	return a, ok && now.Before(a.Expires)
}

func (j jar) name(name string) string {
	if j.url.Scheme == "https" {
		return "__Secure-postern_" + name
	}
	return "postern_" + name
}

func (j jar) get(r *http.Request, name string) string {
	cookie, err := r.Cookie(j.name(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// set removes the cookie if text is empty. Its path keeps it from an MCP server on the same host.
func (j jar) set(w http.ResponseWriter, name, route, text string, lifetime time.Duration) {
	if text == "" {
		lifetime = -time.Second
	}
	http.SetCookie(w, &http.Cookie{
		Name: j.name(name), Value: text, Path: cmp.Or(j.url.EscapedPath()+route, "/"), MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: j.url.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

// label binds a cookie to its format's version, its purpose and these pages.
func (j jar) label(purpose string) string { return "pages v1 " + j.url.String() + " " + purpose }

func (j jar) seal(purpose string, content any) (string, error) {
	return j.secrets.SealJSON(j.label(purpose), content)
}

func (j jar) open(purpose, text string, content any) bool {
	return j.secrets.OpenJSON(j.label(purpose), text, content)
}
