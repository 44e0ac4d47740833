package writeserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func TestALockSpansCallersToolsAndReplicas(t *testing.T) {
	d := newOffice(t, "wait: 50ms")
	other := d.client(t, d.start(t), login.Grant{Subject: "agent-2"})
	finish := d.hold(t, d.agent, "office_locked", "5", "")
	for _, flush := range []bool{false, true} {
		if flush {
			d.redis.FlushAll()
		}
		busy := other.Call(t.Context(), "office_locked_many", `{"ids":[4,5.0]}`).Want(t, "error.code", "busy", "error.retry", "same_call")
		if strings.Contains(busy.Text, "op_") {
			t.Errorf("busy tells of another caller's operation: %s", busy.Text)
		}
	}
	// The refused call took none of its locks.
	other.Call(t.Context(), "office_locked", `{"id":"4"}`).Want(t, "status", "succeeded")
	finish(http.StatusOK).Want(t, "status", "succeeded")
	other.Call(t.Context(), "office_locked_many", `{"ids":[4,5.0]}`).Want(t, "status", "succeeded")
	d.wantRequests(t, "", 1)

	for tool, arguments := range map[string]string{"office_locked": `{"id":""}`, "office_locked_briefly": `{}`, "office_locked_many": `{"ids":[]}`} {
		other.Call(t.Context(), tool, arguments).Want(t, "error.code", "invalid_arguments")
	}
	d.wantRequests(t, "", 1)
}

func TestAfter(t *testing.T) {
	d := newOffice(t, "wait: 1m")
	dependent := func(id, after string) <-chan rig.Answer {
		answer := make(chan rig.Answer, 1)
		go func() {
			answer <- d.agent.Call(t.Context(), "office_plain", fmt.Sprintf(`{"id":%q,"after":%q}`, id, after))
		}()
		return answer
	}
	for status, want := range map[int]string{http.StatusOK: "", http.StatusConflict: "dependency_failed", http.StatusBadGateway: "dependency_failed"} {
		first, second := fmt.Sprint("first-", status), fmt.Sprint("second-", status)
		early := dependent(second, first)
		finish := d.hold(t, d.agent, "office_plain", first, fmt.Sprintf(`,"idempotency_key":%q`, first))
		d.wantRequests(t, second, 0)
		finish(status)
		(<-early).Want(t, "error.code", want)
		d.wantRequests(t, second, map[string]int{"": 1}[want])
	}
}

func TestAfterACallThatDidNotRun(t *testing.T) {
	d := newOffice(t, "wait: 100ms")
	call := func(c *rig.Client, arguments string) rig.Answer {
		return c.Call(t.Context(), "office_plain", arguments)
	}
	call(d.agent, `{"id":7,"idempotency_key":"invalid","ids":"x"}`).Want(t, "error.code", "invalid_arguments")
	call(d.agent, `{"id":"a","idempotency_key":"reused"}`).Want(t, "status", "succeeded")
	call(d.agent, `{"id":"b","idempotency_key":"reused"}`).Want(t, "error.code", "key_conflict")
	call(d.client(t, d.server, login.Grant{Subject: "agent-2"}), `{"id":"c","idempotency_key":"theirs"}`).Want(t, "status", "succeeded")
	for _, after := range []string{"never-sent", "invalid", "reused", "theirs"} {
		call(d.agent, fmt.Sprintf(`{"id":"next","after":%q}`, after)).Want(t, "error.code", "dependency_failed")
	}
	call(d.agent, `{"id":"next","after":"me","idempotency_key":"me"}`).Want(t, "error.code", "invalid_arguments")
	finish := d.hold(t, d.agent, "office_plain", "slow", `,"idempotency_key":"slow"`)
	call(d.agent, `{"id":"next","after":"slow"}`).Want(t, "error.code", "in_progress")
	finish(http.StatusOK)
	d.wantRequests(t, "next", 0)
}

func TestDuplicates(t *testing.T) {
	d := newOffice(t, "wait: 50ms")
	colleague := d.client(t, d.server, login.Grant{Subject: "agent-2"})
	const ran, suspected = "false", "duplicate_suspected"

	first := d.agent.Call(t.Context(), "office_by_id", `{"id":"a","ids":[1],"idempotency_key":"k"}`).Get("operation_id")
	d.agent.Call(t.Context(), "office_by_id", `{"id":"a","ids":[1],"idempotency_key":"k"}`).Want(t, "deduplicated", "true")
	d.agent.Call(t.Context(), "office_by_id", `{"id":"a","ids":[2],"idempotency_key":"k"}`).Want(t, "error.code", suspected)
	d.agent.Call(t.Context(), "office_by_id", `{"id":"a","ids":[2]}`).Want(t, "error.code", suspected, "error.details.result.id", "a")
	d.agent.Call(t.Context(), "office_by_id", fmt.Sprintf(`{"id":"a","ids":[2],"repeat_of":%q}`, first)).Want(t, "deduplicated", ran)
	colleague.Call(t.Context(), "office_by_id", `{"id":"a"}`).Want(t, "deduplicated", ran)
	d.wantRequests(t, "a", 3)

	finish := d.hold(t, d.agent, "office_by_anyone", "b", "")
	colleague.Call(t.Context(), "office_by_anyone", `{"id":"b"}`).Want(t, "error.code", "in_progress")
	first = finish(http.StatusOK).Get("operation_id")
	colleague.Call(t.Context(), "office_by_anyone", `{"id":"b"}`).Want(t, "error.code", suspected, "error.operation_id", first, "error.details.result", "")
	colleague.Call(t.Context(), "office_by_anyone", fmt.Sprintf(`{"id":"b","repeat_of":%q}`, first)).Want(t, "deduplicated", ran)
	d.wantRequests(t, "b", 2)

	d.agent.Call(t.Context(), "office_brief", `{"id":"c"}`).Want(t, "deduplicated", ran)
	testbed.Eventually(t, "the window to pass", func() bool { return d.agent.Call(t.Context(), "office_brief", `{"id":"c"}`).Get("deduplicated") == ran })
	d.wantRequests(t, "c", 2)

	// `duplicates: false` lifts the suspicion, and nothing else.
	for _, key := range []string{"", "", "k2", "k2"} {
		d.agent.Call(t.Context(), "office_unsuspecting", fmt.Sprintf(`{"id":"d","idempotency_key":%q}`, key)).Want(t, "status", "succeeded")
	}
	d.unknown(t, "office_unsuspecting", "d", "")
	d.agent.Call(t.Context(), "office_unsuspecting", `{"id":"d"}`).Want(t, "error.code", "outcome_unknown")
	d.wantRequests(t, "d", 4)
}

func TestAnEffectThatIsSkippedIsNoSuccess(t *testing.T) {
	d := newOffice(t, "wait: 100ms")
	for range 2 {
		d.agent.Call(t.Context(), "office_only_if", `{"id":"other","idempotency_key":"k"}`).Want(t, "error.code", "rejected")
	}
	d.agent.Call(t.Context(), "office_plain", `{"id":"other","after":"k"}`).Want(t, "error.code", "dependency_failed")
	d.agent.Call(t.Context(), "office_only_if", `{"id":"wanted","idempotency_key":"k"}`).Want(t, "status", "succeeded")
	d.wantRequests(t, "other", 0)
	d.wantRequests(t, "wanted", 1)
}
