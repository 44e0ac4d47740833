package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Verdict is what a tool's `errors` made of a reply.
type Verdict int

// A reply is Unjudged if none came, or if it could not be read.
const (
	Unjudged Verdict = iota
	Accepted
	Refused
	// NoEffect is Refused by a rule that says that nothing was changed.
	NoEffect
)

// NothingMatches is the answer of a tool that found nothing, and has no `if_none`.
func NothingMatches() error {
	return tool.Errorf(tool.NotFound, "Nothing matches. Check the arguments, or look the item up with another tool.")
}

// judge gives the author's words first: a rule of `errors`, then `if_none`,
// and only then the backend's own refusal, or its word of a failure.
func (r *Run) judge(ctx context.Context, step *catalog.Step, reply *backend.Reply, before value.Object) error {
	rule, err := r.matchingRule(ctx, reply.Refusal)
	verdict := Unjudged
	switch {
	case rule != nil && rule.NoEffect:
		verdict, err = NoEffect, r.ruleError(ctx, rule, reply.Refusal)
	case rule != nil:
		verdict, err = Refused, r.ruleError(ctx, rule, reply.Refusal)
		if step.Effect != nil {
			r.Said = rule.Message.Quotes(ctx, r.Vars, func(p expr.Path) bool {
				return len(p) > 1 && p[0] == "steps" && (p[1] == "last" || p[1] == step.ID)
			})
		}
	case reply.None && step.IfNone != nil:
		err = tool.Errorf(tool.NotFound, "%s", step.IfNone.Message(ctx, before))
	case reply.Refusal != nil:
		err = reply.Refusal.Err
	case reply.Garbled && step.Effect != nil && step.SucceededIf == nil && r.Tool.Returns.Kind != catalog.Text:
		verdict, err = Refused, reply.NotJSON
	case reply.NotJSON != nil && step.ReadsBody:
		err = reply.NotJSON
	case err == nil:
		verdict = Accepted
		if err = r.reportedFailure(ctx, step, reply); err != nil {
			verdict = Refused
		}
	}
	if rule != nil && rule.YieldsToIfNone && reply.None && step.IfNone != nil {
		reworded := tool.AsError(err)
		reworded.Message, err = step.IfNone.Message(ctx, before), reworded
	}
	if step.Effect != nil {
		r.Verdict = verdict
	}
	return err
}

// MapError words a refusal that comes outside any step, such as a commit's.
func (r *Run) MapError(ctx context.Context, refusal *backend.Refusal) error {
	if rule, _ := r.matchingRule(ctx, refusal); rule != nil {
		return r.ruleError(ctx, rule, refusal)
	}
	return refusal.Err
}

// ruleError keeps the details of the backend's refusal, such as when to retry.
func (r *Run) ruleError(ctx context.Context, rule *catalog.ErrorRule, refusal *backend.Refusal) error {
	err := tool.Errorf(rule.Code, "%s", rule.Message.Message(ctx, r.Vars))
	if refusal != nil {
		err.Details, err.Cause = tool.AsError(refusal.Err).Details, refusal.Err
	}
	return err
}

// matchingRule returns the first rule that fits the last reply. If none does,
// its error says that one could not be evaluated.
func (r *Run) matchingRule(ctx context.Context, refusal *backend.Refusal) (*catalog.ErrorRule, error) {
	if refusal == nil {
		refusal = &backend.Refusal{}
	}
	var undecided error
	for i, rule := range r.Tool.Errors {
		if !strings.HasPrefix(refusal.SQLState, rule.SQLState) ||
			(rule.Constraint != "" && rule.Constraint != refusal.Constraint) ||
			(rule.Statuses != nil && !r.hasStatusOf(rule, refusal)) {
			continue
		}
		holds, err := r.holds(ctx, rule.If)
		if holds {
			return &r.Tool.Errors[i], nil
		}
		undecided = errors.Join(undecided, err)
	}
	return nil, undecided
}

// hasStatusOf takes a 403 for a 429 if it means a spent quota, so that a rule about missing rights does not match it.
func (r *Run) hasStatusOf(rule catalog.ErrorRule, refusal *backend.Refusal) bool {
	status := r.Last.Status
	if status == http.StatusForbidden && refusal.Err != nil && tool.AsError(refusal.Err).Code == tool.RateLimited {
		if rule.Code == tool.RateLimited && slices.Contains(rule.Statuses, status) {
			return true
		}
		status = http.StatusTooManyRequests
	}
	return slices.Contains(rule.Statuses, status)
}

// holds is false, and no error, if the condition reads something that the replies lack.
// Each rule is tried on every step's reply, and most have another shape than it expects.
func (r *Run) holds(ctx context.Context, condition *expr.Expr) (bool, error) {
	if condition == nil {
		return true, nil
	}
	holds, err := condition.Holds(ctx, r.Vars)
	lacking := func(path expr.Path) bool {
		v, _ := path.Optional(ctx, r.Vars)
		return v == nil && path[0] == "steps"
	}
	if err != nil && (errors.Is(err, expr.ErrAbsent) || slices.ContainsFunc(condition.Uses(), lacking)) {
		return false, nil
	}
	return holds, err
}
