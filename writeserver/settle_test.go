package writeserver_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestAnUnknownKeepsItsLocksUntilAnOperatorSettlesIt(t *testing.T) {
	d := newOffice(t, "wait: 20ms")
	failed, succeeded := d.unknown(t, "office_locked_briefly", "a", ""), d.unknown(t, "office_locked_briefly", "b", `,"idempotency_key":"k"`)
	d.redis.FlushAll()
	d.restart(t)
	d.agent.Call(t.Context(), "office_locked", `{"id":"a"}`).Want(t, "error.code", "busy")

	testbed.Eventually(t, "the deadline to pass", func() bool { return d.resolve(t, succeeded, "succeeded") == nil })
	if d.resolve(t, failed, "") == nil {
		t.Error("a decision that names no status was taken")
	}
	must(t, d.resolve(t, failed, "failed"))
	d.agent.Call(t.Context(), "office_locked_briefly", `{"id":"a"}`).Want(t, "deduplicated", "false")
	d.agent.Call(t.Context(), "office_locked_briefly", `{"id":"b","idempotency_key":"k"}`).Want(t, "deduplicated", "true", "operation_id", succeeded)
	d.wantRequests(t, "a", 2)
	d.wantRequests(t, "b", 1)

	finish := d.hold(t, d.agent, "office_plain", "c", `,"idempotency_key":"running"`)
	running := d.agent.Call(t.Context(), "postern_get_operation", `{"idempotency_key":"running"}`).Get("operation_id")
	for id, want := range map[string]string{
		running: "still running", d.unknown(t, "office_plain", "d", ""): "may still be sent", failed: "already settled as failed", "op_none": "no operation",
	} {
		if err := d.resolve(t, id, "succeeded"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	finish(http.StatusOK)
}

func TestALookUpSettlesOnlyAsSucceeded(t *testing.T) {
	d := newOffice(t, "lease: 100ms")
	id := d.unknown(t, "office_looked_up", "a", `,"note":"hush"`)
	testbed.Eventually(t, "two look-ups", func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.lookUps >= 2
	})
	d.operation(t, id).Want(t, "status", "unknown")

	d.mu.Lock()
	d.visible = true
	d.mu.Unlock()
	d.restart(t) // All that the look-up needs is in the chain, the sensitive argument too.
	d.awaitStatus(t, id, "succeeded")
	d.wantRequests(t, "a", 1)
	if _, export := d.chain(t); strings.Contains(export, "hush") {
		t.Error("the chain shows a sensitive argument")
	}
}

func TestAResendHasTheSameKeyAndBytes(t *testing.T) {
	d := newOffice(t, "lease: 100ms")
	never := []string{d.unknown(t, "keyed_from_steps", "steps", ""), d.unknown(t, "forgetful_change", "late", ""), d.unknown(t, "office_locked_briefly", "keyless", "")}

	// A resend that is refused says nothing of the first request.
	close(d.script("a", http.StatusBadGateway, http.StatusConflict))
	id := d.agent.Call(t.Context(), "keyed_change", `{"id":"a","note":"hush"}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	d.awaitStatus(t, id, "succeeded")
	d.operation(t, id).Want(t, "result.id", "a")
	if got := d.received("a"); len(got) != 3 || got[1] != got[0] || got[2] != got[0] || !strings.HasPrefix(got[0], id+" ") {
		t.Errorf("the API got %q, want one request three times", got)
	}
	for i, name := range []string{"steps", "late", "keyless"} {
		d.operation(t, never[i]).Want(t, "status", "unknown")
		d.wantRequests(t, name, 1)
	}
}

func TestAChangedToolIsNotSentAgain(t *testing.T) {
	d := newOffice(t, "lease: 1h") // Recovery does not come round.
	changed := d.unknown(t, "keyed_change", "changed", "")
	catalog, err := os.ReadFile(d.Catalog)
	must(t, err)
	d.WriteFile(t, "postern.yaml", strings.NewReplacer("lease: 1h", "lease: 100ms", "path: /changes, json: {id", "path: /v2, json: {id").Replace(string(catalog)))
	d.restart(t)
	d.awaitStatus(t, d.unknown(t, "keyed_change", "control", ""), "succeeded")
	d.operation(t, changed).Want(t, "status", "unknown")
	d.wantRequests(t, "changed", 1)
}

func TestRotatingTheSecret(t *testing.T) {
	d := newOffice(t, "wait: 20ms, previous_secrets: [{file: previous}]", "previous", strings.Repeat("p", 32))
	first := d.agent.Call(t.Context(), "office_plain", `{"id":"a","idempotency_key":"k"}`).Get("operation_id")
	d.unknown(t, "office_locked", "b", "")

	d.WriteFile(t, "secret", strings.Repeat("n", 32))
	d.restart(t)
	d.agent.Call(t.Context(), "office_plain", `{"id":"a","idempotency_key":"k"}`).Want(t, "error.code", "unavailable")
	if !strings.Contains(d.Logs(), "write.previous_secrets") {
		t.Error("the log does not say how to mend it")
	}

	d.WriteFile(t, "previous", strings.Repeat("s", 32))
	d.restart(t)
	d.agent.Call(t.Context(), "office_plain", `{"id":"a","idempotency_key":"k"}`).Want(t, "operation_id", first, "deduplicated", "true")
	d.agent.Call(t.Context(), "office_plain", `{"id":"a"}`).Want(t, "error.code", "duplicate_suspected")
	d.agent.Call(t.Context(), "office_locked_briefly", `{"id":"b"}`).Want(t, "error.code", "busy")
	d.agent.Call(t.Context(), "office_plain", `{"id":"c"}`).Want(t, "deduplicated", "false")
	d.wantRequests(t, "a", 1)
	d.wantRequests(t, "b", 1)
}
