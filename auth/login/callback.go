package login

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
)

func lapsed() error {
	return refuse("invalid_request", "this sign-in took too long, is already over, or began in another browser; cookies must be allowed")
}

// callback is where the browser comes back from the provider.
func (s *Server) callback(w http.ResponseWriter, r *http.Request) error {
	flow := r.URL.Query().Get("state")
	var left departure
	if !s.flows.open(r, flow, &left) || !s.now().Before(left.Expires) {
		return lapsed()
	}
	in := signIn{id: rand.Text(), Request: left.Request, Expires: s.now().Add(stepLifetime)}
	err := s.identify(r, &in, left.Pending)
	if err == nil && s.signInOnly(in.Request.Client) {
		err = s.giveCode(w, r, flow, in)
	} else if err == nil {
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
	if s.signInOnly(in.Request.Client) {
		in.Session = nil // It gets no refresh token.
	}
	return nil
}

func (s *Server) askConsent(w http.ResponseWriter, r *http.Request, flow string, in signIn) error {
	if err := s.store.save(r.Context(), in, s.now()); err != nil {
		return err
	}
	if err := s.flows.keep(w, r, flow, arrival{SignIn: in.id, FormToken: rand.Text()}); err != nil {
		return err
	}
	redirect(w, s.link("/consent?flow="+flow))
	return nil
}

func (s *Server) giveCode(w http.ResponseWriter, r *http.Request, flow string, in signIn) error {
	in.Consented, in.Expires = true, s.now().Add(codeLifetime)
	code, err := s.sealer.seal(asCode, in.ticket())
	if err == nil {
		err = s.store.save(r.Context(), in, s.now())
	}
	if err == nil {
		s.flows.drop(w, flow)
		redirect(w, s.answerURL(in.Request, url.Values{"code": {code}}))
	}
	return err
}
