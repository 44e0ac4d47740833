package writeserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

func TestAnUnknownKeepsItsBudgetUntilItIsSettledAsFailed(t *testing.T) {
	d := newDepot(t)
	spend := func(n int) rig.Answer { return d.agent.Call(t.Context(), "depot_spend", fmt.Sprintf(`{"n":%d}`, n)) }
	settle := func(id, status string) {
		testbed.Eventually(t, "the deadline to pass", func() bool {
			return writeserver.Resolve(t.Context(), d.options(), writeserver.Decision{OperationID: id, Status: status, Reason: "I looked."}) == nil
		})
	}
	d.status.Store(http.StatusBadGateway)
	first := spend(1).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	second := spend(2).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	d.status.Store(0)
	spend(3).Want(t, "error.code", "over_budget")
	spend(1).Want(t, "error.code", "outcome_unknown")

	settle(first, "succeeded")
	spend(3).Want(t, "error.code", "over_budget")
	settle(second, "failed")
	spend(3).Want(t, "status", "succeeded")
	d.restart(t, "n", "s")
	spend(4).Want(t, "error.code", "over_budget")
	d.wantChanges(t, 3)
}

// A call starts again if a twin comes by while it is being refused.
func TestAThrottledCallThatStartsAgainIsStillThrottled(t *testing.T) {
	d := newDepot(t)
	for _, want := range []tool.Code{"", tool.RateLimited} {
		throttle := d.server.Throttle("depot_guess")
		for range 2 {
			var got tool.Code
			if err := throttle(t.Context()); err != nil {
				got = tool.AsError(err).Code
			}
			if got != want {
				t.Fatalf("got the code %q, want %q", got, want)
			}
		}
	}
}

func TestAResourceHasItsToolsGates(t *testing.T) {
	d := newDepot(t)
	want := func(c *rig.Client, method, text string, shown bool) {
		t.Helper()
		if got := c.Request(t.Context(), method, `{"uri":"depot://stock"}`).Body.String(); strings.Contains(got, text) != shown {
			t.Errorf("%s gave %s; want %q shown: %t", method, got, text, shown)
		}
	}
	outsider, staff := d.reader(t), d.reader(t, "staff")
	want(outsider, "resources/list", "depot://stock", false)
	want(outsider, "resources/read", "Staff only.", true)
	want(staff, "resources/list", "depot://stock", true)
	want(staff, "resources/read", `\"left\":1`, true)
	staff.Call(t.Context(), "depot_stock", `{}`).Want(t, "left", "1")
	want(staff, "resources/read", "tried too often", true)
}

func TestARefusalRecordsNoPartOfASensitiveArgument(t *testing.T) {
	d := newDepot(t)
	long := strings.Repeat("hush", 200)
	for _, arguments := range []string{`{"note":"` + long + `"}`, `{"card":{"holder":"` + long + `"}}`, `{"card":{"holder":"\"hush\""}}`} {
		if got := d.agent.Call(t.Context(), "depot_refuse", arguments).Want(t, "error.code", "forbidden"); !strings.Contains(got.Text, "hush") {
			t.Errorf("got %s, want the caller's own value", got.Text)
		}
	}
	d.wantUnrecorded(t, "hush")
}

func TestAProofIsNeverRecorded(t *testing.T) {
	d := newDepot(t)
	proof := d.reader(t).Call(t.Context(), "depot_knock", `{}`).Get("proof")
	d.agent.Call(t.Context(), "depot_enter", fmt.Sprintf(`{"proof":%q}`, proof)).Want(t, "status", "succeeded")
	for _, misplaced := range []string{`{"proof":[%q]}`, `{"proof":{"proof":%q}}`, `{"Proof":%q,"n":"x"}`, `{"proof":%q,"n":"x"}`, `{"proof":"%s` + strings.Repeat(" ", 5000) + `"}`} {
		d.agent.Call(t.Context(), "depot_enter", fmt.Sprintf(misplaced, proof)).Want(t, "error.code", "invalid_arguments")
	}
	d.agent.Call(t.Context(), "depot_guess", fmt.Sprintf(`{"proof":%q}`, proof)).Want(t, "error.code", "invalid_arguments")
	d.wantChanges(t, 1)
	d.wantUnrecorded(t, proof[:16])
}
