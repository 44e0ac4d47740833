package chain

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/internal/pooler"
)

const postgresDDL = `-- A table that a chain has lost must be restored, and not made anew.
DO $$ BEGIN
  IF to_regclass('postern_audit') IS NULL THEN
    RETURN;
  ELSIF to_regclass('postern_audit_marks') IS NULL THEN
    RAISE 'the audit chain has lost the table postern_audit_marks: restore it';
  ELSIF to_regclass('postern_audit_parts') IS NULL AND EXISTS (SELECT FROM postern_audit_marks WHERE mark = '` + format2Mark + `') THEN
    RAISE 'the audit chain has lost the table postern_audit_parts: restore it';
  END IF;
END $$;

CREATE TABLE IF NOT EXISTS postern_audit (
  seq          bigint PRIMARY KEY,
  unix_micros  bigint NOT NULL,
  event        text NOT NULL,
  operation_id text NOT NULL,
  tool         text NOT NULL,
  subject      text NOT NULL,
  email        text NOT NULL,
  status       text NOT NULL,
  record       text NOT NULL,
  hash         text NOT NULL,
  key_id       text NOT NULL,
  signature    text NOT NULL
);

CREATE TABLE IF NOT EXISTS postern_audit_marks (
  mark text COLLATE "C" NOT NULL,
  seq  bigint NOT NULL,
  PRIMARY KEY (mark, seq)
);

CREATE TABLE IF NOT EXISTS postern_audit_parts (
  seq   bigint NOT NULL,
  name  text COLLATE "C" NOT NULL,
  salt  text NOT NULL,
  value text NOT NULL,
  PRIMARY KEY (seq, name)
);
`

// postgresLock is "postern" in ASCII. Replicas of every release must agree on it.
const postgresLock = 0x706f737465726e

// postgresSession keeps every query on an index, since a plan that was made
// while the chain was short outlives its growth. One plan then fits all values.
// Behind a pooler no plan is kept, and so these are not needed.
var postgresSession = []pooler.Setting{
	{Name: "enable_seqscan", Value: "off"},
	{Name: "enable_sort", Value: "off"},
	{Name: "jit", Value: "off"},
	{Name: "plan_cache_mode", Value: "force_generic_plan"},
}

// postgresScanAll undoes that for one transaction.
const postgresScanAll = `SET LOCAL enable_seqscan = on; SET LOCAL enable_sort = on; SET LOCAL plan_cache_mode = force_custom_plan`

// postgresBegin is one round trip. READ COMMITTED gives the statement after the
// lock a snapshot of its own, whatever the database's default. A standby, to
// which a pooler may lead after a failover, refuses txid_current.
func postgresBegin(within timeouts) []string {
	return []string{
		"BEGIN ISOLATION LEVEL READ COMMITTED",
		fmt.Sprintf(`SELECT set_config('idle_in_transaction_session_timeout', '%d', true),
  set_config('lock_timeout', '%d', true), set_config('statement_timeout', '%d', true),
  CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END,
  CASE WHEN pg_is_in_recovery() THEN txid_current() END`, within.frozen.Milliseconds(), within.lock.Milliseconds(), within.step.Milliseconds()),
		fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", int64(postgresLock)),
	}
}

// postgresTables reads the catalog under the statement's snapshot, so it sees all of another replica's DDL or none.
const postgresTables = `SELECT count(*) FILTER (WHERE relname = 'postern_audit') > 0,
  count(*) FILTER (WHERE relname = 'postern_audit_marks') > 0,
  count(*) FILTER (WHERE relname = 'postern_audit_parts') > 0,
  count(*) FILTER (WHERE relname = 'postern_audit_parts' AND has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT')) > 0
FROM pg_class WHERE relname IN ('postern_audit', 'postern_audit_marks', 'postern_audit_parts') AND pg_table_is_visible(oid)`

// postgresWantedParts has a LIMIT so that it cannot become a join that reads the whole index.
const postgresWantedParts = `json_array_elements($1::json) AS wanted(key), LATERAL (
  SELECT * FROM postern_audit_parts WHERE seq = (key->>0)::bigint AND name = key->>1 LIMIT 1) p`

func postgresDialect(address string, writable bool, within timeouts) (dialect, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil || hasStrayAt(address) {
		// The driver's message may quote the password.
		return dialect{}, errors.New("the audit store's URL cannot be used: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"percent-encode any @ / ? # or % in its parts, and check its options and the files that they name")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout(config, within))
	if writable && config.ValidateConnect == nil {
		// A standby may lag, and so look like a store that has lost records.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return dialect{
		connector:    newPostgresConnector(config),
		name:         "the audit store",
		ddl:          postgresDDL,
		selectTables: postgresTables,
		begin:        postgresBegin(within),
		scanAll:      postgresScanAll,
		elements:     "json_array_elements_text($1::json) AS wanted(value)",
		wantedParts:  postgresWantedParts,
		beginAtHead:  postgresBeginAtHead,
		insert:       insertArrays,
		transient:    connectionBroke,
		full:         pooler.IsFull,
	}, nil
}

// connectTimeout is for each host. Among several it is short, or a host that is
// gone would use up a caller's time before the next was tried.
func connectTimeout(config *pgx.ConnConfig, within timeouts) time.Duration {
	for _, next := range config.Fallbacks {
		if next.Host != config.Host || next.Port != config.Port {
			return within.step / 5
		}
	}
	return within.step / 2
}

// hasStrayAt spots a password that was not percent-encoded. Part of it would be
// taken for the host or the database, which connection errors quote.
func hasStrayAt(address string) bool {
	_, rest, _ := strings.Cut(address, "://")
	at := strings.LastIndex(rest, "@")
	return at >= 0 && strings.ContainsAny(rest[:at], "@/?#")
}

// connectionBroke tells a connection that has gone stale from one that could
// not be made, and from a statement that the server refused. One that lacks a
// privilege is stale if its login was rotated.
func connectionBroke(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return false
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.SeverityUnlocalized == "FATAL" || refusal.Code == "42501"
	}
	return true
}
