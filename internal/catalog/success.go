package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// The members by which a reply's body reports a failure, whatever its status:
// a flag that is false, or an error that is not empty.
var (
	SuccessFlags = []string{"ok", "success"}
	ErrorMembers = []string{"errors", "error"}
)

// loadSucceededIf takes a scope that has the step's own reply.
func loadSucceededIf(step *Step, n *yamldoc.Node, scope *expr.Scope) *expr.Expr {
	if key := n.Entry("succeeded_if").Key; step.Credential != nil && !step.Credential.Service.Backend.Remote {
		key.Errorf("`succeeded_if` judges the reply of an API or an upstream; remove it, or add a step with `fail_if`")
	}
	return config.Compiled(n.Get("succeeded_if"), scope.Condition)
}

// JudgesSuccess reports whether the tool has to see the whole of a reply to its effect that is a success by its status.
func (t *Tool) JudgesSuccess() bool {
	return slices.ContainsFunc(t.Errors, ErrorRule.mayMatchSuccess) ||
		slices.ContainsFunc(t.Steps, func(s *Step) bool { return s.Effect != nil && s.SucceededIf != nil })
}

// Heeds reports whether the tool itself shows or tests one of these members of a step's body.
// An `errors` entry does not count, since it may match only some of the failures.
func (t *Tool) Heeds(step *Step, members []string) bool {
	if t.Stage != nil {
		t = t.Stage.task
	}
	// A step that is not the tool's is a request of its function, which gets the whole reply.
	if step.Shown || !slices.Contains(t.Steps, step) {
		return true
	}
	reads := func(read Uses, before int) bool {
		// `steps.last` is this step's reply only until the next request that is sure to run.
		at := slices.Index(t.Steps, step)
		isLast := at < before && !slices.ContainsFunc(t.Steps[at+1:before], func(s *Step) bool { return s.Credential != nil && s.When == nil })
		return slices.ContainsFunc(read, func(p expr.Path) bool {
			if p[0] == "item" {
				return step == t.lastRequest() && t.Returns.At == nil && len(p) > 1 && slices.Contains(members, p[1])
			}
			return len(p) > 3 && p[0] == "steps" && ((p[1] == "last" && isLast) || p[1] == step.ID) && p[2] == "body" && slices.Contains(members, p[3])
		})
	}
	for i, other := range t.Steps {
		if reads(slices.Concat(other.When.Uses(), other.FailIf.Uses()), i) {
			return true
		}
	}
	// Showing the failure is not enough if the tool proves something, since the proof would be given all the same.
	return t.Proves == nil && reads(t.Returns.uses(), len(t.Steps))
}

// markShown finds the request whose whole reply is the tool's result.
func (t *Tool) markShown() {
	if last, r := t.lastRequest(), t.Returns; last != nil {
		last.Shown = r.Kind != List && r.At == nil && r.Fields == nil && t.Proves == nil
		last.Raw = r.Kind == Raw || r.Kind == Auto
	}
}
