package loginserver_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var hiddenField = regexp.MustCompile(`type="hidden" name="([^"]+)" value="([^"]*)"`)

// submit posts a page's hidden fields, with these.
func (b browser) submit(from page, address string, form url.Values) page {
	b.t.Helper()
	for _, field := range hiddenField.FindAllStringSubmatch(from.text, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	return b.open(address, form)
}

func (s *site) signInAtGitea(gitea *testbed.GiteaServer, name string) *oauth2.Token {
	s.t.Helper()
	b := s.browser()
	at := b.submit(s.begin(b, "read"), gitea.URL+"/user/login", url.Values{"user_name": {name}, "password": {testbed.GiteaPassword}})
	at = b.submit(at, gitea.URL+"/login/oauth/grant", url.Values{"granted": {"true"}})
	at = b.submit(at, at.url.String(), url.Values{"decision": {"allow"}})
	token, err := s.editor().Exchange(s.t.Context(), at.url.Query().Get("code"), oauth2.VerifierOption(verifier))
	must(s.t, err)
	return token
}

func TestASignInAtGiteaEndsWithItsAccount(t *testing.T) {
	s, gitea := newSite(t), testbed.Gitea(t)
	var client struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	must(t, json.Unmarshal([]byte(gitea.API(t, http.MethodPost, "/user/applications/oauth2",
		fmt.Sprintf(`{"name":"postern","confidential_client":true,"redirect_uris":[%q]}`, s.origin+"/login/callback"))), &client))
	s.WriteFile(t, "provider_secret", client.Secret)
	s.start(fmt.Sprintf("login: {provider: {url: %q, client: {id: %q, scopes: [groups]}, claims: {others: {login: preferred_username}}}}", gitea.URL, client.ID))

	for name, disabled := range map[string]string{"ana": `"prohibit_login":true`, "ben": `"active":false`, "cy": `"prohibit_login":true`} {
		gitea.AddUser(t, name)
		if name == "cy" { // With a group, the ID token leaves nothing to ask userinfo for.
			gitea.API(t, http.MethodPost, "/admin/users/cy/orgs", `{"username":"acme"}`)
		}
		token, err := s.refresh(s.signInAtGitea(gitea, name))
		must(t, err)
		wantText(t, claimsText(t, token), `"login":"`+name+`"`)
		gitea.API(t, http.MethodPatch, "/admin/users/"+name, fmt.Sprintf(`{"login_name":%q,%s}`, name, disabled))
		_, err = s.refresh(token)
		wantText(t, fmt.Sprint(name, ": ", err), "invalid_grant")
	}
}
