package catalog_test

import (
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/oidc"
)

func TestGroupsThatAreNoNamesAreRefusedOnlyWhereTheyCount(t *testing.T) {
	file := save(t, filepath.Join(t.TempDir(), "postern.yaml"), `
auth: {issuers: [{url: https://id.test}]}
write: {url: https://mcp.test/write, redis: {env: R}, secret: {env: S}, audit: {store: {env: A}, signing_key: {env: K}}, approvals: {url: https://mcp.test/pages, client: {id: c}}}
services:
  a: {type: sqlite, credentials: {c: {dsn: a.db}}, read: {r: {does: Read., credential: c, sql: SELECT 1 AS n}}}
  b: {type: sqlite, credentials: {c: {dsn: b.db}}, write: {w: {does: Write., credential: c, sql: DELETE FROM t}}}
`)
	const login = "login: {url: https://mcp.test/login, redis: {env: L}, secret: {env: M}, provider: {url: https://p.test, client: {id: c}}, "
	for overrides, refused := range map[string]bool{
		"": false,
		`services: {a: {read: {r: {allow: [{if: caller.subject == "x"}]}}}}`:             false,
		`services: {a: {read: {r: {allow: [{if: '!("x" in caller.groups)'}]}}}}`:         true,
		`services: {a: {read: {r: {sql: "SELECT :who", bind: {who: caller}}}}}`:          true,
		`services: {b: {write: {w: {approval: {by: '!("x" in approver.groups)'}}}}}`:     true,
		`auth: {grants: [{if: size(caller.groups) == 0, scopes: [a:read]}]}`:             true,
		`auth: {issuers: [{url: https://id.test, claims: {groups: groups}}]}`:            true,
		`write: {approvals: {operators: '!approver.groups.exists(g, g == "outsider")'}}`: true,
		login + `allow: '!("x" in caller.groups)'}`:                                      true,
	} {
		c, err := catalog.Load(catalog.Source{File: file, Overrides: []byte(overrides), Services: []string{"a"}})
		if err != nil {
			t.Fatalf("%s: %v", overrides, err)
		}
		for _, groups := range []string{`{"x":"member"}`, `[{"name":"x"}]`, `7`} {
			caller, err := oidc.ClaimPaths(c.Auth.Issuers[0].Claims).Caller([]byte(`{"sub":"s","groups":` + groups + `}`))
			if (err != nil) != refused || len(caller.Groups) > 0 {
				t.Errorf("%s, and the groups %s: got %q, %v", overrides, groups, caller.Groups, err)
			}
		}
	}
}
