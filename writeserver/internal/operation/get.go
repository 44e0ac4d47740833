package operation

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Viewer is a caller who asks about an earlier call.
type Viewer struct {
	Caller tool.Caller
	// Proof gives the values that they have proved to the named tool, or nil.
	// It is itself nil for one who holds something that only the call's own answer had.
	Proof func(tool string) value.Object
}

// Report is what a caller is told of one of their own operations.
type Report struct {
	OperationID string         `json:"operation_id"`
	ApprovalID  string         `json:"approval_id,omitzero"`
	Tool        string         `json:"tool"`
	Status      Status         `json:"status"`
	StartedAt   string         `json:"started_at,omitzero"`
	Steps       []Step         `json:"steps,omitempty"`
	Result      jsontext.Value `json:"result,omitzero"`
	Hint        string         `json:"hint,omitzero"`

	failure *tool.Error
}

// Answer is what the call itself is answered with, once it no longer runs.
func (r Report) Answer() (tool.Result, error) {
	if r.Status == Succeeded {
		return success(r.OperationID, false, r.Result), nil
	}
	return tool.Result{}, r.failure
}

// NotFound is also the answer about another caller's operation or request.
func NotFound() *tool.Error {
	return tool.Errorf(tool.NotFound, "You have no such operation or request. Check the id or the idempotency_key. A call that was refused has no operation.")
}

// Find returns what a key was last sent with, for the viewer's customer: an operation, or else a request for approval.
// It also lists the other requests that were made under the key. The tools say what the viewer's proof and claims mean.
func (j *Journal) Find(ctx context.Context, v Viewer, idempotencyKey string, tools iter.Seq[*catalog.Tool]) (operationID string, approvalIDs []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	k := keyOf(keyDigests(j.secrets, v.Caller, idempotencyKey), j.customerOf(ctx, v, tools))
	view, err := j.chain.View(ctx, slices.Concat(k.reads(keyMark), k.reads(waitsMark))...)
	if err != nil {
		return "", nil, storeDown(err)
	}
	bindings, bindingsErr := k.find(ctx, view, keyMark)
	requests, requestsErr := k.findAll(ctx, view, waitsMark)
	if err := errors.Join(bindingsErr, requestsErr); err != nil {
		return "", nil, storeDown(err)
	}
	records := slices.SortedFunc(slices.Values(slices.Concat(bindings, requests)), newestFirst)
	switch newest, err := pinned(records, j.now().Add(-j.keyTTL)); {
	case err != nil:
		return "", nil, tool.Errorf(tool.InvalidArguments, "That idempotency_key was sent for several customers. Send the id from the write's answer, or this customer's proof.")
	case newest == nil:
		return "", nil, NotFound()
	default:
		for _, r := range records {
			if r.ApprovalID != "" && !slices.Contains(approvalIDs, r.ApprovalID) {
				approvalIDs = append(approvalIDs, r.ApprovalID)
			}
		}
		return newest.OperationID, approvalIDs, nil
	}
}

// customerOf returns all that a viewer's proof and claims would say of the customer in a call of any of the tools.
func (j *Journal) customerOf(ctx context.Context, v Viewer, tools iter.Seq[*catalog.Tool]) identities {
	ids := make(identities, len(j.secrets))
	for t := range tools {
		if t.Requires == nil && t.About == nil {
			continue
		}
		in := engine.Input{Caller: v.Caller, Proof: v.Proof(t.Name)}
		about, _ := policy.AboutOf(ctx, t, in)
		for _, named := range t.About {
			if catalog.Uses(named.Uses()).Touch("args") {
				about = about.Without(named.Name)
			}
		}
		for i, id := range factsOf(catalog.Uses{{"proof"}}, v.Caller, in.Proof, j.secrets).about(t, about, j.secrets) {
			ids[i].Customer = ids[i].Customer.over(id.Customer)
		}
	}
	return ids
}

// Get reports on an operation. Another caller's is not found, exactly as one that does not exist.
func (j *Journal) Get(ctx context.Context, v Viewer, id string) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	o, err := j.fetch(ctx, id)
	if o != nil {
		err = j.chain.Load(ctx, &o.record, chain.CallerPart, chain.ReasonPart)
	}
	switch {
	case err != nil:
		return Report{}, storeDown(err)
	case o == nil:
		return Report{}, NotFound()
	}
	if err := v.mayAskAbout(o.record, o.state.Scope); err != nil {
		return Report{}, err
	}
	// If the owner cannot be checked, the chain's word stands.
	o, _ = j.checkOwner(ctx, o)
	return j.report(ctx, o, j.maySee(v, o)), nil
}

// LackedScope is the cause of the refusal of a Viewer who would be answered if they held this scope.
type LackedScope string

func (s LackedScope) Error() string { return "the viewer lacks " + string(s) }

func (v Viewer) mayAskAbout(record chain.Record, scope string) error {
	switch {
	case record.Lacks(chain.CallerPart):
		return wasErased()
	case !belongsTo(record, v.Caller):
		return NotFound()
	case !v.Caller.Holds(scope):
		return tool.Errorf(tool.Forbidden, "Seeing this operation takes the scope %s. Ask the user to sign in with it.", scope).Because(LackedScope(scope))
	default:
		return nil
	}
}

// maySee reports whether the principal who made an operation may now be shown its result.
// It compares every claim that was recorded, whether or not the tool still reads it.
func (j *Journal) maySee(v Viewer, o *Operation) bool {
	made, replayed := o.state.identity, o.replayedAs
	var proof value.Object
	if v.Proof == nil {
		made.Proof, replayed.Proof = nil, nil
	} else {
		proof = v.Proof(o.record.Tool)
	}
	if len(made.Claims)+len(made.Proof) == 0 {
		return true
	}
	askers := j.everyFact(v.Caller, proof)
	if o.state.Format1 != nil {
		askers = append(askers, format1Proofs(proof, j.secrets)...)
	}
	return slices.ContainsFunc(askers, func(id identity) bool { return id.maySee(made) || id.maySee(replayed) })
}

// everyFact returns identities that have all of a caller's claims.
func (j *Journal) everyFact(caller tool.Caller, proof value.Object) identities {
	return factsOf(catalog.Uses{{"caller"}}, caller, proof, j.secrets)
}

func belongsTo(record chain.Record, caller tool.Caller) bool {
	return record.Caller.Issuer == caller.Issuer && record.Caller.Subject == caller.Subject
}

func (j *Journal) report(ctx context.Context, o *Operation, shown bool) Report {
	r := Report{OperationID: o.ID(), ApprovalID: o.record.ApprovalID, Tool: o.record.Tool, Status: o.Status(), Steps: o.steps()}
	if !o.state.Began.IsZero() {
		r.StartedAt = o.state.Began.UTC().Format(time.RFC3339)
	}
	switch o.Status() {
	case Succeeded:
		r.Result = j.resultOf(ctx, o, shown)
	case Running:
		r.Hint, r.failure = "It is still running. Ask again in a few seconds.", inProgress(o, false)
		if j.isHeld(ctx, o) {
			r.Hint = heldTask(o, j.tool(o.record.Tool)).Message
		}
	case Unknown:
		r.Hint, r.failure = "It may or may not have taken effect. Do not send it again; tell the user, and ask again later.", outcomeUnknown(o)
	case PartlyDone, Undone:
		cause := j.causeOf(ctx, o, shown)
		if r.failure = undone(o, cause, o.state.Keyed); o.Status() == PartlyDone {
			r.failure = partlyDone(o, j.tool(o.record.Tool), cause)
		}
		if r.Hint = r.failure.Message; cause != nil && o.Status() == PartlyDone {
			r.Hint += " The step that failed answered: " + cause.Message
		}
	case Failed, NotExecuted:
		r.Hint = "It had no effect, so the call may be sent again."
		r.failure = tool.Errorf(cmp.Or(tool.Code(o.record.Code), tool.Unavailable), "%s", r.Hint)
		if r.failure.OperationID = o.ID(); o.record.Code != "" && shown {
			r.Hint, r.failure.Message = r.Hint+" Its answer was: "+o.record.Reason, o.record.Reason
		}
	}
	return r
}
