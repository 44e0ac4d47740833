package dev

import (
	_ "embed"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/auth/login"
)

// pagesClient is the pages' id at the embedded login.
const pagesClient = "postern-pages"

//go:embed signin.html
var signInHTML string

var signInPage = template.Must(template.New("sign-in").Parse(signInHTML))

// signIn asks who is at the browser, and believes the answer.
type signIn struct {
	caller         login.Person
	approverGroups []string
}

type signInForm struct {
	Name, Groups, Email string
	Caller, Problem     string
}

// identify signs in on a POST alone, which another site's page cannot send.
func (s signIn) identify(w http.ResponseWriter, r *http.Request) (login.Person, bool) {
	form := signInForm{Name: "approver", Groups: strings.Join(s.approverGroups, ", "), Caller: s.caller.Subject}
	status := http.StatusOK
	if r.Method == http.MethodPost {
		if r.PostFormValue("as") == "caller" {
			return s.caller, true
		}
		field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
		form.Name, form.Groups, form.Email = field("name"), field("groups"), field("email")
		if form.Name != "" {
			return login.Person{Subject: form.Name, Email: form.Email, EmailVerified: form.Email != "", Groups: tidy(strings.Split(form.Groups, ","))}, true
		}
		form.Problem, status = "Give a name. Any will do.", http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	w.WriteHeader(status)
	_ = signInPage.Execute(w, form) // It fails only if the client has gone.
	return login.Person{}, false
}

// tidy trims each name, and drops the empty ones.
func tidy(names []string) (kept []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			kept = append(kept, name)
		}
	}
	return slices.Clip(kept)
}

// ownPagesOnly answers under one host name alone. The login believes anyone, and
// a site that points its own name at loopback would otherwise be of one origin
// with it. The login and the pages refuse other origins' posts and frames themselves.
func ownPagesOnly(host string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != host && r.Host+":80" != host {
			http.Error(w, "These pages are served only at http://"+host+pagesPath, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
