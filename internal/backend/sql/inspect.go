package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// inspector is what a dialect can find out without running a catalog's statement.
type inspector interface {
	// Plan prepares a statement, as a read would if reading is set.
	Plan(ctx context.Context, statement *sqltext.Statement, values value.Object, reading bool) (Plan, error)
	// Powers lists all that the login may do, reading too. It may leave the session in another role.
	Powers(ctx context.Context) ([]Privilege, error)
	// TableQuery yields `keyed` and `rolls_back` for :schema, :table and :column.
	TableQuery() string
}

// Use is one thing that is done to one table, sequence or routine.
type Use struct {
	// Action is the privilege that it takes, such as INSERT.
	Action string
	// Object is named with its schema.
	Object string
}

// Plan is what a statement would do.
type Plan struct {
	// Needs may hold more than the statement needs, and less only by what Unseen does.
	Needs []Use
	// Writes, if set, is why a read-only transaction would refuse the statement.
	Writes string
	// Unseen names the functions and triggers that run under the login, and whose statements no plan shows.
	Unseen []string
	// Shallow is set if the database checks little but the syntax before it runs the statement.
	Shallow bool
}

// Inspection is a connection that asks about statements, and runs none of them.
type Inspection struct {
	conn    Conn
	dialect sqltext.Dialect
	waived  []string
}

// Inspect connects, and under ProvenReadOnly makes the proof. Its errors and
// the Inspection's are for an operator.
func (db *DB) Inspect(ctx context.Context) (*Inspection, error) {
	c, err := db.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Inspection{conn: c.Conn, dialect: db.Dialect(), waived: db.options.Waived}, nil
}

// Close ends the connection.
func (i *Inspection) Close() { i.conn.Close() }

// Plan prepares a query's statement. Its values give only their types. If the
// statement is at fault, the error is a *Refusal and the Inspection can go on.
func (i *Inspection) Plan(ctx context.Context, q Query, reading bool) (Plan, error) {
	plan, err := i.conn.Plan(ctx, q.Statement, q.Values, reading)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.In("08", "40", "53", "55P03", "57", "58") {
		return plan, errors.New(refusal.Message) // The server is at fault.
	}
	if rollbackErr := i.conn.Rollback(); err == nil {
		err = rollbackErr
	}
	return plan, err
}

// Beyond lists what the login may do besides the needs. Ask it last.
func (i *Inspection) Beyond(ctx context.Context, needs []Use) ([]Privilege, error) {
	all, err := i.conn.Powers(ctx)
	return slices.DeleteFunc(all, func(p Privilege) bool { return slices.Contains(needs, p.Use) || p.waivedBy(i.waived) }), err
}

// CanRead reports whether a table of that plain name is there for the login to read.
func (i *Inspection) CanRead(ctx context.Context, table string) (bool, error) {
	statement, err := sqltext.Parse(i.dialect, "SELECT 1 FROM "+table)
	if err != nil {
		return false, err
	}
	_, err = i.Plan(ctx, Query{Statement: statement}, true)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return false, nil
	}
	return err == nil, err
}

// Table is what a table guarantees.
type Table struct {
	// Keyed is set if the column that was asked about is unique by itself.
	Keyed     bool
	RollsBack bool
}

// Table describes a table that exists. Its names are plain ones, and schema may be empty.
func (i *Inspection) Table(ctx context.Context, schema, table, column string) (Table, error) {
	statement, err := sqltext.Parse(i.dialect, i.conn.TableQuery())
	if err != nil {
		return Table{}, err
	}
	names := value.Texts("schema", schema, "table", table, "column", column)
	if err := i.conn.BeginRead(ctx); err != nil {
		return Table{}, err
	}
	into := Collector{ctx: ctx, room: MessageSlack}
	_, err = i.conn.Run(ctx, Request{Template: statement.Whole(), Values: names}, &into)
	if err := errors.Join(err, i.conn.Rollback()); err != nil {
		return Table{}, err
	}
	// A query without FROM yields exactly one row.
	row, _ := into.result(0).Rows[0].(value.Object)
	holds := func(name string) bool { return row.Get(name) == value.Bool(true) || row.Get(name) == value.Int(1) }
	return Table{Keyed: holds("keyed"), RollsBack: holds("rolls_back")}, nil
}

// RefusesLogin reports whether a server answered a connection by turning down its user, password or database.
func RefusesLogin(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.In("28", "3D", "42")
}
