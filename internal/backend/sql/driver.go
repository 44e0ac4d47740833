package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// OpenAs returns a pool for the credential, once its secret is known to be there.
// An earlier catalog that declared the credential alike has the same one.
func OpenAs(dial Dial, credential *catalog.Credential, access Access, options backend.Options) (*DB, error) {
	login := credential.Login.(*sqlspec.Login)
	dsn := login.DSN.Resolve
	if login.Dialect == sqltext.SQLite {
		dsn = login.DSN.ResolvePath
	}
	if _, err := dsn(); err != nil {
		return nil, err
	}
	key := fmt.Sprint(credential, login.Dialect, login.DSN.Source(), access, login.Connections, login.Waived, options.Limits)
	return options.Pools.Hold(key, func() backend.Driver {
		db := Open(Options{
			Dialect:     login.Dialect,
			Dial:        dial,
			DSN:         dsn,
			Access:      access,
			Connections: login.Connections,
			Waived:      login.Waived,
			Limits:      options.Limits,
			Logger:      options.Logger.With("credential", credential.String()),
		})
		db.letGo = func() bool { return options.Pools.LetGo(key) }
		return db
	}).(*DB), nil
}

// NewDriver returns a driver whose pool can only read.
func NewDriver(dial Dial, credential *catalog.Credential, options backend.Options) (backend.Driver, error) {
	access := ReadOnly
	if options.ProveReadOnly {
		access = ProvenReadOnly
	}
	db, err := OpenAs(dial, credential, access, options)
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Open implements backend.Driver.
func (db *DB) Open(ctx context.Context) (backend.Session, error) {
	session, err := db.Read(ctx)
	if err != nil {
		return nil, err
	}
	return session, nil
}

// Do implements backend.Session.
func (s *Session) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	step := request.Step.Request.(*sqlspec.Request)
	values, err := valuesOf(ctx, request)
	if err != nil {
		return nil, err
	}
	query := Query{Statement: step.Statement, Values: values, Guards: request.Step.Guards}
	if !s.writes {
		query.Offset, query.Limit = request.Window.Offset, request.Window.Limit
		query.Last = request.Final && !request.Window.Totaled
	}
	rows, err := s.Query(ctx, query)
	if refusal := RefusalIn(err); refusal != nil {
		return &backend.Reply{Refusal: refusal}, nil
	}
	if err != nil {
		return nil, err
	}
	reply := replyOf(rows, step.Statement.CountsRows())
	if query.Limit > 0 {
		reply.None = reply.None && query.Offset == 0
		reply.Partial = &backend.Partial{More: rows.More, Total: func(ctx context.Context, sums []string) (backend.Total, error) {
			return s.Total(ctx, query, sums)
		}}
	}
	if err := checkRowCount(ctx, step.Rows, request.Vars, rows); err != nil {
		reply.Refusal = &backend.Refusal{Err: err}
	}
	return reply, nil
}

func valuesOf(ctx context.Context, request backend.Request) (value.Object, error) {
	binds, err := request.Step.Request.(*sqlspec.Request).Binds.Object(ctx, request.Vars)
	if err != nil {
		return nil, fmt.Errorf("binding: %w", err)
	}
	arguments, _ := request.Vars.Get("args").(value.Object)
	return slices.Concat(arguments, binds), nil
}

// Describe is drivers.Describe for a database.
func Describe(ctx context.Context, request backend.Request) (value.Object, error) {
	values, err := valuesOf(ctx, request)
	bound := value.Object{}
	for _, parameter := range request.Step.Request.(*sqlspec.Request).Statement.Parameters() {
		bound = bound.With(parameter.Name, values.Get(parameter.Name))
	}
	return value.Object{{Name: "sql", Value: value.String(request.Step.Written().Get("sql").RawText())}, {Name: "values", Value: bound}}, err
}

func replyOf(rows Rows, counts bool) *backend.Reply {
	var first value.Value
	if len(rows.Rows) > 0 {
		first = rows.Rows[0]
	}
	reply := &backend.Reply{
		Fields: value.Object{{Name: "row", Value: first}, {Name: "rows", Value: rows.Rows}, {Name: "changed", Value: value.Int(rows.Changed)}},
		Value:  rows.Rows,
		Rows:   true,
		None:   first == nil,
	}
	if counts {
		reply.None = rows.Changed == 0 || (first == nil && len(rows.columns) > 0)
	}
	if counts && first == nil {
		reply.Value = value.List{value.Object{{Name: "rows_changed", Value: value.Int(rows.Changed)}}}
	}
	return reply
}

// RefusalIn returns the database's refusal in err, if it holds one.
func RefusalIn(err error) *backend.Refusal {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return nil
	}
	return &backend.Refusal{SQLState: refusal.SQLState, Constraint: refusal.Constraint, Err: err}
}
