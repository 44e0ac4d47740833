package writeserver_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

// wantHushed stops the server, so that every notice is out, and looks everywhere that a secret must not be.
func (d *depot) wantHushed(t *testing.T) {
	t.Helper()
	must(t, d.server.Close())
	d.wantUnrecorded(t, "hush")
	elsewhere := d.redis.Dump()
	for len(d.notices) > 0 {
		elsewhere += <-d.notices
	}
	if strings.Contains(elsewhere, "hush") {
		t.Errorf("Redis or a notice shows a secret: %s", elsewhere)
	}
}

func TestASensitiveFieldReachesOnlyTheModel(t *testing.T) {
	d := newVault(t)
	cases := []struct{ tool, path, recorded string }{
		{"vault_bare", "result.login.password", `{"id":"user-9","login":{"password":"*","admin":"*"},"link":"https://example.com/?p=*"}`},
		{"vault_listed", "result.login.password", `{"id":"user-9","login":"*","link":"https://example.com/?p=*"}`},
		{"vault_mapped", "result.word", `{"id":"user-9","word":"*"}`},
		{"vault_misspelled", "result.login.password", `{"id":"*","login":"*","link":"*"}`},
	}
	for _, c := range cases {
		call := fmt.Sprintf(`{"idempotency_key":%q}`, c.tool)
		d.agent.Call(t.Context(), c.tool, call).Want(t, c.path, "hush-password")
		d.agent.Call(t.Context(), c.tool, call).Want(t, c.path, "hush-password", "deduplicated", "true")
		d.agent.Call(t.Context(), "postern_get_operation", call).Want(t, c.path, "hush-password")
		_, export := d.chain(t)
		if !strings.Contains(regexp.MustCompile(`masked:\w+`).ReplaceAllString(export, "*"), `"result":`+c.recorded) {
			t.Errorf("%s did not record %s in %s", c.tool, c.recorded, export)
		}
	}
	d.wantChanges(t, int32(len(cases)))
	d.wantHushed(t)
}

func TestASensitiveFieldIsMaskedInAFailureATaskAndAResend(t *testing.T) {
	d := newVault(t)
	d.status.Store(409)
	d.agent.Call(t.Context(), "vault_refused", `{}`).Want(t, "error.message", "It is hush-password already.")

	d.setStock(`{"packing":true}`)
	d.agent.Call(t.Context(), "vault_task", `{}`).Want(t, "error.details.cause.message", "hush-password is not ready.")
	d.setStock(`{"packing":false}`)
	d.agent.Call(t.Context(), "vault_task", `{}`).Want(t, "result.word", "hush-password")

	d.edit(t, "timeout: 1m", "timeout: 2s") // A resend waits for the first request's deadline.
	must(t, d.server.Reload(t.Context()))
	d.status.Store(502)
	const call = `{"idempotency_key":"k"}`
	d.agent.Call(t.Context(), "vault_mapped", call).Want(t, "error.code", "outcome_unknown")
	var resent rig.Answer
	testbed.Eventually(t, "the resend", func() bool {
		resent = d.agent.Call(t.Context(), "postern_get_operation", call)
		return resent.Get("status") == "succeeded"
	})
	resent.Want(t, "result.word", "hush-password")
	d.wantChanges(t, 5)
	d.wantHushed(t)
}

func TestASensitivePreviewReachesOnlyTheModelAndTheApprover(t *testing.T) {
	d := newVault(t)
	d.setStock(`{"left":-1,"account":"hush-closed"}`)
	d.agent.Call(t.Context(), "vault_pay", `{}`).Want(t, "error.code", "internal")
	if !strings.Contains(d.Logs(), "[masked]") {
		t.Errorf("the preview's error quotes nothing: %s", d.Logs())
	}
	d.setStock(`{"left":0,"account":"hush-empty"}`)
	d.agent.Call(t.Context(), "vault_pay", `{}`).Want(t, "error.message", "hush-empty is empty.")

	d.setStock(`{"left":1,"account":"hush-iban"}`)
	id := d.ask(t, "vault_pay", `{}`)
	d.wantNotice(t, "approval.requested", id, "summary", "Pay [masked], or [maske.")
	must(t, d.server.Queue().Decide(t.Context(), id, d.boss, true, "hush-iban is right"))
	outcome(t, d.agent, id, "").Want(t, "result.to", "hush-iban", "result.word", "hush-password")

	// The approved write meets a preview that the request never saw.
	id = d.ask(t, "vault_pay", `{"n":2}`)
	d.setStock(`{"left":0,"account":"hush-other"}`)
	d.approve(t, id)
	outcome(t, d.agent, id, "").Want(t, "status", "not_run", "reason", "[masked] is empty.")
	d.wantChanges(t, 1)
	d.wantHushed(t)
}
