package pages

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// requestView is a request, and what the templates ask of it.
type requestView struct {
	approval.Request
	// Outline is set for an operator who is not shown the request's content.
	Outline bool
	Form    form
	// Write is the zero value until the write has started.
	Write operation.Summary
	// Next is what the person may decide after this one.
	Next *approval.Request
}

// heldUp is the state of an approved write that was refused for now, and is tried again.
const heldUp = "held_up"

// State is the request's status, or its write's once there is one.
func (r requestView) State() string {
	switch {
	case r.Status == approval.NotRun || r.Outcome == operation.NotExecuted:
		return "did_not_run"
	case r.Status == approval.Started:
		return string(cmp.Or(r.Outcome, operation.Running))
	case r.Status == approval.Approved && r.Obstacle != nil:
		return heldUp
	default:
		return string(r.Status)
	}
}

// Delay says why a write is held up. The obstacle's own words tell a model to send the call again.
func (r requestView) Delay() string {
	switch r.Obstacle.Code {
	case tool.Busy, tool.InProgress:
		return "It waits for other work to finish. A write whose outcome is unknown keeps its locks, and must be settled first."
	case tool.RateLimited:
		return "A service that it needs takes no more requests just now."
	case tool.Unavailable, tool.Timeout:
		return "A service that it needs is not answering."
	default:
		return ""
	}
}

// IsUnderWay reports whether the state will change with nobody's help.
func (r requestView) IsUnderWay() bool {
	return r.State() == string(operation.Running) || (r.Status == approval.Approved && r.RunsItself)
}

// IsOpen reports whether the write may yet be started.
func (r requestView) IsOpen() bool {
	return r.Status == approval.Pending || r.Status == approval.Approved
}

func (r requestView) MayDecide() bool { return r.Status == approval.Pending && r.Barred == "" }

// Lacks is how many more people must approve a pending request.
func (r requestView) Lacks() int { return max(1, r.Needs-len(r.Decisions)) }

// Hides reports whether the request holds characters that had to be made visible.
func (r requestView) Hides() bool {
	in := r.Input
	return legible.Hides(r.Summary) || hides(value.List{in.Arguments, in.Proof, in.Preview})
}

// client is what the requester's token calls their application.
type client struct {
	Name string `json:"client_name"`
	// Verified is the issuer's word that the client did not choose the name itself.
	Verified bool `json:"client_name_verified"`
}

func (r requestView) Client() client {
	var c client
	if json.Unmarshal(r.Input.Caller.Claims, &c) != nil {
		return client{}
	}
	c.Name = value.Shorten(c.Name, 100)
	return c
}
