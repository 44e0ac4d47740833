package dev

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

const tokenDays = 30

// printed is what a printed token holds. It names no port, key or scope, so it
// outlives each of them.
type printed struct {
	Person  login.Person `json:"person"`
	Expires time.Time    `json:"expires"`
	Claims  []byte       `json:"claims,omitzero"`
}

func tokenLabel(path string) string { return "dev v1 token " + path }

// admit returns an endpoint with a token for it.
func (i *issuer) admit(name, url string, tools []*catalog.Tool) (*Endpoint, error) {
	content, err := json.Marshal(printed{i.provider.caller, time.Now().AddDate(0, 0, tokenDays), i.provider.caller.Claims}, value.Lenient)
	if err != nil {
		return nil, err
	}
	endpoint := &Endpoint{Name: name, URL: url, Token: i.secret.SealText(tokenLabel(strings.TrimPrefix(url, i.origin)), content)}
	for _, t := range tools {
		endpoint.Tools = append(endpoint.Tools, t.Name)
	}
	return endpoint, nil
}

// acceptPrinted trades a printed token for an access token with all of the
// server's scopes. The server judges any other token as it is.
func (i *issuer) acceptPrinted(path string, server http.Handler) http.Handler {
	resource := i.options.Resources[slices.IndexFunc(i.options.Resources, func(r login.Resource) bool { return r.URL == i.origin+path })]
	scopes := namesOf(resource.Scopes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if person, ok := i.holderOf(r, path); ok {
			token, err := i.Issue(login.Grant{
				Subject: person.Subject, Email: person.Email, EmailVerified: person.EmailVerified, Groups: person.Groups,
				Client: "postern-dev", Audience: resource.URL, Scopes: scopes, Claims: person.Claims,
			})
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+token)
		}
		server.ServeHTTP(w, r)
	})
}

func (i *issuer) holderOf(r *http.Request, path string) (login.Person, bool) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	content, err := i.secret.OpenText(tokenLabel(path), strings.TrimSpace(text))
	var token printed
	ok := err == nil && strings.EqualFold(scheme, "Bearer") && json.Unmarshal(content, &token, value.Lenient) == nil
	token.Person.Claims = token.Claims
	return token.Person, ok && time.Now().Before(token.Expires)
}
