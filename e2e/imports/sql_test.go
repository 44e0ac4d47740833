package imports

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// author works in a folder of their own, with a DSN in $DSN.
type author struct {
	t        *testing.T
	db       *harness.Database
	dir, dsn string
	called   []string
}

func newAuthor(t *testing.T, db *harness.Database, dsn string) *author {
	return &author{t: t, db: db, dir: t.TempDir(), dsn: dsn}
}

func (a *author) run(program string, args ...string) harness.Exit {
	a.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = a.dir, []string{"DSN=" + a.dsn, "PATH=" + os.Getenv("PATH"), "HOME=" + a.dir}
	exit := harness.Run(a.t, cmd)
	if strings.Contains(exit.Output(), a.dsn) || strings.Contains(exit.Output(), "correct-horse") || strings.Contains(exit.Output(), "Pw_") {
		a.t.Errorf("a DSN or a password is printed:\n%s", exit.Output())
	}
	return exit
}

func (a *author) postern(args ...string) harness.Exit {
	a.t.Helper()
	return a.run(harness.Binary(a.t, "postern"), args...)
}

func (a *author) importSQL(args ...string) harness.Exit {
	a.t.Helper()
	return a.postern(append([]string{"import", "sql", "--dsn-env", "DSN", "--service", "db"}, args...)...)
}

// draft is the first two commands: the import, and the script that it names.
func (a *author) draft(args ...string) harness.Exit {
	a.t.Helper()
	exit := a.importSQL(args...)
	harness.Must(a.t, os.WriteFile(filepath.Join(a.dir, "postern.yaml"), []byte(exit.Succeeded(a.t)), 0o600))
	if command := regexp.MustCompile(`(?m)^  psql .*`).FindString(exit.Stderr); command != "" {
		testbed.Program(a.t, "psql", "put PostgreSQL's client on PATH")
		a.run("sh", "-c", command).Succeeded(a.t)
	} else if strings.Contains(exit.Stderr, "< logins/db.sql") {
		a.db.Query(a.t, read(a.t, filepath.Join(a.dir, "logins/db.sql")))
	}
	return exit
}

func (a *author) call(tool string, args ...string) harness.JSON {
	a.t.Helper()
	a.called = append(a.called, "db_"+tool)
	return harness.JSON(a.postern(append([]string{"call", "--json", "db_" + tool}, args...)...).Succeeded(a.t))
}

// tools gives each tool's input schema, by its name without the service.
func (a *author) tools() map[string]harness.JSON {
	tools := map[string]harness.JSON{}
	for _, server := range harness.JSON(a.postern("tools", "--json").Succeeded(a.t)).Get("servers").List() {
		for _, tool := range server.Get("tools").List() {
			if name, own := strings.CutPrefix(tool.Get("name").Text(), "db_"); own {
				tools[name] = tool.Get("definition")
			}
		}
	}
	return tools
}

func (a *author) wantAllCalled() {
	a.t.Helper()
	for name := range a.tools() {
		if !slices.Contains(a.called, "db_"+name) {
			a.t.Errorf("%s was drafted, and not called", name)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func newShop(t *testing.T, dialect harness.Dialect) *harness.Database {
	return harness.NewDatabase(t, dialect, read(t, "testdata/shop."+string(dialect)+".sql")+`
		INSERT INTO customers (id, email, name, password_hash) VALUES (1, 'ada@example.com', 'Ada', 'hidden-value'), (2, 'bo@example.com', 'Bo', 'hidden-value');
		INSERT INTO orders (id, customer_id, status, placed_at) VALUES
			(1, 1, 'open', '2026-01-01 10:00:00'), (2, 1, 'won''t pay', '2026-01-02 10:00:00'), (3, 2, 'open', '2026-01-03 10:00:00');
		INSERT INTO payments VALUES (100, 2, 5);`)
}

func TestEveryToolOfASchemaWorksUnderItsOwnLogin(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		db := newShop(t, dialect)
		a := newAuthor(t, db, db.Administrator())
		notes := a.draft("--all").Stderr
		wantText(t, notes, "password_hash is left out: it looks like a secret", "photo is left out: it may hold much binary data")

		wantText(t, string(a.call("get_customers", "id=1")), `{"id":1,"email":"ada@example.com","name":"Ada"}`)
		a.call("get_customers_by_email", "email=bo@example.com").Want(t, "id", "2")
		a.call("get_orders", "id=2").Want(t, "placed_at", `"2026-01-02T10:00:00Z"`)
		a.call("get_payments", "id=100").Want(t, "cents", "5")
		a.call("get_devices", `id=\x00ff`).Want(t, "label", `"till"`)
		a.call("find_devices").Want(t, "total", "1")
		a.call("find_open_orders", "order_id=3").Want(t, "total", "1")
		wantIDs := func(want, tool string, args ...string) {
			t.Helper()
			if got := strings.Join(a.call(tool, args...).Get("items").Column("id"), " "); got != want {
				t.Errorf("%s %v: got the ids %s, want %s", tool, args, got, want)
			}
		}
		wantIDs("1", "find_customers", "name_contains=aD")
		wantIDs("100", "find_payments", "order_id=2")
		wantIDs("1 2 3", "find_orders")
		wantIDs("2", "find_orders", "status=won't pay")
		wantIDs("2", "find_orders", "customer_id=1", "placed_at_from=2026-01-02T11:00:00+01:00", "placed_at_to=2026-01-03T10:00:00Z")

		tools := a.tools()
		tools["find_orders"].Want(t, "inputSchema.properties.status.enum", `["open","paid","won't pay"]`)
		if dialect != harness.SQLite {
			wantText(t, tools["get_customers"].Get("description").Text(), `People who buy: "${caller.subject}" # stays text`)
			wantText(t, tools["get_customers_by_email"].Get("inputSchema.properties.email.description").Text(), "Where receipts go.")
		}
		switch dialect {
		case harness.PostgreSQL:
			callPostgresRoutines(t, a, notes)
			wantIDs("2", "find_orders", `tags=["gift"]`)
			wantIDs("", "find_orders", "checked=paid")
			wantIDs("2 1", "newest_customers")
		case harness.MySQL:
			callMySQLRoutines(t, a, notes)
		case harness.SQLite:
			a.call("find_pages", "title_contains=ret").Want(t, "items", `[{"title":"Returns"}]`)
			wantText(t, notes, "views and virtual tables that do not open are left out (1)")
		}
		a.wantAllCalled()
		wantText(t, a.postern("check", "--live").Succeeded(t), "the read server cannot write under db.reader")
	})
}

func callPostgresRoutines(t *testing.T, a *author, notes string) {
	wantText(t, notes, "partitions are left out (1)", "functions of triggers are left out (1)", "left out: same:", "by_lower_name is on an expression",
		"the index on extra needs", "guessed from the text: SELECT, UPDATE on orders, INSERT on payments, INSERT on history.events, SELECT on payments\n")
	a.call("count_orders", "argument_1=open").Want(t, "result", "2")
	wantText(t, string(a.call("halves", "n=5")), `{"low":2,"column2":3}`)
	for name, tool := range a.tools() {
		if isText := tool.Get("inputSchema.properties.n.type") == `"string"`; strings.HasPrefix(name, "twice") {
			a.call(name, "n=21").Want(t, "result", map[bool]harness.JSON{true: `"2121"`, false: "42"}[isText])
		}
	}
	a.call("pay", "order_id=1").Want(t, "result.result", "1")
	a.call("pay", "order_id=3", "cents=7").Want(t, "result.result", "2")
	a.db.Want(t, "SELECT order_id, cents FROM payments WHERE id < 100 ORDER BY id", "1|100\n3|7")
	a.call("find_history_events").Want(t, "total", "3")
	a.call("tag", "id=2", `tags=["gift","a,b"]`).Want(t, "result", `{"tags":["gift","a,b"]}`)
	a.call("touch").Want(t, "status", `"succeeded"`)
	a.call("forget", `ids=["\\x00ff"]`).Want(t, "result.items", `[{"result":"till!"}]`)
	a.db.Want(t, "SELECT count(*) FROM devices", "0")
	a.db.Want(t, `SELECT has_table_privilege(r.oid, 'customers', 'SELECT, INSERT, UPDATE, DELETE'), has_table_privilege(r.oid, 'devices', 'DELETE')
		FROM pg_roles r WHERE rolname LIKE 'db\_writer%' AND has_table_privilege(r.oid, 'orders', 'UPDATE')`, "f|f")
}

func callMySQLRoutines(t *testing.T, a *author, notes string) {
	wantText(t, notes, "left out: last_order: it has an OUT parameter", "upper: it only reads, but is under `write`")
	a.call("upper", "wanted=open").Want(t, "result.result", "2")
	a.call("pay", "the_order=1", "paid=7").Want(t, "status", `"succeeded"`)
	a.db.Want(t, "SELECT cents FROM payments WHERE order_id = 1", "7")
	a.call("upper", "wanted=open").Want(t, "result.result", "1")
	a.call("forget", `device=\x00ff`).Want(t, "result.result", "1")
	a.db.Want(t, "SELECT count(*) FROM devices", "0")
}

func TestChinookGoesFromItsOwnersDSNToACall(t *testing.T) {
	t.Parallel()
	_, tables, _ := strings.Cut(read(t, testbed.PublicData(t, "chinook/Chinook_PostgreSql.sql")), `\c chinook;`)
	db := harness.NewDatabase(t, harness.PostgreSQL, "")
	owner := db.Name + "_owner"
	db.Query(t, "CREATE ROLE "+owner+" LOGIN CREATEROLE; ALTER DATABASE "+db.Name+" OWNER TO "+owner+"; SET ROLE "+owner+";"+tables)
	a := newAuthor(t, db, strings.Replace(db.Administrator(), "//postgres:", "//"+owner+":", 1))
	a.draft("--all")
	a.call("find_track", "album_id=1", "name_contains=rock").Want(t, "total", harness.JSON(db.Query(t, "SELECT count(*) FROM track WHERE album_id = 1 AND name ILIKE '%rock%'")))
	for name := range a.tools() {
		if table, isGet := strings.CutPrefix(name, "get_"); isGet {
			a.call(name, table+"_id=2").Want(t, table+"_id", "2")
		} else {
			a.call(name).Want(t, "total", harness.JSON(db.Query(t, "SELECT count(*) FROM "+strings.TrimPrefix(name, "find_"))))
		}
	}
	if len(a.called) != 22 {
		t.Errorf("got the calls %v, want a find for 11 tables and a get for 10", a.called)
	}
	a.postern("check").Succeeded(t)
}

func eachServer(t *testing.T, test func(*testing.T, *harness.Database)) {
	t.Parallel()
	for _, dialect := range []harness.Dialect{harness.PostgreSQL, harness.MySQL} {
		t.Run(string(dialect), func(t *testing.T) { t.Parallel(); test(t, newShop(t, dialect)) })
	}
}

func TestAReadOnlyDSNNeedsNoNewLogin(t *testing.T) {
	eachServer(t, func(t *testing.T, db *harness.Database) {
		a := newAuthor(t, db, db.Reader)
		wantText(t, a.draft("--only", "find_orders,get_customers_by_email").Stdout, "reader: {dsn: {env: DSN}}", "the id of a row of customers")
		if _, err := os.Stat(filepath.Join(a.dir, "logins")); err == nil {
			t.Error("the folder of logins was made")
		}
		a.call("find_orders", "customer_id=2").Want(t, "total", "1")
	})
}

func TestASecondImportKeepsTheLoginsAndAddsToTheirGrants(t *testing.T) {
	eachServer(t, func(t *testing.T, db *harness.Database) {
		a := newAuthor(t, db, db.Administrator())
		a.importSQL().Succeeded(t)
		if entries, _ := os.ReadDir(a.dir); len(entries) > 0 {
			t.Errorf("a listing wrote %v", entries)
		}
		a.draft("--only", "get_customers")
		file := filepath.Join(a.dir, "logins/db-reader-dsn")
		first, script := read(t, file), read(t, filepath.Join(a.dir, "logins/db.sql"))
		if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 || strings.Contains(first, "correct-horse") || read(t, filepath.Join(a.dir, "logins/.gitignore")) != "*\n" {
			t.Errorf("the DSN is not private, or has the administrator's password: %v", info.Mode())
		}
		if strings.Contains(script, "password_hash") || strings.Contains(script, "orders") || strings.Contains(script, "writer") {
			t.Errorf("the script grants more than the tool needs:\n%s", script)
		}
		a.draft("--only", "get_customers,get_orders")
		a.call("get_orders", "id=1").Want(t, "id", "1")
		if read(t, file) != first {
			t.Error("the second import made another login")
		}

		other := newAuthor(t, db, newShop(t, db.Dialect).Administrator())
		other.dir = a.dir
		wantText(t, other.importSQL("--all").Failed(t), "holds a DSN that no import of this database wrote")
		harness.Must(t, os.WriteFile(filepath.Join(a.dir, "logins/db.sql"), []byte("-- mine"), 0o600))
		wantText(t, a.importSQL("--all").Failed(t), "was not written by an import")
		if read(t, file) != first || read(t, filepath.Join(a.dir, "logins/db.sql")) != "-- mine" {
			t.Error("a refused import changed a file")
		}
	})
}

func TestAnUpdateShowsHowASchemaHasChanged(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		db := newShop(t, dialect)
		a := newAuthor(t, db, db.Administrator())
		a.draft("--all")
		wantText(t, a.importSQL("--update", "--dry-run").Succeeded(t), "0 new, 0 changed, 0 gone")
		db.Query(t, "ALTER TABLE devices ADD COLUMN serial integer; CREATE TABLE refunds (cents integer); DROP VIEW open_orders")
		wantText(t, a.importSQL("--update").Failed(t), "new: find_refunds", "changed: get_devices", "gone: find_open_orders", "1 new, 2 changed, 1 gone")
	})
}

func TestWhatWouldStopANewLoginIsNoted(t *testing.T) {
	t.Parallel()
	db := newShop(t, harness.PostgreSQL)
	db.Query(t, "GRANT CREATE ON SCHEMA public TO PUBLIC; ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
	notes := newAuthor(t, db, db.Administrator()).importSQL("--only", "get_orders").Stderr
	wantText(t, notes, "REVOKE CREATE ON SCHEMA public FROM PUBLIC", "orders has row security")
}

func TestABadDSNIsExplainedAndNotQuoted(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.MySQL, "")
	closed := testbed.FreeAddr(t)
	notSQLite := filepath.Join(t.TempDir(), "notes.txt")
	harness.Must(t, os.WriteFile(notSQLite, []byte(strings.Repeat("no database ", 100)), 0o600))
	for dsn, want := range map[string]string{
		"correct-horse": "holds no DSN",
		notSQLite:       "not a database",
		"postgres://u:correct-horse@" + closed + "/d":  "cannot be reached",
		"mysql://u:correct-horse@" + closed + "/d":     "cannot be reached",
		"postgres://u:correct-horse%@" + closed + "/d": "percent-encoded",
		strings.Replace(db.Reader, "battery", "", 1):   "turns down",
		strings.TrimSuffix(db.Reader, db.Name):         "names no database",
	} {
		wantText(t, newAuthor(t, db, dsn).importSQL().Failed(t), want)
	}
	a := newAuthor(t, db, db.Reader)
	wantText(t, a.postern("import", "sql", "--dsn-env", db.Reader).Output(), "put the DSN in a variable")
	wantText(t, a.postern("import", "sql", db.Reader).Output(), "put the DSN in a variable")
}
