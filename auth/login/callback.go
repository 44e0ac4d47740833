package login

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
)

// errLapsed does not say that nobody is signed in, since Back leads here too.
var errLapsed = refuse("invalid_request", "it was already answered, took too long, or began in another browser; cookies must be allowed")

// callback is where the browser comes back from the provider.
func (s *Server) callback(w http.ResponseWriter, r *http.Request) error {
	flow := r.URL.Query().Get("state")
	if s.flows.open(r, flow, &arrival{}) { // The browser has been here before.
		redirect(w, s.consentURL(flow))
		return nil
	}
	if s.flows.open(r, flow, &connecting{}) {
		return s.finishConnecting(w, r)
	}
	var left departure
	if !s.flows.open(r, flow, &left) {
		return errLapsed
	}
	if !s.now().Before(left.Expires) {
		showRefusal(w, s.report(r.Context(), errLapsed), s.tryAgain(left.Request))
		return nil
	}
	in := signIn{entry: signInEntry(rand.Text()), Request: left.Request, Expires: s.now().Add(stepLifetime)}
	err := s.identify(r, &in, left.Pending)
	switch {
	case err != nil:
	case in.Request.Page != "":
		s.flows.drop(w, flow)
		err = s.admitVisitor(w, in)
	case s.signInOnly(in.Request.Client):
		err = s.skipConsent(w, r, flow, in)
	default:
		err = s.askConsent(w, r, flow, in)
	}
	if err != nil {
		s.flows.drop(w, flow)
		s.stopEarly(w, r, in, err)
	}
	return nil
}

func (s *Server) identify(r *http.Request, in *signIn, pending []byte) (err error) {
	in.Person, in.Session, err = s.opts.Provider.Finish(r.Context(), r.URL.Query(), pending)
	switch {
	case errors.Is(err, ErrRefused):
		return refuse("access_denied", "the provider did not sign this person in").with(http.StatusForbidden, err)
	case err != nil:
		return unavailable("the provider's answer could not be had or accepted; the login's log says why", err)
	case in.Person.Subject == "":
		return errors.New("the provider named no subject")
	case !s.admits(*in):
		return refuse("access_denied", "this account may not sign in here; ask the server's operator")
	}
	if _, ok := s.signIns.Allow(in.Person.Subject); !ok {
		return unavailable("this account has signed in too often; try again shortly", nil).with(http.StatusTooManyRequests, nil)
	}
	in.subject, in.Began, in.Vouched = in.Person.Subject, s.now(), s.now()
	if s.onlyIdentifies(in.Request) {
		in.Session = nil // It gets no refresh token.
	}
	in.Epoch, err = s.store.epoch(r.Context(), in.subject)
	return err
}

func (s *Server) askConsent(w http.ResponseWriter, r *http.Request, flow string, in signIn) error {
	if err := s.store.save(r.Context(), in, s.now()); err != nil {
		return err
	}
	if err := s.flows.keep(w, r, flow, arrival{SignIn: in.id, FormToken: rand.Text()}); err != nil {
		return err
	}
	redirect(w, s.consentURL(flow))
	return nil
}

func (s *Server) consentURL(flow string) string {
	return s.link("/consent?flow=" + url.QueryEscape(flow))
}

func (s *Server) skipConsent(w http.ResponseWriter, r *http.Request, flow string, in signIn) error {
	in.Consented, in.Expires = true, s.now().Add(codeLifetime)
	if err := s.store.save(r.Context(), in, s.now()); err != nil {
		return err
	}
	if err := s.flows.keep(w, r, flow, arrival{Pages: in.Request.RedirectURI}); err != nil {
		return err
	}
	return s.sendAnswer(w, in)
}
