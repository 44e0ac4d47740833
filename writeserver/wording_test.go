package writeserver_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
)

var rewording = []string{
	"Asked.", "The user asks.", "does: Test.", "does: Pay.", "A thing.", "What to pay for.",
	"Too dear.", `"Too dear for ${caller.email}."`, "summary: Pay.", `summary: "Pay for ${caller.email}."`,
}

func TestRewordingVoidsNoApprovalOrConfirmation(t *testing.T) {
	s, boss := newTill(t), tool.Caller{Issuer: bot("").Issuer, Subject: "boss", Groups: []string{"finance"}}
	ask := func(thing string, groups ...string) rig.Answer {
		return s.call(bot("", groups...), "till_ask", `"thing":%q`, thing)
	}
	approved, waiting, voided := ask("a", "x", "y"), ask("b", "x", "y"), ask("c", "x", "y")
	s.server.StopRunning()
	must(t, s.server.Queue().Decide(t.Context(), approved.Get("error.details.approval_id"), boss, true, ""))
	confirmation := s.call(bot(""), "till_confirm", "").Get("error.details.confirmation")

	s.edit(rewording...)
	s.server = s.start(t)
	ask("b", "y", "x").Want(t, "error.details.approval_id", waiting.Get("error.details.approval_id"))
	must(t, s.server.Queue().Decide(t.Context(), waiting.Get("error.details.approval_id"), boss, true, ""))
	for _, asked := range []rig.Answer{approved, waiting} {
		s.call(bot(""), "postern_get_operation", `"approval_id":%q,"wait":25`, asked.Get("error.details.approval_id")).Want(t, "status", "succeeded")
	}
	s.call(bot(""), "till_confirm", `"confirmation":%q`, confirmation).Want(t, "status", "succeeded")

	s.edit("/changes", "/v2/changes")
	wantRefusal(t, s.server.Queue().Decide(t.Context(), voided.Get("error.details.approval_id"), boss, true, ""), "already outdated")
	s.wantChanges(3)
}

func TestRewordingStopsNoResend(t *testing.T) {
	s := newTill(t)
	s.loseReplies()
	s.call(bot(""), "keyed_pay", "%s", retries[0]).Want(t, "error.code", "outcome_unknown")
	s.edit(rewording...)
	s.mend()
	testbed.Eventually(t, "the resend", func() bool { return s.call(bot(""), "keyed_pay", "%s", retries[0]).Get("deduplicated") == "true" })
}

func TestABudgetStaysSpentWhenItsSumIsRespaced(t *testing.T) {
	s := newTill(t)
	s.call(bot(""), "till_spend", `"cents":150`).Want(t, "status", "succeeded")
	s.edit("args.cents*2", "' (args.cents) * 2 '")
	s.call(bot(""), "till_spend", `"cents":51`).Want(t, "error.code", "over_budget")
	s.call(bot(""), "till_spend", `"cents":50`).Want(t, "status", "succeeded")
	s.wantChanges(2)
}

func TestAnApprovalIsForWhatTheStepsRead(t *testing.T) {
	for name, c := range map[string]struct {
		read          string
		before, after tool.Caller
	}{
		"acr":         {"${caller.claims.acr}", bot(`"acr":"password"`), bot(`"acr":"mfa"`)},
		"scopes":      {"${'admin' in caller.scopes}", bot(""), func() tool.Caller { c := bot(""); c.Scopes = append(c.Scopes, "admin"); return c }()},
		"first group": {"${caller.groups[0]}", bot("", "a", "b"), bot("", "b", "a")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTill(t)
			s.edit(`summary: Pay.}, http: {method: POST, path: /changes, json: {groups: "${caller.groups}"}}`,
				`summary: "Pay as `+c.read+`."}, http: {method: POST, path: /changes, json: {as: "`+c.read+`"}}`)
			id := s.call(c.before, "till_ask", "").Get("error.details.approval_id")
			s.server.StopRunning()
			must(t, s.server.Queue().Decide(t.Context(), id, tool.Caller{Issuer: c.before.Issuer, Subject: "boss", Groups: []string{"finance"}}, true, ""))
			s.call(c.after, "till_ask", "").Want(t, "error.code", "approval_required")
		})
	}
}
