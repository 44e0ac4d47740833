package sql

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// ReadOnlyState is the SQLSTATE of a change that a read-only server or transaction refuses.
const ReadOnlyState = "25006"

// ErrNotBegun is the error of a write's first statement, where it is really that of Begin.
var ErrNotBegun = errors.New("the transaction did not begin")

// Dial connects to one kind of database. If that has no room, the error is ErrFull.
type Dial func(ctx context.Context, dsn string, options Options) (Conn, error)

// Conn is one connection, and all that a dialect has to provide. Where the
// database refuses a statement, the error's chain holds a *Refusal.
type Conn interface {
	inspector
	// Privileges reports what the login can do besides reading.
	Privileges(ctx context.Context) (Privileges, error)
	// BeginRead begins a read-only snapshot. It may put that off until Run.
	BeginRead(ctx context.Context) error
	// Begin runs the caller's statements, which begin a transaction. It may put that off
	// until Run, whose error is then ErrNotBegun unless it has seen them succeed.
	Begin(ctx context.Context, statements []string) error
	// Run executes one statement in the transaction, hands its rows to the
	// Collector until that wants no more, and returns how many rows changed.
	Run(ctx context.Context, r Request, into *Collector) (changed int64, err error)
	// Control runs the caller's statements on savepoints, inside a transaction from Begin.
	Control(ctx context.Context, statements ...string) error
	// Finish runs the caller's statement, which ends the transaction. Certain
	// says of an error that the transaction is known to have been undone.
	Finish(ctx context.Context, statement string) (certain bool, err error)
	// Rollback ends the transaction, if one is open.
	Rollback() error
	// Doubt says why some of a write may have outlasted its rollback, or the
	// loss of its connection. It is nil if none can have.
	Doubt() error
	// Broken reports whether the connection is of no more use.
	Broken() bool
	Close()
}

// Request is a statement with its values.
type Request struct {
	sqltext.Template
	Values value.Object
	// CountsRows is set when the caller needs the number of changed rows.
	CountsRows bool
	// Opaque is set for a change whose statement does not show what it does, as a CALL.
	Opaque bool
	// Last is set for a query after which a read's snapshot may end.
	Last bool
	// Apart is set for a write's query whose refusal, and whose settings, must leave the transaction as it was.
	Apart bool
}

// ValueOf returns what slot i binds. A slot that searches a list gets a List
// whatever was given, so that a single value or NULL acts as it would in SQL.
func (r Request) ValueOf(i int) value.Value {
	v := r.Values.Get(r.Slots[i].Name)
	if _, isList := v.(value.List); r.Slots[i].Use.IsList() && !isList {
		return value.List{v}
	}
	return v
}
