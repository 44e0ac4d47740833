package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// content is what an approver is shown. The chain holds it sealed, since its arguments are not masked.
//
// It is there twice. The brief has only what the queue lists and what `by` reads,
// so that a page of requests costs the same however large they are.
type content struct {
	Summary string            `json:"summary"`
	Command operation.Command `json:"input"`
}

// label ties what is shown to all that a decision on it is good for.
func label(part chain.Part, s state, tool string) string {
	kind := map[chain.Part]string{chain.SealedPart: "approval", chain.BriefPart: "approval brief"}[part]
	return fmt.Sprintf("%s %q", kind, []string{s.ID, tool, s.Call, s.Preview, s.expiry()})
}

func summaryOf(ctx context.Context, t *catalog.Tool, in engine.Input) string {
	if summary := t.Approval.Summary; summary != nil {
		return summary.Message(ctx, in.Vars())
	}
	return "Run " + t.Name + "."
}

// encodeContent returns the whole and the brief, not yet sealed.
func encodeContent(ctx context.Context, t *catalog.Tool, cmd operation.Command) (whole, brief []byte, _ error) {
	summary, read := summaryOf(ctx, t, cmd.Input), catalog.Uses(t.Approval.By.Uses())
	only := func(variable string, fields value.Object) value.Object {
		return slices.DeleteFunc(slices.Clone(fields), func(f value.Field) bool { return !read.Touch(variable, f.Name) })
	}
	short := engine.Input{Caller: cmd.Caller, Arguments: only("args", cmd.Arguments), Proof: only("proof", cmd.Proof), Preview: only("preview", cmd.Preview)}
	whole, wholeErr := json.Marshal(content{summary, cmd}, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	brief, briefErr := json.Marshal(content{summary, operation.Command{Input: short}}, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return whole, brief, errors.Join(wholeErr, briefErr)
}

// open takes a request that no secret opens for none: it is forged, or no call
// can find it any more, and it must not take the queue down with it.
func (q *Queue) open(ctx context.Context, asked *entry, part chain.Part) (c content, _ error) {
	record := asked.record
	if err := q.Chain.Load(ctx, &record, part); err != nil {
		return c, err
	}
	sealed := map[chain.Part][]byte{chain.SealedPart: record.Sealed, chain.BriefPart: record.Brief}[part]
	if record.Version == 1 {
		part, sealed = chain.SealedPart, asked.state.Format1Sealed
	}
	plain, err := q.Secrets.Open(label(part, asked.state, record.Tool), sealed)
	if err != nil {
		return c, ErrNotFound
	}
	if json.Unmarshal(plain, &c, jsontext.AllowDuplicateNames(true)) != nil {
		return c, operation.UnreadableError{Seq: record.Seq}
	}
	return c, nil
}

func approverLabel(id string, who chain.Caller) string {
	return fmt.Sprintf("approver %q", []string{id, who.Issuer, who.Subject})
}

// sealApprover keeps the claims by which the next approver is told from this one.
func (q *Queue) sealApprover(id string, person tool.Caller) ([]byte, error) {
	plain, err := json.Marshal(operation.Command{Input: engine.Input{Caller: person}})
	return q.Secrets.Seal(approverLabel(id, recorded(person)), plain), err
}

func (q *Queue) openApprover(ctx context.Context, approval *entry) (tool.Caller, error) {
	record := approval.record
	if err := q.Chain.Load(ctx, &record, chain.SealedPart); err != nil {
		return tool.Caller{}, err
	}
	var kept operation.Command
	plain, err := q.Secrets.Open(approverLabel(approval.state.ID, approval.state.Approver), record.Sealed)
	if err != nil || json.Unmarshal(plain, &kept) != nil {
		return tool.Caller{}, operation.UnreadableError{Seq: record.Seq}
	}
	return kept.Caller, nil
}

func mask(value.Value) string { return "[masked]" }

// publicSummary is for the chain and the webhook. It is made from masked
// values, since a summary may show only a part of one.
func publicSummary(ctx context.Context, t *catalog.Tool, in engine.Input) string {
	public := in
	public.Arguments, public.Preview = t.Args.Masked(in.Arguments, mask), t.SensitivePreview.Masked(in.Preview, nil, mask)
	return masked(t, in, summaryOf(ctx, t, public))
}

// masked hides each sensitive value that a text quotes.
func masked(t *catalog.Tool, in engine.Input, text string, others ...value.Value) string {
	return value.Text(secret.Redact(value.String(text), append(t.SensitiveIn(in.Arguments, in.Preview), others...), mask))
}
