package sql_test

import (
	stdsql "database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

var (
	suite    testbed.Suite
	postgres = testbed.Shared(&suite, testbed.Postgres)
	pooler   = testbed.Shared(&suite, func(t testing.TB) *testbed.Pooler { return testbed.PgBouncer(t, postgres(t), testbed.ForgetsSessions) })
	mariadb  = testbed.Shared(&suite, func(t testing.TB) *testbed.MariaDBServer {
		server := testbed.MariaDB(t)
		if server.IsMySQL {
			server.Exec(t, "mysql", "SET GLOBAL cte_max_recursion_depth = 100000")
		} else {
			server.Exec(t, "mysql", "SET GLOBAL max_recursive_iterations = 100000")
		}
		return server
	})
)

func TestMain(m *testing.M) {
	defer suite.Close()
	m.Run()
}

const schema = `
CREATE TABLE customers (id bigint PRIMARY KEY, name text NOT NULL, cents integer, CONSTRAINT not_negative CHECK (cents >= 0));
CREATE TABLE orders (id integer PRIMARY KEY, customer bigint, CONSTRAINT known_customer FOREIGN KEY (customer) REFERENCES customers (id));
INSERT INTO customers VALUES (1, 'Acme', 100), (2, 'Bolt "B", \Ltd', 250), (3, 'Cogs', NULL), (9007199254740993, 'Big', 5);`

// numbers is a query for the integers from 1 to :n, on every dialect.
const numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :n) "

// fixture is a real database that holds the schema.
type fixture struct {
	*testing.T
	dialect sqltext.Dialect
	// dsn logs in as the owner.
	dsn string
	// name is the database on a server.
	name string
}

func newPostgres(t *testing.T) *fixture {
	name := postgres(t).NewDatabase(t)
	f := &fixture{T: t, dialect: sqltext.Postgres, dsn: postgres(t).DSN("postgres", name), name: name}
	f.exec(schema)
	return f
}

// through puts a pooler before the database.
func (f *fixture) through(p *testbed.Pooler) *fixture {
	f.dsn = p.Route(f.dsn)
	return f
}

// as logs in to PostgreSQL as another user.
func (f *fixture) as(user string) func(*sql.Options) {
	return func(o *sql.Options) { o.DSN = fixed(strings.Replace(f.dsn, "//postgres@", "//"+user+"@", 1)) }
}

func onEachPostgres(t *testing.T, test func(f *fixture)) {
	t.Run("postgres", func(t *testing.T) { test(newPostgres(t)) })
	t.Run("pgbouncer", func(t *testing.T) { test(newPostgres(t).through(pooler(t))) })
}

func newMySQL(t *testing.T) *fixture {
	name := mariadb(t).NewDatabase(t)
	f := &fixture{T: t, dialect: sqltext.MySQL, dsn: mariadb(t).DSN("root", "", name), name: name}
	f.exec(strings.ReplaceAll(schema, `\`, `\\`))
	return f
}

func newSQLite(t *testing.T) *fixture {
	f := &fixture{T: t, dialect: sqltext.SQLite, dsn: filepath.Join(t.TempDir(), "a b#%41.db")}
	f.exec(schema)
	return f
}

func onEachDialect(t *testing.T, test func(f *fixture)) {
	onEachPostgres(t, test)
	t.Run("mysql", func(t *testing.T) { test(newMySQL(t)) })
	t.Run("sqlite", func(t *testing.T) { test(newSQLite(t)) })
}

// endless starts a query on more numbers than could ever be read, of which only
// the first is 1. MySQL would finish a recursion before it yields a row.
func (f *fixture) endless() string {
	if f.dialect != sqltext.MySQL {
		return strings.Replace(numbers, ":n", "9000000000000", 1)
	}
	f.exec("CREATE TABLE IF NOT EXISTS part (n integer PRIMARY KEY) IGNORE " + strings.Replace(numbers, ":n", "1000", 1) + "SELECT n FROM numbers")
	return "WITH numbers AS (SELECT a.n * b.n * c.n * d.n AS n FROM part a, part b, part c, part d) "
}

// on returns the dialect's own text, if it has one.
func (f *fixture) on(dialect sqltext.Dialect, own, otherwise string) string {
	if f.dialect == dialect {
		return own
	}
	return otherwise
}

// exec runs a script as the owner, without the code under test.
func (f *fixture) exec(script string) {
	f.Helper()
	if f.dialect == sqltext.Postgres {
		postgres(f.T).Exec(f.T, f.name, script)
		return
	}
	if f.dialect == sqltext.MySQL {
		mariadb(f.T).Exec(f.T, f.name, script)
		return
	}
	db, err := stdsql.Open("sqlite", f.dsn)
	if err == nil {
		_, err = db.ExecContext(f.Context(), script)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open(access sql.Access, adjust ...func(*sql.Options)) *sql.DB {
	options := sql.Options{Dialect: f.dialect, Dial: drivers.Databases[catalog.Type(f.dialect)], DSN: fixed(f.dsn), Access: access, Limits: value.DefaultLimits()}
	for _, change := range adjust {
		change(&options)
	}
	db := sql.Open(options)
	f.Cleanup(db.Close)
	return db
}

func fixed(dsn string) func() (string, error) { return func() (string, error) { return dsn, nil } }

func (f *fixture) read(db *sql.DB) *sql.Session {
	f.Helper()
	s, err := db.Read(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(s.Close)
	return s
}

func (f *fixture) write(db *sql.DB) *sql.Session {
	f.Helper()
	s, err := db.Begin(f.Context(), "BEGIN")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(s.Close)
	return s
}

// query makes a Query whose values are given as a JSON object, or as "".
func (f *fixture) query(text, values string) sql.Query {
	f.Helper()
	statement, err := sqltext.Parse(f.dialect, text)
	if err != nil {
		f.Fatalf("%s: %v", text, err)
	}
	parsed, err := value.Parse([]byte(values), value.DefaultLimits())
	if err != nil && values != "" {
		f.Fatalf("%s: %v", values, err)
	}
	object, _ := parsed.(value.Object)
	return sql.Query{Statement: statement, Values: object}
}

// once runs a query in a read of its own.
func (f *fixture) once(db *sql.DB, q sql.Query) (sql.Rows, error) {
	s, err := db.Read(f.Context())
	if err != nil {
		return sql.Rows{}, err
	}
	defer s.Close()
	return s.Query(f.Context(), q)
}

// want checks the cells that a read yields, as cells prints them.
func (f *fixture) want(db *sql.DB, text, values, want string) {
	f.Helper()
	rows, err := f.once(db, f.query(text, values))
	if got := cells(rows); err != nil || got != want {
		f.Errorf("%s with %s:\n got %s, %v\nwant %s", text, values, got, err, want)
	}
}

// cells prints values as JSON, with | between columns and a space between rows.
func cells(rows sql.Rows) string {
	var lines []string
	for _, row := range rows.Rows {
		var line []string
		object, _ := row.(value.Object)
		for _, field := range object {
			if data, ok := field.Value.(value.Bytes); ok {
				line = append(line, fmt.Sprintf("bytes(%x)", data))
			} else {
				line = append(line, string(value.JSON(field.Value)))
			}
		}
		lines = append(lines, strings.Join(line, "|"))
	}
	return strings.Join(lines, " ")
}

func codeOf(err error) tool.Code {
	if known, ok := errors.AsType[*tool.Error](err); ok {
		return known.Code
	}
	return ""
}

func refusalOf(err error) sql.Refusal {
	if refusal, ok := errors.AsType[*sql.Refusal](err); ok {
		return *refusal
	}
	return sql.Refusal{}
}
