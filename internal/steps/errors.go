package steps

import (
	"context"
	"errors"
	"strings"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/tool"
)

// MapError holds the last reply against the tool's `errors`. It returns the
// first matching rule's error, or else the refusal's own, or nil if there is no refusal.
func (r *Run) MapError(ctx context.Context, refusal *backend.Refusal) error {
	if refusal == nil {
		refusal = &backend.Refusal{}
	}
	for _, rule := range r.Tool.Errors {
		matches, err := r.matches(ctx, rule, refusal)
		if err != nil && refusal.Err == nil {
			return err
		}
		if matches {
			return tool.Errorf(rule.Code, "%s", rule.Message.Message(ctx, r.Vars)).Because(refusal.Err)
		}
	}
	return refusal.Err
}

func (r *Run) matches(ctx context.Context, rule catalog.ErrorRule, refusal *backend.Refusal) (bool, error) {
	if !strings.HasPrefix(refusal.SQLState, rule.SQLState) || (rule.Constraint != "" && rule.Constraint != refusal.Constraint) {
		return false, nil
	}
	if rule.If == nil {
		return true, nil
	}
	// A rule sees every step's reply, and most lack the field that it looks for.
	holds, err := rule.If.Holds(ctx, r.Vars)
	if errors.Is(err, expr.ErrAbsent) {
		return false, nil
	}
	return holds, err
}
