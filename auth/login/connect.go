package login

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// connecting is the cookie of a browser that was sent to an account's provider. Only
// that browser can finish, so an address that is passed on connects nothing.
type connecting struct {
	Subject string    `json:"subject"`
	Epoch   string    `json:"epoch,omitzero"`
	Place   string    `json:"place"`
	Terms   string    `json:"terms"`
	Pending []byte    `json:"pending"`
	Expires time.Time `json:"expires"`
}

func (connecting) purpose() string { return "connecting " }

// connectURL grants nothing. It has a digest of the subject, so that someone else who opens it is told that it is not theirs.
func (s *Server) connectURL(p place, subject string) string {
	return s.link(accountsPath + "?" + url.Values{"connect": {p.id()}, "for": {s.sealer.ring.Digest(linkPurpose, subject)}}.Encode())
}

var linkPurpose = label("link")

func (s *Server) beginConnecting(w http.ResponseWriter, r *http.Request, who visitor, p place) error {
	if _, ok := s.signIns.Allow(who.Subject); !ok {
		return notConnected(p, unavailable("you have tried too often; try again shortly", nil).with(http.StatusTooManyRequests, nil))
	}
	flow := rand.Text()
	address, pending, err := p.Provider.Begin(r.Context(), flow, s.link(p.callbackPath()))
	if err != nil {
		return notConnected(p, unavailable("its provider cannot be reached, or is not set up for this; the login's log says why", err))
	}
	if err := s.flows.keep(w, r, flow, connecting{who.Subject, who.Epoch, p.id(), p.Terms, pending, s.now().Add(stepLifetime)}); err != nil {
		return err
	}
	redirect(w, address)
	return nil
}

// finishConnecting is where the browser comes back from an account's provider.
func (s *Server) finishConnecting(w http.ResponseWriter, r *http.Request) error {
	ctx, flow := r.Context(), r.URL.Query().Get("state")
	var left connecting
	began := s.flows.open(r, flow, &left)
	p, offered := s.resources.place(left.Place)
	if !began || !offered || p.Terms != left.Terms || r.URL.Path != s.path(p.callbackPath()) || !s.now().Before(left.Expires) {
		return pageError{errLapsed, "Nothing was connected just now"}
	}
	s.flows.drop(w, flow)
	token, session, err := p.Provider.Finish(ctx, r.URL.Query(), left.Pending)
	switch {
	case errors.Is(err, ErrRefused):
		return notConnected(p, refuse("access_denied", err.Error()).with(http.StatusForbidden, nil))
	case err != nil:
		return notConnected(p, unavailable("its provider's answer could not be had or accepted; the login's log says why", err))
	}
	if err := s.addConnection(ctx, left, p, connection{Terms: p.Terms, Access: token, Session: session, Made: s.now()}); errors.Is(err, errGone) {
		return notConnected(p, errLapsed)
	} else if err != nil {
		return notConnected(p, err)
	}
	s.log.InfoContext(ctx, "account connected", "subject", left.Subject, "account", p.id(), "refreshable", session != nil, "token_expires", token.Expires)
	redirect(w, s.link(accountsPath+"?"+url.Values{"connected": {p.id()}}.Encode()))
	return nil
}

// addConnection replaces any earlier one. It returns errGone if the person was signed out since they left.
func (s *Server) addConnection(ctx context.Context, left connecting, p place, c connection) error {
	unlock, err := s.store.lock(ctx, connectionEntry(left.Subject, p.id()).key(), recheckTimeout)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx) // To hang up must not skip the second check.
	if err := s.store.checkEpoch(ctx, left.Subject, left.Epoch); err != nil {
		return err
	}
	before, err := s.store.connection(ctx, left.Subject, p, s.now())
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	c.entry = before.entry
	if err := s.keepConnection(ctx, c); err != nil {
		return err
	}
	// SignOut takes no lock, and may have looked for connections just before this one was there.
	if err := s.store.checkEpoch(ctx, left.Subject, left.Epoch); err != nil {
		return errors.Join(err, s.store.remove(ctx, c.entry))
	}
	return nil
}

func notConnected(p place, err error) error { return pageError{err, p.title() + " was not connected"} }
