package readserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

const valuesCatalog = `
auth: {proof_key: {file: proof_key}}
services:
  db:
    description: A database.
    type: sqlite
    credentials: {reader: {dsn: shop.db}}
    defaults: {read: {credential: reader, does: Test.}}
    read:
      since:
        args: {at: {type: string, format: date-time}}
        bind: {from: args.at}
        sql: SELECT name FROM people WHERE joined >= :at AND joined >= :from
      broken:
        bind: {who: caller.subject}
        sql: SELECT json(:who)
      who:
        sql: SELECT id FROM people WHERE name = 'Ann'
        returns: {kind: one}
        proves: {name: identity, values: {id: steps.last.row.id}}
      me:
        requires: identity
        bind: {id: proof.id}
        sql: SELECT name FROM people WHERE id = :id
`

func TestACatalogSaysWhatItsParametersAre(t *testing.T) {
	r := rig.New(t, valuesCatalog)
	r.WriteFile(t, "proof_key", strings.Repeat("k", 32))
	r.SQLite(t, "shop.db", `CREATE TABLE people (id BLOB, name TEXT, joined TEXT);
		INSERT INTO people VALUES (x'00ff', 'Ann', '2026-01-01 12:00:00'), (x'01', 'Bob', '2026-01-01T11:00:00Z')`)
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"db:read"}})

	c.Call(t.Context(), "db_since", `{"at":"2026-01-01T14:00:00+02:00"}`).Want(t, "items", `[{"name":"Ann"}]`)
	c.Call(t.Context(), "db_broken", `{}`).Want(t, "error.code", "internal")
	proof := c.Call(t.Context(), "db_who", `{}`).Want(t, "id", `\x00ff`).Get("proof")
	c.Call(t.Context(), "db_me", fmt.Sprintf(`{"proof":%q}`, proof)).Want(t, "items", `[{"name":"Ann"}]`)
}
