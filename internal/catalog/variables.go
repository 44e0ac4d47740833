package catalog

import (
	"maps"

	"github.com/postern-mcp/postern/internal/catalog/expr"
)

// The types of the variables that expressions see.
var (
	operationType = expr.Record(expr.Fields{"id": expr.String})
	pageType      = expr.Record(expr.Fields{"size": expr.Int, "number": expr.Int, "offset": expr.Int, "token": expr.Any})
)

// replyFields gives a step that is at fault every field, so that one error does not cause more.
func (s *Step) replyFields() expr.Fields {
	if s.backend != nil {
		return s.backend.Reply
	}
	all := expr.Fields{}
	for _, backend := range backends {
		maps.Copy(all, backend.Reply)
	}
	return all
}

// anyReplies is `steps` as an error rule sees it, where any step may be the last.
func (t *Tool) anyReplies() expr.Type {
	replies, last := expr.Fields{}, expr.Fields{}
	for _, step := range t.Steps {
		if step.Message != nil {
			continue
		}
		maps.Copy(last, step.replyFields())
		if step.Go != nil && step.Credential != nil {
			// The rules also see the replies to the function's own requests.
			maps.Copy(last, step.Credential.Service.Backend.Reply)
		}
		if step.ID != "" {
			replies[step.ID] = expr.Record(step.replyFields())
		}
	}
	replies["last"] = expr.Record(last)
	return expr.Record(replies)
}

// Uses lists what a set of expressions reads.
type Uses []expr.Path

// Touch reports whether any of them reads something at or under path.
func (u Uses) Touch(path ...string) bool {
	for _, used := range u {
		if used.Touches(path...) {
			return true
		}
	}
	return false
}
