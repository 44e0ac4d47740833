package operation

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
)

// task is how far a write with several effects has come. It needs no catalog to say what
// comes next, so each record of the operation can be made under the chain's lock.
type task struct {
	// Behaviour is the Plan's. No other steps may go on with it.
	Behaviour string `json:"behaviour"`
	Steps     []step `json:"steps"`
	// At and Undoing point to the current attempt, which began at Sent.
	At      int       `json:"at,omitzero"`
	Undoing bool      `json:"undoing,omitzero"`
	Sent    time.Time `json:"sent,omitzero"`
	// Owner names the lease of the replica that is at it. It is empty if any may go on.
	Owner string `json:"owner,omitzero"`
	// Back is set once it is to be undone. It never goes forward again.
	Back    bool `json:"back,omitzero"`
	Stopped Stop `json:"stopped,omitzero"`
	// Doubts counts the attempts that have been unknown.
	Doubts int `json:"doubts,omitzero"`
}

// step is one effect, with the last attempt at it and the last at its undo.
type step struct {
	Name     string  `json:"name"`
	Undoable bool    `json:"undoable,omitzero"`
	Do       attempt `json:"do,omitzero"`
	Undo     attempt `json:"undo,omitzero"`
	// Lost is set if it succeeded, and its replies were not kept.
	Lost bool `json:"lost,omitzero"`
}

// attempt is one sending of an effect or an undo. Its id goes in its receipt and its idempotency header.
type attempt struct {
	ID     string `json:"id,omitzero"`
	Status Status `json:"status,omitzero"`
	Resent bool   `json:"resent,omitzero"`
}

// skipped is the status of an attempt that `when` left nothing to do.
const skipped Status = "skipped"

// stepEnded, and the attempt's status, is the status of a record that leaves a task between two attempts.
const stepEnded = "step_"

// Stop is why a task does not make the attempt that would come next.
type Stop string

// The causes of a stop. The chain stores these very words.
const (
	Edited     Stop = "the tool has been edited or removed since the task began"
	NeedsToken Stop = "its next step needs the caller's own token"
	ReplyLost  Stop = "its next step needs a reply that was lost"
	Overturned Stop = "a late result contradicts how one of its steps was settled"
)

func newTask(t *catalog.Tool, id string) *task {
	made := &task{Behaviour: t.Plan.Behaviour, Owner: id}
	for _, stage := range t.Stages {
		made.Steps = append(made.Steps, step{Name: stage.Stage.Name, Undoable: stage.Stage.Undo != nil})
	}
	made.Steps[0].Do = attempt{ID: id, Status: Running}
	return made
}

// newAttemptID is for every attempt but the first, which has the operation's own id.
func newAttemptID(operationID string) string {
	return operationID + "-" + strings.ToLower(rand.Text()[:10])
}

// Of returns the operation that an attempt's id belongs to.
func Of(attemptID string) string {
	id, _, _ := strings.Cut(attemptID, "-")
	return id
}

func (t *task) clone() *task {
	clone := *t
	clone.Steps = slices.Clone(t.Steps)
	return &clone
}

func (t *task) attemptAt(at int, undoing bool) *attempt {
	if undoing {
		return &t.Steps[at].Undo
	}
	return &t.Steps[at].Do
}

func (t *task) current() *attempt { return t.attemptAt(t.At, t.Undoing) }

// stepName is how a record names the current attempt.
func (t *task) stepName() string {
	if t.Undoing {
		return "undo " + t.Steps[t.At].Name
	}
	return t.Steps[t.At].Name
}

func (s step) happened() bool { return s.Do.Status == Succeeded }
func (s step) stands() bool   { return s.happened() && s.Undo.Status != Succeeded }
func (s step) isOver() bool   { return s.happened() || s.Do.Status == skipped }

// next returns the step to do or to undo next. There is none at the end, nor after a failure that is not tried again.
func (t *task) next() (at int, found bool) {
	for i := range t.Steps {
		if last := len(t.Steps) - 1 - i; t.Back && t.Steps[last].stands() && t.Steps[last].Undoable {
			return last, t.Steps[last].Undo.Status == unrecorded
		} else if !t.Back && !t.Steps[i].isOver() {
			return i, t.Steps[i].Do.Status == unrecorded
		}
	}
	return 0, false
}

// status is the operation's. A task is never Failed once an effect has happened.
func (t *task) status() Status {
	_, goesOn := t.next()
	switch current := t.current().Status; {
	case current.open():
		return current
	case goesOn && t.Stopped == "":
		return Running
	case !slices.ContainsFunc(t.Steps, step.happened) && current == NotExecuted:
		return NotExecuted
	case !slices.ContainsFunc(t.Steps, step.happened):
		return Failed
	case !slices.ContainsFunc(t.Steps, step.stands):
		return Undone
	case !t.Back && !slices.ContainsFunc(t.Steps, func(s step) bool { return !s.isOver() }):
		return Succeeded
	default:
		return PartlyDone
	}
}

// statusOf returns how the attempt stands that was current in an earlier state. Only one that had no effect is ever replaced.
func (t *task) statusOf(then *task) Status {
	if now := t.attemptAt(then.At, then.Undoing); now.ID == then.current().ID {
		return now.Status
	}
	return Failed
}

// end takes in how an attempt ended, which was the current one in an earlier state.
func (t *task) end(then *task, e event) {
	end, was, made, s := e.end(), t.statusOf(then), t.attemptAt(then.At, then.Undoing), &t.Steps[then.At]
	report, isOwners := e.(reported)
	if report.skipped && then.Undoing {
		end.status = Failed
	} else if report.skipped {
		end.status = skipped
	}
	if !was.open() {
		if t.Stopped = Overturned; made.ID == then.current().ID || !made.Status.open() {
			made.Status, s.Lost = end.status, s.Lost || !then.Undoing
		}
		return
	}
	if !isOwners {
		t.Owner = ""
	}
	made.Status, made.Resent = end.status, made.Resent || e.source() == byResend
	switch {
	case report.unsent:
		*made = attempt{}
	case end.status == Unknown && was == Running:
		t.Doubts++
	case then.Undoing:
	case end.status == Succeeded:
		s.Lost = end.kept == nil
	case end.status.hadNoEffect():
		t.Back = slices.ContainsFunc(t.Steps, step.happened) && !slices.ContainsFunc(t.Steps, func(s step) bool { return s.happened() && !s.Undoable })
	}
}

// retried returns the task with its stop lifted, and its failed attempt forgotten.
func (t *task) retried() *task {
	t = t.clone()
	t.Stopped = ""
	if at, _ := t.next(); t.attemptAt(at, t.Back).Status.hadNoEffect() {
		*t.attemptAt(at, t.Back) = attempt{}
	}
	return t
}

// stageIn returns the stage, or the undo, of one attempt. It is nil if the tool is no longer what it was.
func (t *task) stageIn(of *catalog.Tool, at int, undoing bool) *catalog.Tool {
	switch {
	case of == nil || of.Plan.Behaviour != t.Behaviour || len(of.Stages) != len(t.Steps):
		return nil
	case undoing:
		return of.Stages[at].Stage.Undo
	default:
		return of.Stages[at]
	}
}

// nextIn returns the stage of the next attempt, or else why that cannot be made.
func (t *task) nextIn(of *catalog.Tool, hasToken bool) (*catalog.Tool, Stop) {
	at, _ := t.next()
	switch stage := t.stageIn(of, at, t.Back); {
	case stage == nil:
		return nil, Edited
	case t.hasLost(stage.Stage.Reads):
		return nil, ReplyLost
	case stage.Plan.NeedsToken && !hasToken:
		return nil, NeedsToken
	default:
		return stage, ""
	}
}

func (t *task) hasLost(steps []int) bool {
	return slices.ContainsFunc(steps, func(at int) bool { return t.Steps[at].Lost })
}

// isBetween reports whether the operation is a task that has an attempt to make, and none under way.
func (o *Operation) isBetween() bool {
	return o.Status() == Running && o.state.Task != nil && !o.state.Task.current().Status.open()
}

// attempt returns the id of the current attempt, when it began, and the lease that it is under.
func (o *Operation) attempt() (id string, sent time.Time, lease string) {
	if t := o.state.Task; t != nil {
		return t.current().ID, t.Sent, t.Owner
	}
	return o.ID(), o.state.Began, o.ID()
}
