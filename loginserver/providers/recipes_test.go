// Package providers_test holds each recipe of docs/reference/providers.md to tokens that are shaped as its provider shapes them.
package providers_test

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/config"
)

var (
	resources = config.BySide[string]{readURL, writeURL}
	needed    = config.BySide[string]{"billing:read", "billing:record_payment"}

	recipeTitle = regexp.MustCompile(`^(.+) (directly|through postern-login)`)
	yamlBlock   = regexp.MustCompile("(?s)```yaml\n(.*?)```")
)

// recipes returns the catalog under each third-level heading.
func recipes(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, section := range strings.Split(string(must(os.ReadFile("../../docs/reference/providers.md"))), "\n### ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		blocks := yamlBlock.FindAllStringSubmatch(section, -1)
		if len(blocks) != 1 || !recipeTitle.MatchString(title) {
			t.Fatalf("%q is no recipe with one catalog", title)
		}
		all[title] = blocks[0][1]
	}
	return all
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	all := recipes(t)
	for name := range providers {
		if all[name+" through postern-login"] == "" {
			t.Errorf("%s has no recipe", name)
		}
	}
	for title, recipe := range all {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			named := recipeTitle.FindStringSubmatch(title)
			h, known := providers[named[1]]
			if !known {
				t.Fatal("this provider's tokens have no shape here")
			}
			if s := newSite(t, h, recipe); named[2] == "directly" {
				testDirectly(t, s, !strings.HasSuffix(title, "without managed login"))
			} else {
				testThroughLogin(t, s)
			}
		})
	}
}

func testDirectly(t *testing.T, s *site, sendsResource bool) {
	const client = "1example23456789"
	if s.catalog.Auth.Grants == nil {
		s.groups = nil // The provider says who holds a scope.
	}
	for side, resource := range resources {
		side := config.Side(side)
		if !sendsResource {
			resource = ""
		}
		scopes := s.asks(side)
		if slices.Contains(scopes, "offline_access") {
			t.Errorf("the %s server names offline_access, against the MCP specification's advice", side)
		}
		s.wantOnlyAt(t, side, s.sign(s.access(client, resource, scopes)), client)

		// An ID token must fail even where its client's id is the server's audience.
		audience, _ := s.catalog.Auth.Issuers[0].Audience[side].Written()
		for _, id := range []string{client, audience, resources[side]} {
			_, token := s.tokens(id, "a-nonce", scopes)
			s.wantRefused(t, "an ID token for "+id, token)
		}
		_, token := s.tokens(audience, "", scopes)
		s.wantRefused(t, "an ID token without a nonce", token)
	}
	access, _ := s.tokens(client, "", usual)
	s.wantRefused(t, "the access token of a mere sign-in", access)
}

func testThroughLogin(t *testing.T, s *site) {
	for side, resource := range resources {
		s.wantOnlyAt(t, config.Side(side), s.signIn(t, resource, s.asks(config.Side(side))), "app")
	}
	client, _ := s.catalog.Login.Provider.Client.ID.Written()
	access, id := s.tokens(client, "a-nonce", s.offered)
	s.wantRefused(t, "the provider's access token", access)
	s.wantRefused(t, "the provider's ID token", id)
}

// Before 26.8, a client that registers with `scope` lacks the client scope `roles`, and its mapper.
func TestKeycloakRecipeBringsRolesByItsOwnScopes(t *testing.T) {
	t.Parallel()
	_, steps, _ := strings.Cut(string(must(os.ReadFile("../../docs/reference/providers.md"))), "### Keycloak directly")
	steps, _, _ = strings.Cut(steps, "```")
	if !strings.Contains(steps, "Give each a **User Realm Role** mapper") || !strings.Contains(steps, "`realm_access.roles`") {
		t.Errorf("no step puts the roles where the catalog reads them: %s", steps)
	}
}

func TestGoogleRecipeKeepsOtherAccountsOut(t *testing.T) {
	t.Parallel()
	for _, domain := range []any{nil, "other.example"} {
		h := providers["Google"]
		h.id = func(client string, scopes []string) shape {
			token := providers["Google"].id(client, scopes)
			if token.claims["hd"] = domain; domain == nil {
				delete(token.claims, "hd")
			}
			return token
		}
		if s := newSite(t, h, recipes(t)["Google through postern-login"]); s.signIn(t, readURL, nil) != "" {
			t.Errorf("an account with hd %v signed in", domain)
		}
	}
}

func (s *site) wantOnlyAt(t *testing.T, side config.Side, token, client string) {
	t.Helper()
	caller, err := s.guards[side].Identify(t.Context(), token)
	if err != nil {
		t.Fatalf("the %s server: %v", side, err)
	}
	if caller.Subject != s.subject || caller.Client != client || !slices.Equal(caller.Groups, s.groups) || !caller.Holds(needed[side]) {
		t.Errorf("the %s server sees %q through %q, in %q, with %q; want %q through %q, in %q, with %s",
			side, caller.Subject, caller.Client, caller.Groups, caller.Scopes, s.subject, client, s.groups, needed[side])
	}
	if _, err := s.guards[1-side].Identify(t.Context(), token); err == nil || errors.Is(err, auth.ErrUnavailable) {
		t.Errorf("a %s token at the other server: got %v, want a refusal", side, err)
	}
	status, body := s.call(token)
	if worked := status == http.StatusOK && strings.Contains(body, `\"n\":1`); worked != (side == config.ReadSide) {
		t.Errorf("a read with a %s token: got %d %s", side, status, body)
	}
}

func (s *site) wantRefused(t *testing.T, what, token string) {
	t.Helper()
	for side, guard := range s.guards {
		if _, err := guard.Identify(t.Context(), token); err == nil || errors.Is(err, auth.ErrUnavailable) {
			t.Errorf("%s at the %s server: got %v, want a refusal", what, config.Side(side), err)
		}
	}
}
