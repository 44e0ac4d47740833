package sql

import (
	"context"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// conn is one connection, and all that a dialect has to provide. Where the
// database refuses a statement, the error's chain holds a *Refusal.
type conn interface {
	inspector
	// privileges reports what the login can do besides reading.
	privileges(ctx context.Context) (privileges, error)
	// beginRead begins a read-only snapshot. It may put that off until run.
	beginRead(ctx context.Context) error
	// begin runs the caller's statements, which begin a transaction.
	begin(ctx context.Context, statements []string) error
	// run executes one statement in the transaction, hands its rows to the
	// collector until that wants no more, and returns how many rows changed.
	run(ctx context.Context, r request, into *collector) (changed int64, err error)
	// finish runs the caller's statement, which ends the transaction. Certain
	// says of an error that the transaction is known to have been undone.
	finish(ctx context.Context, statement string) (certain bool, err error)
	// rollback ends the transaction, if one is open.
	rollback(ctx context.Context) error
	// doubt says why some of a write may have outlasted its rollback, or the
	// loss of its connection. It is nil if none can have.
	doubt() error
	// broken reports whether the connection is of no more use.
	broken() bool
	close()
}

// request is a statement with its values.
type request struct {
	sqltext.Template
	values value.Object
	// countsRows is set when the caller needs the number of changed rows.
	countsRows bool
	// opaque is set for a change whose statement does not show what it does, as a CALL.
	opaque bool
	// last is set for a query after which a read's snapshot may end.
	last bool
}

// valueOf returns what slot i binds. A slot that searches a list gets a List
// whatever was given, so that a single value or NULL acts as it would in SQL.
func (r request) valueOf(i int) value.Value {
	v := r.values.Get(r.Slots[i].Name)
	if _, isList := v.(value.List); r.Slots[i].Use.IsList() && !isList {
		return value.List{v}
	}
	return v
}

func dial(ctx context.Context, dsn string, options Options) (conn, error) {
	switch options.Dialect {
	case sqltext.Postgres:
		return dialPostgres(ctx, dsn, options)
	case sqltext.MySQL:
		return dialMySQL(ctx, dsn, options)
	case sqltext.SQLite:
		return dialSQLite(ctx, dsn, options)
	default:
		return nil, &ConfigError{Message: fmt.Sprintf("%q is not an SQL dialect; use postgres, mysql or sqlite", options.Dialect)}
	}
}
