package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// content is what an approver is shown. The chain holds it sealed, since its arguments are not masked.
type content struct {
	Summary string       `json:"summary"`
	Input   engine.Input `json:"input"`
}

// contentLabel ties what is shown to all that a decision on it is good for.
func contentLabel(s state, tool string) string {
	return fmt.Sprintf("approval %q", []string{s.ID, tool, s.Call, s.Preview, s.expiry()})
}

func contentOf(ctx context.Context, call Call) content {
	c := content{Summary: "Run " + call.Tool.Name + ".", Input: call.Input}
	if summary := call.Tool.Approval.Summary; summary != nil {
		c.Summary = summary.Message(ctx, call.Input.Vars())
	}
	return c
}

func (q *Queue) seal(s state, tool string, c content) ([]byte, error) {
	plain, err := json.Marshal(c)
	return q.Secrets.Seal(contentLabel(s, tool), plain), err
}

// open takes a request that no secret opens for none: it is forged, or no call
// can find it any more, and it must not take the queue down with it.
func (q *Queue) open(asked *entry) (c content, err error) {
	plain, err := q.Secrets.Open(contentLabel(asked.state, asked.record.Tool), asked.state.Sealed)
	if err != nil {
		return c, ErrNotFound
	}
	if json.Unmarshal(plain, &c) != nil {
		return c, errors.New("a request's content cannot be read")
	}
	return c, nil
}

func mask(value.Value) string { return "[masked]" }

// publicSummary is for the chain and the webhook. It is made from masked
// arguments, since a summary may show only a part of one.
func publicSummary(ctx context.Context, call Call) string {
	in := call.Input
	call.Input.Arguments = call.Tool.Args.Masked(in.Arguments, mask)
	return masked(call.Tool, in, contentOf(ctx, call).Summary)
}

// masked hides each sensitive argument that a text quotes.
func masked(t *catalog.Tool, in engine.Input, text string) string {
	return value.Text(secret.Redact(value.String(text), t.Args.Sensitive(in.Arguments), mask))
}
