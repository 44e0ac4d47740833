package writeserver

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	// A caller may have 20 requests waiting, whose polls must leave room in the default rate limit.
	pollWhileWaiting = 5 * time.Second
	pollWhileRunning = time.Second
	// taskGrace keeps a client polling past the request's expiry, so that it learns of that, or of a write approved just before.
	taskGrace = time.Hour
)

// tasks shows requests for approval as MCP tasks, and stores nothing. A task's id is its
// request's, with a tag. The tag stands for the proof that the call had, which a poll cannot carry.
type tasks struct {
	g       *generation
	secrets keyring.Ring
}

func (s *Server) newTasks(g *generation) mcp.Tasks {
	if !g.catalog.Write.Tasks {
		return nil
	}
	return tasks{g: g, secrets: s.secrets}
}

// ids returns a task's id under each secret, the current one first.
func (t tasks) ids(caller tool.Caller, approvalID string) []string {
	ids := t.secrets.Digests("task", approvalID, caller.Principal())
	for i, tag := range ids {
		ids[i] = approvalID + "." + tag
	}
	return ids
}

// InPlaceOf implements mcp.Tasks. A user who is to approve their own call needs the link, which a task hides from the model.
func (t tasks) InPlaceOf(ctx context.Context, call tool.Call, why *tool.Error) (mcp.Task, bool) {
	called := t.g.executor.tools[call.Tool]
	if why.Code != tool.ApprovalRequired || called == nil || called.Approval == nil || called.Approval.Self {
		return mcp.Task{}, false
	}
	// If the request cannot be read just now, the refusal is still true.
	p, err := t.g.follow(ctx, operation.Viewer{Caller: call.Caller}, why.ApprovalID)
	if err != nil || !p.shown || !p.RunsItself {
		return mcp.Task{}, false
	}
	return t.show(t.ids(call.Caller, p.ID)[0], p), true
}

// Get implements mcp.Tasks.
func (t tasks) Get(ctx context.Context, call tool.Call, id string) (mcp.Task, error) {
	p, err := t.find(ctx, call, id)
	if err != nil {
		return mcp.Task{}, err
	}
	return t.show(id, p), nil
}

// Cancel implements mcp.Tasks.
func (t tasks) Cancel(ctx context.Context, call tool.Call, id string) error {
	p, err := t.find(ctx, call, id)
	if err == nil {
		_, err = t.g.withdraw(ctx, operation.Viewer{Caller: call.Caller}, p.ID)
	}
	return err
}

// find authorizes the caller, and records a refusal. The same principal under another tenant's claims is a stranger too.
func (t tasks) find(ctx context.Context, call tool.Call, id string) (p progress, err error) {
	approvalID, _, _ := strings.Cut(id, ".")
	if slices.ContainsFunc(t.ids(call.Caller, approvalID), func(valid string) bool { return hmac.Equal([]byte(valid), []byte(id)) }) {
		p, err = t.g.follow(ctx, operation.Viewer{Caller: call.Caller}, approvalID)
	}
	why := tool.Errorf(tool.NotFound, "You have no such task. Send its taskId exactly as it was given.")
	switch scope, lacked := errors.AsType[operation.LackedScope](err); {
	case err == nil && p.shown:
		return p, nil
	case lacked:
		why = tool.Errorf(tool.Forbidden, "The caller lacks the scope %s.", string(scope)).Because(mcp.LackedScope(scope))
	case err != nil && tool.AsError(err).Code != tool.NotFound:
		return progress{}, err
	}
	// The record leaves out the tag, which may be a true one.
	const longestID = 64
	t.g.executor.journal.RecordStray(ctx, call, value.Object{{Name: "approval_id", Value: value.String(value.Shorten(approvalID, longestID))}}, why)
	return progress{}, why
}

func (t tasks) show(id string, p progress) mcp.Task {
	task := mcp.Task{
		ID: id, Status: mcp.TaskWorking, Created: p.Asked, Updated: p.Updated,
		Lifetime: p.Expires.Sub(p.Asked) + taskGrace, Poll: pollWhileRunning,
	}
	if p.Status == approval.Expired {
		task.Updated = p.Expires
	}
	switch {
	case p.Status == approval.Withdrawn:
		task.Status, task.Message = mcp.TaskCancelled, p.refusal.Message
	case p.over():
		task.Status, task.Message = mcp.TaskCompleted, "The write succeeded."
		var err error
		if task.Result, err = p.answer(); err != nil {
			task.Error = tool.AsError(err)
			task.Message = fmt.Sprintf("The call ended as %s.", task.Error.Code)
		}
	case p.Status == approval.Pending:
		task.Poll = pollWhileWaiting
		task.Message = fmt.Sprintf("Waiting for approval (%d of %d given) at %s", len(p.Decisions), p.Needs, t.g.approvals.Link(p.ID))
	case p.Status == approval.Approved:
		task.Message = "Approved. The write starts as soon as it can."
	default:
		task.Message = "Approved. The write is running."
	}
	return task
}
