package effect

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sqldb"
	"github.com/postern-mcp/postern/internal/steps"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// database makes each effect one transaction.
type database struct{ db *sqldb.DB }

func (d database) check(ctx context.Context) error { return d.db.Check(ctx) }
func (d database) close()                          { d.db.Close() }

func (d database) begin(ctx context.Context, _ string) (change, error) {
	tx, err := begin(ctx, d.db)
	if err != nil {
		return nil, err
	}
	return sqlChange{SQLSession: backend.SQLSession{Session: tx.session}, tx: tx}, nil
}

type sqlChange struct {
	backend.SQLSession
	tx *transaction
}

// finish leaves in doubt a COMMIT without an answer, and a rollback that the
// database does not vouch for.
func (c sqlChange) finish(ctx context.Context, run *steps.Run, stepsErr error) (operation.Status, error) {
	if stepsErr != nil {
		if doubt := c.tx.rollback(); doubt != nil {
			return operation.Unknown, errors.Join(doubt, stepsErr)
		}
		return operation.Failed, stepsErr
	}
	certain, err := c.tx.commit(ctx)
	switch refusal := backend.SQLRefusal(err); {
	case err == nil:
		return operation.Succeeded, nil
	case !certain:
		return operation.Unknown, err
	case refusal != nil:
		// A deferred constraint speaks only now.
		return operation.Failed, run.MapError(ctx, refusal)
	default:
		return operation.Failed, err
	}
}
