package faults_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
)

func TestDDLReceipts(t *testing.T) {
	ddl := func(t *testing.T, args ...string) harness.Exit {
		return harness.Run(t, exec.Command(harness.Binary(t, "postern"), append([]string{"ddl", "receipts"}, args...)...))
	}
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		sql := ddl(t, "--dialect", string(dialect), "--table", "proofs").Succeeded(t)
		db := harness.NewDatabase(t, dialect, sql+"INSERT INTO proofs (operation_id, voided) VALUES ('op', 0)")
		db.Query(t, sql) // A second run changes nothing.
		db.Want(t, "SELECT operation_id FROM proofs WHERE created_at IS NOT NULL", "op")
	})
	for args, want := range map[string]string{
		"":                               "postgres, mysql or sqlite",
		"--dialect oracle":               "postgres, mysql or sqlite",
		"--dialect sqlite --table a;b":   "not a plain table name",
		"--dialect sqlite --table a.b.c": "not a plain table name",
	} {
		exit := ddl(t, strings.Fields(args)...)
		if wantText(t, exit.Stderr, want); exit.Status != 2 || exit.Stdout != "" {
			t.Errorf("%q: got %+v, want status 2 and no SQL", args, exit)
		}
	}
}

func TestAnUnfitTableOfReceiptsIsRefused(t *testing.T) {
	t.Parallel()
	const keyless = "CREATE TABLE postern_receipts (operation_id varchar(64), voided integer)"
	for _, c := range []struct {
		backend     faults.Backend
		table, flaw string
	}{
		{faults.Postgres, keyless, "not its primary key"},
		{faults.MySQL, keyless, "not its primary key"},
		{faults.SQLite, keyless, "not its primary key"},
		{faults.MySQL, "CREATE TABLE postern_receipts (operation_id varchar(64) PRIMARY KEY, voided integer) ENGINE = MyISAM", "rolled back"},
	} {
		t.Run(fmt.Sprint(c.backend, " ", c.flaw), func(t *testing.T) {
			cluster := faults.New(t, faults.Options{Backends: []faults.Backend{c.backend}})
			cluster.Databases[c.backend].Query(t, "DROP TABLE postern_receipts; "+c.table)
			wantText(t, cluster.Write.Refusal(t), c.flaw, "postern ddl receipts")
		})
	}
}

// Without its key, the table would take a void row beside the one that committed.
func TestATableThatLosesItsKeySettlesNothing(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.Postgres}, Replicas: 2})
	victim, survivor, db := c.Replicas()[0], c.Replicas()[1], c.Databases[faults.Postgres]
	db.Query(t, "ALTER TABLE postern_receipts DROP CONSTRAINT postern_receipts_pkey")
	victim.KillAt(t, faults.Dispatched)
	a := wantCode(t, victim.Send(faults.NewCall(faults.Postgres)), faults.NoAnswer)
	survivor.AwaitLog(t, "could not be settled yet", "not its primary key")
	wantCode(t, survivor.Insist(t, a.Call), "outcome_unknown")

	db.Query(t, "ALTER TABLE postern_receipts ADD PRIMARY KEY (operation_id)")
	awaitTrails(t, c, expectation{"the killed write", a, foundSucceeded})
	c.Check(t)
}

const escapingTools = `services:
  legacy:
    description: Writes that a rollback may not undo.
    type: mysql
    receipts: postern_receipts
    credentials: {writer: {dsn: {env: mysql_url}}}
    defaults:
      write: {does: Test., credential: writer, timeout: 1m, args: {item: {type: string}}}
    write:
      myisam: {sql: "INSERT INTO plain VALUES (:item), (:item)"}
      commits: {sql: "CALL commits(:item)"}
      commits_unseen: {sql: "CALL commits(:item)"}
      behaves: {sql: "CALL behaves(:item)"}
`

const escapingSchema = `
CREATE TABLE plain (item varchar(64) PRIMARY KEY) ENGINE = MyISAM;
CREATE TABLE safe (item varchar(64));
DELIMITER //
CREATE PROCEDURE commits(item text) BEGIN INSERT INTO safe VALUES (item); COMMIT; SIGNAL SQLSTATE '45000'; END //
CREATE PROCEDURE behaves(item text) INSERT INTO safe VALUES (item) //
GRANT EXECUTE ON %[1]s.* TO %[1]s_writer //`

func TestAReceiptIsNotAskedAboutAWriteThatEscapedItsTransaction(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.MySQL}, Links: []string{"mysql"}, Include: escapingTools})
	db := c.Databases[faults.MySQL]
	db.Query(t, fmt.Sprintf(escapingSchema, db.Name))
	c.Replicas()[0].Kill(t) // Its connections predate the grant.
	replica := c.Start(t)
	for _, w := range []struct {
		tool       string
		loseReply  bool
		code, kept string
	}{
		{"myisam", false, "outcome_unknown", "1"},
		{"commits", false, "outcome_unknown", "1"},
		{"commits_unseen", true, "outcome_unknown", "1"},
		// Nothing tells this one from a procedure that wrote to the MyISAM table.
		{"behaves", true, "outcome_unknown", "0"},
	} {
		fired := func() bool { return true }
		item := "item-of-" + w.tool
		if w.loseReply {
			fired = c.Links["mysql"].Lose(faults.Loss{Holds: []string{item}, Reply: true})
		}
		client := replica.As(t, harness.Identity{Subject: "clerk", Scopes: []string{"legacy:" + w.tool}})
		if client.Call("legacy_"+w.tool, harness.JSONf(`{"item":%q}`, item)).Error(t, w.code); !fired() {
			t.Errorf("%s: no reply was lost", w.tool)
		}
		db.Want(t, "SELECT count(*) FROM (SELECT item FROM plain UNION ALL SELECT item FROM safe) t WHERE item = '"+item+"'", w.kept)
	}

	// Receipts speak again once every table rolls back. Recovery has still passed over
	// the four by the time that it has settled a later write.
	db.Query(t, "ALTER TABLE plain ENGINE = InnoDB")
	awaitTrails(t, c, expectation{"a later write", kill(t, c, faults.StepsRun, faults.NewCall(faults.MySQL)), foundFailed})
	if open := c.Open(t); len(open) != 4 {
		t.Errorf("want four operations left to an operator, got %+v", open)
	}
}
