package deploy

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestEachRoleMayDoOnlyItsPart(t *testing.T) {
	t.Parallel()
	const reader, writer, recorder, prune, auditor = "postern_reader", "postern_writer", "postern_recorder", "postern_prune", "postern_auditor"
	const sweeper = "postern_receipts_prune"
	postgres := newPostgres(t, composeServices(t)["postgres"])

	type rule struct {
		database, statement string
		allowed             []string
	}
	rules := []rule{
		{"billing", "SELECT * FROM invoices", []string{reader}},
		{"billing", "UPDATE invoices SET due_cents = 1", []string{writer}},
		{"billing", "UPDATE invoices SET customer = 'other'", nil},
		{"billing", "INSERT INTO payments (invoice_id, cents, clerk) VALUES (1, 1, 'clerk')", []string{writer}},
		{"billing", "DELETE FROM payments", nil},
		{"billing", "INSERT INTO postern_receipts VALUES ('op', 0)", []string{writer}},
		{"billing", "UPDATE postern_receipts SET voided = 1", nil},
		{"billing", "DELETE FROM postern_receipts", []string{sweeper}},
		{"audit", "UPDATE public.postern_audit SET subject = '', email = ''", []string{prune}},
		{"audit", "UPDATE public.postern_audit SET record = ''", nil},
		{"audit", "UPDATE public.postern_audit_parts SET value = ''", nil},
	}
	for _, table := range []string{"public.postern_audit", "public.postern_audit_marks", "public.postern_audit_parts"} {
		rules = append(rules,
			rule{"audit", "SELECT * FROM " + table, []string{recorder, prune, auditor}},
			rule{"audit", "INSERT INTO " + table + " SELECT * FROM " + table, []string{recorder, prune}},
			rule{"audit", "DELETE FROM " + table, []string{prune}},
			rule{"audit", "UPDATE " + table + " SET seq = 1", nil},
			rule{"audit", "TRUNCATE " + table, nil},
			rule{"audit", "ALTER TABLE " + table + " ADD more text", nil},
			rule{"audit", "DROP TABLE " + table, nil})
	}
	for _, database := range []string{"billing", "audit"} {
		rules = append(rules,
			rule{database, "CREATE TABLE public.more ()", nil},
			rule{database, "CREATE TEMPORARY TABLE more ()", nil},
			rule{database, "CREATE SCHEMA more", nil})
	}

	const attempt = `CREATE FUNCTION pg_temp.may(who text, statement text) RETURNS boolean LANGUAGE plpgsql AS $$
		BEGIN
			EXECUTE format('SET LOCAL ROLE %I', who);
			EXECUTE statement;
			RESET ROLE;
			RETURN true;
		EXCEPTION WHEN insufficient_privilege THEN RETURN false;
		END $$;`
	roles := fmt.Sprintf("unnest('{%s}'::text[]) AS who", strings.Join([]string{reader, writer, recorder, prune, auditor, sweeper}, ","))
	want := func(database, script, what string, allowed ...string) {
		t.Helper()
		if got := strings.Fields(postgres.Query(t, database, script)); !slices.Equal(got, allowed) {
			t.Errorf("%s, in %s: allowed to %q, want %q", what, database, got, allowed)
		}
	}
	for _, r := range rules {
		want(r.database, attempt+"SELECT who FROM "+roles+" WHERE pg_temp.may(who, $$"+r.statement+"$$)", r.statement, r.allowed...)
	}
	connect := "SELECT who FROM " + roles + " WHERE has_database_privilege(who, current_database(), 'CONNECT')"
	want("billing", connect, "connecting", reader, writer, sweeper)
	want("audit", connect, "connecting", recorder, prune, auditor)
	want("postgres", connect, "connecting")
}

func TestTheTablesAreThoseThatTheCLIPrints(t *testing.T) {
	t.Parallel()
	for tables, file := range map[string]string{"audit": "sql/audit.sql", "receipts": "sql/writer.sql"} {
		printed := harness.Run(t, exec.Command(harness.Binary(t, "postern"), "ddl", tables, "--dialect", "postgres")).Succeeded(t)
		_, ddl, found := strings.Cut(printed, "CREATE")
		if !found || !strings.Contains(readFile(t, path(t, file)), ddl) {
			t.Errorf("%s lacks the output of postern ddl %s:\n%s", file, tables, printed)
		}
	}
}
