package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const twoLogins = `services:
  db:
    description: A database.
    type: "{{.Dialect}}"
    credentials:
      first: {dsn: {env: READER_DSN}}
      second: {dsn: {env: SECOND_DSN}}
    defaults:
      read: {does: Read it., use_when: Asked to., timeout: 60s, returns: {kind: one}}
    read:
      first_login: {credential: first, sql: SELECT current_user AS login}
      second_login: {credential: second, sql: SELECT current_user AS login}
      first_notes: {credential: first, sql: SELECT id FROM notes}
      second_notes: {credential: second, sql: SELECT id FROM notes}
`

func TestEachSQLToolPresentsItsOwnLogin(t *testing.T) {
	t.Parallel()
	const secondPassword = "another-staple"
	for dialect, create := range map[harness.Dialect]string{
		harness.PostgreSQL: "CREATE ROLE SECOND LOGIN PASSWORD '" + secondPassword + "'",
		harness.MySQL:      "CREATE USER SECOND IDENTIFIED BY '" + secondPassword + "'; GRANT SELECT ON other TO SECOND",
	} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			db := harness.NewDatabase(t, dialect, notes+"CREATE TABLE other (id integer);")
			db.Query(t, strings.ReplaceAll(create, "SECOND", db.Name+"_second"))
			dsn, err := url.Parse(db.Reader)
			harness.Must(t, err)
			firstPassword, _ := dsn.User.Password()
			dsn.User = url.UserPassword(db.Name+"_second", secondPassword)

			d := harness.Deploy(t, harness.Options{Database: db, Services: twoLogins})
			d.Read.Env = append(d.Read.Env, "SECOND_DSN="+dsn.String())
			server := d.Read.Start(t)
			client := server.As(t, analyst)
			call := func(tool string) harness.Reply {
				reply := client.Call(tool, `{}`)
				wantNoText(t, string(reply.Body), firstPassword, secondPassword, client.Token)
				return reply
			}
			wantText(t, call("db_first_login").Result(t).Get("login").Text(), db.Name+"_reader")
			wantText(t, call("db_second_login").Result(t).Get("login").Text(), db.Name+"_second")
			call("db_first_notes").Result(t).Want(t, "id", "1")
			call("db_second_notes").Error(t, "internal")

			server.AwaitLog(t, "db_second_notes", "42501")
			wantNoText(t, server.Output(), firstPassword, secondPassword, client.Token)
		})
	}
}

func TestAMySQLLoginThatCanWriteIsNotServed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ grant, named string }{
		"a table grant":    {"GRANT DELETE ON notes TO DB_reader", "REVOKE DELETE"},
		"an inactive role": {"CREATE ROLE DB_role; GRANT DROP ON DB.* TO DB_role; GRANT DB_role TO DB_reader", "DROP"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := harness.NewDatabase(t, harness.MySQL, notes)
			db.Query(t, strings.ReplaceAll(c.grant, "DB", db.Name))
			refusal := harness.Deploy(t, harness.Options{Database: db, Services: readTools(listNotes)}).Read.Refusal(t)
			wantText(t, refusal, db.Name+"_reader", c.named)
			wantNoText(t, refusal, "IDENTIFIED")
		})
	}
}

func TestARefusedWriteThatMyISAMKeptIsUnknown(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.MySQL, fixture(t, "shop.sql")+"ALTER TABLE payments ENGINE = MyISAM")
	s := newShop(t, harness.MySQL, harness.Options{Database: db})
	client := s.Write.Start(t).As(t, clerk)
	for range 3 {
		client.Call("shop_pay", `{"order_id":3,"cents":500}`).Error(t, "outcome_unknown")
	}
	s.wantPayments(t, 1)
}
