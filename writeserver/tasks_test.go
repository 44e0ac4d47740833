package writeserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// follower is a client that declares the extension for tasks. Its answers are whole JSON-RPC responses.
type follower struct {
	t      *testing.T
	server *writeserver.Server
	token  string
}

func (f follower) send(method, name, params string) rig.Answer {
	const meta = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}}`
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s,"_meta":%s}}`, method, params, meta)
	r := httptest.NewRequestWithContext(f.t.Context(), http.MethodPost, rig.WriteURL, strings.NewReader(body))
	r.Header = http.Header{
		"Authorization": {"Bearer " + f.token}, "Content-Type": {"application/json"},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {method}, "Mcp-Name": {name},
	}
	response := httptest.NewRecorder()
	f.server.Handler().ServeHTTP(response, r)
	return rig.Answer{HTTPStatus: response.Code, Text: response.Body.String()}
}

func (f follower) call(name, arguments string) rig.Answer {
	return f.send("tools/call", name, fmt.Sprintf(`"name":%q,"arguments":%s`, name, arguments))
}

// start returns the id of a call's task, and that of its request.
func (f follower) start(name, arguments string) (task, request string) {
	f.t.Helper()
	task = f.call(name, arguments).Want(f.t, "result.resultType", "task").Get("result.taskId")
	request, _, _ = strings.Cut(task, ".")
	return task, request
}

func (f follower) on(method, task string) rig.Answer {
	return f.send("tasks/"+method, task, fmt.Sprintf(`"taskId":%q,"inputResponses":{}`, task))
}

// await returns the text of a task's result.
func (f follower) await(task string) rig.Answer {
	f.t.Helper()
	testbed.Eventually(f.t, "the task to end", func() bool { return f.on("get", task).Get("result.status") != "working" })
	return rig.Answer{Text: f.on("get", task).Want(f.t, "result.status", "completed").Get("result.result.content.0.text")}
}

// taskOffice is an office whose tools wait for approval.
type taskOffice struct {
	*office
	follower
}

const tasksCatalog = `
write: {tasks: true, approvals: {url: "http://localhost/approvals", client: {id: pages}}}
services:
  desk:
    type: http
    url: %[1]s
    credentials:
      open: {none: true}
      theirs: {token_exchange: {token_url: %[1]s/token, id: desk, secret: {file: secret}}}
    defaults:
      write: {does: Test., credential: open, scope: "desk:write", timeout: 1m, approval: {by: '"finance" in approver.groups'}}
    write:
      send: &send
        args: {id: {type: string}}
        http: {method: POST, path: /changes, json: {id: "${args.id}"}}
      send_twice_approved: {<<: *send, approval: {by: '"finance" in approver.groups', count: 2}}
      send_soon: {<<: *send, approval: {by: '"finance" in approver.groups', expires: 1s}}
      send_own: {<<: *send, approval: {self: true}}
      send_as_caller: {<<: *send, credential: theirs}
      send_confirmed: {<<: *send, confirm: user}
      send_once: {<<: *send, budget: [{calls: 1, per: 1h}]}
      send_for_tenant: {<<: *send, http: {method: POST, path: /changes, json: {id: "${args.id}", tenant: "${caller.claims.tenant}"}}}
`

func newTaskOffice(t *testing.T) *taskOffice {
	t.Helper()
	o := &office{requests: map[string][]string{}, answers: map[string]chan int{}}
	api := httptest.NewServer(http.HandlerFunc(o.serve))
	t.Cleanup(api.Close)
	o.site = newSite(t, fmt.Sprintf(tasksCatalog, api.URL))
	o.restart(t)
	return &taskOffice{office: o, follower: follower{t, o.server, o.agent.Token}}
}

func (d *taskOffice) as(grant login.Grant) follower {
	return follower{d.t, d.office.server, d.client(d.t, d.office.server, grant).Token}
}

func (d *taskOffice) decide(request, person string, approve bool) {
	d.t.Helper()
	who := tool.Caller{Issuer: d.IssuerURL, Subject: person, Groups: []string{"finance"}}
	must(d.t, d.office.server.Queue().Decide(d.t.Context(), request, who, approve, "I looked."))
}

func TestATaskFollowsItsRequestOnAnyReplica(t *testing.T) {
	d := newTaskOffice(t)
	other := follower{t, d.site.start(t), d.token}
	answers := d.script("a")
	task, request := d.start("desk_send_twice_approved", `{"id":"a"}`)
	if again, _ := other.start("desk_send_twice_approved", `{"id":"a"}`); again != task {
		t.Errorf("the same call got a second task, %s", again)
	}
	d.agent.Call(t.Context(), "desk_send_twice_approved", `{"id":"a"}`).Want(t, "error.code", "approval_required", "error.details.approval_id", request)

	d.decide(request, "first", true)
	other.on("update", task).Want(t, "result.resultType", "complete")
	other.on("get", task).Want(t, "result.status", "working", "result.result", "",
		"result.statusMessage", "Waiting for approval (1 of 2 given) at http://localhost/approvals/requests/"+request)
	d.decide(request, "second", true)
	testbed.Eventually(t, "the write to start", func() bool { return len(d.received("a")) > 0 })
	other.on("cancel", task).Want(t, "result.resultType", "complete")
	other.on("get", task).Want(t, "result.status", "working", "result.statusMessage", "Approved. The write is running.")
	close(answers)
	other.await(task).Want(t, "status", "succeeded", "result.id", "a")
	d.wantRequests(t, "a", 1)
}

func TestATaskCompletesWithItsCallsError(t *testing.T) {
	d := newTaskOffice(t)
	expiring, _ := d.start("desk_send_soon", `{"id":"expired"}`)
	first, firstRequest := d.start("desk_send_once", `{"id":"first"}`)
	second, secondRequest := d.start("desk_send_once", `{"id":"second"}`)
	d.decide(firstRequest, "boss", true)
	d.await(first).Want(t, "status", "succeeded")
	d.decide(secondRequest, "boss", true)
	d.await(second).Want(t, "error.code", "over_budget")
	d.wantRequests(t, "second", 0)

	for code, status := range map[string]int{"invalid_arguments": http.StatusUnprocessableEntity, "outcome_unknown": http.StatusBadGateway} {
		d.script(code, status)
		task, request := d.start("desk_send", fmt.Sprintf(`{"id":%q}`, code))
		d.decide(request, "boss", true)
		d.await(task).Want(t, "error.code", code)
		d.wantRequests(t, code, 1)
	}

	denied, request := d.start("desk_send", `{"id":"denied"}`)
	d.decide(request, "boss", false)
	d.await(denied).Want(t, "error.code", "approval_denied", "error.details.reason", "I looked.")
	d.on("get", denied).Want(t, "result.result.isError", "true")
	d.await(expiring).Want(t, "error.code", "stale")
	d.wantRequests(t, "denied", 0)
	d.wantRequests(t, "expired", 0)
}

func TestCancellingATaskWithdrawsItsRequest(t *testing.T) {
	d := newTaskOffice(t)
	task, request := d.start("desk_send", `{"id":"a"}`)
	for range 2 {
		d.on("cancel", task).Want(t, "result.resultType", "complete")
		d.on("get", task).Want(t, "result.status", "cancelled", "result.result", "")
	}
	boss := tool.Caller{Issuer: d.IssuerURL, Subject: "boss", Groups: []string{"finance"}}
	wantRefusal(t, d.office.server.Queue().Decide(t.Context(), request, boss, true, ""), "withdrawn")
	d.wantRequests(t, "a", 0)
}

func TestTheUserIsAskedBeforeATaskIsMade(t *testing.T) {
	d := newTaskOffice(t)
	state := d.call("desk_send_confirmed", `{"id":"a"}`).Want(t, "result.resultType", "input_required", "result.taskId", "").Get("result.requestState")
	task := d.send("tools/call", "desk_send_confirmed", fmt.Sprintf(
		`"name":"desk_send_confirmed","arguments":{"id":"a"},"requestState":%q,"inputResponses":{"confirm":{"action":"accept","content":{"ok":true}}}`, state,
	)).Want(t, "result.resultType", "task", "result.requestState", "").Get("result.taskId")
	request, _, _ := strings.Cut(task, ".")
	d.decide(request, "boss", true)
	d.await(task).Want(t, "status", "succeeded")
	d.wantRequests(t, "a", 1)
}

func wantNoTask(t *testing.T, got rig.Answer) {
	t.Helper()
	rig.Answer{Text: got.Want(t, "result.resultType", "complete").Get("result.content.0.text")}.Want(t, "error.code", "approval_required")
}

func TestNoTaskWhereTheModelMustAct(t *testing.T) {
	d := newTaskOffice(t)
	wantNoTask(t, d.call("desk_send_own", `{"id":"a"}`))
	wantNoTask(t, d.call("desk_send_as_caller", `{"id":"a"}`))
	g := newGated(t) // Its catalog does not turn tasks on.
	wantNoTask(t, follower{t, g.server, g.agent.Token}.call("shop_refund", fmt.Sprintf(`{"proof":%q,"payment":2}`, g.proof)))
}

func TestATaskIsItsCallersAlone(t *testing.T) {
	d := newTaskOffice(t)
	grant := login.Grant{Subject: "agent-1", Claims: []byte(`{"tenant":"north"}`)}
	owner := d.as(grant)
	task, request := owner.start("desk_send_for_tenant", `{"id":"a"}`)
	sibling, _ := owner.start("desk_send_for_tenant", `{"id":"b"}`)
	_, siblingsTag, _ := strings.Cut(sibling, ".")
	tries := []struct {
		who follower
		id  string
	}{
		{owner, "ap_none." + siblingsTag},
		{owner, request},
		{owner, request + "." + siblingsTag},
		{owner, task + "0"},
		{owner, strings.Repeat("é", 1000)},
		{d.as(login.Grant{Subject: "agent-2", Claims: grant.Claims}), task},
		{d.as(login.Grant{Subject: "agent-1", Claims: []byte(`{"tenant":"south"}`)}), task},
	}
	for _, try := range tries {
		for _, method := range []string{"get", "update", "cancel"} {
			try.who.on(method, try.id).Want(t, "error.code", "-32602", "error.message", "You have no such task. Send its taskId exactly as it was given.")
		}
	}
	grant.Scopes = []string{"other"}
	if got := d.as(grant).on("cancel", task); got.HTTPStatus != http.StatusForbidden || !strings.Contains(got.Text, "desk:write") {
		t.Errorf("a token without the scope got %+v", got)
	}
	owner.on("get", task).Want(t, "result.status", "working")

	refusals := func() (n int) {
		records, export := d.chain(t)
		for _, record := range records {
			if record.Event == "refused" && strings.HasPrefix(record.Tool, "tasks/") {
				n++
			}
		}
		if strings.Contains(export, task) {
			t.Error("the chain has a task's tag")
		}
		return n
	}
	recorded := refusals()
	if recorded != 3*len(tries)+1 {
		t.Errorf("the chain has %d refusals of tasks, want %d", recorded, 3*len(tries)+1)
	}
	looping := d.as(login.Grant{Subject: "agent-3"})
	for range 110 {
		looping.on("get", task)
	}
	if more := refusals() - recorded; more != 100 {
		t.Errorf("110 refusals left %d records, want 100", more)
	}
}

func TestATaskOutlivesARotationAndNeedsNoSecondProof(t *testing.T) {
	g := newGated(t)
	restart := func(write string) follower {
		must(t, g.server.Close())
		options := g.options()
		options.Overrides = []byte(strings.Replace(string(options.Overrides), "  secret: {file: secret}\n", "  tasks: true\n"+write, 1))
		var err error
		g.server, err = writeserver.New(t.Context(), options)
		must(t, err)
		server := g.server
		t.Cleanup(func() { _ = server.Close() })
		return follower{t, server, g.agent.Token}
	}
	task, request := restart("  secret: {file: secret}\n").start("shop_refund", fmt.Sprintf(`{"proof":%q,"payment":2}`, g.proof))
	g.WriteFile(t, "newer", strings.Repeat("n", 32))
	f := restart("  secret: {file: newer}\n  previous_secrets: [{file: secret}]\n")
	must(t, g.server.Queue().Decide(t.Context(), request, g.person("boss", "finance"), true, ""))
	f.await(task).Want(t, "result.cents", "2000")
	f.on("get", task).Want(t, "result.taskId", task)
	g.wantRefunds(t, 1)
}
