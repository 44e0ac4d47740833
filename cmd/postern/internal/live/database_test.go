package live_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

var (
	suite    testbed.Suite
	postgres = testbed.Shared(&suite, testbed.Postgres)
	mariadb  = testbed.Shared(&suite, testbed.MariaDB)
)

func TestMain(m *testing.M) {
	defer suite.Close()
	m.Run()
}

const (
	shopSchema = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20));
		CREATE TABLE payments (id SERIAL_KEY, order_id integer, clerk varchar(20));
		CREATE TABLE salaries (cents integer);
		INSERT INTO orders VALUES (1, 'open');`
	shopGrants = `GRANT SELECT ON orders TO READER; GRANT SELECT, UPDATE ON orders TO WRITER;
		GRANT INSERT ON payments TO WRITER; GRANT SELECT, INSERT ON postern_receipts TO WRITER;`

	// The statements that a case may replace are on lines 10, 16 and 20.
	shopService = `  shop:
    type: %s
    receipts: postern_receipts
    credentials: {reader: {dsn: %q}, writer: {dsn: %q}}
    defaults: {read: {credential: reader}, write: {credential: writer}}
    read:
      find:
        args: {id: {type: integer}, ids: {type: array, items: {type: integer}}, status: {type: string, optional: true}}
        sql: %q
        does: Find.
    write:
      pay:
        args: {id: {type: integer}}
        bind: {clerk: caller.subject, n: "1 + 1"}
        preview: {sql: %q}
        steps:
          - sql: UPDATE orders SET status = 'paid' WHERE id = :id
          - id: payment
            sql: %q
        does: Pay.
`
)

// shop is a database whose logins have just what its tools need.
type shop struct {
	reader, writer string
	// exec takes READER and WRITER for the logins.
	exec func(string)
	// state changes with any row, and with any number that is drawn.
	state func() string
}

func newShop(t *testing.T, dialect string) shop {
	const rows = "SELECT id, status FROM orders; SELECT count(*) FROM payments; SELECT count(*) FROM postern_receipts; SELECT count(*) FROM salaries;"
	schema := shopSchema + "\n" + must(writeserver.ReceiptsDDL(dialect, "postern_receipts"))
	switch dialect {
	case "postgres":
		server := postgres(t)
		name := server.NewDatabase(t)
		names := strings.NewReplacer("READER", name+"_r", "WRITER", name+"_w", "SERIAL_KEY", "serial PRIMARY KEY")
		s := shop{reader: server.DSN(name+"_r", name), writer: server.DSN(name+"_w", name) + "&password=" + secret}
		s.exec = func(script string) { server.Exec(t, name, names.Replace(script)) }
		s.state = func() string { return server.Query(t, name, rows+"SELECT last_value, is_called FROM payments_id_seq") }
		s.exec("CREATE ROLE READER LOGIN; CREATE ROLE WRITER LOGIN;" + schema + shopGrants + "GRANT USAGE ON payments_id_seq TO WRITER")
		return s
	case "mysql":
		server := mariadb(t)
		name := server.NewDatabase(t)
		names := strings.NewReplacer("READER", name+"_r", "WRITER", name+"_w", "SERIAL_KEY", "integer AUTO_INCREMENT PRIMARY KEY")
		s := shop{reader: server.DSN(name+"_r", "", name), writer: server.DSN(name+"_w", secret, name)}
		s.exec = func(script string) { server.Exec(t, name, names.Replace(script)) }
		s.state = func() string { return server.Query(t, name, rows+"SHOW CREATE TABLE payments") }
		s.exec("CREATE USER READER; CREATE USER WRITER IDENTIFIED BY '" + secret + "';" + schema + shopGrants)
		return s
	default:
		path, exec := newSQLite(t)
		exec(strings.ReplaceAll(schema, "SERIAL_KEY", "integer PRIMARY KEY"))
		return shop{reader: path, writer: path, exec: exec, state: func() string { return fmt.Sprint(sha256.Sum256(must(os.ReadFile(path)))) }}
	}
}

func TestTheStatementsOfATaskAndItsUndos(t *testing.T) {
	t.Parallel()
	s := newShop(t, "postgres")
	services := fmt.Sprintf(`  api: {type: http, url: "https://example.com", credentials: {open: {none: true}}}
  shop:
    type: postgres
    receipts: postern_receipts
    credentials: {writer: {dsn: %q}}
    write:
      pay:
        does: Pay.
        credential: writer
        args: {id: {type: integer}}
        steps:
          - {sql: "INSERT INTO payments (order_id) VALUES (:id)", undo: {sql: DELETE FROM payments}}
          - {service: api, credential: open, http: {method: POST, path: /a}}
          - sql: UPDATE orders SET status = 'paid' WHERE id = :id
`, s.writer)
	wantFindings(t, checkServices(t, services), "error statement-refused, unchecked needs-unknown", "permission denied for table payments")
	s.exec("GRANT DELETE ON payments TO WRITER")
	wantFindings(t, checkServices(t, services), "", "may do no more than its tools need")
}

func TestDatabases(t *testing.T) {
	t.Parallel()
	const (
		all, servers = "postgres mysql sqlite", "postgres mysql"
		refused      = "error statement-refused"
		noNeeds      = refused + ", unchecked needs-unknown"
		logs         = "CREATE FUNCTION logs() RETURNS %s LANGUAGE plpgsql AS $$ BEGIN INSERT INTO salaries VALUES (1); RETURN NULL; END $$;"
	)
	for name, test := range map[string]struct {
		on, setUp, read, preview, write string
		want, words                     string
		line                            int
	}{
		"sound":              {on: servers, words: "may do no more than its tools need"},
		"sound file":         {on: "sqlite", words: "can keep receipts"},
		"no table":           {on: all, read: "SELECT id FROM ordres", want: refused, words: "ordres", line: 10},
		"no column":          {on: all, read: "SELECT total FROM orders", want: refused, words: "total", line: 10},
		"preview":            {on: servers, preview: "SELECT total FROM orders", want: noNeeds, line: 16},
		"no column to write": {on: servers, write: "INSERT INTO payments (total) VALUES (1)", want: noNeeds, words: "total", line: 20},
		"nor in a file":      {on: "sqlite", write: "INSERT INTO payments (total) VALUES (1)", want: refused, words: "total", line: 20},
		"may not read":       {on: servers, read: "SELECT cents FROM salaries", want: refused, words: "grant the login"},
		"may not delete":     {on: servers, write: "DELETE FROM orders WHERE id = :id", want: noNeeds, words: "grant the login"},
		"may not draw":       {on: "postgres", setUp: "REVOKE USAGE ON payments_id_seq FROM WRITER", want: noNeeds, words: "payments_id_seq"},
		"wrong type":         {on: "postgres", read: "SELECT id FROM orders WHERE status = :id", want: refused, words: "operator"},
		"a bound number":     {on: "postgres", write: "INSERT INTO payments (order_id) SELECT generate_series(:n, :n)", words: "no more"},

		"a preview locks": {on: servers, preview: "SELECT status FROM orders WHERE id = :id FOR UPDATE", words: "no more"},
		"a read locks":    {on: servers, setUp: "GRANT UPDATE ON orders TO READER", read: "SELECT id FROM orders FOR UPDATE", want: "error read-login, error read-writes"},
		"may not lock":    {on: "postgres", setUp: "GRANT SELECT ON salaries TO WRITER", preview: "SELECT cents FROM salaries FOR SHARE", want: noNeeds, words: "grant the login", line: 16},
		"a read draws":    {on: "postgres", read: "SELECT nextval('payments_id_seq')", want: "error read-writes", words: "sequence"},
		"a read's function": {on: "postgres", setUp: fmt.Sprintf(logs, "integer"), read: "SELECT logs()",
			want: "warning read-may-write", words: "logs"},
		"reader can write": {on: servers, setUp: "GRANT DELETE ON orders TO READER", want: "error read-login", words: "REVOKE DELETE"},

		"needless DELETE":  {on: servers, setUp: "GRANT DELETE ON orders TO WRITER", want: "warning write-login-changes", words: "REVOKE DELETE"},
		"needless UPDATE":  {on: servers, setUp: "GRANT UPDATE (clerk) ON payments TO WRITER", want: "warning write-login-changes", words: "REVOKE UPDATE"},
		"another table":    {on: servers, setUp: "GRANT SELECT, INSERT ON salaries TO WRITER", want: "warning write-login-changes, warning write-login-reads", words: "salaries"},
		"every table":      {on: "mysql", setUp: "GRANT INSERT, DROP ON * TO WRITER", want: "warning write-login-admin, warning write-login-changes", words: "table by table"},
		"superuser":        {on: "postgres", setUp: "ALTER ROLE WRITER SUPERUSER", want: "warning write-login-admin", words: "NOSUPERUSER"},
		"owner":            {on: "postgres", setUp: "ALTER TABLE salaries OWNER TO WRITER", want: "warning write-login-admin", words: "owns table public.salaries"},
		"the chain":        {on: servers, setUp: "CREATE TABLE postern_audit (seq integer); GRANT DELETE ON postern_audit TO WRITER", want: "warning write-login-audit"},
		"the chain's file": {on: "sqlite", setUp: "CREATE TABLE postern_audit (seq integer)", want: "warning write-login-audit"},
		"through a view": {on: servers, write: "INSERT INTO paid (order_id) VALUES (:id)", words: "no more",
			setUp: "CREATE VIEW paid AS SELECT order_id FROM payments; GRANT INSERT ON paid TO WRITER; REVOKE INSERT ON payments FROM WRITER"},
		"an upsert": {on: "postgres", write: "INSERT INTO payments (order_id) VALUES (:id) ON CONFLICT (id) DO UPDATE SET clerk = :clerk", words: "no more",
			setUp: "GRANT SELECT, UPDATE ON payments TO WRITER"},
		"a trigger": {on: "postgres", want: "warning write-login-changes", words: "needed by the trigger logged",
			setUp: fmt.Sprintf(logs, "trigger") + "CREATE TRIGGER logged AFTER INSERT ON payments EXECUTE FUNCTION logs(); GRANT INSERT ON salaries TO WRITER"},
		"a procedure": {on: "postgres", write: "CALL pay(:id)", want: "unchecked statement-unchecked, warning write-login-changes",
			setUp: "CREATE PROCEDURE pay(n integer) LANGUAGE sql AS $$ INSERT INTO payments (order_id) VALUES (n) $$"},
		"MySQL's procedure": {on: "mysql", write: "CALL pay(:id)", want: "unchecked statement-unchecked",
			setUp: "CREATE PROCEDURE pay(n integer) INSERT INTO payments (order_id) VALUES (n); GRANT EXECUTE ON PROCEDURE pay TO WRITER; REVOKE INSERT ON payments FROM WRITER"},

		"receipts closed":    {on: servers, setUp: "REVOKE INSERT ON postern_receipts FROM WRITER", want: "error receipts, unchecked needs-unknown", line: 4},
		"receipts unkeyed":   {on: "postgres", setUp: "ALTER TABLE postern_receipts DROP CONSTRAINT postern_receipts_pkey", want: "error receipts", words: "twice"},
		"a wider key":        {on: "mysql", setUp: "ALTER TABLE postern_receipts DROP PRIMARY KEY, ADD PRIMARY KEY (operation_id, voided)", want: "error receipts", words: "twice"},
		"a file's receipts":  {on: "sqlite", setUp: "DROP TABLE postern_receipts; CREATE TABLE postern_receipts (operation_id, voided)", want: "error receipts", words: "twice"},
		"no rollback":        {on: "mysql", setUp: "ALTER TABLE postern_receipts ENGINE = MyISAM", want: "warning no-rollback, error receipts", words: "rolled back"},
		"a table that stays": {on: "mysql", setUp: "ALTER TABLE payments ENGINE = MyISAM", want: "warning no-rollback", words: ".payments)", line: 4},
		"no such login":      {on: "postgres", setUp: "ALTER ROLE WRITER NOLOGIN", want: "error backend-login"},
		"wrong password":     {on: "mysql", setUp: "ALTER USER WRITER IDENTIFIED BY 'other'", want: "error backend-login"},
	} {
		for dialect := range strings.FieldsSeq(test.on) {
			t.Run(name+"/"+dialect, func(t *testing.T) {
				t.Parallel()
				s := newShop(t, dialect)
				if test.setUp != "" {
					s.exec(test.setUp)
				}
				before := s.state()
				report := checkServices(t, fmt.Sprintf(shopService, dialect, s.reader, s.writer,
					cmp.Or(test.read, "SELECT id FROM orders WHERE id > :id - 1 AND id IN (:ids) AND (:status IS NULL OR status = :status)"),
					cmp.Or(test.preview, "SELECT status FROM orders WHERE id = :id"),
					cmp.Or(test.write, "INSERT INTO payments (order_id, clerk) VALUES (:id, :clerk)")))
				wantFindings(t, report, test.want, test.words)
				if test.line > 0 && len(report.Findings) > 0 && report.Findings[0].Line != test.line {
					t.Errorf("got %+v, want line %d", report.Findings[0], test.line)
				}
				if after := s.state(); after != before {
					t.Errorf("the check changed %q to %q", before, after)
				}
			})
		}
	}
}
