package sqlite

import (
	"errors"
	"fmt"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

// refusalOf turns SQLite's error into the Refusal that PostgreSQL would give.
func refusalOf(err error) error {
	sent, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	// The driver writes "kind of error: message (code)".
	message, _, _ := strings.Cut(sent.Error(), fmt.Sprintf(" (%d)", sent.Code()))
	if _, own, ok := strings.Cut(message, ": "); ok {
		message = own
	}
	refusal := &sql.Refusal{SQLState: stateOf(sent.Code(), message), Message: message}
	if _, name, ok := strings.Cut(message, " constraint failed: "); ok && refusal.In("23") {
		if index, ok := strings.CutPrefix(name, "index '"); ok {
			name = strings.TrimSuffix(index, "'")
		}
		refusal.Constraint = name
	}
	return refusal
}

func stateOf(code int, message string) string {
	switch code {
	case sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_ROWID:
		return "23505"
	case sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY:
		return "23503"
	case sqlite3.SQLITE_CONSTRAINT_CHECK:
		return "23514"
	case sqlite3.SQLITE_CONSTRAINT_NOTNULL:
		return "23502"
	case sqlite3.SQLITE_CONSTRAINT_DATATYPE, sqlite3.SQLITE_MISMATCH:
		return "22P02"
	case sqlite3.SQLITE_CONSTRAINT_TRIGGER:
		if message == "FOREIGN KEY constraint failed" { // ON DELETE RESTRICT is a trigger.
			return "23503"
		}
		return "P0001"
	case sqlite3.SQLITE_ERROR:
		return statementState(message)
	default:
		const primaryCode = 0xff
		return generalState(code & primaryCode)
	}
}

// statementState tells bad values from bad SQL, which share one code.
func statementState(message string) string {
	switch {
	case message == "integer overflow":
		return "22003"
	case message == "malformed JSON", strings.HasPrefix(message, "bad JSON path"), strings.HasPrefix(message, "fts5: syntax error"):
		return "22P02"
	default:
		return "42000"
	}
}

func generalState(code int) string {
	switch code {
	case sqlite3.SQLITE_CONSTRAINT:
		return "23000"
	case sqlite3.SQLITE_READONLY:
		return "25006"
	case sqlite3.SQLITE_AUTH, sqlite3.SQLITE_PERM:
		return "42501"
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM:
		return "53000"
	case sqlite3.SQLITE_TOOBIG:
		return "54000"
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return "55P03"
	case sqlite3.SQLITE_INTERRUPT:
		return "57014"
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN:
		return "58030"
	default:
		return "XX000"
	}
}
