package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const rotatingTools = `services:
  log:
    description: A tool whose login is in a file.
    type: postgres
    credentials: {writer: {dsn: {file: writer-dsn}}}
    write:
      add: {does: Test., credential: writer, args: {n: {type: integer}}, sql: "INSERT INTO entries VALUES (:n)"}
`

func TestTheNextCallWorksAfterLoginsAreRotated(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, "CREATE TABLE entries (n integer)")
	d := harness.Deploy(t, harness.Options{Services: rotatingTools, Audit: db, Settings: map[string]any{"write.audit.store": map[string]string{"file": "audit-dsn"}}})
	db.Query(t, d.Postern(t, "ddl", "audit", "--dialect", "postgres").Succeeded(t))
	rotate := func(n int) {
		login := fmt.Sprint(db.Name, "_", n)
		db.Query(t, fmt.Sprintf("CREATE ROLE %[1]s LOGIN; GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO %[1]s", login))
		for _, file := range []string{"writer-dsn", "audit-dsn"} {
			d.WriteFile(t, file, strings.Replace(db.Writer, db.Name+"_writer", login, 1))
		}
	}
	rotate(1)
	server := d.Write.Start(t)
	client := server.As(t, harness.Identity{Subject: "clerk", Scopes: []string{"log:add"}})
	client.Call("log_add", `{"n":1}`).Result(t)

	rotate(2)
	db.Query(t, fmt.Sprintf("REVOKE ALL ON ALL TABLES IN SCHEMA public FROM %[1]s_1; ALTER ROLE %[1]s_1 NOLOGIN", db.Name))
	client.Call("log_add", `{"n":2}`).Result(t)
	db.Want(t, "SELECT count(*) FROM entries", "2")
	hangUp(t, server, reloaded)
}
