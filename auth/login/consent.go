package login

import (
	"crypto/subtle"
	"errors"
	"net/http"
)

// consent asks the person about this client, on every sign-in. The provider sees
// one client for all, and may pass a browser through unasked, so nothing that it
// or a cookie remembers ever yields a code (MCP's "confused deputy").
func (s *Server) consent(w http.ResponseWriter, r *http.Request) error {
	flow := r.URL.Query().Get("flow")
	var here arrival
	if !s.flows.open(r, flow, &here) {
		return lapsed()
	}
	in, err := s.store.load(r.Context(), here.SignIn, s.now())
	if errors.Is(err, errGone) || in.Consented {
		return lapsed()
	} else if err != nil {
		return err
	}
	resource, found := s.resources.find(in.Request.Resource)
	if !found {
		return lapsed()
	}
	asked := in.Request.Scopes
	if len(asked) == 0 {
		asked = resource.names()
	}
	offer := offer{resource, asked, s.granted(in, asked)}
	if r.Method == http.MethodGet {
		return s.showConsent(w, r, in, offer, here.FormToken)
	}
	if r.ParseForm() != nil {
		return refuse("invalid_request", "the answer is malformed or too large; go back, and allow fewer scopes")
	}
	if subtle.ConstantTimeCompare([]byte(r.PostFormValue("csrf")), []byte(here.FormToken)) != 1 {
		return refuse("invalid_request", "the answer did not come from this sign-in's page").with(http.StatusForbidden, nil)
	}
	return s.decide(w, r, flow, in, offer)
}

// offer is what a person is asked.
type offer struct {
	resource       Resource
	asked, granted []string
}

// void reports whether a token with just these scopes would be of no use.
func (o offer) void(scopes []string) bool { return len(scopes) == 0 && len(o.resource.Scopes) > 0 }

func (s *Server) decide(w http.ResponseWriter, r *http.Request, flow string, in signIn, o offer) error {
	in.Scopes = o.granted
	if o.resource.Write {
		in.Scopes = common(o.granted, r.PostForm["scope"])
	}
	var denial error
	switch {
	case o.void(o.granted):
		denial = refuse("access_denied", "this account is granted none of these scopes; ask the server's operator")
	case r.PostForm.Get("decision") != "allow" || o.void(in.Scopes):
		denial = refuse("access_denied", "the person gave no access")
	default:
		_, denial = s.accessToken(in, in.Scopes)
	}
	if denial == nil {
		// The cookie stays while Redis is down, so that the answer can be sent again.
		err := s.giveCode(w, r, flow, in)
		if errors.Is(err, errChanged) {
			return lapsed()
		}
		return err
	}
	if err := s.store.remove(r.Context(), in.id); err != nil {
		return err
	}
	s.flows.drop(w, flow)
	s.turnBack(w, r, in, denial)
	return nil
}
