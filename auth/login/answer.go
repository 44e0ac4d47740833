package login

import (
	"net/http"
	"net/url"
	"strings"
)

// stopEarly ends a sign-in before the consent page. Anyone can register any redirect URI, so an
// unknown client's is offered as a link, and not redirected to (RFC 9700, section 4.11.2).
func (s *Server) stopEarly(w http.ResponseWriter, r *http.Request, in signIn, err error) {
	if s.isListed(in.Request.Client) || destinationOf(in.Request.RedirectURI).Loopback {
		s.turnBack(w, r, in, err)
		return
	}
	refused := s.report(r.Context(), err, in.about()...)
	if refused.isTemporary() || in.Request.Page != "" {
		showRefusal(w, refused, s.tryAgain(in.Request))
		return
	}
	showRefusal(w, refused, wayBack(s.answerURL(in.Request, refused.parameters())))
}

// turnBack tells the client why it gets no code. An outage is told to the person
// instead, who can try again.
func (s *Server) turnBack(w http.ResponseWriter, r *http.Request, in signIn, err error) {
	refused := s.report(r.Context(), err, in.about()...)
	if refused.isTemporary() {
		showRefusal(w, refused, s.tryAgain(in.Request))
		return
	}
	redirect(w, s.answerURL(in.Request, refused.parameters()))
}

func (s *Server) tryAgain(asked request) way {
	if asked.Page != "" {
		return way{Again: s.link(asked.Page)}
	}
	return way{Again: s.link("/authorize?" + asked.query().Encode())}
}

func (s *Server) answerURL(asked request, answer url.Values) string {
	answer.Set("iss", s.issuerTowards(asked)) // RFC 9207
	if asked.State != "" {
		answer.Set("state", asked.State)
	}
	joint := "?"
	if strings.Contains(asked.RedirectURI, "?") {
		joint = "&"
	}
	return asked.RedirectURI + joint + answer.Encode()
}

// redirect leaves the address as it is, where http.Redirect may tidy it.
func redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}
