package chain

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqliteDDL = `CREATE TABLE IF NOT EXISTS postern_audit (
  seq          INTEGER PRIMARY KEY,
  unix_micros  INTEGER NOT NULL,
  event        TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  tool         TEXT NOT NULL,
  subject      TEXT NOT NULL,
  email        TEXT NOT NULL,
  status       TEXT NOT NULL,
  record       TEXT NOT NULL,
  hash         TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  signature    TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS postern_audit_marks (
  mark TEXT NOT NULL,
  seq  INTEGER NOT NULL,
  PRIMARY KEY (mark, seq)
) STRICT, WITHOUT ROWID;
`

func sqliteDialect(path string, writable bool, within timeouts) (dialect, error) {
	if path == "" || path == ":memory:" || strings.Contains(path, "\x00") {
		return dialect{}, errors.New("the audit store needs the path of a file, as in sqlite:audit.db")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return dialect{}, fmt.Errorf("find the audit store: %w", err)
	}
	connector, err := sqlite.NewConnector(sqliteURI(path, writable, within))
	if err != nil {
		return dialect{}, fmt.Errorf("open the audit store %s: %w", path, err)
	}
	return dialect{
		connector:   connector,
		name:        "the audit store " + path,
		ddl:         sqliteDDL,
		countTables: `SELECT count(*) FROM sqlite_schema WHERE name IN ('postern_audit', 'postern_audit_marks')`,
		begin:       "BEGIN IMMEDIATE",
		elements:    "json_each($1) AS wanted",
		insert:      insertEach,
		transient:   isBusy,
	}, nil
}

func sqliteURI(path string, writable bool, within timeouts) string {
	query := url.Values{"_pragma": {fmt.Sprintf("busy_timeout(%d)", within.lock.Milliseconds())}}
	if writable {
		query["_pragma"] = append(query["_pragma"], "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)")
	} else {
		// Unlike mode=ro, this leaves no -wal and -shm files behind.
		query.Set("mode", "rw")
		query.Add("_pragma", "query_only(ON)")
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	return uri.String()
}

// insertEach has no round trips to save.
func insertEach(ctx context.Context, conn *sql.Conn, rows []row) error {
	const insertRow = "INSERT INTO postern_audit (" + rowColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	const insertKeys = "INSERT INTO postern_audit_marks (mark, seq) SELECT value, ? FROM json_each(?)"
	for _, r := range rows {
		if _, err := conn.ExecContext(ctx, insertRow, r.values()...); err != nil {
			return err
		}
		if _, err := conn.ExecContext(ctx, insertKeys, r.seq, jsonArray(r.keys)); err != nil {
			return err
		}
	}
	return nil
}

// isBusy covers the one wait that busy_timeout does not: when two connections
// switch a new file to WAL together, one is refused at once.
func isBusy(err error) bool {
	refusal, ok := errors.AsType[*sqlite.Error](err)
	return ok && refusal.Code()&0xff == sqlite3.SQLITE_BUSY
}
