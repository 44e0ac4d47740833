package loginserver_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

const passOn = "login: {provider: {claims: {others: {user: preferred_username, tenant: org.id, level: level}}}}\n"

func claimsText(t *testing.T, token *oauth2.Token) string {
	t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token.AccessToken, ".")[1])
	must(t, err)
	return string(payload)
}

func TestFurtherClaimsReachGrantsAndStepsAndFollowTheProvider(t *testing.T) {
	const rules = passOn + `auth: {grants: [{if: caller.claims.level > 1, scopes: [shop:read]}]}
services: {shop: {read: {whoami: {sql: "SELECT :user || '@' || :tenant AS name", bind: {user: caller.claims.user, tenant: caller.claims.tenant}}}}}`
	s := newSite(t).start(rules)
	s.provider.With(func(p *state) {
		p.ID["preferred_username"], p.ID["level"], p.ID["salary"] = "ana", 2, 1
		p.UserInfo["preferred_username"], p.UserInfo["org"] = "stale", map[string]any{"id": "acme"}
	})
	reads, err := readserver.New(t.Context(), readserver.Options{Catalog: s.Catalog, Overrides: []byte(rules), Logger: s.Logger})
	must(t, err)
	defer reads.Close()
	client := s.Client(t, reads.Handler(), login.Grant{Subject: "unused", Audience: s.origin + "/read/mcp"})

	token, _ := s.signIn("read")
	client.Token = token.AccessToken
	wantText(t, client.Call(t.Context(), "shop_whoami", "{}").Text, "ana@acme")
	if got := claimsText(t, token); strings.Contains(got, "salary") {
		t.Errorf("a claim that was not named is in %s", got)
	}

	s.provider.With(func(p *state) { p.ID["preferred_username"] = "anna" })
	token, err = s.refresh(token)
	must(t, err)
	client.Token = token.AccessToken
	wantText(t, client.Call(t.Context(), "shop_whoami", "{}").Text, "anna@acme")

	s.provider.With(func(p *state) { delete(p.UserInfo, "org") })
	token, err = s.refresh(token)
	must(t, err)
	client.Token = token.AccessToken
	wantText(t, client.Call(t.Context(), "shop_whoami", "{}").Text, "forbidden")

	s.provider.With(func(p *state) { p.ID["org"] = map[string]any{"id": strings.Repeat("x", 32<<10)} })
	_, err = s.refresh(token)
	wantText(t, fmt.Sprint(err), "invalid_scope", "shorter claims")

	s.provider.With(func(p *state) { p.ID["level"] = 1 })
	_, err = s.refresh(token)
	wantText(t, fmt.Sprint(err), "invalid_grant")
}

// To drop it could lift a rule that bars its holder, and to keep it could be stale.
func TestASignInEndsIfOnlyAnIDTokenHadAFurtherClaim(t *testing.T) {
	s := newSite(t).start(passOn)
	s.provider.With(func(p *state) {
		p.ID["level"], p.NoNewIDToken = 2, true
		p.UserInfo = map[string]any{"sub": "u1", "email": "lead@example.com", "email_verified": true, "groups": []string{"finance"}, "level": 3}
	})
	token, _ := s.signIn("read")
	token, err := s.refresh(token)
	must(t, err)
	wantText(t, claimsText(t, token), `"level":3`)
	s.provider.With(func(p *state) { delete(p.UserInfo, "level") })
	_, err = s.refresh(token)
	wantText(t, fmt.Sprint(err), "invalid_grant")
}

func TestAllowReadsAFurtherClaimByItsNewName(t *testing.T) {
	s := newSite(t).start(`login: {provider: {claims: {others: {tenant: tid}}}, allow: 'caller.claims.tenant == "acme" && caller.claims.hd == "example.com"'}`)
	s.provider.With(func(p *state) { p.ID["hd"], p.ID["tenant"] = "example.com", "acme" })
	wantText(t, s.begin(s.browser(), "read").url.String(), "error=access_denied")
	s.provider.With(func(p *state) { p.ID["tid"], p.ID["tenant"] = "acme", "other" })
	s.signIn("read")
}

func TestThePagesSeeFurtherClaims(t *testing.T) {
	s := newSite(t).start(passOn)
	overrides := blind + fmt.Sprintf(`write: {redis: %q, secret: {env: null, file: secret}, approvals: {operators: approver.claims.level > 1}}`, testbed.Redis(t).URL())
	writes, err := writeserver.New(t.Context(), writeserver.Options{Catalog: s.Catalog, Overrides: []byte(overrides), Logger: s.Logger})
	must(t, err)
	defer writes.Close()
	s.mux.Handle("/approvals/", writes.Pages())
	for level, isOperator := range map[int]bool{1: false, 2: true} {
		s.provider.With(func(p *state) { p.ID["level"] = level })
		if got := s.browser().open(s.origin+"/approvals/unknown", nil); (got.status == http.StatusOK) != isOperator {
			t.Errorf("level %d got %d", level, got.status)
		}
	}
}

func TestNoFurtherClaimTakesTheNameOfATokensOwn(t *testing.T) {
	s := newSite(t)
	for name := range strings.FieldsSeq("iss sub aud exp nbf scope scp client_id client_name client_name_verified email_verified nonce cnf groups email") {
		_, err := s.open("login: {provider: {claims: {others: {" + name + ": other}}}}")
		wantText(t, fmt.Sprint(err), "decides a token's `"+name+"` itself")
	}
}

func TestGroupsThatNoRuleReadsMayBeAnything(t *testing.T) {
	s := newSite(t).start("{login: {allow: null}, auth: null}")
	s.provider.With(func(p *state) { p.ID["groups"] = map[string]any{"contractors": "member"} })
	s.signIn("read")
}

func TestAnIDJAGMustHaveTheFurtherClaims(t *testing.T) {
	for omitted, accepted := range map[string]bool{"": false, "others": true} {
		t.Run("may omit "+omitted, func(t *testing.T) {
			s := idJAGSite(t, "provider: {claims: {others: {tenant: tid}}}, id_jag: {may_omit: ["+omitted+"]}")
			if got := tokenIn(t, s.present(s.idJAG(said{"tid": "acme"}), nil)); got["tenant"] != "acme" {
				t.Errorf("got %v", got)
			}
			if got := s.present(s.idJAG(nil), nil); (got.status == http.StatusOK) != accepted {
				t.Errorf("without the claim, got %d %s", got.status, got.text)
			}
		})
	}
}
