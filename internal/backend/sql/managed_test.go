package sql_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

// provided is what a provider's own superuser makes: an administrator who is
// none, and extensions that grant to PUBLIC as pg_cron and pg_net do. Their
// tables join plpgsql, since neither is installed.
const provided = `
CREATE ROLE ADMIN LOGIN CREATEROLE CREATEDB;
GRANT pg_monitor, pg_signal_backend, pg_read_all_data TO ADMIN WITH ADMIN OPTION;
ALTER DATABASE THIS OWNER TO ADMIN;
ALTER TABLE customers OWNER TO ADMIN;

CREATE SCHEMA cron;
CREATE TABLE cron.job_run_details (runid bigint);
GRANT SELECT, DELETE, UPDATE (runid) ON cron.job_run_details TO PUBLIC;
ALTER EXTENSION plpgsql ADD TABLE cron.job_run_details;

CREATE SCHEMA net;
CREATE TABLE net.queue (id bigserial);
ALTER EXTENSION plpgsql ADD TABLE net.queue;
ALTER EXTENSION plpgsql ADD SEQUENCE net.queue_id_seq;
`

// newManaged returns a database with the login of deploy/sql/reader.sql, made by such an administrator.
func newManaged(t *testing.T) (f *fixture, names *strings.Replacer, login func(*sql.Options)) {
	f = newPostgres(t)
	reader := f.name + "_reader"
	names = strings.NewReplacer("WITH ADMIN", "WITH ADMIN", "ADMIN", f.name+"_admin", "THIS", f.name, "READER", reader, "postern_reader", reader)
	script, err := os.ReadFile("../../../deploy/sql/reader.sql")
	if err != nil {
		t.Fatal(err)
	}
	f.exec(names.Replace(provided + "SET SESSION AUTHORIZATION ADMIN;\n" + string(script) + "GRANT SELECT ON customers TO READER; GRANT pg_monitor TO READER"))
	return f, names, f.as(reader)
}

func waiving(names ...string) func(*sql.Options) { return func(o *sql.Options) { o.Waived = names } }

func TestWhatALoginCannotReachDoesNotCount(t *testing.T) {
	f, names, login := newManaged(t)
	db := f.open(sql.ProvenReadOnly, login)
	f.want(db, "SELECT count(*) FROM customers", "", "4")
	// Each case lets the login make a change for real.
	for _, c := range []struct{ opens, change, closes string }{
		{"GRANT USAGE ON SCHEMA cron TO READER", "DELETE FROM cron.job_run_details", "REVOKE USAGE ON SCHEMA cron FROM READER"},
		{"GRANT USAGE ON SCHEMA cron TO PUBLIC", "DELETE FROM cron.job_run_details", "REVOKE USAGE ON SCHEMA cron FROM PUBLIC"},
		{"GRANT pg_read_all_data TO READER", "DELETE FROM cron.job_run_details", "REVOKE pg_read_all_data FROM READER"},
		{
			"CREATE ROLE READER_2 NOINHERIT; CREATE ROLE READER_3; GRANT READER_3 TO READER_2; GRANT READER_2 TO READER; GRANT USAGE ON SCHEMA cron TO READER_3",
			"SET ROLE READER_3; DELETE FROM cron.job_run_details", "REVOKE READER_2 FROM READER",
		},
		{"CREATE FUNCTION purge() RETURNS void BEGIN ATOMIC DELETE FROM cron.job_run_details; END", "SELECT purge()", "DROP FUNCTION purge"},
		{
			"GRANT USAGE ON net.queue_id_seq TO PUBLIC", "SELECT nextval(oid) FROM pg_class WHERE relname = 'queue_id_seq'",
			"REVOKE USAGE ON net.queue_id_seq FROM PUBLIC",
		},
	} {
		f.exec(names.Replace(c.opens + "; SET SESSION AUTHORIZATION READER;" + c.change))
		if err := db.Check(t.Context()); !errors.As(err, new(*sql.WritableError)) {
			t.Errorf("%s: got %v, want a WritableError", c.opens, err)
		}
		f.exec(names.Replace(c.closes))
		if err := db.Check(t.Context()); err != nil {
			t.Fatalf("%s: %v", c.closes, err)
		}
	}
	if err := f.open(sql.ProvenReadOnly, f.as(names.Replace("ADMIN"))).Check(t.Context()); !errors.As(err, new(*sql.WritableError)) {
		t.Errorf("the administrator: got %v, want a WritableError", err)
	}
}

func TestOnlyAnExtensionsGrantToEveryoneCanBeWaived(t *testing.T) {
	f, names, login := newManaged(t)
	f.exec("GRANT USAGE ON SCHEMA net TO PUBLIC; GRANT ALL ON net.queue, net.queue_id_seq TO PUBLIC")
	if err := f.open(sql.ProvenReadOnly, login).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "`waive_tables: [net.queue, net.queue_id_seq]`") {
		t.Errorf("got %v, want the waiver to write", err)
	}
	if err := f.open(sql.ProvenReadOnly, login, waiving("net.queue")).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "[net.queue_id_seq]") {
		t.Errorf("got %v, want the sequence to be refused still", err)
	}
	db := f.open(sql.ProvenReadOnly, login, waiving("net.queue", "net.queue_id_seq", "public.orders"))
	if _, err := f.once(db, f.query("DELETE FROM net.queue", "")); refusalOf(err).SQLState != sql.ReadOnlyState {
		t.Errorf("got %v, want the read-only transaction's refusal", err)
	}
	for _, grant := range []string{"INSERT ON orders TO PUBLIC", "INSERT ON net.queue TO READER"} {
		f.exec(names.Replace("GRANT " + grant))
		if err := db.Check(t.Context()); !errors.As(err, new(*sql.WritableError)) || strings.Contains(err.Error(), "waive_tables") {
			t.Errorf("%s: got %v, want a WritableError that offers no waiver", grant, err)
		}
		f.exec(names.Replace("REVOKE " + strings.Replace(grant, " TO ", " FROM ", 1)))
	}
}
