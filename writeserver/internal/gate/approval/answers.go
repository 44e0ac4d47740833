package approval

import (
	"time"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// about points an error at a request.
func about(id string, e *tool.Error, details ...value.Field) *tool.Error {
	e.ApprovalID, e.Details = id, value.JSON(append(value.Object{{Name: "approval_id", Value: value.String(id)}}, details...))
	return e
}

func (q *Queue) waitFor(s state, code tool.Code, why string) *tool.Error {
	link, then := q.Link(s.ID), "Once it is approved there, send the same call again."
	if s.RunsItself {
		then = "Once it is approved there, it runs by itself. postern_get_operation can wait for the outcome, by the approval_id in details."
	}
	return about(s.ID, tool.Errorf(code, "%s Nothing is done yet. Give the user this link: %s . %s", why, link, then),
		value.Field{Name: "url", Value: value.String(link)},
		value.Field{Name: "expires_at", Value: value.String(s.Expires.UTC().Format(time.RFC3339))})
}

func starting(id string) *tool.Error {
	return about(id, tool.Errorf(tool.InProgress, "This call is approved, and runs by itself as soon as it can. postern_get_operation can wait for the outcome."))
}

func denial(id, reason string) *tool.Error {
	e := tool.Errorf(tool.ApprovalDenied, "A person denied this call, so it did nothing. Tell the user their reason, which is in details. Do not look for a way around it.")
	return about(id, e, value.Field{Name: "reason", Value: value.String(reason)})
}

func expired() *tool.Error {
	return tool.Errorf(tool.Stale, "The request expired before its write could run, so nothing was done.")
}

func outdated() *tool.Error {
	return tool.Errorf(tool.Stale, "The tool, or what the call acts on, has changed since the request was made, so nothing was done.")
}

// Answer is what the request's call is told, as long as no write was started.
func (q *Queue) Answer(r Request) *tool.Error {
	switch r.Status {
	case Pending:
		return q.waitFor(r.asked.state, tool.ApprovalRequired, "This call is still waiting for a person's approval.")
	case Approved:
		if r.RunsItself {
			return starting(r.ID)
		}
		return about(r.ID, tool.Errorf(tool.ApprovalRequired, "This call is approved, and nothing is done yet. Send the same call again to run it."))
	case Denied:
		return denial(r.ID, r.Decisions[len(r.Decisions)-1].Reason)
	case Withdrawn:
		return about(r.ID, tool.Errorf(tool.Rejected, "The request was withdrawn, so nothing was done."))
	case NotRun:
		return about(r.ID, tool.Errorf(r.Obstacle.Code, "The call was approved, but it did not run. %s", r.Obstacle.Message))
	case Expired:
		return about(r.ID, expired())
	default:
		return about(r.ID, outdated())
	}
}
