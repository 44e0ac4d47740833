package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const (
	wallets = `CREATE TABLE wallets (id int PRIMARY KEY, cents int NOT NULL CHECK (cents >= 0));
		CREATE TABLE spends (wallet int, cents int); INSERT INTO wallets VALUES (1, 100);`
	walletTools = `services:
  shop:
    type: DIALECT
    credentials: {cashier: {dsn: {env: DSN}}}
    write:
      spend:
        does: Spend from a wallet.
        credential: cashier
        args: {cents: {type: integer}}
        budget: [{calls: 3, per: 1h}]
        preview: {sql: SELECT cents FROM wallets WHERE id = 1}
        steps:
          - {id: wallet, sql: SELECT id FROM wallets WHERE id = 1}
          - {sql: "INSERT INTO spends VALUES (:wallet, :cents)", bind: {wallet: steps.wallet.row.id}}
          - sql: UPDATE wallets SET cents = cents - :cents WHERE id = 1
          - sql: SELECT cents, (SELECT count(*) FROM spends) AS spends FROM wallets
tests:
  - name: each call sees the last, and a refused one leaves nothing
    calls:
      - {tool: shop_spend, args: {cents: 60}, expect: result.result.cents == 40}
      - {tool: shop_spend, args: {cents: 41}, error: rejected}
      - {tool: shop_spend, args: {cents: 30}, expect: [result.result.cents == 10, result.result.spends == 2]}
      - {tool: shop_spend, args: {cents: 1}}
      - {tool: shop_spend, args: {cents: 2}, error: over_budget}
  - {name: the next test starts afresh, calls: [{tool: shop_spend, args: {cents: 60}, expect: result.result.cents == 40}]}
`
	untouched = "SELECT cents, (SELECT count(*) FROM spends) FROM wallets"
)

func author(t *testing.T, db *harness.Database, catalog string) func(command string) harness.Exit {
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "postern.yaml"), []byte(strings.Replace(catalog, "DIALECT", string(db.Dialect), 1)), 0o600))
	return func(command string) harness.Exit {
		cmd := shell(t, dir, command)
		cmd.Env = append(cmd.Env, "DSN="+db.Writer)
		return harness.Run(t, cmd)
	}
}

func TestTestsAndDryRunsLeaveTheDatabaseAsItWas(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		db := harness.NewDatabase(t, dialect, wallets)
		run := author(t, db, walletTools)
		wantText(t, run("postern test").Succeeded(t), "2 passed, 0 failed, 0 left out")
		wantText(t, run("postern call shop_spend cents=7 --dry-run --json").Succeeded(t),
			`"preview":{"cents":100}`, `"sql":"INSERT INTO spends VALUES (:wallet, :cents)","values":{"wallet":1,"cents":7}`, `"sql":"UPDATE wallets`)
		db.Want(t, untouched, "100|0")
		wantText(t, run("postern call shop_spend cents=7 --verbose").Stderr, "Step 3 asks shop.cashier", `"changed": 1`)
		db.Want(t, untouched, "93|1")
	})
}

func TestATestChecksWhatACommitWould(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, wallets+"ALTER TABLE spends ADD UNIQUE (wallet) DEFERRABLE INITIALLY DEFERRED;")
	wantText(t, author(t, db, walletTools)("postern test").Failed(t), "postern.yaml:22:9: the call failed with", "SQLSTATE 23505", "1 passed, 1 failed")
	db.Want(t, untouched, "100|0")
}

func TestATestThatMySQLCouldNotRollBackIsLeftOut(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.MySQL, wallets+"ALTER TABLE spends ENGINE = MyISAM;")
	wantText(t, author(t, db, walletTools)("postern test").Failed(t), "spends cannot roll back", "No test ran")
	db.Query(t, "ALTER TABLE spends ENGINE = InnoDB")
	calling := strings.Replace(walletTools, "UPDATE wallets SET cents = cents - :cents WHERE id = 1", "CALL spend(:cents)", 1)
	wantText(t, author(t, db, calling)("postern test").Failed(t), "it could really write", "No test ran")
	db.Want(t, untouched, "100|0")
}

func TestADryRunCallsNoFunctionThatMayWrite(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, wallets+`CREATE SEQUENCE tickets;
		CREATE FUNCTION take_ticket() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$ SELECT nextval('tickets') $$;`)
	taking := strings.Replace(walletTools, "SELECT id FROM wallets WHERE id = 1", "SELECT take_ticket() AS id", 1)
	wantText(t, author(t, db, taking)("postern call shop_spend cents=7 --dry-run --json").Succeeded(t), `"would_send":[{"sql":"SELECT take_ticket() AS id"`)
	db.Want(t, "SELECT nextval('tickets')", "1")
}

func TestATestSaysWhatATriggerHasLeftBehind(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.MySQL, wallets+`CREATE TABLE history (cents int) ENGINE = MyISAM;
		CREATE TRIGGER kept AFTER UPDATE ON wallets FOR EACH ROW INSERT INTO history VALUES (NEW.cents);`)
	db.Query(t, strings.ReplaceAll(`REVOKE ALL PRIVILEGES, GRANT OPTION FROM LOGIN;
		GRANT SELECT, UPDATE ON wallets TO LOGIN; GRANT SELECT, INSERT ON spends TO LOGIN`, "LOGIN", db.Name+"_writer"))
	wantText(t, author(t, db, walletTools)("postern test --run afresh").Stderr, "the test has left a change in the database")
	db.Want(t, "SELECT cents FROM history", "40")
}
