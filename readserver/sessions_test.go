package readserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

const sessionsCatalog = `
services:
  api: {description: An API., type: http, url: %q, credentials: {anyone: {none: true}}}
  db:
    description: A database.
    type: %s
    credentials: {reader: {dsn: %q}}
    defaults: {read: {credential: reader, timeout: 5m}}
    read:
      slow:
        does: Ask the database, and then the API.
        args: {ask: {type: boolean, description: Whether to ask the API.}}
        steps:
          - sql: SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 ORDER BY n
          - {when: args.ask, service: api, credential: anyone, http: {path: /}}
        returns: {kind: list}
`

func TestASessionEndsAfterItsLastStep(t *testing.T) {
	for dialect, open := range map[string]func(t *testing.T) (dsn string){
		"postgres": func(t *testing.T) string {
			server := testbed.Postgres(t)
			server.Exec(t, "postgres", "CREATE ROLE reader LOGIN")
			return server.DSN("reader", "postgres")
		},
		"mysql": func(t *testing.T) string {
			server := testbed.MariaDB(t)
			name := server.NewDatabase(t)
			server.Exec(t, name, "CREATE USER reader; GRANT SELECT ON "+name+".* TO reader")
			return server.DSN("reader", "", name)
		},
		"sqlite": func(*testing.T) string { return "shop.db" },
	} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			const calls = 20 // The pool has 16 connections.
			var waiting atomic.Int32
			answer := make(chan struct{})
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				waiting.Add(1)
				<-answer
				fmt.Fprint(w, "[7]")
			}))
			defer api.Close()
			r := rig.New(t, fmt.Sprintf(sessionsCatalog, api.URL, dialect, open(t)))
			r.SQLite(t, "shop.db", "CREATE TABLE t (n)")
			c := r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"db:read"}})

			var running sync.WaitGroup
			defer running.Wait()
			defer close(answer)
			for range calls {
				running.Go(func() { c.Call(t.Context(), "db_slow", `{"ask":true}`).Want(t, "items", "[7]") })
			}
			testbed.Eventually(t, "every call to reach the API", func() bool { return waiting.Load() == calls })
			// Here the query is the last step that runs, and its session must last for the total.
			c.Call(t.Context(), "db_slow", `{"ask":false,"limit":1}`).Want(t, "total", "3", "items", `[{"n":1}]`)
		})
	}
}
