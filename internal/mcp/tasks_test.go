package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// oneTask has the task "t1", in place of every approval_required. Each use of it fails with err, if that is set.
type oneTask struct {
	mcp.Task
	err  error
	used []string
}

func (o *oneTask) InPlaceOf(_ context.Context, _ tool.Call, why *tool.Error) (mcp.Task, bool) {
	return o.Task, why.Code == tool.ApprovalRequired
}

func (o *oneTask) Get(_ context.Context, call tool.Call, id string) (mcp.Task, error) {
	o.used = append(o.used, "get "+call.Caller.Subject+" "+id)
	return o.Task, o.err
}

func (o *oneTask) Cancel(_ context.Context, call tool.Call, id string) error {
	o.used = append(o.used, "cancel "+call.Caller.Subject+" "+id)
	return o.err
}

func newTaskFixture(t *testing.T, changes ...func(*mcp.Options)) (*fixture, *oneTask) {
	created := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	tasks := &oneTask{Task: mcp.Task{
		ID: "t1", Status: mcp.TaskWorking, Message: "Wait.", Created: created, Updated: created.Add(time.Minute), Lifetime: time.Hour, Poll: time.Second,
	}}
	f := newFixture(t, append([]func(*mcp.Options){func(o *mcp.Options) { o.Tasks = tasks }}, changes...)...)
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) {
		return tool.Result{}, tool.Errorf(tool.ApprovalRequired, "Ask.")
	}
	return f, tasks
}

// following builds the request of a client that declares the extension. name is for the header.
func (f *fixture) following(method, name, params string) *http.Request {
	const meta = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`
	r := f.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s,"_meta":%s}}`, method, params, meta))
	r.Header.Set("Mcp-Protocol-Version", modern)
	r.Header.Set("Mcp-Method", method)
	r.Header.Set("Mcp-Name", name)
	return r
}

func wantTaskResult(t *testing.T, got response, members string) {
	t.Helper()
	want := `{"jsonrpc":"2.0","id":1,"result":{"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"postern-test","version":"1"}},` + members + `}}`
	if body := strings.TrimSpace(got.Body.String()); got.Code != http.StatusOK || body != want {
		t.Errorf("got %d %s\nwant %s", got.Code, body, want)
	}
}

func TestATaskOnTheWire(t *testing.T) {
	f, tasks := newTaskFixture(t)
	const task = `"taskId":"t1","status":%q,"statusMessage":"Wait.","createdAt":"2027-01-02T03:04:05Z","lastUpdatedAt":"2027-01-02T03:05:05Z","ttlMs":3600000,"pollIntervalMs":1000`
	get := func() response { return f.do(f.following("tasks/get", "t1", `"taskId":"t1"`)) }
	wantTaskResult(t, f.do(f.following("tools/call", "echo", `"name":"echo"`)), fmt.Sprintf(`"resultType":"task",`+task, "working"))
	wantTaskResult(t, get(), fmt.Sprintf(`"resultType":"complete",`+task, "working"))
	wantTaskResult(t, f.do(f.following("tasks/update", "t1", `"taskId":"t1","inputResponses":{"unasked":{}}`)), `"resultType":"complete"`)
	wantTaskResult(t, f.do(f.following("tasks/cancel", "=?base64?dDE=?=", `"taskId":"t1"`)), `"resultType":"complete"`)
	if got := strings.Join(tasks.used, ", "); got != "get user-1 t1, get user-1 t1, cancel user-1 t1" {
		t.Errorf("the server was asked for %s", got)
	}

	tasks.Status, tasks.Result.JSON = mcp.TaskCompleted, []byte(`{"n":9007199254740993}`)
	wantTaskResult(t, get(), fmt.Sprintf(`"resultType":"complete",`+task, "completed")+
		`,"result":{"resultType":"complete","content":[{"type":"text","text":"{\"n\":9007199254740993}"}],"structuredContent":{"n":9007199254740993}}`)
	tasks.Error = tool.Errorf(tool.ApprovalDenied, "No.").Because(errors.New("private"))
	if body := get().Body.String(); !strings.Contains(body, `"isError":true}}}`) || !strings.Contains(body, "approval_denied") || strings.Contains(body, "private") {
		t.Errorf("a task that ended in an error is %s", body)
	}
	tasks.Error, tasks.Result.JSON = nil, nil
	if got := get(); got.Error.Code != -32603 {
		t.Errorf("a task without its result is %s", got.Body)
	}
}

func TestTasksTakeBothSidesWord(t *testing.T) {
	on, _ := newTaskFixture(t)
	off, _ := newTaskFixture(t, func(o *mcp.Options) { o.Tasks = nil })
	const declared = `"_meta":{"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`
	for name, got := range map[string]response{
		"a client that does not declare them": on.do(on.call(modern, "echo", "")),
		"an older revision":                   on.do(on.call(legacy, "echo", "", declared)),
		"a server without them":               off.do(off.following("tools/call", "echo", `"name":"echo"`)),
	} {
		if why := on.toolError(got); why.Code != tool.ApprovalRequired {
			t.Errorf("%s got %s", name, got.Body)
		}
	}
	declares := func(f *fixture, r *http.Request) bool {
		return strings.Contains(f.do(r).withResult(t), `"extensions":{"io.modelcontextprotocol/tasks":{}}`)
	}
	initialize := on.request(legacy, "initialize", `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}`)
	if declares(on, initialize) || !declares(on, on.request(modern, "server/discover")) || declares(off, off.request(modern, "server/discover")) {
		t.Error("the extension must be declared by server/discover alone, and only when it is on")
	}
	if got := off.do(off.following("tasks/get", "t1", `"taskId":"t1"`)); got.Error.Code != -32601 {
		t.Errorf("a server without tasks answered %s", got.Body)
	}
}

// withResult returns the body, which must hold no error.
func (r response) withResult(t *testing.T) string {
	t.Helper()
	if r.Code != http.StatusOK || r.Error.Code != 0 {
		t.Fatalf("got %d %s, want a result", r.Code, r.Body)
	}
	return r.Body.String()
}

func TestABadRequestReachesNoTask(t *testing.T) {
	f, tasks := newTaskFixture(t)
	for name, c := range map[string]struct {
		request *http.Request
		code    int
	}{
		"get, undeclared":     {f.request(modern, "tasks/get", `"taskId":"t1"`), -32021},
		"update, undeclared":  {f.request(modern, "tasks/update", `"taskId":"t1"`), -32021},
		"cancel, undeclared":  {f.request(modern, "tasks/cancel", `"taskId":"t1"`), -32021},
		"listen, undeclared":  {f.request(modern, "subscriptions/listen", `"notifications":{"taskIds":["t1"]}`), -32021},
		"listen":              {f.following("subscriptions/listen", "", `"notifications":{"taskIds":["t1"]}`), -32601},
		"an older revision":   {f.request(legacy, "tasks/cancel", `"taskId":"t1"`), -32601},
		"no id":               {f.following("tasks/get", "t1", `"x":1`), -32602},
		"a number for an id":  {f.following("tasks/get", "1", `"taskId":1`), -32602},
		"a second id":         {f.following("tasks/cancel", "t1", `"taskId":"t1","TaskID":"t2"`), -32600},
		"no header":           {f.following("tasks/cancel", "", `"taskId":"t1"`), -32020},
		"another id's header": {f.following("tasks/cancel", "t2", `"taskId":"t1"`), -32020},
		"no responses":        {f.following("tasks/update", "t1", `"taskId":"t1"`), -32602},
	} {
		if got := f.do(c.request); got.Error.Code != c.code {
			t.Errorf("%s: got %s, want %d", name, got.Body, c.code)
		}
	}
	if tasks.used != nil {
		t.Errorf("the server was asked for %q", tasks.used)
	}
}

func TestATasksRefusalsAreThoseOfAnyRequest(t *testing.T) {
	f, tasks := newTaskFixture(t, func(o *mcp.Options) { o.Rate.PerSecond, o.Rate.Burst = 0.001, 4 })
	get := func() response { return f.do(f.following("tasks/get", "t1", `"taskId":"t1"`)) }
	if body := get().withResult(t); !strings.Contains(body, `"pollIntervalMs":2000000`) {
		t.Errorf("a task asks to be polled faster than its caller may: %s", body)
	}
	tasks.err = tool.Errorf(tool.NotFound, "None.")
	if got := get(); got.Error.Code != -32602 {
		t.Errorf("an unknown task is %s", got.Body)
	}
	tasks.err = errors.New("private")
	if got := get(); got.Error.Code != -32603 || strings.Contains(got.Body.String(), "private") || !strings.Contains(f.log.String(), "private") {
		t.Errorf("a fault is %s, and the log has %s", got.Body, &f.log)
	}
	tasks.err = tool.Errorf(tool.Forbidden, "No.").Because(mcp.LackedScope("billing:pay"))
	if got := get(); got.Code != http.StatusForbidden || !strings.Contains(got.Header().Get("WWW-Authenticate"), "billing:pay") {
		t.Errorf("a token without the scope got %d %v", got.Code, got.Header())
	}
	if got := get(); got.Code != http.StatusTooManyRequests {
		t.Errorf("a poll over the limit got %d", got.Code)
	}
	if f.token = ""; get().Code != http.StatusUnauthorized || len(tasks.used) != 4 {
		t.Errorf("a poll without a token was not refused, or the server was asked for %q", tasks.used)
	}
}
