package login

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/text/legible"
)

var (
	//go:embed pages.html
	pagesHTML string
	//go:embed pages.css
	pagesCSS string

	pages = template.Must(template.New("").Funcs(template.FuncMap{
		"runs":  legible.Runs,
		"lines": func(text string) []string { return strings.Split(text, "\n") },
		"day":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"style": func() template.CSS { return template.CSS(pagesCSS) },
	}).Parse(pagesHTML))

	styleDigest = sha256.Sum256([]byte(pagesCSS))
	// The policy has no form-action. Chromium applies that to every redirect after
	// the form, and a client's callback may redirect anywhere.
	pagePolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleDigest[:]) + "'; base-uri 'none'; frame-ancestors 'none'"
)

// forPeople serves a browser, and shows it any error. It sets no opener policy,
// which would cut a popup off from the client that waits for it.
func (s *Server) forPeople(handler func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy)
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if err := handler(w, r); err != nil {
			refused, next := s.report(r.Context(), err), way{}
			if failure, ok := errors.AsType[pageError](err); ok {
				showNotice(w, refused, failure.title, way{Again: s.link(accountsPath), Label: "See your accounts"})
				return
			}
			if refused.mayPass() {
				next.Again = r.URL.RequestURI()
			}
			showRefusal(w, refused, next)
		}
	}
}

// noticePage says how a sign-in stands, when there is nothing to ask.
type noticePage struct {
	Title, Text string
	// Code is an error's.
	Code string
	Way  way
}

// way is how a person can go on. With neither link, they go back to their application themselves.
type way struct {
	// Again is an address of this server. Label is its button's, unless it tries again.
	Again, Label string
	// Back leads to the client at Return.
	Back   template.URL
	Return destination
}

// wayBack trusts the address's scheme, which was checked when the client registered.
func wayBack(address string) way {
	return way{Back: template.URL(address), Return: destinationOf(address)}
}

func showRefusal(w http.ResponseWriter, refused *refusal, next way) {
	title := "You are not signed in"
	switch {
	case refused == errLapsed:
		title = "This sign-in is over"
	case refused.mayPass():
		title = "The sign-in cannot go on just now"
	}
	showNotice(w, refused, title, next)
}

func showNotice(w http.ResponseWriter, refused *refusal, title string, next way) {
	adviseRetry(w, refused)
	page := noticePage{Title: title, Text: strings.ToUpper(refused.Description[:1]) + refused.Description[1:] + ".", Code: refused.Code, Way: next}
	if err := render(w, refused.status, "notice", page); err != nil {
		http.Error(w, page.Text, refused.status)
	}
}

// showAnswered is for a person who comes back to a question that they have answered.
func (s *Server) showAnswered(w http.ResponseWriter, in signIn) error {
	client := "“" + cmp.Or(in.Request.ClientName, in.Request.Client) + "”"
	if in.Generation > 0 {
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

func render[T noticePage | consentPage | accountsPage](w http.ResponseWriter, status int, name string, content T) error {
	var page bytes.Buffer
	if err := pages.ExecuteTemplate(&page, name, content); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // It fails only if the browser has gone.
	return nil
}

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

// destination is where the code will go.
type destination struct {
	URI, Host string
	// Scheme is set if it is an application's own.
	Scheme   string
	Loopback bool
}

func destinationOf(uri string) destination {
	u, err := url.Parse(uri)
	if err != nil {
		return destination{URI: uri, Host: uri}
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return destination{URI: uri, Scheme: u.Scheme}
	}
	return destination{URI: uri, Host: u.Host, Loopback: safehttp.IsLoopback(u.Hostname())}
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
