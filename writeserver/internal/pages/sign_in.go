package pages

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/secret/cookie"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	callbackPath = config.PagesCallback
	// longestRoute is the most of an address that an attempt's cookie carries.
	longestRoute = 2000
)

func (p *Pages) beginSignIn(v *visit) error {
	route := v.r.URL.RequestURI()
	if len(route) > longestRoute {
		return refuse(http.StatusRequestURITooLong, "The address is too long", "Sign in first, and then open it again.").then("Sign in", p.link("/"))
	}
	address, err := p.startAttempt(v, route, false)
	if err != nil {
		return err
	}
	// The content security policy stops a form, such as the trail's filter, from being redirected to the provider.
	if v.r.URL.RawQuery != "" && v.r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return refuse(http.StatusForbidden, "Your session has ended", "Sign in to go on.").then("Sign in", address)
	}
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// signInAfresh has the provider ask who is there, though it may remember someone.
func (p *Pages) signInAfresh(v *visit) error { return p.sendAfresh(v, "/") }

func (p *Pages) sendAfresh(v *visit, route string) error {
	address, err := p.startAttempt(v, route, true)
	if err == nil {
		http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	}
	return err
}

// startAttempt returns the address at which the person signs in.
func (p *Pages) startAttempt(v *visit, route string, afresh bool) (string, error) {
	d, known := p.cookies.device(v.r)
	state := rand.Text()
	a := attempt{Attempt: signin.NewAttempt(), Route: route, Afresh: afresh || d.SignedOut, Expires: time.Now().Add(attemptLifetime)}
	address, err := p.provider.Begin(v.r.Context(), state, a.Attempt, signin.Wishes{Afresh: a.Afresh})
	if err != nil {
		p.log.Warn("the pages cannot reach the issuer", "error", err)
		return "", refuse(http.StatusServiceUnavailable, "Sign-in is unavailable", "The login provider cannot be reached. Try again shortly; the server's log says more.").
			then("Try again", p.url.String()+route)
	}
	// Tabs that sign in together must find one device when they come back.
	if !known {
		err = p.cookies.keepDevice(v.w, d)
	}
	return address, errors.Join(err, p.cookies.keepAttempt(v.w, state, a))
}

func (p *Pages) finishSignIn(v *visit) error {
	earlier, err := p.session(v)
	if err != nil {
		return err
	}
	d, _ := p.cookies.device(v.r)
	a, ok := p.cookies.takeAttempt(v.w, v.r, v.r.URL.Query().Get("state"), time.Now())
	switch {
	case !ok:
		err = refuse(http.StatusBadRequest, "This sign-in has lapsed", "It took too long, was already used, or began in another browser. Cookies must be allowed.").
			then("Sign in", p.url.String()+cmp.Or(a.Route, "/"))
	case d.SignedOut && !a.Afresh: // It began in another tab, before the person signed out.
		return p.sendAfresh(v, a.Route)
	default:
		err = p.openSession(v, a, d, earlier)
	}
	// Someone who has a session, and came back here by Back or in a second tab, is still signed in.
	if err != nil && earlier == nil {
		return err
	}
	return p.redirect(v, cmp.Or(a.Route, "/"))
}

func (p *Pages) openSession(v *visit, a attempt, d device, earlier *session) error {
	answer, again := v.r.URL.Query(), p.url.String()+a.Route
	if code := answer.Get("error"); code != "" {
		return refuse(http.StatusForbidden, "You are not signed in", "The login provider answered: "+value.Shorten(code, 64)).then("Try again", again)
	}
	person, _, err := p.provider.Finish(v.r.Context(), answer, a.Attempt)
	if err != nil {
		p.log.Warn("a sign-in to the pages failed", "error", err)
		return refuse(http.StatusBadGateway, "You are not signed in", "The login provider's answer could not be accepted. The server's log says why.").then("Try again", again)
	}
	s := session{Claims: jsontext.Value(person.Claims), FormToken: p.cookies.formToken(d, person), ID: rand.Text(), Expires: time.Now().Add(sessionLifetime)}
	if earlier != nil {
		s.ID = earlier.id() // Signing out then ends both.
	}
	switch err := p.cookies.keepSession(v.w, s); {
	case errors.Is(err, cookie.ErrTooLarge):
		return refuse(http.StatusForbidden, "Your login is too large", "It has more groups or claims than a session can hold. Have the provider send these pages only the groups that the catalog names.")
	case err != nil:
		return err
	default:
		return p.cookies.keepDevice(v.w, device{Token: d.Token})
	}
}
