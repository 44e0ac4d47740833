package login

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"slices"
)

// consent asks the person about this client, on every sign-in. The provider sees
// one client for all, and may pass a browser through unasked, so nothing that it
// or a cookie remembers ever yields a code (MCP's "confused deputy").
func (s *Server) consent(w http.ResponseWriter, r *http.Request) error {
	flow := r.URL.Query().Get("flow")
	var here arrival
	if !s.flows.open(r, flow, &here) {
		return errLapsed
	}
	if here.Pages != "" {
		return render(w, http.StatusOK, "notice", noticePage{Title: "This sign-in is finished", Way: wayBack(here.Pages)})
	}
	in, err := s.store.load(r.Context(), here.SignIn, s.now())
	if errors.Is(err, errGone) {
		return errLapsed
	} else if err != nil {
		return err
	}
	resource, found := s.resources.find(in.Request.Resource)
	if !found {
		return errLapsed
	}
	asked := in.Request.Scopes
	if len(asked) == 0 {
		asked = resource.names()
	}
	offer := offer{resource, asked, s.granted(in, asked)}
	switch {
	case r.Method == http.MethodGet && in.answered():
		return s.showAnswered(w, in)
	case r.Method == http.MethodGet:
		return s.showConsent(w, r, in, offer, here.FormToken)
	case r.ParseForm() != nil:
		return refuse("invalid_request", "the answer is malformed or too large; go back, and allow fewer scopes")
	case subtle.ConstantTimeCompare([]byte(r.PostFormValue("csrf")), []byte(here.FormToken)) != 1:
		return refuse("invalid_request", "the answer did not come from this sign-in's page").with(http.StatusForbidden, nil)
	}
	// Until a cookie changes, Chromium shows the question again on Back, whatever Cache-Control says.
	if err := s.flows.keep(w, r, flow, here); err != nil {
		return err
	}
	return s.decide(w, r, in, offer)
}

// offer is what a person is asked.
type offer struct {
	resource       Resource
	asked, granted []string
}

// void reports whether a token with just these scopes would be of no use.
func (o offer) void(scopes []string) bool { return len(scopes) == 0 && len(o.resource.Scopes) > 0 }

// decide keeps the first answer. A browser drops the reply to the first of two
// clicks, so the same answer again gets the same redirect.
func (s *Server) decide(w http.ResponseWriter, r *http.Request, in signIn, o offer) error {
	wanted, err := s.withAnswer(r, in, o)
	if err != nil {
		return err
	}
	if !in.answered() {
		switch err = s.store.save(r.Context(), wanted, s.now()); {
		case err == nil && wanted.Denial != nil:
			s.turnBack(w, r, wanted, refuse(wanted.Denial.Code, wanted.Denial.Description))
			return nil
		case err == nil:
			return s.sendAnswer(w, wanted)
		case errors.Is(err, errChanged):
			in, err = s.store.load(r.Context(), in.id, s.now())
		}
	}
	switch {
	case errors.Is(err, errGone):
		return errLapsed
	case err != nil:
		return err
	// A client that redeemed its code twice would end the sign-in.
	case in.Serial > 0 || in.Consented != wanted.Consented || !slices.Equal(in.Scopes, wanted.Scopes):
		return s.showAnswered(w, in)
	default:
		return s.sendAnswer(w, in)
	}
}

// withAnswer returns the sign-in as the form would leave it.
func (s *Server) withAnswer(r *http.Request, in signIn, o offer) (signIn, error) {
	scopes := o.granted
	if o.resource.Write {
		scopes = common(o.granted, r.PostForm["scope"])
	}
	var err error
	switch {
	case o.void(o.granted):
		err = refuse("access_denied", "this account is granted none of these scopes; ask the server's operator")
	case r.PostForm.Get("decision") != "allow" || o.void(scopes):
		err = refuse("access_denied", "the person gave no access")
	default:
		_, err = s.accessToken(in, scopes)
	}
	if denial, ok := errors.AsType[*refusal](err); ok {
		in.Consented, in.Scopes, in.Session, in.Denial = false, nil, nil, &denial.Problem
		return in, nil
	}
	in.Consented, in.Scopes, in.Expires = true, scopes, s.now().Add(codeLifetime)
	return in, err
}

// answerOf is where the person's answer takes the browser. All codes of one sign-in are spent together.
func (s *Server) answerOf(in signIn) (string, error) {
	if in.Denial != nil {
		return s.answerURL(in.Request, refuse(in.Denial.Code, in.Denial.Description).parameters()), nil
	}
	code, err := s.sealer.seal(asCode, ticket{SignIn: in.id})
	return s.answerURL(in.Request, url.Values{"code": {code}}), err
}

func (s *Server) sendAnswer(w http.ResponseWriter, in signIn) error {
	address, err := s.answerOf(in)
	if err == nil {
		redirect(w, address)
	}
	return err
}
