package login

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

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
			if refused.isTemporary() {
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
	case refused.isTemporary():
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
