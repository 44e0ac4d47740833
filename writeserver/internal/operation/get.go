package operation

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Report is what a caller is told of one of their own operations.
type Report struct {
	OperationID string         `json:"operation_id"`
	Tool        string         `json:"tool"`
	Status      Status         `json:"status"`
	StartedAt   string         `json:"started_at,omitzero"`
	Result      jsontext.Value `json:"result,omitzero"`
	Hint        string         `json:"hint,omitzero"`
}

// Get finds an operation by its id, or else by its idempotency key. Another
// caller's is not found, exactly as one that does not exist. proofFor gives
// the values that the caller has proved to the named tool, or nil.
func (j *Journal) Get(ctx context.Context, caller tool.Caller, id, key string, proofFor func(tool string) value.Object) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	marks := []string{operationMark + id}
	if id == "" {
		marks = Marked(keyMark, keyDigests(j.secrets, caller, key))
	}
	view, err := j.chain.View(ctx, marks...)
	if err != nil {
		return Report{}, storeDown(err)
	}
	o, _, err := loadMarked(ctx, view, marks...)
	if o != nil {
		err = j.chain.Load(ctx, &o.record, chain.CallerPart, chain.ReasonPart)
	}
	switch {
	case err != nil:
		return Report{}, storeDown(err)
	case o == nil || !o.belongsTo(caller):
		return Report{}, tool.Errorf(tool.NotFound, "You have no such operation. Check the operation_id or idempotency_key. A call that was refused has no operation.")
	case !caller.Holds(o.state.Scope):
		return Report{}, tool.Errorf(tool.Forbidden, "Seeing this operation takes the scope %s. Ask the user to sign in with it.", o.state.Scope)
	}
	// If the owner cannot be checked, the chain's word stands.
	o, _ = j.checkOwner(ctx, o)
	return j.report(ctx, o, j.maySee(caller, proofFor(o.record.Tool), o)), nil
}

// maySee reports whether the principal who made an operation may now be shown its result.
// It compares every claim that was recorded, whether or not the tool still reads it.
func (j *Journal) maySee(caller tool.Caller, proof value.Object, o *Operation) bool {
	if len(o.state.Claims)+len(o.state.Proof) == 0 {
		return true
	}
	askers := j.everyFact(caller, proof)
	if o.state.Format1 != nil {
		askers = append(askers, format1Proofs(proof, j.secrets)...)
	}
	return slices.ContainsFunc(askers, func(id identity) bool { return id.maySee(o.state.identity) || id.maySee(o.replayedAs) })
}

// everyFact returns identities that have all of a caller's claims.
func (j *Journal) everyFact(caller tool.Caller, proof value.Object) identities {
	return factsOf(catalog.Uses{{"caller"}}, caller, proof, j.secrets)
}

func (o *Operation) belongsTo(caller tool.Caller) bool {
	return o.record.Caller.Issuer == caller.Issuer && o.record.Caller.Subject == caller.Subject
}

func (j *Journal) report(ctx context.Context, o *Operation, shown bool) Report {
	r := Report{OperationID: o.ID(), Tool: o.record.Tool, Status: o.Status()}
	if !o.state.Began.IsZero() {
		r.StartedAt = o.state.Began.UTC().Format(time.RFC3339)
	}
	switch o.Status() {
	case Succeeded:
		r.Result = j.resultOf(ctx, o, shown)
	case Running:
		r.Hint = "It is still running. Ask again in a few seconds."
	case Unknown:
		r.Hint = "It may or may not have taken effect. Do not send it again; tell the user, and ask again later."
	case Failed, NotExecuted:
		r.Hint = "It had no effect, so the call may be sent again."
		if o.record.Code != "" && shown {
			r.Hint += " Its answer was: " + o.record.Reason
		}
	}
	return r
}
