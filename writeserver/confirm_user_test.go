package writeserver_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	yes = `{"action":"accept","content":{"ok":true}}`
	no  = `{"action":"decline"}`
)

// host calls one tool under revision 2026-07-28. Its answers are whole JSON-RPC responses.
type host struct {
	t                                *testing.T
	handler                          http.Handler
	token, proof, tool, capabilities string
}

func (g *gated) host(t *testing.T) host {
	return host{t, g.server.Handler(), g.agent.Token, g.proof, "shop_refund_asked", `{"elicitation":{"form":{}}}`}
}

// send takes the members of the arguments, and any more of params.
func (h host) send(members, params string) rig.Answer {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"proof":%q,%s},%s
		"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":%s}}}`, h.tool, h.proof, members, params, h.capabilities)
	request := httptest.NewRequestWithContext(h.t.Context(), http.MethodPost, rig.WriteURL, strings.NewReader(body))
	request.Header = http.Header{
		"Authorization": {"Bearer " + h.token}, "Content-Type": {"application/json"},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {h.tool},
	}
	response := httptest.NewRecorder()
	h.handler.ServeHTTP(response, request)
	return rig.Answer{HTTPStatus: response.Code, Text: response.Body.String()}
}

func (h host) answer(members, state, answer string) rig.Answer {
	return h.send(members, fmt.Sprintf(`"requestState":%q,"inputResponses":{"confirm":%s},`, state, answer))
}

// ask returns the state of a new question.
func (h host) ask(members string) string {
	h.t.Helper()
	state, _ := h.wantQuestion(h.send(members, ""))
	return state
}

func (h host) wantQuestion(got rig.Answer) (state, message string) {
	h.t.Helper()
	got.Want(h.t, "result.resultType", "input_required", "result.content", "", "result.inputRequests.confirm.method", "elicitation/create")
	return got.Get("result.requestState"), got.Get("result.inputRequests.confirm.params.message")
}

// forModel returns what a model sees of a response.
func forModel(response rig.Answer) rig.Answer {
	return rig.Answer{Text: response.Get("result.content.0.text")}
}

func (g *gated) wantRefusals(t *testing.T, code string, want int) {
	t.Helper()
	records, _ := g.chain(t)
	if got := len(slices.DeleteFunc(records, func(r audit.Record) bool { return r.Status != "refused" || r.Code != code })); got != want {
		t.Errorf("the chain has %d refusals with the code %s, want %d", got, code, want)
	}
}

func TestAUsersYesRunsTheWriteOnce(t *testing.T) {
	g := newGated(t)
	h := g.host(t)
	const keyed = `"payment":1,"memo":"late","idempotency_key":"k"`
	state, message := h.wantQuestion(h.send(keyed, ""))
	const want = "Run shop_refund_asked? Test.\n\nNothing is done yet.\n\nArguments:\n- payment: 1\n- memo: \"late\"\n\nPreview:\n- cents: 100\n- state: \"paid\""
	if message != want {
		t.Errorf("the user reads\n%s\nwant\n%s", message, want)
	}
	g.wantRefunds(t, 0)

	id := forModel(h.answer(keyed, state, yes)).Want(t, "result.cents", "100").Get("operation_id")
	g.redis.FlushAll()
	forModel(h.answer(keyed, state, yes)).Want(t, "operation_id", id, "deduplicated", "true")
	forModel(h.send(keyed, "")).Want(t, "operation_id", id, "deduplicated", "true")
	// A spent state is no reason to ask again, even where the write has changed its preview.
	g.exec(t, "UPDATE payments SET state = 'refunded'")
	for _, answer := range []string{yes, no} {
		forModel(h.answer(`"payment":1,"memo":"late"`, state, answer)).Want(t, "error.code", "rejected", "error.operation_id", id)
	}
	g.wantRefunds(t, 1)
	g.wantRefusals(t, "rejected", 2)
	if _, export := g.chain(t); strings.Contains(export, state) {
		t.Error("the chain shows the state")
	}
}

func TestAUsersNoStands(t *testing.T) {
	g := newGated(t)
	h := g.host(t)
	for _, answer := range []string{no, `{"action":"cancel"}`, `{"action":"accept","content":{"ok":false}}`} {
		state := h.ask(`"payment":1`)
		// The preview would refuse the call now, which must not hide the answer.
		g.exec(t, "UPDATE payments SET customer = 2 WHERE id = 1")
		refusal := forModel(h.answer(`"payment":1`, state, answer)).Want(t, "error.code", "declined", "error.retry", "no")
		if !strings.Contains(refusal.Text, "do not look for a way around it") || strings.Contains(refusal.Text, state) {
			t.Errorf("the model reads %s", refusal.Text)
		}
		g.exec(t, "UPDATE payments SET customer = 1 WHERE id = 1")
		forModel(h.answer(`"payment":1`, state, yes)).Want(t, "error.code", "declined")
	}
	g.wantRefunds(t, 0)
	g.wantRefusals(t, "declined", 6)
}

func TestOnlyOneOfTwoAnswersCounts(t *testing.T) {
	g := newGated(t)
	h, twin := g.host(t), g.host(t)
	twin.handler = g.start(t).Handler()
	refunds := 0
	for round := range 10 {
		state := h.ask(`"payment":1`)
		keyed := func(key string) string { return fmt.Sprintf(`"payment":1,"idempotency_key":"%s%d"`, key, round) }
		var racing sync.WaitGroup
		var toYes, toNo string
		racing.Go(func() { toYes = forModel(h.answer(keyed("yes"), state, yes)).Get("error.code") })
		racing.Go(func() { toNo = forModel(twin.answer(keyed("no"), state, no)).Get("error.code") })
		switch racing.Wait(); toYes + "," + toNo {
		case ",rejected":
			refunds++
		case "declined,declined":
		default:
			t.Fatalf("the yes got the error %q, and the no %q", toYes, toNo)
		}
		g.wantRefunds(t, refunds)
	}
}

func TestTheUserIsAskedAgainUnlessTheirYesFits(t *testing.T) {
	g := newGated(t)
	h := g.host(t)
	h.wantQuestion(h.answer(`"payment":1`, "", yes))
	state := h.ask(`"payment":1`)
	for _, unclear := range []string{`null`, `7`, `{}`, `{"action":"accept"}`, `{"action":"accept","content":{"ok":"true"}}`, `{"action":"yes","content":{"ok":true}}`} {
		h.wantQuestion(h.answer(`"payment":1`, state, unclear))
	}
	g.exec(t, "UPDATE payments SET cents = 101 WHERE id = 1")
	state, message := h.wantQuestion(h.answer(`"payment":1`, state, yes))
	if !strings.Contains(message, "Things have changed") || !strings.Contains(message, "- cents: 101") {
		t.Errorf("the user reads %s", message)
	}
	g.wantRefunds(t, 0)
	forModel(h.answer(`"payment":1`, state, yes)).Want(t, "result.cents", "101")
}

func TestAForgedOrForeignStateIsRefusedAndRecorded(t *testing.T) {
	g := newGated(t)
	h, stranger, otherTool := g.host(t), g.host(t), g.host(t)
	stranger.token, stranger.proof = g.client(t, g.server, login.Grant{Subject: "other"}).Token, g.verify(t, "other", "one").Get("proof")
	otherTool.tool = "shop_refund_confirmed"
	state := h.ask(`"payment":1`)
	models := forModel(otherTool.send(`"payment":1`, "")).Get("error.details.confirmation")
	refused := []rig.Answer{
		h.answer(`"payment":1`, "cu1_made-up", yes),
		h.answer(`"payment":1`, state[:len(state)-4], yes),
		h.answer(`"payment":1`, models, yes),
		h.answer(`"payment":1`, "cu1_"+strings.TrimPrefix(models, "cf2_"), yes),
		h.answer(`"payment":1,"memo":"more"`, state, yes),
		stranger.answer(`"payment":1`, state, yes),
		stranger.answer(`"payment":1`, state, no),
		otherTool.answer(`"payment":1`, state, yes),
		otherTool.answer(`"payment":1`, models, yes),
	}
	for i, got := range refused {
		if got.HTTPStatus != http.StatusBadRequest || got.Get("error.code") != "-32602" {
			t.Errorf("call %d got %+v", i, got)
		}
	}
	g.wantRefusals(t, "rejected", len(refused))
	forModel(h.send(fmt.Sprintf(`"payment":1,"confirmation":%q`, state), "")).Want(t, "error.code", "invalid_arguments")
	forModel(otherTool.send(fmt.Sprintf(`"payment":1,"confirmation":%q`, state), "")).Want(t, "error.code", "confirmation_required")
	g.wantRefunds(t, 0)
	forModel(h.answer(`"payment":1`, state, yes)).Want(t, "status", "succeeded")
}

func TestAClientThatCannotAskIsRefused(t *testing.T) {
	g := newGated(t)
	h := g.host(t)
	for _, h.capabilities = range []string{`{}`, `{"elicitation":{"url":{}}}`, `{"elicitation":true}`} {
		got := h.answer(`"payment":1`, "", yes).Want(t, "error.code", "-32021", "error.data.requiredCapabilities", `{"elicitation":{"form":{}}}`)
		if got.HTTPStatus != http.StatusBadRequest {
			t.Errorf("%s got the status %d", h.capabilities, got.HTTPStatus)
		}
	}
	g.call(t, h.tool, `"payment":1`).Want(t, "error.code", "forbidden", "error.retry", "no", "error.details", "")
	g.wantRefusals(t, "forbidden", 4)
	g.wantRefunds(t, 0)
	h.capabilities = `{"elicitation":{}}`
	h.ask(`"payment":1`)
}

func TestAQuestionIsNeverCut(t *testing.T) {
	g := newGated(t)
	h := g.host(t)
	forModel(h.send(fmt.Sprintf(`"payment":1,"memo":%q`, strings.Repeat("x", 16<<10)), "")).Want(t, "error.code", "too_large")
}

func TestANoOutlastsTheRemovalOfTheQuestion(t *testing.T) {
	s := newTill(t)
	s.edit("confirm: {confirm: true}", "confirm: {confirm: user}")
	call := tool.Call{Tool: "till_confirm", Caller: bot(""), Dialog: tool.Dialog{CanAsk: true}}
	question, asked := errors.AsType[mcp.Question](s.server.Write(t.Context(), call, "{}"))
	if !asked {
		t.Fatal("the user was not asked")
	}
	s.edit("confirm: {confirm: user}", "confirm: {confirm: false}")
	call.Dialog.State, call.Dialog.Answer = question.State, tool.Decline
	wantRefusal(t, s.server.Write(t.Context(), call, "{}"), "the tool has changed")
	s.wantChanges(0)
}

func TestTheUserIsAskedBeforeTheApproversAndNotAgain(t *testing.T) {
	g := newGated(t)
	h, queue, approver := g.host(t), g.server.Queue(), g.person("boss", "finance")
	agreed := func(members string) (state, id string) {
		state = h.ask(members)
		if waiting, err := queue.Waiting(t.Context(), approver); err != nil || len(waiting) > 0 {
			t.Fatalf("before the user's answer the queue is %+v, %v", waiting, err)
		}
		return state, forModel(h.answer(members, state, yes)).Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	}
	approve := func(id string, ends func(approval.Request) bool) {
		must(t, queue.Decide(t.Context(), id, approver, true, ""))
		testbed.Eventually(t, "the request to end", func() bool {
			r, err := queue.Get(t.Context(), id, approver)
			return err == nil && ends(r)
		})
	}
	state, id := agreed(`"payment":2,"memo":"changed my mind"`)
	forModel(h.answer(`"payment":2,"memo":"changed my mind"`, state, no)).Want(t, "error.code", "declined")
	approve(id, func(r approval.Request) bool { return r.Status == approval.NotRun && r.Obstacle.Code == tool.Declined })
	g.wantRefunds(t, 0)

	state, id = agreed(`"payment":2,"memo":"never mind"`)
	must(t, queue.Withdraw(t.Context(), id, g.person("agent")))
	forModel(h.answer(`"payment":2,"memo":"never mind"`, state, yes)).Want(t, "error.code", "rejected")

	const keyed = `"payment":2,"idempotency_key":"k"`
	state, id = agreed(keyed)
	approve(id, func(r approval.Request) bool { return r.Outcome == operation.Succeeded })
	forModel(h.answer(keyed, state, yes)).Want(t, "deduplicated", "true")
	forModel(h.answer(`"payment":2,"idempotency_key":"new"`, state, yes)).Want(t, "error.code", "rejected")
	g.wantRefunds(t, 1)
}

// The first state expired in 2001, and the second expires in 2200.
func TestAStoredStateIsGoodUntilItExpires(t *testing.T) {
	catalog, err := os.ReadFile("testdata/v1/confirmation.yaml")
	must(t, err)
	s := newSite(t, strings.Replace(string(catalog), "confirm: true", "confirm: user", 1))
	s.SQLite(t, "shop.db", "CREATE TABLE credits (cents)")
	server := s.start(t)
	accept := func(state string) error {
		caller := tool.Caller{Issuer: "https://login.example.com", Subject: "agent"}
		dialog := tool.Dialog{CanAsk: true, State: state, Answer: tool.Accept}
		return server.Write(t.Context(), tool.Call{Tool: "shop_credit", Caller: caller, Dialog: dialog}, `{"cents":12.5}`)
	}
	stored, err := os.ReadFile("testdata/v2/request_states.txt")
	must(t, err)
	states := strings.Fields(string(stored))
	if question, _ := errors.AsType[mcp.Question](accept(states[0])); !strings.Contains(question.Message, "has expired") {
		t.Errorf("after an expired state the user is asked %q", question.Message)
	}
	must(t, accept(states[1]))
}
