// Package sqlwrite makes a write's SQL one transaction, and says what is provably known of its end.
package sqlwrite

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/tool"
)

type writer struct {
	db *sql.DB
	// receipts is nil if the service has none.
	receipts *receipts
}

// New returns a Writer with a pool of its own. It is a backend.Settler if the service has receipts.
func New(dial sql.Dial, credential *catalog.Credential, options backend.Options) (backend.Writer, error) {
	db, err := sql.OpenAs(dial, credential, sql.ReadWrite, options)
	if err != nil {
		return nil, err
	}
	receipts, err := newReceipts(db, credential.Service.Receipts)
	if receipts == nil {
		return writer{db: db}, err
	}
	return settler{writer{db, receipts}}, err
}

type settler struct{ writer }

func (s settler) Settle(ctx context.Context, operationID string) (backend.Status, error) {
	return s.receipts.settle(ctx, operationID)
}

func (w writer) Check(ctx context.Context) error {
	if err := w.db.Check(ctx); err != nil || w.receipts == nil {
		return err
	}
	return w.receipts.prove(ctx, rand.Text())
}

func (w writer) Close() { w.db.Close() }

func (w writer) Begin(ctx context.Context, operationID string, guarded bool) (backend.Effect, error) {
	tx, err := begin(ctx, w.db, guarded)
	if err != nil {
		return nil, err
	}
	if w.receipts != nil {
		if err := w.receipts.add(ctx, tx, operationID, committed); err != nil {
			tx.session.Close()
			return nil, err
		}
	}
	return &effect{tx: tx, receipts: w.receipts, id: operationID}, nil
}

type effect struct {
	tx       *transaction
	receipts *receipts
	id       string
	// changed is set once a step that Changes has run.
	changed bool
	// called is set once the receipts show that a MySQL procedure was called.
	called bool
	// queries holds the other statements that ran, but for those that are vouched to only read.
	queries []*sqltext.Statement
}

func (e *effect) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	switch step := request.Step; {
	case step.Changes:
		e.changed = true
	case step.Effect != nil && !step.Safe:
		e.queries = append(e.queries, step.Request.(*sqlspec.Request).Statement)
	}
	if s := request.Step.Request.(*sqlspec.Request).Statement; e.receipts != nil && !e.called && s.MayCommit() {
		if err := e.receipts.add(ctx, e.tx, e.id+calledEnding, committed); err != nil {
			return nil, err
		}
		e.called = true
	}
	return e.tx.session.Do(ctx, request)
}

// MayChange reports whether a step of an effect from this package is a change, or calls a function that may make one.
func MayChange(ctx context.Context, of backend.Session, step *catalog.Step) (bool, error) {
	if step.Changes || step.Safe {
		return step.Changes, nil
	}
	return callsChangingFunction(ctx, of.(*effect).tx.session, step.Request.(*sqlspec.Request).Statement)
}

func (e *effect) Close() { e.tx.session.Close() }

// End leaves to the receipt a COMMIT without an answer, and a rollback that the
// database does not vouch for.
func (e *effect) End(ctx context.Context, stepsErr error) backend.Outcome {
	if stepsErr = e.unlessChanged(ctx, stepsErr); stepsErr == nil && e.called {
		stepsErr = e.receipts.add(ctx, e.tx, e.id+endedEnding, committed)
	}
	if stepsErr != nil {
		return e.undo(ctx, stepsErr)
	}
	switch certain, err := e.tx.commit(ctx); {
	case err == nil:
		return backend.Outcome{Status: backend.Succeeded}
	case !certain:
		return e.askReceipt(ctx, err)
	default:
		return backend.Outcome{Status: backend.Failed, Err: err, Refusal: sql.RefusalIn(err)}
	}
}

// unlessChanged fails steps that all ran, if none of them can have changed anything.
func (e *effect) unlessChanged(ctx context.Context, stepsErr error) error {
	if stepsErr != nil || e.changed {
		return stepsErr
	}
	return needChangingFunction(ctx, e.tx.session, e.queries)
}

func (e *effect) undo(ctx context.Context, stepsErr error) backend.Outcome {
	failed := backend.Outcome{Status: backend.Failed, Err: stepsErr}
	doubt := e.tx.rollback()
	if doubt == nil {
		return failed
	}
	inDoubt := errors.Join(doubt, stepsErr)
	switch outcome := e.askReceipt(ctx, inDoubt); outcome.Status {
	case backend.Failed:
		return failed
	case backend.Succeeded:
		// No COMMIT was sent, so a procedure committed some part of the write.
		return backend.Outcome{Err: errors.Join(sql.ErrEscaped, inDoubt), ByHand: true}
	default:
		return outcome
	}
}

// askReceipt settles a doubt at once, while the result is still at hand. A
// receipt cannot speak for a write that is known to have escaped its transaction.
func (e *effect) askReceipt(ctx context.Context, doubt error) backend.Outcome {
	if escaped := errors.Is(doubt, sql.ErrEscaped); escaped || e.receipts == nil {
		return backend.Outcome{Err: doubt, ByHand: escaped}
	}
	switch status, err := e.receipts.settle(context.WithoutCancel(ctx), e.id); status {
	case backend.Succeeded:
		return backend.Outcome{Status: status}
	case backend.Failed:
		unfinished := tool.Errorf(tool.Unavailable, "The database did not finish the write, so nothing was done. Send the same call again.")
		return backend.Outcome{Status: status, Err: unfinished.Because(doubt)}
	default:
		return backend.Outcome{Err: errors.Join(doubt, err), ByHand: errors.Is(err, sql.ErrEscaped) || errors.Is(err, errMayHaveLasted)}
	}
}
