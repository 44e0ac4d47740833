package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	savepoint         = "SAVEPOINT postern"
	releaseSavepoint  = "RELEASE postern"
	rollbackSavepoint = "ROLLBACK TO postern"
)

var errReshaped = errors.New("the statement's columns have changed since it was prepared")

func (c *conn) Run(ctx context.Context, r sql.Request, into *sql.Collector) (int64, error) {
	if !r.Apart {
		if !r.CountsRows {
			c.nextBound = 0 // A query or a CALL may run code that sets the session's timeouts.
		}
		return c.run(ctx, r, into)
	}
	c.opening = nil // So it runs under a savepoint, even as a write's first statement.
	_, err := c.run(ctx, r, into)
	if _, refused := errors.AsType[*sql.Refusal](err); refused && c.mayUndo(err) {
		err = cmp.Or(c.undo(ctx), err)
	}
	return 0, err
}

func (c *conn) run(ctx context.Context, r sql.Request, into *sql.Collector) (int64, error) {
	bound := bind(r)
	key := bound.key()
	if statement, ok := c.prepared.Get(key); ok {
		changed, err := c.execute(ctx, statement, bound, into)
		if err == nil {
			return changed, nil
		}
		// Any failure may come of a schema that changed since it was prepared.
		c.prepared.Remove(key)
		if !outdated(err) || into.Len() > 0 || !c.mayUndo(err) {
			return 0, err
		}
		if err := c.undo(ctx); err != nil {
			return 0, err
		}
	}
	statement, err := c.prepare(ctx, bound)
	if err != nil {
		return 0, err
	}
	c.prepared.Add(key, statement)
	return c.execute(ctx, statement, bound, into)
}

// outdated reports whether preparing the statement again may cure err.
func outdated(err error) bool {
	refusal, ok := errors.AsType[*sql.Refusal](err)
	return errors.Is(err, errReshaped) || ok && refusal.In("0A000", "26000", "42") && !errors.Is(err, sql.ErrRaised)
}

// exchange makes one round trip that undo can take back. Send queues one
// request, and receive gets its result.
func (c *conn) exchange(ctx context.Context, endsRead bool, send func(*pgconn.Pipeline), receive func(result any) error) error {
	pipeline := c.wire.StartPipeline(ctx)
	opening := len(c.unsent)
	before := slices.Concat(c.unsent, c.prelude(ctx))
	c.unsent = nil
	for _, statement := range before {
		pipeline.SendQueryParams(statement, nil, nil, nil, nil)
	}
	send(pipeline)
	answered, err := receiveOwn(pipeline, len(before), receive)
	if closeErr := pipeline.Close(); err == nil && !c.abandoned {
		err = closeErr
	}
	if _, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLong {
		return sql.ErrTooLarge
	}
	if answered < opening {
		return notBegun(refusalOf(err))
	}
	if err != nil {
		return refusalOf(err)
	}
	if endsRead {
		return nil // Any further statement begins a snapshot of its own.
	}
	c.beginsRead, c.opening = false, nil
	if !c.Broken() && c.wire.TxStatus() != txOpen {
		c.abandon()
		return errors.New("the statement ended its transaction")
	}
	return nil
}

// prelude is what travels ahead of a statement: with a read's first its BEGIN,
// with a write's first nothing, and with any other a savepoint.
func (c *conn) prelude(ctx context.Context) []string {
	switch {
	case c.opening != nil:
		return nil
	case c.beginsRead:
		return c.readOpening(ctx)
	case c.saved:
		return []string{releaseSavepoint, savepoint}
	default:
		c.saved = true
		return []string{savepoint}
	}
}

// receiveOwn passes over the answers to what was sent before, and counts them.
func receiveOwn(pipeline *pgconn.Pipeline, before int, receive func(result any) error) (answered int, _ error) {
	if err := pipeline.Sync(); err != nil {
		return 0, err
	}
	for ; ; answered++ {
		result, err := pipeline.GetResults()
		if err != nil {
			return answered, err
		}
		if answered == before {
			return answered, receive(result)
		}
	}
}

func notBegun(err error) error {
	if refusal, ok := errors.AsType[*sql.Refusal](err); ok && refusal.In("0A000") {
		refusal.SQLState = sql.ReadOnlyState // A standby calls a write a feature that it lacks.
	}
	return fmt.Errorf("%w: %w", sql.ErrNotBegun, err)
}

// mayUndo reports whether the exchange that failed with err was within a transaction that still stands.
func (c *conn) mayUndo(err error) bool { return !c.Broken() && !errors.Is(err, sql.ErrNotBegun) }

// undo takes back the last exchange, which failed.
func (c *conn) undo(ctx context.Context) error {
	if c.beginsRead || c.opening != nil {
		return c.exec(ctx, append([]string{"ROLLBACK"}, c.opening...)...)
	}
	return c.exec(ctx, rollbackSavepoint)
}

func (c *conn) execute(ctx context.Context, statement *prepared, bound binding, into *sql.Collector) (changed int64, err error) {
	into.Columns(statement.names)
	// A read of one statement begins, runs and ends in one round trip.
	ends := c.beginsRead && bound.Last
	err = c.exchange(ctx, ends, func(pipeline *pgconn.Pipeline) {
		statement.send(pipeline, statement.arguments(bound))
		if ends {
			pipeline.SendQueryParams("ROLLBACK", nil, nil, nil, nil)
		}
	}, func(result any) error {
		reader, ok := result.(*pgconn.ResultReader)
		if !ok {
			return errors.New("the server did not answer the statement")
		}
		if !statement.yields(reader.FieldDescriptions()) {
			return errReshaped
		}
		tag, err := c.collect(reader, statement, into)
		if bound.CountsRows {
			changed = tag.RowsAffected()
		}
		return err
	})
	return changed, err
}

func (c *conn) collect(reader *pgconn.ResultReader, statement *prepared, into *sql.Collector) (pgconn.CommandTag, error) {
	for wanted := true; wanted && reader.NextRow(); {
		var err error
		if wanted, err = statement.addRow(reader.Values(), into); err != nil {
			c.abandon()
			return pgconn.CommandTag{}, err
		}
	}
	tag, err := reader.Close()
	if _, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLong {
		c.abandon()
		return tag, into.Overflow()
	}
	return tag, err
}

// send sends a statement that has no name with its text.
func (p *prepared) send(pipeline *pgconn.Pipeline, arguments [][]byte) {
	if p.Name == "" {
		pipeline.SendQueryParams(p.SQL, arguments, p.ParamOIDs, nil, nil)
	} else {
		pipeline.SendQueryStatement(p.StatementDescription, arguments, nil, nil)
	}
}

// yields reports whether these are the columns that were described. The server
// checks that only for a statement with a name.
func (p *prepared) yields(fields []pgconn.FieldDescription) bool {
	return slices.EqualFunc(p.Fields, fields, func(a, b pgconn.FieldDescription) bool {
		return a.Name == b.Name && a.DataTypeOID == b.DataTypeOID
	})
}

func (p *prepared) addRow(cells [][]byte, into *sql.Collector) (bool, error) {
	if len(cells) != len(p.decoders) {
		return false, errors.New("a row does not have the statement's columns")
	}
	size, nested := 0, 0
	for _, cell := range cells {
		size, nested = size+len(cell), nested+admission.Parsed(cell)
	}
	return into.Add(size, nested, func(i int) value.Value {
		if cells[i] == nil {
			return nil
		}
		return p.decoders[i](cells[i])
	})
}
