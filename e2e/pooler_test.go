package e2e

import (
	"fmt"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Each tool takes what the others take and gives what they give, so the database would run any in another's place.
const twinTools = `services:
  staff:
    description: Tools whose statements fit each other.
    type: postgres
    credentials: {reader: {dsn: {env: READER_DSN}}, writer: {dsn: {env: WRITER_DSN}}}
    defaults:
      read: {does: Test., credential: reader, timeout: 1m, args: {n: {type: integer}}}
      write: {does: Test., credential: writer, timeout: 1m, args: {n: {type: integer}}}
    read:
      name: {sql: "SELECT 'name ' || :n AS ran"}
      salary: {sql: "SELECT 'salary ' || :n AS ran"}
    write:
      credit: {sql: "INSERT INTO credits VALUES (:n) RETURNING 'credit ' || n AS ran"}
      debit: {sql: "INSERT INTO debits VALUES (:n) RETURNING 'debit ' || n AS ran"}
`

func TestMixedCallsThroughPgBouncerRunTheirOwnStatements(t *testing.T) {
	const calls = 2000
	pooler := testbed.PgBouncer(t, harness.Postgres(t), "default_pool_size = 4")
	db, audit := harness.NewDatabase(t, harness.PostgreSQL, "CREATE TABLE credits (n integer); CREATE TABLE debits (n integer)"), harness.NewDatabase(t, harness.PostgreSQL, "")
	db.Reader, db.Writer = pooler.Route(db.Reader), pooler.Route(db.Writer)
	d := harness.Deploy(t, harness.Options{
		Services: twinTools, Database: db, AuditStore: pooler.Route(audit.AuditStore()),
		Settings: map[string]any{"limits.calls": calls, "limits.calls_per_service": calls, "limits.calls_per_caller": calls},
	})
	who := harness.Identity{Subject: "clerk", Scopes: []string{"staff:read", "staff:credit", "staff:debit"}}
	reads, writes := d.Read.Start(t).As(t, who), d.Write.Start(t).As(t, who)

	tools := []string{"name", "salary", "credit", "debit"}
	var replies []func() harness.Reply
	for n := range calls {
		replies = append(replies, []harness.Client{reads, writes}[n%4/2].Go("staff_"+tools[n%4], harness.JSONf(`{"n":%d}`, n)))
	}
	for n, reply := range replies {
		reply().Result(t).Want(t, []string{"items.0.ran", "result.ran"}[n%4/2], harness.JSONf(`"%s %d"`, tools[n%4], n))
	}
	db.Want(t, "SELECT count(*), count(DISTINCT n) FILTER (WHERE n % 4 = 2) FROM credits", fmt.Sprintf("%d|%[1]d", calls/4))
	db.Want(t, "SELECT count(*), count(DISTINCT n) FILTER (WHERE n % 4 = 3) FROM debits", fmt.Sprintf("%d|%[1]d", calls/4))
	audit.Want(t, "SELECT count(*) FROM postern_audit WHERE event = 'outcome' AND status = 'succeeded'", fmt.Sprint(calls/2))
	d.Verify(t).Succeeded(t)
}
