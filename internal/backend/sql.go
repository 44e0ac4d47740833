package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// OpenDatabase returns a pool for the credential, once its secret is known to be there.
func OpenDatabase(credential *catalog.Credential, access sqldb.Access, options Options) (*sqldb.DB, error) {
	dsn := credential.DSN.Resolve
	if credential.Service.Type == catalog.SQLite {
		dsn = credential.DSN.ResolvePath
	}
	if _, err := dsn(); err != nil {
		return nil, err
	}
	return sqldb.Open(sqldb.Options{
		Dialect: sqltext.Dialect(credential.Service.Type),
		DSN:     dsn,
		Access:  access,
		Limits:  options.Limits,
		Logger:  options.Logger.With("credential", credential.String()),
	}), nil
}

func newDatabase(credential *catalog.Credential, options Options) (client, error) {
	access := sqldb.ReadOnly
	if options.ProveReadOnly {
		access = sqldb.ProvenReadOnly
	}
	db, err := OpenDatabase(credential, access, options)
	return database{db}, err
}

type database struct{ db *sqldb.DB }

func (d database) check(ctx context.Context) error { return d.db.Check(ctx) }
func (d database) close()                          { d.db.Close() }

func (d database) open(ctx context.Context) (Session, error) {
	session, err := d.db.Read(ctx)
	if err != nil {
		return nil, err
	}
	return SQLSession{session}, nil
}

// SQLSession runs steps in one database transaction.
type SQLSession struct{ *sqldb.Session }

// Do implements Session.
func (s SQLSession) Do(ctx context.Context, request Request) (*Reply, error) {
	sql := request.Step.SQL
	binds, err := sql.Binds.Object(ctx, request.Vars)
	if err != nil {
		return nil, fmt.Errorf("binding: %w", err)
	}
	arguments, _ := request.Vars.Get("args").(value.Object)
	query := sqldb.Query{Statement: sql.Statement, Values: slices.Concat(arguments, binds)}
	if !request.Step.InEffect {
		query.Offset, query.Limit = request.Window.Offset, request.Window.Limit
		query.Last = request.Final && !request.Window.Totaled
	}
	rows, err := s.Query(ctx, query)
	if refusal := SQLRefusal(err); refusal != nil {
		return &Reply{Refusal: refusal}, nil
	}
	if err != nil {
		return nil, err
	}
	reply := sqlReply(rows, sql.Statement.CountsRows())
	if query.Limit > 0 {
		reply.None = reply.None && query.Offset == 0
		reply.Partial = &Partial{More: rows.More, Total: func(ctx context.Context, sums []string) (Total, error) {
			total, err := s.Total(ctx, query, sums)
			return Total(total), err
		}}
	}
	return reply, nil
}

func sqlReply(rows sqldb.Rows, counts bool) *Reply {
	list := rows.Rows
	if list == nil {
		list = value.List{}
	}
	var first value.Value
	if len(list) > 0 {
		first = list[0]
	}
	reply := &Reply{
		Fields: value.Object{{Name: "row", Value: first}, {Name: "rows", Value: list}, {Name: "changed", Value: value.Int(rows.Changed)}},
		Value:  list,
		Rows:   true,
		None:   len(list) == 0 && rows.Changed == 0,
	}
	if counts && len(list) == 0 {
		reply.Value = value.List{value.Object{{Name: "rows_changed", Value: value.Int(rows.Changed)}}}
	}
	return reply
}

// SQLRefusal returns the database's refusal in err, if it holds one.
func SQLRefusal(err error) *Refusal {
	refusal, ok := errors.AsType[*sqldb.Refusal](err)
	if !ok {
		return nil
	}
	return &Refusal{SQLState: refusal.SQLState, Constraint: refusal.Constraint, Err: err}
}
