package operation

import (
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
)

// Asker is what a request for approval keeps of its caller, so that it is shown as its operation would be.
type Asker struct {
	Scope  string `json:"scope,omitzero"`
	Secret string `json:"secret,omitzero"`
	Claims Facts  `json:"claims,omitempty"`
	Proof  Facts  `json:"proof,omitempty"`
}

// Asker describes the call's caller. A claim that chooses the approver names a tenant as well as one that a step reads.
func (a *Attempt) Asker() Asker {
	id := factsOf(slices.Concat(a.Tool.Plan.Facts, a.Tool.Approval.By.Uses()), a.Command.Caller, a.Command.Proof, a.journal.secrets)[0]
	return Asker{Scope: a.Tool.Scope, Secret: id.Secret, Claims: id.Claims, Proof: id.Proof}
}

// MaySee refuses a viewer who did not make the record's request. It reports whether they have its claims and its proof too.
func (j *Journal) MaySee(v Viewer, request chain.Record, asker Asker) (bool, error) {
	asked := &Operation{record: request, state: state{identity: identity{Secret: asker.Secret, Claims: asker.Claims, Proof: asker.Proof}}}
	return j.maySee(v, asked), v.mayAskAbout(request, asker.Scope)
}

// WaitsMarks go on a request for approval, so that the call's key finds it.
func (a *Attempt) WaitsMarks() []string { return a.key().marks(waitsMark) }

// Customer names whom the call is for, under each secret: by its `about`, or else by what it reads of its proof. It is empty for nobody.
func (a *Attempt) Customer() (names []string) {
	for _, id := range a.ids {
		facts := id.Customer.withValues()
		if a.Tool.About != nil {
			// One customer is the same for every tool, whatever expression names them there.
			facts = Facts{}
			for _, field := range a.about {
				facts[field.Name] = value.PlainText(field.Value)
			}
		}
		names = append(names, narrowed([]string{""}, facts)...)
	}
	return names
}

// Obstacle returns the last refusal of the write that an approval runs, or nil.
func Obstacle(ctx context.Context, view chain.View, approvalID string) (*chain.Record, error) {
	return chain.Newest(ctx, view, obstacleMark+approvalID)
}

// Standing returns the record that last set an operation's status, or nil.
func Standing(ctx context.Context, view chain.View, operationID string) (*chain.Record, error) {
	return chain.Newest(ctx, view, operationMark+operationID)
}
