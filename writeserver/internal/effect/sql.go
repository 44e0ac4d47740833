package effect

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/postern-mcp/postern/internal/backend"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// database makes each effect one transaction.
type database struct {
	db *sqldb.DB
	// receipts is nil if the service has none.
	receipts *receipts
}

func newDatabase(credential *catalog.Credential, options backend.Options) (writer, error) {
	db, err := backend.OpenDatabase(credential, sqldb.ReadWrite, options)
	if err != nil {
		return nil, err
	}
	receipts, err := newReceipts(db, credential.Service.Receipts)
	return database{db: db, receipts: receipts}, err
}

func (d database) check(ctx context.Context) error {
	if err := d.db.Check(ctx); err != nil || d.receipts == nil {
		return err
	}
	return d.receipts.prove(ctx, rand.Text())
}

func (d database) close() { d.db.Close() }

func (d database) begin(ctx context.Context, operationID string) (change, error) {
	tx, err := begin(ctx, d.db)
	if err != nil {
		return nil, err
	}
	if d.receipts != nil {
		if err := d.receipts.add(ctx, tx, operationID, 0); err != nil {
			tx.session.Close()
			return nil, err
		}
	}
	return sqlChange{SQLSession: backend.SQLSession{Session: tx.session}, tx: tx, receipts: d.receipts, id: operationID}, nil
}

type sqlChange struct {
	backend.SQLSession
	tx       *transaction
	receipts *receipts
	id       string
}

// finish leaves to the receipt a COMMIT without an answer, and a rollback that
// the database does not vouch for.
func (c sqlChange) finish(ctx context.Context, run *engine.Run, stepsErr error) (operation.Status, error) {
	if stepsErr != nil {
		return c.undo(ctx, stepsErr)
	}
	certain, err := c.tx.commit(ctx)
	switch refusal := backend.SQLRefusal(err); {
	case err == nil:
		return operation.Succeeded, nil
	case !certain:
		return c.askReceipt(ctx, err)
	case refusal != nil:
		// A deferred constraint speaks only now.
		return operation.Failed, run.MapError(ctx, refusal)
	default:
		return operation.Failed, err
	}
}

func (c sqlChange) undo(ctx context.Context, stepsErr error) (operation.Status, error) {
	doubt := c.tx.rollback()
	if doubt == nil {
		return operation.Failed, stepsErr
	}
	inDoubt := errors.Join(doubt, stepsErr)
	switch status, err := c.askReceipt(ctx, inDoubt); status {
	case operation.Failed:
		return status, stepsErr
	case operation.Succeeded:
		// No COMMIT was sent, so a procedure committed some part of the write.
		return operation.Unknown, errors.Join(sqldb.ErrEscaped, inDoubt)
	default:
		return status, err
	}
}

// askReceipt settles a doubt at once, while the result is still at hand. A
// receipt cannot speak for a write that is known to have escaped its transaction.
func (c sqlChange) askReceipt(ctx context.Context, doubt error) (operation.Status, error) {
	if c.receipts == nil || errors.Is(doubt, sqldb.ErrEscaped) {
		return operation.Unknown, doubt
	}
	switch status, err := c.receipts.settle(context.WithoutCancel(ctx), c.id); status {
	case operation.Succeeded:
		return status, nil
	case operation.Failed:
		return status, tool.Errorf(tool.Unavailable, "The database did not finish the write, so nothing was done. Send the same call again.").Because(doubt)
	default:
		return status, errors.Join(doubt, err)
	}
}
