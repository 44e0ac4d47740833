package dev

import (
	"context"
	_ "embed"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
)

// pagesClient is the pages' id at the embedded login.
const pagesClient = "postern-pages"

//go:embed signin.html
var signInHTML string

var signInPage = template.Must(template.New("sign-in").Parse(signInHTML))

// signIn is the login's provider. It asks who is at the browser, and believes the answer.
type signIn struct {
	origin         string
	secret         keyring.Ring
	caller         login.Person
	approverGroups []string
}

type signInForm struct {
	Name, Groups, Email string
	Caller, Problem     string
}

// StableIssuer has the login name itself so in every run, whatever its port.
func (signIn) StableIssuer() string { return issuerURL }

func (s signIn) Begin(_ context.Context, attempt login.Attempt) (string, []byte, error) {
	query := url.Values{"state": {attempt.State}}
	if attempt.SignInOnly && !attempt.OwnPage {
		query.Set("for", "pages")
	}
	return s.origin + signInPath + "?" + query.Encode(), nil, nil
}

// Finish takes only what the page sealed, or any link could sign a browser in.
func (s signIn) Finish(ctx context.Context, callback url.Values, _ []byte) (login.Person, []byte, error) {
	session, err := s.secret.OpenText(codeLabel(callback.Get("state")), callback.Get("code"))
	if err != nil {
		return login.Person{}, nil, login.ErrRefused
	}
	return s.Recheck(ctx, session)
}

func (signIn) Recheck(_ context.Context, session []byte) (person login.Person, _ []byte, err error) {
	err = json.Unmarshal(session, &person, value.Lenient)
	return person, session, err
}

func codeLabel(state string) string { return "dev v1 sign-in " + state }

// ServeHTTP signs in on a POST alone, which another site's page cannot send.
func (s signIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Name: s.caller.Subject, Groups: strings.Join(s.caller.Groups, ", ")}
	if r.URL.Query().Get("for") == "pages" {
		form = signInForm{Name: "approver", Groups: strings.Join(s.approverGroups, ", "), Caller: s.caller.Subject}
	}
	status := http.StatusOK
	if r.Method == http.MethodPost {
		if r.PostFormValue("as") == "caller" {
			s.sendBack(w, r, s.caller)
			return
		}
		field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
		form.Name, form.Groups, form.Email = field("name"), field("groups"), field("email")
		if form.Name != "" {
			s.sendBack(w, r, login.Person{
				Subject: form.Name, Email: form.Email, EmailVerified: form.Email != "", Groups: tidy(strings.Split(form.Groups, ",")),
				Further: s.caller.Further,
			})
			return
		}
		form.Problem, status = "Give a name. Any will do.", http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	w.WriteHeader(status)
	_ = signInPage.Execute(w, form) // It fails only if the client has gone.
}

func (s signIn) sendBack(w http.ResponseWriter, r *http.Request, person login.Person) {
	session, _ := json.Marshal(person, value.Lenient) // Text always encodes.
	state := r.URL.Query().Get("state")
	answer := url.Values{"state": {state}, "code": {s.secret.SealText(codeLabel(state), session)}}
	http.Redirect(w, r, s.origin+loginPath+"/callback?"+answer.Encode(), http.StatusSeeOther)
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
