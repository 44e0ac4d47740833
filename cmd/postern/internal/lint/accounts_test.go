package lint_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/rule"
)

func TestAnAccountOfBothServersNeedsScopes(t *testing.T) {
	t.Parallel()
	const (
		// Its three writes under one account are no one-write-credential.
		form = `x-tool: &tool {credential: me, returns: {fields: [id]}, budget: [{calls: 5, per: 1h}]}
login: {provider: {url: https://id.example.com, client: {id: c}}, accounts: {crm: {%s}}}
services:
  crm:
    type: http
    url: https://crm.example.com
    credentials: {me: {account: crm}}
    defaults: {write: *tool}
    read:
      whoami: {does: Name the user., use_when: A login name is needed., credential: me, http: {path: /me}, returns: {fields: [id]}}
    write:
      open_deal: {does: Open a deal., use_when: A lead is warm., http: {method: POST, path: /deals}}
      log_call: {does: Log a call., use_when: The phone rang., http: {method: POST, path: /calls}}
      book_visit: {does: Book a visit., use_when: Someone travels., http: {method: POST, path: /visits}}`
		issuer = "issuer: https://crm.example.com, client: {id: c}"
		mcp    = "mcp: https://crm.example.com/mcp"
	)
	wantRules(t, form, rule.UnscopedAccount, issuer, mcp, issuer+", scopes: {write: [w]}", issuer+", scopes: {read: [r, w], write: [w]}")
	wantRules(t, form, "", issuer+", scopes: {read: [r], write: [r, w]}", issuer+", scopes: {read: [r]}", mcp+", scopes: {write: [w]}")
	wantRules(t, strings.Replace(form, "account: crm", "account: provider", 1), rule.UnscopedAccount, mcp)
	for keys, noted := range map[string]bool{issuer: true, mcp: false, "issuer: https://crm.example.com, client: {read: {id: a}, write: {id: b}}": false} {
		found := check(t, fmt.Sprintf(form, keys+", scopes: {read: [r], write: [w]}")).Findings()
		if slices.Contains(rulesOf(found), rule.OneAccountClient) != noted {
			t.Errorf("%s: got %v", keys, found)
		}
	}
	readsAlone, _, _ := strings.Cut(form, "\n    write:")
	wantRules(t, readsAlone, "", issuer)
}
