package approval

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/postern-mcp/postern/internal/steps"
)

// content is what an approver is shown. The chain holds it sealed, since its arguments are not masked.
type content struct {
	Summary string      `json:"summary"`
	Input   steps.Input `json:"input"`
}

const contentLabel = "approval "

func contentOf(ctx context.Context, call Call) content {
	c := content{Summary: "Run " + call.Tool.Name + ".", Input: call.Input}
	if summary := call.Tool.Approval.Summary; summary != nil {
		c.Summary = summary.Message(ctx, call.Input.Vars())
	}
	return c
}

func (q *Queue) seal(id string, c content) ([]byte, error) {
	plain, err := json.Marshal(c)
	return q.Secrets.Seal(contentLabel+id, plain), err
}

func (q *Queue) open(s state) (c content, err error) {
	plain, err := q.Secrets.Open(contentLabel+s.ID, s.Sealed)
	if err == nil && json.Unmarshal(plain, &c) != nil {
		err = errors.New("a request's content cannot be read")
	}
	return c, err
}
