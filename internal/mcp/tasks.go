package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// The extension for tasks, of revision 2026-07-28. mcp-go has only the tasks of
// 2025-11-25, which are another protocol under the same method names.
const (
	tasksExtension                   = "io.modelcontextprotocol/tasks"
	methodTasksUpdate mcp.MCPMethod  = "tasks/update"
	resultTypeTask    mcp.ResultType = "task"
)

// Tasks is a server's calls that go on after their request. In Get and Cancel,
// call.Tool is the method. Both must authorize the caller, and answer
// tool.NotFound for a task that is not theirs.
type Tasks interface {
	// InPlaceOf returns the task, if there is one, that a client may follow instead of being refused.
	InPlaceOf(ctx context.Context, call tool.Call, why *tool.Error) (Task, bool)
	Get(ctx context.Context, call tool.Call, id string) (Task, error)
	// Cancel is no error when it comes too late.
	Cancel(ctx context.Context, call tool.Call, id string) error
}

// TaskStatus lacks two of the extension's: a task asks for no input, and a tool's error is a result.
type TaskStatus string

// The statuses of a Task.
const (
	TaskWorking   TaskStatus = "working"
	TaskCompleted TaskStatus = "completed"
	TaskCancelled TaskStatus = "cancelled"
)

// Task is the state of one call.
type Task struct {
	ID     string
	Status TaskStatus
	// Message is for the person at the client. A model may never see it.
	Message          string
	Created, Updated time.Time
	// Lifetime, from Created, is how long a client should follow it, and Poll how often.
	Lifetime, Poll time.Duration
	// A completed task has the call's Error, or else its Result.
	Result tool.Result
	Error  *tool.Error
}

// LackedScope is the Cause of a refusal by Tasks that a token with this scope would not get.
type LackedScope string

func (s LackedScope) Error() string { return "the token lacks " + string(s) }

// declareTasks leaves the extension out of initialize, since no revision that has that method can use it.
func declareTasks(s *server.MCPServer) {
	server.WithExtensions(map[string]any{tasksExtension: struct{}{}})(s)
	s.GetHooks().AddAfterInitialize(func(_ context.Context, _ any, _ *mcp.InitializeRequest, result *mcp.InitializeResult) {
		result.Capabilities.Extensions = nil
	})
}

func followsTasks(header http.Header, m message) bool {
	capabilities, _ := m.meta.Get(mcp.MetaKeyClientCapabilities).(value.Object)
	extensions, _ := capabilities.Get("extensions").(value.Object)
	return isModern(header) && is[value.Object](extensions.Get(tasksExtension))
}

// taskOrError answers a call that its tool has refused.
func (x *exchange) taskOrError(why *tool.Error) result {
	if x.Tasks != nil && followsTasks(x.r.Header, x.message) {
		if task, ok := x.Tasks.InPlaceOf(x.r.Context(), x.call, why); ok {
			return result{kind: resultTypeTask, members: x.taskMembers(task)}
		}
	}
	return errorResult(why)
}

// isForTasks reports whether the extension answers the message. It sends no
// notifications, but must tell a client that asks for them what it has not declared.
func (e *endpoint) isForTasks(header http.Header, m message) bool {
	if e.Tasks == nil || !isModern(header) {
		return false
	}
	if m.method == mcp.MethodSubscriptionsListen {
		wanted, _ := m.params.Get("notifications").(value.Object)
		return wanted.Get("taskIds") != nil && !followsTasks(header, m)
	}
	return m.method == mcp.MethodTasksGet || m.method == methodTasksUpdate || m.method == mcp.MethodTasksCancel
}

func (e *endpoint) serveTask(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	if refusal := cmp.Or(checkProtocol(r.Header, m), checkTaskRequest(r.Header, m)); refusal != nil {
		refusal.send(w)
		return
	}
	call := tool.Call{Tool: string(m.method), Caller: caller, Reference: newReference(), TraceID: telemetry.TraceID(r.Context())}
	members, err := e.runTaskMethod(r.Context(), call, textOf(m.params, "taskId"))
	switch lacked, needsScope := errors.AsType[LackedScope](err); {
	case err == nil && members == nil:
		body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"_meta":%s,"resultType":%q}}`, value.JSON(m.id), e.resultMeta, mcp.ResultTypeComplete)
		(&answer{status: http.StatusOK, body: [][]byte{body}}).send(w)
	case err == nil:
		e.resultAnswer(r, m, result{kind: mcp.ResultTypeComplete, members: members}).send(w)
	case needsScope:
		w.Header().Set(referenceHeader, e.logTaskError(r.Context(), call, err).Reference)
		e.Guard.DemandScope(w, caller, string(lacked))
	default:
		errorAnswer(http.StatusOK, m.id, failure(r.Header, m, e.logTaskError(r.Context(), call, err))).send(w)
	}
}

func checkTaskRequest(header http.Header, m message) *answer {
	id := textOf(m.params, "taskId")
	named, decoded := mcp.DecodeHeaderValue(header.Get(mcp.HeaderName))
	switch {
	case !followsTasks(header, m):
		return errorAnswer(http.StatusBadRequest, m.id, mcp.JSONRPCErrorDetails{
			Code:    mcp.MISSING_REQUIRED_CLIENT_CAPABILITY,
			Message: "Declare the extension " + tasksExtension + " in the client's capabilities.",
			Data:    map[string]any{"requiredCapabilities": map[string]any{"extensions": map[string]any{tasksExtension: struct{}{}}}},
		})
	case miscased(m.params, []string{"taskId"}) != "":
		return requestError(header, m, mcp.INVALID_REQUEST, `Write the member "taskId" in exactly that case.`)
	case id == "":
		return requestError(header, m, mcp.INVALID_PARAMS, "params needs the string taskId.")
	case !decoded || named != id:
		return requestError(header, m, mcp.HEADER_MISMATCH, "The header %s must hold the taskId.", mcp.HeaderName)
	case m.method == methodTasksUpdate && m.params.Get("inputResponses") == nil:
		return requestError(header, m, mcp.INVALID_PARAMS, "params needs the object inputResponses.")
	}
	return nil
}

// runTaskMethod returns the members of the method's result, or nil for an acknowledgement.
func (e *endpoint) runTaskMethod(ctx context.Context, call tool.Call, id string) ([]byte, error) {
	if call.Tool == string(mcp.MethodTasksCancel) {
		return nil, e.Tasks.Cancel(ctx, call, id)
	}
	task, err := e.Tasks.Get(ctx, call, id)
	// No task asks for input, so every response in an update is one to ignore.
	if err != nil || call.Tool == string(methodTasksUpdate) {
		return nil, err
	}
	members := e.taskMembers(task)
	if task.Status != TaskCompleted {
		return members, nil
	}
	var inner result
	if task.Error != nil {
		inner = errorResult(e.logTaskError(ctx, call, task.Error))
	} else if inner, err = successResult(task.Result); err != nil {
		return nil, err
	}
	return fmt.Appendf(members, `,"result":{"resultType":%q,%s}`, inner.kind, inner.members), nil
}

func (e *endpoint) taskMembers(task Task) []byte {
	if e.Rate.PerSecond > 0 {
		// A task leaves its caller half of their rate limit.
		task.Poll = max(task.Poll, time.Duration(2*float64(time.Second)/e.Rate.PerSecond))
	}
	encoded := value.JSON(value.Texts(
		"taskId", task.ID, "status", string(task.Status), "statusMessage", task.Message,
		"createdAt", task.Created.UTC().Format(time.RFC3339Nano), "lastUpdatedAt", task.Updated.UTC().Format(time.RFC3339Nano),
	))
	return fmt.Appendf(encoded[1:len(encoded)-1], `,"ttlMs":%d,"pollIntervalMs":%d`, task.Lifetime.Milliseconds(), task.Poll.Milliseconds())
}

// logTaskError writes the line that the returned error's reference finds.
func (e *endpoint) logTaskError(ctx context.Context, call tool.Call, err error) *tool.Error {
	why := tool.AsError(err)
	why.Reference = call.Reference
	e.Logger.LogAttrs(ctx, levelOf(why.Code), "task",
		slog.String("method", call.Tool), slog.String("status", string(why.Code)),
		slog.String("caller", call.Caller.Subject), slog.String("issuer", call.Caller.Issuer), slog.String("client", call.Caller.Client),
		slog.String("reference", call.Reference), slog.String("trace_id", call.TraceID), slog.String("operation_id", why.OperationID),
		// The message may repeat an argument of the call, and nothing here knows which are sensitive.
		slog.Any("cause", why.Cause),
	)
	return why
}
