package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Dialect is a kind of database, named as a catalog's `type` names it.
type Dialect string

// The databases that tests run on.
const (
	PostgreSQL Dialect = "postgres"
	MySQL      Dialect = "mysql"
	SQLite     Dialect = "sqlite"
)

// password is in every server's DSN, so that any leak of one can be seen.
const password = "correct-horse-battery"

// Database is one test's own database. Tests reach it through psql, mariadb or
// sqlite3, which share no code with Postern.
type Database struct {
	Dialect Dialect
	// Name is the database's name, or for SQLite its path.
	Name string
	// Reader and Writer are DSNs. On a server their logins are Name_reader,
	// which may select from every table, and Name_writer, which may also change them.
	Reader, Writer string

	server  *testbed.PostgresServer
	mariaDB *testbed.MariaDBServer
}

// OnMySQL reports whether the server is MySQL's, which lacks MariaDB's RETURNING.
func (db *Database) OnMySQL() bool { return db.mariaDB != nil && db.mariaDB.IsMySQL }

// EachDialect runs a parallel subtest for each dialect that can also hold the audit chain.
func EachDialect(t *testing.T, test func(*testing.T, Dialect)) {
	t.Helper()
	each(t, test, PostgreSQL, SQLite)
}

// EachDatabase is EachDialect with MySQL too.
func EachDatabase(t *testing.T, test func(*testing.T, Dialect)) {
	t.Helper()
	each(t, test, PostgreSQL, MySQL, SQLite)
}

func each(t *testing.T, test func(*testing.T, Dialect), dialects ...Dialect) {
	t.Helper()
	t.Parallel()
	for _, dialect := range dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			test(t, dialect)
		})
	}
}

// NewDatabase creates a database and runs schema in it.
func NewDatabase(t testing.TB, dialect Dialect, schema string) *Database {
	t.Helper()
	if dialect == PostgreSQL {
		return NewDatabaseOn(t, Postgres(t), schema)
	}
	if dialect == MySQL {
		return newMariaDB(t, schema)
	}
	path := filepath.Join(t.TempDir(), "data.db")
	db := &Database{Dialect: SQLite, Name: path, Reader: path, Writer: path}
	db.Query(t, "BEGIN;\n"+schema+";\nCOMMIT;")
	return db
}

// NewDatabaseOn is NewDatabase on a PostgreSQL server of the test's choice.
func NewDatabaseOn(t testing.TB, server *testbed.PostgresServer, schema string) *Database {
	t.Helper()
	db := &Database{Dialect: PostgreSQL, Name: server.NewDatabase(t), server: server}
	db.Reader, db.Writer = db.dsn(db.Name+"_reader"), db.dsn(db.Name+"_writer")
	db.Query(t, fmt.Sprintf(`
		CREATE ROLE %[1]s_reader LOGIN;
		CREATE ROLE %[1]s_writer LOGIN;
		ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO %[1]s_reader;
		ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO %[1]s_writer;
		ALTER DEFAULT PRIVILEGES GRANT USAGE, SELECT ON SEQUENCES TO %[1]s_writer;
	`, db.Name)+schema)
	return db
}

func newMariaDB(t testing.TB, schema string) *Database {
	t.Helper()
	server := MariaDB(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, fmt.Sprintf(`
		CREATE USER %[1]s_reader IDENTIFIED BY '%[2]s', %[1]s_writer IDENTIFIED BY '%[2]s';
		GRANT SELECT ON %[1]s.* TO %[1]s_reader;
		GRANT SELECT, INSERT, UPDATE, DELETE ON %[1]s.* TO %[1]s_writer;
	`, name, password)+schema)
	return &Database{
		Dialect: MySQL, Name: name, mariaDB: server,
		Reader: server.DSN(name+"_reader", password, name), Writer: server.DSN(name+"_writer", password, name),
	}
}

func (db *Database) dsn(user string) string {
	return strings.Replace(db.server.DSN(user, db.Name), "@", ":"+password+"@", 1)
}

// Administrator returns the DSN of a login that may do anything.
func (db *Database) Administrator() string {
	switch db.Dialect {
	case PostgreSQL:
		return db.dsn("postgres")
	case MySQL:
		return db.mariaDB.DSN("root", "", db.Name)
	default:
		return db.Name
	}
}

// AuditStore returns the database as a catalog's write.audit.store, with a
// login that may create tables.
func (db *Database) AuditStore() string {
	if db.Dialect == SQLite {
		return "sqlite:" + db.Name
	}
	return db.dsn("postgres")
}

// Query runs a script as the database's owner. It returns the rows, one a line
// with "|" between columns.
func (db *Database) Query(t testing.TB, sql string) string {
	t.Helper()
	if db.Dialect == PostgreSQL {
		return db.server.Query(t, db.Name, sql)
	}
	if db.Dialect == MySQL {
		return db.mariaDB.Query(t, db.Name, sql)
	}
	sqlite := testbed.Program(t, "sqlite3", "install it (apt-get install sqlite3, or brew install sqlite)")
	cmd := exec.Command(sqlite, "-batch", "-bail", "-list", "-noheader", "-cmd", ".timeout 60000", db.Name)
	cmd.Stdin = strings.NewReader(sql)
	return strings.TrimSuffix(Run(t, cmd).Succeeded(t), "\n")
}

// Want checks the rows that a query returns.
func (db *Database) Want(t testing.TB, sql, want string) {
	t.Helper()
	if got := db.Query(t, sql); got != want {
		t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}
