package sqlwrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
)

const (
	saveCall   = "SAVEPOINT postern_call"
	revertCall = "ROLLBACK TO postern_call"
)

// Sandbox is a credential's Driver and Writer for one of a catalog's tests. All its sessions share
// one transaction, which nothing here commits, so each call sees what the earlier ones changed.
// It is for one call at a time, after Check.
type Sandbox struct {
	db  *sql.DB
	tx  *transaction
	log *slog.Logger
}

// NewSandbox does not touch the network.
func NewSandbox(dial sql.Dial, credential *catalog.Credential, options backend.Options) (*Sandbox, error) {
	db, err := sql.OpenAs(dial, credential, sql.ReadWrite, options)
	return &Sandbox{db: db, log: cmp.Or(options.Logger, slog.Default())}, err
}

// Check begins the transaction, unless something could outlast its rollback.
func (s *Sandbox) Check(ctx context.Context) error {
	if s.tx != nil {
		return nil
	}
	lasting, err := TablesWithoutRollback(ctx, s.db)
	if len(lasting) > 0 {
		err = fmt.Errorf("the table %s cannot roll back", lasting[0])
	}
	if err == nil {
		s.tx, err = begin(context.WithoutCancel(ctx), s.db, false)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrUnfit, err)
	}
	return nil
}

// Open implements backend.Driver.
func (s *Sandbox) Open(ctx context.Context) (backend.Session, error) { return s.Begin(ctx, "", false) }

// Begin implements backend.Writer.
func (s *Sandbox) Begin(ctx context.Context, _ string, _ bool) (backend.Effect, error) {
	if err := s.tx.session.Control(ctx, saveCall); err != nil {
		return nil, err
	}
	return &sandboxed{effect: effect{tx: s.tx}, dialect: s.db.Dialect()}, nil
}

// Close rolls everything back. It may be called more than once.
func (s *Sandbox) Close() {
	if s.tx != nil {
		// A trigger may change a table that Check could not see.
		if doubt := s.tx.rollback(); errors.Is(doubt, sql.ErrEscaped) {
			s.log.Warn("the test has left a change in the database", "error", doubt)
		}
	}
	if s.db != nil {
		s.db.Close()
	}
	*s = Sandbox{}
}

// sandboxed is an effect that ends at a savepoint.
type sandboxed struct {
	effect
	dialect sqltext.Dialect
	kept    bool
}

func (e *sandboxed) End(ctx context.Context, err error) backend.Outcome {
	if err = e.unlessChanged(ctx, err); err != nil {
		return backend.Outcome{Status: backend.Failed, Err: err}
	}
	if e.dialect == sqltext.Postgres { // A commit would check the deferred constraints.
		if err := e.tx.session.Control(ctx, "SAVEPOINT postern_end", "SET CONSTRAINTS ALL IMMEDIATE", "ROLLBACK TO postern_end"); err != nil {
			return backend.Outcome{Status: backend.Failed, Err: err, Refusal: sql.RefusalIn(err)}
		}
	}
	e.kept = true
	return backend.Outcome{Status: backend.Succeeded}
}

func (e *sandboxed) Close() {
	if !e.kept {
		ctx, cancel := sql.Cleanup()
		defer cancel()
		// A deadlock may have ended the transaction, and a later statement would then commit by itself.
		if e.tx.session.Control(ctx, revertCall) != nil {
			e.tx.session.Close()
		}
	}
}
