package writeserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/backend/writers"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/gateway"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Operation is one write as an operator sees it.
type Operation struct {
	ID string `json:"operation_id"`
	// Status is running, succeeded, failed, not_executed, unknown, partly_done or undone.
	Status string `json:"status"`
	// Steps is set on a task. Stopped says why it does not go on, unless a step or an undo failed.
	Steps   []Step `json:"steps,omitempty"`
	Stopped string `json:"stopped,omitzero"`
	// UnknownStep is the step, or the undo, that keeps a task unknown.
	UnknownStep string `json:"unknown_step,omitzero"`
	// Undoable is set if it is at rest, and an effect stands that has an undo.
	Undoable bool `json:"undoable,omitzero"`
	// Erased is set if its caller, arguments and results were erased.
	Erased bool `json:"erased,omitzero"`
	// Event is the record's. Step is the step or the undo that it is about, if any, and StepStatus how that then stood.
	Event      audit.Event  `json:"event"`
	Step       string       `json:"step,omitzero"`
	StepStatus string       `json:"step_status,omitzero"`
	Tool       string       `json:"tool"`
	Caller     audit.Caller `json:"caller"`
	// Arguments and Result are masked.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Result    json.RawMessage `json:"result,omitzero"`
	Reason    string          `json:"reason,omitzero"`
	Began     time.Time       `json:"began,omitzero"`
	// Deadline is when the effect may no longer be sent.
	Deadline time.Time `json:"deadline,omitzero"`
	// Locks is how many locks it takes. It holds them while it is running, unknown or partly done.
	Locks int `json:"locks,omitzero"`
	// Resendable is set if recovery has sent it again, or may yet. A Decision then needs Seen.
	Resendable bool `json:"resendable,omitzero"`
	// Operator is who decided the status, if a person did.
	Operator *audit.Caller `json:"operator,omitzero"`
	// Seq and Time are those of the record that gave it this status.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
}

// Step is one effect of a task, and how it stands.
type Step = operation.Step

// OpenOperations returns the operations that are running, unknown or partly done, oldest
// first. Arguments over 8 KiB are cut short; OperationHistory has them whole.
func OpenOperations(ctx context.Context, c *audit.Chain) ([]Operation, error) {
	return summarize(operation.Open(ctx, (*chain.Chain)(c)))
}

// OperationHistory returns an operation as it stood after each of its records. The last is how it stands.
func OperationHistory(ctx context.Context, c *audit.Chain, id string) ([]Operation, error) {
	return summarize(operation.Trail(ctx, (*chain.Chain)(c), id))
}

func summarize(summaries []operation.Summary, err error) ([]Operation, error) {
	if err != nil {
		return nil, err
	}
	operations := make([]Operation, len(summaries))
	for i, s := range summaries {
		r := s.Record
		operations[i] = Operation{
			ID: r.OperationID, Status: string(s.Status), Steps: s.Steps, Stopped: string(s.Stopped),
			UnknownStep: s.UnknownStep(), Undoable: s.Undoable, Erased: s.Erased, Event: r.Event, Step: r.Step, StepStatus: s.StepStatus(),
			Tool: r.Tool, Caller: r.Caller, Arguments: r.Arguments, Result: r.Result, Reason: r.Reason,
			Began: s.Began, Deadline: s.Deadline, Locks: s.Locks, Resendable: s.Resendable, Operator: s.Operator, Seq: r.Seq, Time: r.Time,
		}
	}
	return operations, nil
}

// Decision is an operator's finding on an unknown outcome.
type Decision struct {
	OperationID string
	// Status is "succeeded" if the write took effect, or "failed", which lets the same call run again. In a task
	// it is about the step that is unknown. A task that is partly done is closed as "succeeded" or "undone".
	Status string
	Reason string
	// Operator is recorded as given.
	Operator audit.Caller
	// Seen is the operation's Seq from before the operator looked at the backend. The decision is
	// refused if a record has come since. To settle a Resendable operation as failed, it is required.
	Seen int64
}

// Resolve records a decision in the catalog's chain, which frees the
// operation's locks. It refuses an operation that may still run, or is settled.
// It needs the catalog's Redis and audit settings, and no backend's secret.
func Resolve(ctx context.Context, options Options, d Decision) error {
	return withJournal(ctx, options, false, func(journal *operation.Journal) error {
		return journal.Resolve(ctx, operation.Decision{
			OperationID: d.OperationID, Status: operation.Status(d.Status), Reason: d.Reason, Operator: d.Operator, Seen: d.Seen,
		})
	})
}

// Undo records that a write which succeeded, or is partly done, is to be taken back. A running
// write server then sends its undos, last first. It needs write.secret beside the settings that Resolve does.
func Undo(ctx context.Context, options Options, operationID, reason string, operator audit.Caller) error {
	return withJournal(ctx, options, true, func(journal *operation.Journal) error { return journal.Undo(ctx, operationID, reason, operator) })
}

func withJournal(ctx context.Context, options Options, withSecrets bool, use func(*operation.Journal) error) error {
	c, err := loadCatalog(options)
	if err != nil {
		return err
	}
	var secrets keyring.Ring
	if withSecrets {
		if secrets, err = keyring.Load(c.Write.Secrets...); err != nil {
			return err
		}
	}
	log := cmp.Or(options.Logger, slog.Default())
	stores, err := openStores(ctx, c.Write, log)
	if err != nil {
		return errors.Join(err, stores.close())
	}
	tools := byName(c.WriteTools())
	journal := newJournal(c.Write, stores, secrets, func(name string) *catalog.Tool { return tools[name] }, log)
	err = use(journal)
	journal.Close(ctx)
	return errors.Join(err, stores.close())
}

func loadCatalog(options Options) (*catalog.Catalog, error) {
	c, err := catalog.Load(catalog.Source{File: options.Catalog, Overrides: options.Overrides})
	if err == nil && c.Write == nil {
		return nil, gateway.MissingSection(c, "write")
	}
	return c, err
}

// ReceiptsDDL returns the SQL that creates a service's table of receipts, for
// "postgres", "mysql" or "sqlite".
func ReceiptsDDL(dialect, table string) (string, error) { return writers.ReceiptsDDL(dialect, table) }
