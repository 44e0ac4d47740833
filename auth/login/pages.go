package login

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/text/legible"
)

var (
	//go:embed pages.html
	pagesHTML string
	//go:embed pages.css
	pagesCSS string

	pages = template.Must(template.New("").Funcs(template.FuncMap{
		"runs":  legible.Runs,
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
			showRefusal(w, s.report(r.Context(), err), "")
		}
	}
}

type refusalPage struct {
	Code, Description string
	// Link, if set, takes the error to the client at Return.
	Link   template.URL
	Return destination
}

// showRefusal trusts wayBack's scheme, which was checked when the client registered.
func showRefusal(w http.ResponseWriter, refused *refusal, wayBack string) {
	adviseRetry(w, refused)
	sentence := strings.ToUpper(refused.Description[:1]) + refused.Description[1:] + "."
	page := refusalPage{Code: refused.Code, Description: sentence, Link: template.URL(wayBack), Return: destinationOf(wayBack)}
	if err := render(w, refused.status, "refusal", page); err != nil {
		http.Error(w, sentence, refused.status)
	}
}

func render[T refusalPage | consentPage](w http.ResponseWriter, status int, name string, content T) error {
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
	for _, scope := range o.resource.Scopes {
		if slices.Contains(o.granted, scope.Name) {
			page.Given = append(page.Given, scope)
		} else if slices.Contains(o.asked, scope.Name) {
			page.Withheld = append(page.Withheld, scope)
		}
	}
	return render(w, http.StatusOK, "consent", page)
}
