package lint

import (
	"regexp"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/tool"
)

var changesOneRow = regexp.MustCompile(`(?i)^\s*(UPDATE|DELETE)\b`)

// checkUndos warns of an effect that has no undo, if a later step may be refused. It counts only the refusals
// that the catalog itself expects. An outage is not one, since a retry of the call finishes the task.
func (r *Report) checkUndos(t *catalog.Tool) {
	end := 0
	for _, stage := range t.Stages {
		if end += len(stage.Steps); stage.Stage.Undo != nil {
			continue
		}
		change := stage.Steps[slices.IndexFunc(stage.Steps, func(s *catalog.Step) bool { return s.Changes })]
		for _, later := range t.Steps[end:] {
			// Two conditions may exclude each other.
			if by := refusalOf(t, later, t.Steps[:end]); by != "" && (change.When == nil || later.When == nil) {
				r.warn(t.Written, rule.NoUndo, change.Written(), "give it an `undo`, or move it after the step that may be refused",
					"this step cannot be undone, so %s is left partly done when the step on line %d is refused %s", t.Name, later.Written().Problem("").Line, by)
				break
			}
		}
	}
}

// refusalOf names what in the catalog expects the step to be refused, or is empty.
func refusalOf(t *catalog.Tool, step *catalog.Step, earlier []*catalog.Step) string {
	isChecked := t.Preview != nil || slices.ContainsFunc(earlier, func(s *catalog.Step) bool { return s.FailIf != nil || s.IfNone != nil })
	switch keys := step.Written(); {
	case step.FailIf != nil:
		return "by its `fail_if`"
	case step.IfNone != nil:
		return "by its `if_none`"
	case !isChecked && keys.Get("rows") == nil && changesOneRow.MatchString(keys.Get("sql").RawText()):
		return "for finding no row"
	}
	for _, entry := range t.Errors {
		read := catalog.Uses(entry.If.Uses())
		mayMatch := func(s *catalog.Step) bool {
			switch {
			case s.Credential == nil:
				return false
			case s.ID != "" && read.Touch("steps", s.ID) && !read.Touch("steps", "last"):
				return true
			case s.Credential.Service.Backend.Database:
				return entry.SQLState != "" || entry.Constraint != ""
			default:
				return s.Credential.Service.Type == catalog.HTTPAPI && len(entry.Statuses) > 0
			}
		}
		// An entry is the whole tool's, so it counts only if it cannot be meant for an earlier step.
		if entry.Code.Retry() != tool.SameCall && mayMatch(step) && !slices.ContainsFunc(earlier, mayMatch) {
			return "by an entry of `errors`"
		}
	}
	return ""
}
