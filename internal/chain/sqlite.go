package chain

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern-mcp/postern/internal/wait"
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

CREATE TABLE IF NOT EXISTS postern_audit_parts (
  seq   INTEGER NOT NULL,
  name  TEXT NOT NULL,
  salt  TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (seq, name)
) STRICT;
`

const sqliteTables = `WITH names AS (SELECT name FROM sqlite_schema)
SELECT 'postern_audit' IN names, 'postern_audit_marks' IN names, 'postern_audit_parts' IN names, true`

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
		connector:    connector,
		name:         "the audit store " + path,
		ddl:          sqliteDDL,
		selectTables: sqliteTables,
		begin:        []string{"BEGIN IMMEDIATE"},
		elements:     "json_each($1) AS wanted",
		wantedParts:  "json_each($1) AS wanted CROSS JOIN postern_audit_parts p ON p.seq = wanted.value->>0 AND p.name = wanted.value->>1",
		beginAtHead:  sqliteBeginAtHead,
		insert:       insertValues,
		dropCopies:   rewriteFile,
		transient:    isBusy,
		full:         func(error) bool { return false },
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

func sqliteBeginAtHead(ctx context.Context, conn *sql.Conn, begin []string) (h head, err error) {
	if _, err = conn.ExecContext(ctx, strings.Join(begin, ";")); err == nil {
		err = conn.QueryRowContext(ctx, selectHead).Scan(&h.seq, &h.hash)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return h, nil
	}
	return h, err
}

// insertValues puts many rows in each statement, since preparing one costs more than running it.
func insertValues(ctx context.Context, conn *sql.Conn, rows []row, _ bool) (committed bool, _ error) {
	var records, marks, parts []any
	for _, r := range rows {
		records = append(records, r.values()...)
		for _, key := range r.keys {
			marks = append(marks, key, r.seq)
		}
		for _, p := range r.parts {
			parts = append(parts, p.seq, string(p.name), p.salt, string(p.value))
		}
	}
	if err := insertInto(ctx, conn, "postern_audit", rowColumns, records); err != nil {
		return false, err
	}
	if err := insertInto(ctx, conn, "postern_audit_marks", "mark, seq", marks); err != nil {
		return false, err
	}
	return false, insertInto(ctx, conn, "postern_audit_parts", "seq, name, salt, value", parts)
}

func insertInto(ctx context.Context, conn *sql.Conn, table, columns string, values []any) error {
	// A statement takes at most 32,766 values.
	const rowsAtOnce = 256
	width := strings.Count(columns, ",") + 1
	tuple := ",(?" + strings.Repeat(",?", width-1) + ")"
	for values := range slices.Chunk(values, rowsAtOnce*width) {
		tuples := strings.Repeat(tuple, len(values)/width)[1:]
		if _, err := conn.ExecContext(ctx, "INSERT INTO "+table+" ("+columns+") VALUES "+tuples, values...); err != nil {
			return err
		}
	}
	return nil
}

// rewriteFile leaves nothing that was deleted in the file or its write-ahead log. The
// pragma secure_delete is not enough: it misses the copies left by rows that moved between pages.
func rewriteFile(ctx context.Context, s *store) error {
	conn, err := s.readers.Conn(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	own := &transaction{store: s, conn: conn}
	defer own.abandon() // No other query may get its timeout.
	// Each try at the log is short, since writers wait while it waits for readers.
	const patience = 50 * time.Millisecond
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("VACUUM; PRAGMA busy_timeout(%d)", patience.Milliseconds())); err != nil {
		return fmt.Errorf("rewrite %s, which still has the erased bytes: %w", s.name, err)
	}
	for until := time.Now().Add(s.within.settle); time.Now().Before(until); wait.For(ctx, patience) {
		var busy, frames, moved int
		if err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil || busy == 0 {
			return err
		}
	}
	return fmt.Errorf("%s still has the erased bytes, since a long read holds on to them", s.name)
}

// isBusy covers the one wait that busy_timeout does not: when two connections
// switch a new file to WAL together, one is refused at once.
func isBusy(err error) bool {
	refusal, ok := errors.AsType[*sqlite.Error](err)
	return ok && refusal.Code()&0xff == sqlite3.SQLITE_BUSY
}
