package login

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/oidc"
)

type consentPage struct {
	Client string
	// Listed says that the operator named the client. Publisher is the host of its
	// metadata document. With neither, it registered itself.
	Listed    bool
	Publisher string
	Return    destination
	Person    string
	Resource  Resource
	// Void says that there is nothing to allow.
	Void            bool
	Given, Withheld []Scope
	FormToken       string
}

func (s *Server) showConsent(w http.ResponseWriter, r *http.Request, in signIn, o offer, formToken string) error {
	client, err := s.clients.Find(r.Context(), in.Request.Client)
	if err != nil {
		return clientRefusal(err, http.StatusBadRequest)
	}
	page := consentPage{
		Client: client.Name, Listed: client.Origin == clients.Catalog, Publisher: publisherOf(client),
		Return: destinationOf(in.Request.RedirectURI),
		Person: cmp.Or(in.Person.verifiedEmail(), in.Person.Subject), Resource: o.resource, Void: o.void(o.granted), FormToken: formToken,
	}
	_, withheld := oidc.SplitScopes(o.asked, o.granted)
	page.Given, page.Withheld = o.resource.described(o.granted), o.resource.described(withheld)
	return render(w, http.StatusOK, "consent", page)
}

// publisherOf returns the host of the client's metadata document, if it has one.
func publisherOf(client clients.Client) string {
	if u, err := url.Parse(client.ID); err == nil && client.Origin == clients.Document {
		return u.Host
	}
	return ""
}

// showAnswered is for a person who comes back to a question that they have answered.
func (s *Server) showAnswered(w http.ResponseWriter, in signIn) error {
	client := "“" + cmp.Or(in.Request.ClientName, in.Request.Client) + "”"
	if in.Serial > 0 {
		return render(w, http.StatusOK, "notice", noticePage{Title: "You are signed in", Text: "You allowed " + client + ", and it has its access."})
	}
	address, err := s.answerOf(in)
	if err != nil {
		return err
	}
	page := noticePage{Title: "You have allowed access", Text: client + " has yet to collect it.", Way: wayBack(address)}
	if in.Denial != nil {
		page.Title, page.Text = "No access was given", "You have answered, and "+client+" was given nothing."
	}
	return render(w, http.StatusOK, "notice", page)
}
