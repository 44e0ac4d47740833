package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
)

// Decision is an operator's finding on an unknown outcome, or their word on a task that is partly done.
type Decision struct {
	OperationID string
	Status      Status
	Reason      string
	Operator    chain.Caller
	// Seen numbers the operation's newest record when the operator looked at the backend, or is 0.
	Seen int64
}

// Resolve records a decision. It refuses an operation that is settled, whose
// effect may still be on its way, or that may have been resent since the operator looked.
func (j *Journal) Resolve(ctx context.Context, d Decision) error {
	id := d.OperationID
	if !slices.Contains([]Status{Succeeded, Failed, Undone}, d.Status) || strings.TrimSpace(d.Reason) == "" {
		return errors.New("a decision is succeeded, failed or undone, and has a reason")
	}
	o, err := j.fetch(ctx, id)
	switch {
	case o == nil:
		return cmp.Or(err, noSuchOperation(id))
	case o.Status() == PartlyDone:
		return j.close(ctx, o, d)
	case d.Status == Undone:
		return fmt.Errorf("%s is %s, and only a task that is partly done can be closed as undone", id, o.Status())
	}
	defer j.wake()
	seen := d.Seen == o.record.Seq
	if o, err = j.checkOwner(ctx, o); err != nil {
		return fmt.Errorf("it cannot be told whether %s is still running: %w", id, err)
	}
	if seen && o.state.Resends == 0 {
		d.Seen = o.record.Seq // That its owner has gone is no news of the backend.
	}
	o, changed, err := j.apply(ctx, o, decided{ending: ending{status: d.Status, reason: d.Reason}, operator: d.Operator, seen: d.Seen})
	switch {
	case changed || err != nil:
		return err
	case o.Status() == Running:
		return fmt.Errorf("%s is still running; wait until it ends or reads as unknown", id)
	case o.Status() == PartlyDone:
		return fmt.Errorf("%s is no longer unknown, but partly done; look at it again", id)
	case o.Status() != Unknown:
		return fmt.Errorf("%s is already settled as %s", id, o.Status())
	case !j.now().After(o.state.Deadline):
		return fmt.Errorf("%s may still be sent until %s; check the backend again after that", id, o.state.Deadline.Format(time.RFC3339))
	case d.Seen == 0:
		return fmt.Errorf("%s may have been sent again since you looked; check the backend once more, then name its newest record with --seen %d", id, o.record.Seq)
	default:
		return fmt.Errorf("the newest record of %s is %d, not %d, so it may have been sent again since you looked; check the backend again", id, o.record.Seq, d.Seen)
	}
}

// close ends a task that is partly done, on the word of an operator who has dealt with the rest by hand.
func (j *Journal) close(ctx context.Context, o *Operation, d Decision) error {
	if d.Status == Failed {
		return fmt.Errorf("%s is partly done, so it has not failed; undo it, or close it as succeeded or undone once you have made it so by hand", o.ID())
	}
	// The operator may have meant the step that was unknown, and has been settled since.
	if d.Seen == 0 && o.state.Task.Doubts > 0 && d.Status == Succeeded {
		return fmt.Errorf("%s is partly done, and no longer unknown; to close the whole task, name its newest record with --seen %d", o.ID(), o.record.Seq)
	}
	_, changed, err := j.apply(ctx, o, closed{move{ending{status: d.Status, reason: d.Reason}, cmp.Or(d.Seen, o.record.Seq)}, d.Operator})
	if err == nil && !changed {
		return fmt.Errorf("%s has moved on since you looked; look at it again", o.ID())
	}
	return err
}

// errSealed refuses an undo that no replica could carry out, and that would leave the task running for ever.
var errSealed = errors.New("its arguments have been erased, or are sealed under a secret that is no longer listed in write.previous_secrets")

// Undo records that a write is to be taken back. Any replica then runs its undos, last first.
func (j *Journal) Undo(ctx context.Context, id, reason string, operator chain.Caller) error {
	return j.UndoAsSeen(ctx, id, reason, operator, 0)
}

// UndoAsSeen is Undo, unless the operation has a record after seen. So a form that is sent twice does not try a failed undo again.
func (j *Journal) UndoAsSeen(ctx context.Context, id, reason string, operator chain.Caller, seen int64) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New("an undo needs a reason")
	}
	o, err := j.fetch(ctx, id)
	if o == nil {
		return cmp.Or(err, noSuchOperation(id))
	}
	if why := o.whyNotUndo(j.tool(o.record.Tool)); why != "" {
		return fmt.Errorf("%s cannot be undone: %s", id, why)
	}
	if cmd, err := j.openCommand(ctx, o); cmd == nil || err != nil {
		return fmt.Errorf("%s cannot be undone: %w", id, cmp.Or(err, errSealed))
	}
	defer j.wake()
	switch _, changed, err := j.apply(ctx, o, undoAsked{move{ending{status: Running, reason: reason}, cmp.Or(seen, o.record.Seq)}, operator}); {
	case errors.Is(err, errSealed):
		return fmt.Errorf("%s cannot be undone: %w", id, err)
	case errors.Is(err, errLocked):
		return fmt.Errorf("%s cannot be undone now: %w", id, err)
	case err == nil && !changed:
		return fmt.Errorf("%s has moved on since you looked; look at it again", id)
	default:
		return err
	}
}

// hasUndoLeft reports whether it is at rest, with an effect standing that has an undo.
func (o *Operation) hasUndoLeft() bool {
	if o.state.Task == nil || closesTask(o.record) || (o.Status() != Succeeded && o.Status() != PartlyDone) {
		return false
	}
	_, found := o.state.Task.turnedBack().next()
	return found
}

func (o *Operation) whyNotUndo(of *catalog.Tool) string {
	switch {
	case o.Status() != Succeeded && o.Status() != PartlyDone:
		return "it is " + string(o.Status())
	case o.state.Task != nil && closesTask(o.record):
		return "an operator finished it by hand, and no `undo` would take back what they did"
	case !o.hasUndoLeft():
		return "none of its effects that stand has an `undo`"
	default:
		_, stop := o.state.Task.turnedBack().nextIn(of, false)
		return string(stop)
	}
}

// ErrNoSuchOperation is in the error of Trail and Resolve for an id that names nothing.
var ErrNoSuchOperation = errors.New("the chain holds no operation")

func noSuchOperation(id string) error {
	return fmt.Errorf("%w %q; check the id", ErrNoSuchOperation, id)
}

// Summary is an operation as an operator sees it.
type Summary struct {
	// Record is the newest that set its status.
	Record chain.Record
	Status Status
	// Steps is set on a task. Stopped says why it does not go on, unless an attempt failed.
	Steps   []Step
	Stopped Stop
	// Undoable is set if an operator may ask for it to be undone.
	Undoable bool
	// Erased is set if its caller, arguments and results were erased.
	Erased bool
	// Back is set once a task has turned to undoing its effects.
	Back            bool
	Began, Deadline time.Time
	Locks           int
	// Resendable is set if recovery has sent it again, or may yet.
	Resendable bool
	// Operator is who decided its status, if a person did.
	Operator *chain.Caller
}

// StepStatus is how the step, or the undo, stands that the record is about. It is empty if the record is about none.
func (s Summary) StepStatus() string {
	ofUndo := map[string]Status{"undoing": Running, "undo_unknown": Unknown, "undo_failed": Failed, string(Undone): Succeeded}
	for _, step := range s.Steps {
		switch s.Record.Step {
		case step.Name:
			return step.Status
		case "undo " + step.Name:
			return string(cmp.Or(ofUndo[step.Status], "pending"))
		}
	}
	return ""
}

// UnknownStep names the step, or the undo, that a decision would settle. A late result's record may be about another.
func (s Summary) UnknownStep() string {
	for _, step := range s.Steps {
		switch step.Status {
		case string(Unknown):
			return step.Name
		case "undo_unknown":
			return "undo " + step.Name
		}
	}
	return ""
}

// ClosedByHand reports whether an operator closed the task, so that its steps no longer say what stands.
func (s Summary) ClosedByHand() bool { return s.Steps != nil && closesTask(s.Record) }

// closesTask reports whether a task's record is a decision on the whole of it.
func closesTask(r chain.Record) bool { return r.Event == chain.Resolved && r.Step == "" }

// Summarize reads a record of an intent, an outcome or a decision.
func Summarize(record chain.Record) (Summary, error) {
	o, err := fromRecord(record)
	if err != nil {
		return Summary{}, err
	}
	return o.summary(), nil
}

func (o *Operation) summary() Summary {
	s := Summary{
		Status: o.Status(), Steps: o.steps(), Stopped: o.stop(), Undoable: o.hasUndoLeft(), Back: o.state.Task != nil && o.state.Task.Back,
		Record: o.record, Began: o.state.Began, Deadline: o.state.Deadline,
		Locks: len(o.state.Locks), Resendable: o.resendable(), Operator: o.state.Operator,
	}
	s.Record.Sealed, s.Record.Brief = nil, nil
	return s
}

// Trail returns an operation as it stood after each of its records, oldest first.
func Trail(ctx context.Context, store Chain, id string) (trail []Summary, _ error) {
	view, err := store.View(ctx)
	if err != nil {
		return nil, err
	}
	for record, err := range view.Marked(ctx, operationMark+id) {
		wanted := []chain.Part{chain.CallerPart, chain.ResultPart, chain.ReasonPart}
		if trail == nil {
			wanted = append(wanted, chain.ArgumentsPart, chain.AboutPart)
		} else {
			record.Arguments = trail[0].Record.Arguments
		}
		if err == nil {
			err = store.Load(ctx, &record, wanted...)
		}
		if err != nil {
			return nil, err
		}
		s, err := Summarize(record)
		if err != nil {
			return nil, err
		}
		trail = append(trail, s.notingErasure())
	}
	if len(trail) == 0 {
		return nil, noSuchOperation(id)
	}
	slices.Reverse(trail)
	return trail, nil
}

// Open returns the operations that are running, unknown or partly done, oldest first, with their arguments cut short.
func Open(ctx context.Context, store Chain) ([]Summary, error) {
	open, err := openAmong(ctx, store, &watch{})
	for i, s := range open {
		if err := store.Load(ctx, &s.Record, chain.CallerPart, chain.ReasonPart, chain.ArgumentsPart); err != nil {
			return nil, err
		}
		s.Record.Arguments = Listed(s.Record.Arguments)
		open[i] = s.notingErasure()
	}
	return open, err
}

// Open is [Open] without the records' parts. It searches only the records that recovery has yet to.
func (j *Journal) Open(ctx context.Context) ([]Summary, error) {
	return openAmong(ctx, j.chain, j.watch.clone())
}

func openAmong(ctx context.Context, store Chain, w *watch) (open []Summary, _ error) {
	if err := w.catchUp(ctx, store); err != nil {
		return nil, err
	}
	for found, err := range loadEach(ctx, store, w.ids()) {
		if err != nil {
			return nil, err
		}
		if found.operation.Status().open() {
			s := found.operation.summary()
			s.Record.Arguments = Listed(s.Record.Arguments) // A record of format 1 holds them itself.
			open = append(open, s)
		}
	}
	slices.SortFunc(open, func(a, b Summary) int { return cmp.Compare(a.Record.Seq, b.Record.Seq) })
	return open, nil
}

// Listed cuts arguments short for a list, whose size must not go by theirs.
func Listed(arguments []byte) []byte {
	if len(arguments) <= maxRecordedBytes {
		return arguments
	}
	whole, _ := parseStored(arguments) // What cannot be read is shown as empty.
	clipped, _ := value.Clip(whole, maxRecordedBytes)
	return value.JSON(clipped)
}
