package sql_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/tool"
)

func TestEachWayToWriteOnMySQLIsRefusedAndItsFixWorks(t *testing.T) {
	f := newMySQL(t)
	names := strings.NewReplacer("READER", f.name+"reader", "VIEWER", f.name+"viewer", "IDLE", f.name+"idle", "NESTED", f.name+"nested", "THIS", f.name)
	run := func(script string) { f.exec(names.Replace(script)) }
	run(`CREATE USER READER IDENTIFIED BY 'p@ss/word'; CREATE ROLE VIEWER, IDLE, NESTED; CREATE PROCEDURE p() DO 1;
		GRANT SELECT, SHOW VIEW ON THIS.* TO VIEWER; GRANT VIEWER TO READER; GRANT NESTED TO IDLE; GRANT SELECT (id, customer) ON orders TO READER`)
	ways := [][2]string{
		{"GRANT INSERT ON orders TO READER", "INSERT on"},
		{"GRANT UPDATE (name, cents) ON customers TO READER", "UPDATE ("},
		{"GRANT DROP ON THIS.* TO READER", "DROP"},
		{"GRANT CREATE TEMPORARY TABLES ON THIS.* TO READER", "TEMPORARY"},
		{"GRANT ALL ON THIS.* TO READER", "ALL PRIVILEGES"},
		{"GRANT FILE ON *.* TO READER", "FILE"},
		{"GRANT EXECUTE ON PROCEDURE p TO READER", "EXECUTE"},
		{"GRANT SELECT ON customers TO READER WITH GRANT OPTION", "GRANT OPTION"},
		{"GRANT USAGE ON *.* TO READER WITH GRANT OPTION", "GRANT OPTION"},
		{"GRANT IDLE TO READER WITH ADMIN OPTION", "ADMIN OPTION"},
		{"GRANT DELETE ON orders TO IDLE", "DELETE"},
		{"REVOKE ALL, GRANT OPTION FROM IDLE; GRANT NESTED TO IDLE; GRANT IDLE TO READER; GRANT TRIGGER ON orders TO NESTED", "TRIGGER"},
	}
	if mariadb(t).IsMySQL {
		run("SET DEFAULT ROLE VIEWER TO READER")
		ways = append(ways, [2]string{"GRANT BACKUP_ADMIN ON *.* TO READER", "BACKUP_ADMIN"})
	} else {
		run("SET DEFAULT ROLE VIEWER FOR READER")
		ways = append(ways, [2]string{"GRANT DELETE ON orders TO PUBLIC", "as PUBLIC"},
			[2]string{"REVOKE IDLE FROM READER; GRANT IDLE TO PUBLIC; GRANT DELETE ON orders TO NESTED", "DELETE"})
		t.Cleanup(func() { run("DROP ROLE IDLE") })
	}
	f.dsn = mariadb(t).DSN(f.name+"reader", "p@ss/word", f.name)
	db := f.open(sql.ProvenReadOnly)
	f.want(db, "SELECT count(*) FROM customers", "", "4") // The proof leaves the default role active.

	db = f.open(sql.ProvenReadOnly)
	for _, way := range ways {
		run(way[0])
		err := db.Check(t.Context())
		writable, ok := errors.AsType[*sql.WritableError](err)
		if !ok || !strings.Contains(err.Error(), way[1]) || strings.Contains(err.Error(), "IDENTIFIED") {
			t.Fatalf("%s: got %v, want a WritableError with %q", way[0], err, way[1])
		}
		if _, err := db.Read(t.Context()); codeOf(err) != tool.Unavailable {
			t.Fatalf("%s: Read gave %v, want unavailable", way[0], err)
		}
		run(writable.Privileges[0].Fix)
		if err := db.Check(t.Context()); err != nil {
			t.Fatalf("after %s: %v", writable.Privileges[0].Fix, err)
		}
	}
}

func TestMySQLGrantsToAnotherAccountAreFound(t *testing.T) {
	f := newMySQL(t)
	name := f.name + "reader"
	f.exec(strings.ReplaceAll("CREATE USER R@localhost, R@'%'; GRANT SELECT ON orders TO R@localhost; GRANT INSERT ON "+f.name+".* TO R@'%'", "R@", name+"@"))
	f.dsn = mariadb(t).DSN(name, "", f.name)
	if _, err := f.write(f.open(sql.ReadWrite)).Query(t.Context(), f.query("INSERT INTO orders VALUES (1, 1)", "")); err != nil {
		t.Fatalf("the other account's grant does not apply: %v", err)
	}
	if err := f.open(sql.ProvenReadOnly).Check(t.Context()); !errors.As(err, new(*sql.WritableError)) {
		t.Errorf("got %v, want a WritableError", err)
	}
}
