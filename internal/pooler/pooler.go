// Package pooler tells a PostgreSQL session of one's own from one that a pooler,
// such as PgBouncer, may lend to another client after each transaction.
package pooler

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Setting is a server setting. Both parts go into SQL as they are.
type Setting struct{ Name, Value string }

// Local is the statement that makes the setting for one transaction.
func (s Setting) Local() string { return fmt.Sprintf("SET LOCAL %s = '%s'", s.Name, s.Value) }

// SetUp makes the settings for a new connection's session, in one round trip.
// If the session is shared it leaves none behind, and the caller must keep
// nothing there either: no setting and no named statement.
//
// A server greets a client with its process id, for cancel requests. A pooler
// must route those itself, and so greets it with a number of its own.
func SetUp(ctx context.Context, wire *pgconn.PgConn, settings []Setting) (shared bool, err error) {
	var query strings.Builder
	query.WriteString("SELECT shared")
	for _, s := range settings {
		fmt.Fprintf(&query, ", pg_catalog.set_config('%s', '%s', shared)", s.Name, s.Value)
	}
	fmt.Fprintf(&query, " FROM (SELECT pg_catalog.pg_backend_pid() <> %d) AS session (shared)", wire.PID())
	result := wire.ExecParams(ctx, query.String(), nil, nil, nil, nil).Read()
	if result.Err != nil {
		return false, result.Err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) == 0 {
		return false, errors.New("the server did not answer with one row")
	}
	return string(result.Rows[0][0]) != "f", nil
}

// IsFull reports whether a server or a pooler refused a connection since it has as many as it allows.
func IsFull(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == "53300" || says(refusal, "no more connections allowed") || says(refusal, "client connections exceeded"))
}

// RefusesParameter reports whether a pooler refused a connection for a server setting in its DSN.
func RefusesParameter(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && says(refusal, "unsupported startup parameter")
}

// says goes by the text, since PgBouncer gives all its refusals one code.
func says(refusal *pgconn.PgError, start string) bool {
	return refusal.Code == "08P01" && strings.HasPrefix(refusal.Message, start)
}
