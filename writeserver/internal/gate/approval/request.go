package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Request is one request, as one person may see it.
type Request struct {
	ID, Tool, Summary string
	// Input has the requester, the arguments, the proof's values and the preview. Nothing in it is masked.
	// In a list it has only the requester.
	Input                   engine.Input
	Asked, Updated, Expires time.Time
	Status                  Status
	// Needs is how many people must approve, and Decisions what people have said, oldest first.
	Needs     int
	Decisions []Decision
	// RunsItself is set if the last approval runs the write. Otherwise it waits for the repeated call.
	RunsItself bool
	// Obstacle says why it is NotRun, or what holds it up while it is Approved.
	Obstacle *tool.Error
	// OperationID is the write that was started. Failure has its words, if it had no effect.
	OperationID string
	Outcome     operation.Status
	Failure     string
	// Own is set if this person is the requester.
	Own bool
	// Barred says why this person may not decide it. It is empty if they may, as long as it is pending.
	Barred string

	// asked is its first record, and newestSeq numbers the last that was read.
	asked     *entry
	newestSeq int64
	// unrecorded is the status that the chain still holds, where Status has been worked out from the time or the catalog.
	unrecorded Status
}

// Decision is a person's answer.
type Decision struct {
	Approved bool
	By       chain.Caller
	At       time.Time
	Reason   string

	entry *entry
}

// ErrNotFound is also the answer for a request that is none of the person's business.
var ErrNotFound = errors.New("there is no such request")

// Get returns a request to its requester, or to someone whom its tool's `by` admits.
func (q *Queue) Get(ctx context.Context, id string, person tool.Caller) (Request, error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return Request{}, err
	}
	return q.load(ctx, view, id, person, chain.SealedPart)
}

// Follow returns a request without its content, to the caller who made it. It
// reports whether they also have the claims and the proof that it was made under.
func (q *Queue) Follow(ctx context.Context, journal *operation.Journal, v operation.Viewer, id string) (r Request, shown bool, _ error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return r, false, err
	}
	if r, err = q.read(ctx, view, id); err != nil {
		return r, false, err
	}
	record := r.asked.record
	if err := q.Chain.Load(ctx, &record, chain.CallerPart); err != nil {
		return r, false, err
	}
	if shown, err = journal.MaySee(v, record, r.asked.state.Asker); err != nil || r.Status != Outdated || r.unrecorded == "" {
		return r, shown, err
	}
	if q.LeavesOut(r.Tool) {
		r.Status = r.unrecorded // Its own servers know the tool.
	} else if err = q.record(ctx, r, change{status: Outdated}); errors.Is(err, errMoved) {
		return q.Follow(ctx, journal, v, id)
	}
	return r, shown, err
}

func (q *Queue) load(ctx context.Context, view chain.View, id string, person tool.Caller, part chain.Part) (Request, error) {
	r, err := q.read(ctx, view, id)
	if err != nil {
		return Request{}, err
	}
	return q.show(ctx, r, person, part)
}

// show adds a request's content, and how the person stands to it.
func (q *Queue) show(ctx context.Context, r Request, person tool.Caller, part chain.Part) (Request, error) {
	shown, err := q.open(ctx, r.asked, part)
	if err != nil {
		return Request{}, err
	}
	sameness := compare(shown.Command.Caller, person)
	r.Summary, r.Input, r.Own = shown.Summary, shown.Command.Input, sameness == same
	var concerned bool
	if r.Barred, concerned = q.standing(ctx, r, person, sameness); !concerned {
		return Request{}, ErrNotFound
	}
	if r.Barred == "" && r.Status == Pending {
		r.Barred, err = q.amongApprovers(ctx, r, person)
	}
	return r, err
}

// read returns all of a request but its content, which may be large.
func (q *Queue) read(ctx context.Context, view chain.View, id string) (Request, error) {
	return q.readFrom(ctx, view, id, 0)
}

// readFrom looks for no record before the one numbered oldest.
func (q *Queue) readFrom(ctx context.Context, view chain.View, id string, oldest int64) (r Request, _ error) {
	var records []chain.Record
	for record, err := range view.Marked(ctx, requestMark+id) {
		if err != nil {
			return r, err
		}
		if records = append(records, record); record.Seq <= oldest {
			break
		}
	}
	r.ID = id
	for _, record := range slices.Backward(records) {
		r.newestSeq = record.Seq
		if err := q.learn(ctx, &r, record); err != nil {
			return r, err
		}
	}
	switch {
	case r.asked == nil:
		return r, ErrNotFound
	case r.Status == Started:
		return r, q.learnOutcome(ctx, view, &r)
	case r.Status.open():
		return r, q.learnWhetherItStands(ctx, view, &r)
	default:
		return r, nil
	}
}

// learn takes the request's records oldest first. It passes over one that cannot
// follow those before it, since a true record can be copied to the chain's end.
func (q *Queue) learn(ctx context.Context, r *Request, record chain.Record) error {
	if record.Event == chain.Intent {
		r.Status, r.OperationID = Started, record.OperationID
		return nil
	}
	e, err := readEntry(record)
	if err != nil || e.state.ID != r.ID {
		return err
	}
	switch status := e.status(); {
	case r.asked == nil && status == Pending:
		r.asked, r.Tool, r.Asked, r.Expires = e, record.Tool, record.Time, e.state.Expires
		r.Status, r.Needs, r.RunsItself = Pending, max(1, e.state.Count), e.state.RunsItself
	case !r.Status.open() || status == Pending || (status == PartlyApproved && !q.isSigned(e)):
		return nil
	case status == Withdrawn, status == Outdated:
		r.Status = status
	case status == NotRun:
		r.Status = status
		r.Obstacle, err = q.refusalIn(ctx, record)
	case r.Status != Pending || r.decisionOf(e.state.Approver) != nil:
		return nil
	default:
		err = q.Chain.Load(ctx, &record, chain.ReasonPart)
		r.Decisions = append(r.Decisions, Decision{Approved: status != Denied, By: e.state.Approver, At: record.Time, Reason: record.Reason, entry: e})
		if status != PartlyApproved {
			r.Status = status
		}
	}
	r.Updated = record.Time
	return err
}

func (r *Request) decisionOf(who chain.Caller) *Decision {
	at := slices.IndexFunc(r.Decisions, func(d Decision) bool { return d.By.Issuer == who.Issuer && d.By.Subject == who.Subject })
	if at < 0 {
		return nil
	}
	return &r.Decisions[at]
}

func (q *Queue) refusalIn(ctx context.Context, record chain.Record) (*tool.Error, error) {
	err := q.Chain.Load(ctx, &record, chain.ReasonPart)
	return tool.Errorf(tool.Code(record.Code), "%s", record.Reason), err
}

func (q *Queue) learnOutcome(ctx context.Context, view chain.View, r *Request) error {
	record, err := operation.Standing(ctx, view, r.OperationID)
	if record == nil {
		return err
	}
	r.Outcome, r.Updated = operation.StatusIn(*record), record.Time
	// Without a code, the reason is an operator's or recovery's, and not what the call was told.
	if (r.Outcome == operation.Failed || r.Outcome == operation.NotExecuted) && record.Code != "" {
		err = q.Chain.Load(ctx, record, chain.ReasonPart)
		r.Failure = record.Reason
	}
	return err
}

// learnWhetherItStands leaves it to the Runner to end a write that is due. Another
// replica, with another clock or catalog, could else run what was shown as over.
func (q *Queue) learnWhetherItStands(ctx context.Context, view chain.View, r *Request) error {
	newest, err := chain.Newest(ctx, view, callMark+r.asked.state.Call)
	switch late := q.Now().Sub(r.Expires); {
	case err != nil:
		return err
	case newest != nil && newest.ApprovalID == r.ID && newest.Event == chain.Intent:
		r.Status, r.OperationID = Started, newest.OperationID // It came just now.
		return q.learnOutcome(ctx, view, r)
	case !isOf(newest, r.ID) && late < 0:
		r.Status = Outdated
	case !isOf(newest, r.ID):
		r.Status = Expired
	case late >= operation.ClockSlack, late >= 0 && !r.isDue():
		r.Status, r.unrecorded = Expired, r.Status
	case !r.isDue() && !r.asked.isFor(q.Tools[r.Tool]):
		r.Status, r.unrecorded = Outdated, r.Status
	case r.isDue():
		refusal, err := operation.Obstacle(ctx, view, r.ID)
		if refusal != nil {
			r.Obstacle, err = q.refusalIn(ctx, *refusal)
		}
		return err
	}
	return nil
}

// isDue reports whether its write is for the Runner to start, or to give up.
func (r *Request) isDue() bool { return cmp.Or(r.unrecorded, r.Status) == Approved && r.RunsItself }

// isOf goes by the state, since a record of format 1 names its request nowhere else.
func isOf(record *chain.Record, id string) bool {
	if record == nil || record.Event != chain.Approval {
		return false
	}
	e, _ := readEntry(*record)
	return e != nil && e.state.ID == id
}
