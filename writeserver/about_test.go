package writeserver_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

// support is one bot that serves many customers.
type support struct {
	*gated
	t *testing.T
}

func newSupport(t *testing.T) support {
	t.Helper()
	catalog, err := os.ReadFile("testdata/support.yaml")
	must(t, err)
	g := &gated{site: newSite(t, string(catalog))}
	g.WriteFile(t, "proof_key", strings.Repeat("k", 32))
	g.db = g.SQLite(t, "shop.db", `CREATE TABLE refunds (customer, cents)`)
	g.read, err = readserver.New(t.Context(), readserver.Options{Catalog: g.Catalog, Overrides: g.options().Overrides, Logger: g.Logger})
	must(t, err)
	t.Cleanup(func() { _ = g.read.Close() })
	g.server = g.start(t)
	g.agent = g.client(t, g.server, login.Grant{Subject: "bot"})
	return support{g, t}
}

func (s support) proofOf(customer string) string {
	return s.reader(s.t, login.Grant{Subject: "bot"}).Call(s.t.Context(), "shop_verify", fmt.Sprintf(`{"name":%q}`, customer)).Get("proof")
}

// as calls a tool in one customer's conversation, with the given members of an object.
func (s support) as(customer, name, members string, a ...any) rig.Answer {
	return s.agent.Call(s.t.Context(), name, fmt.Sprintf(`{%s,"proof":%q}`, fmt.Sprintf(members, a...), s.proofOf(customer)))
}

func TestEveryRecordSaysWhomItIsAbout(t *testing.T) {
	s := newSupport(t)
	// A sensitive argument that repeats the customer's id masks nothing of `about`.
	s.as("customer-ann", "shop_refund", `"memo":"customer-ann"`).Want(t, "status", "succeeded")
	s.as("customer-ann", "shop_refund", `"memo":"customer-ann","idempotency_key":"k"`).Want(t, "error.code", "duplicate_suspected")
	s.as("customer-ann", "shop_refund", `"cents":100`).Want(t, "error.code", "forbidden")
	s.as("customer-ann", "shop_refund", `"about":{"customer":"bo"}`).Want(t, "error.code", "invalid_arguments")
	id := s.as("customer-ann", "shop_ask", `"idempotency_key":"a"`).Get("error.details.approval_id")
	must(t, s.server.Queue().Decide(t.Context(), id, s.person("boss", "finance"), true, ""))
	outcome(t, s.agent, id, "").Want(t, "status", "succeeded")
	s.as("customer-ann", "shop_ask", `"idempotency_key":"a"`).Want(t, "deduplicated", "true")

	records, _ := s.chain(t)
	events := map[chain.Event]bool{}
	for _, r := range records {
		if events[r.Event] = true; r.Tool != "" && string(r.About) != `{"customer":"customer-ann"}` {
			t.Errorf("the %s record %d is about %s", r.Event, r.Seq, r.About)
		}
		if r.Tool == "shop_refund" && r.Event != chain.Refused && !regexp.MustCompile(`^{"refunds":0,"memo":"masked:\w+"}$`).Match(r.Preview) {
			t.Errorf("the %s record %d has the preview %s", r.Event, r.Seq, r.Preview)
		}
	}
	for _, event := range []chain.Event{chain.Intent, chain.Outcome, chain.Refused, chain.Approval, chain.Replayed} {
		if !events[event] {
			t.Errorf("there was no %s record", event)
		}
	}
}

func TestAReadsLogLineSaysWhomItIsAbout(t *testing.T) {
	s := newSupport(t)
	reader := s.reader(t, login.Grant{Subject: "bot"})
	reader.Call(t.Context(), "shop_refunds", fmt.Sprintf(`{"proof":%q}`, s.proofOf("ann\n"))).Want(t, "total", "0")
	if !regexp.MustCompile(`shop_refunds.*about.{1,4}customer"?[=:]"ann\\n"`).MatchString(s.Logs()) {
		t.Errorf("the log does not name the customer:\n%s", s.Logs())
	}
	reader.Call(t.Context(), "shop_find", `{}`).Want(t, "error.code", "invalid_arguments")
}

func TestAnAboutWithoutAValueRefusesTheCall(t *testing.T) {
	s := newSupport(t)
	for _, arguments := range []string{`{}`, `{"name":""}`, `{"name":"` + strings.Repeat("x", 257) + `"}`} {
		s.agent.Call(t.Context(), "shop_tag", arguments).Want(t, "error.code", "invalid_arguments")
	}
	s.wantRefunds(t, 0)
}

func TestNeitherANewTokenNorAnEditOfAboutHidesARetry(t *testing.T) {
	s := newSupport(t)
	const call = `{"name":"ann","idempotency_key":"k"}`
	s.agent.Call(t.Context(), "shop_tag", call).Want(t, "status", "succeeded")
	s.client(t, s.server, login.Grant{Subject: "bot"}).Call(t.Context(), "shop_tag", call).Want(t, "deduplicated", "true")
	for _, edit := range [][2]string{{"{customer: args.name, session", `{customer: '"c-" + args.name', session`}, {`{customer: '"c-" + args.name', session`, "{session"}} {
		s.edit(t, edit[0], edit[1])
		must(t, s.server.Reload(t.Context()))
		s.agent.Call(t.Context(), "shop_tag", call).Want(t, "deduplicated", "true")
	}
	s.wantRefunds(t, 1)
}

func TestOneKeyServesManyCustomers(t *testing.T) {
	s := newSupport(t)
	const customers = 15
	var first string
	for n := range customers {
		name := fmt.Sprint("c", n)
		op := s.as(name, "shop_refund", `"cents":%d,"idempotency_key":"refund-1"`, 1+n%2).Want(t, "deduplicated", "false", "result.customer", name).Get("operation_id")
		first = cmp.Or(first, op)
	}
	s.as("c0", "shop_refund", `"cents":1,"idempotency_key":"refund-1"`).Want(t, "deduplicated", "true", "operation_id", first)
	s.as("c0", "shop_confirm", `"cents":9,"idempotency_key":"refund-1"`).Want(t, "error.code", "key_conflict", "error.operation_id", first)
	s.as("c0", "postern_get_operation", `"idempotency_key":"refund-1"`).Want(t, "operation_id", first, "result.customer", "c0")
	s.as("new", "postern_get_operation", `"idempotency_key":"refund-1"`).Want(t, "error.code", "not_found")
	s.agent.Call(t.Context(), "postern_get_operation", `{"idempotency_key":"refund-1"}`).Want(t, "error.code", "invalid_arguments")
	s.wantRefunds(t, customers)

	s.as("new", "shop_refund", `"after":"refund-1"`).Want(t, "error.code", "dependency_failed")
	s.agent.Call(t.Context(), "shop_note", `{"after":"refund-1"}`).Want(t, "error.code", "dependency_failed")
	// Another customer's refusal under the key is no setback of this one's.
	s.as("c2", "shop_refund", `"cents":7,"idempotency_key":"refund-1"`).Want(t, "error.code", "key_conflict")
	s.as("c1", "shop_refund", `"cents":5,"after":"refund-1","idempotency_key":"only-c1"`).Want(t, "status", "succeeded")
	s.agent.Call(t.Context(), "shop_note", `{"after":"only-c1"}`).Want(t, "status", "succeeded")
}

func TestRequestsAreBoundedAndFoundForEachCustomer(t *testing.T) {
	s := newSupport(t)
	ask := func(customer string, cents int) rig.Answer {
		return s.as(customer, "shop_ask", `"cents":%d,"idempotency_key":"k"`, cents)
	}
	older, newer := ask("ann", 1).Get("error.details.approval_id"), ask("ann", 2).Get("error.details.approval_id")
	ask("ann", 3).Want(t, "error.code", "rate_limited")
	other := ask("bo", 1).Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	if waiting, err := s.server.Queue().CountPending(t.Context()); waiting != 3 || err != nil {
		t.Errorf("%d requests wait, %v; want 3", waiting, err)
	}
	s.as("ann", "postern_get_operation", `"idempotency_key":"k"`).Want(t, "approval_id", newer)
	s.as("ann", "postern_withdraw_request", `"idempotency_key":"k"`).Want(t, "status", "withdrawn")
	s.as("ann", "postern_get_operation", `"approval_id":%q`, older).Want(t, "status", "withdrawn")
	s.as("bo", "postern_get_operation", `"idempotency_key":"k"`).Want(t, "approval_id", other, "status", "waiting_for_approval")
	ask("ann", 3).Want(t, "error.code", "approval_required")
}

func TestGoodWritesHideNoRefusal(t *testing.T) {
	s := newSupport(t)
	s.edit(t, "  wait: 50ms", "  wait: 50ms\n  rate_limit: {per_second: 1000, burst: 1000}")
	must(t, s.server.Reload(t.Context()))
	proof := s.proofOf("ann")
	for n := range 110 {
		s.agent.Call(t.Context(), "shop_confirm", fmt.Sprintf(`{"cents":%d,"proof":%q}`, n, proof)).Want(t, "error.code", "confirmation_required")
	}
	s.as("ann", "shop_refund", `"cents":100`).Want(t, "error.code", "forbidden")
	if records, _ := s.chain(t); !slices.ContainsFunc(records, func(r chain.Record) bool { return r.Code == "forbidden" }) {
		t.Error("the refusal has no record of its own")
	}
}
