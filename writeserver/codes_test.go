package writeserver_test

import "testing"

func TestARuleAndACheckRefuseWithTheirCode(t *testing.T) {
	d := newVault(t)
	d.setStock(`{"left":0,"packing":false}`)
	d.agent.Call(t.Context(), "vault_order", `{}`).Want(t, "error.code", "not_found", "error.retry", "fix_call", "error.message", "Out of stock. Pick another.")
	d.agent.Call(t.Context(), "vault_reserve", `{}`).Want(t, "error.code", "invalid_arguments", "error.retry", "fix_call")
	d.setStock(`{"left":"some","packing":false}`)
	d.agent.Call(t.Context(), "vault_order", `{}`).Want(t, "error.code", "forbidden", "error.message", "A rule of this tool does not allow the call. Tell the user.")
	d.agent.Call(t.Context(), "vault_reserve", `{}`).Want(t, "error.code", "internal")
	d.setStock(`{"left":1,"packing":true}`)
	d.agent.Call(t.Context(), "vault_order", `{}`).Want(t, "error.code", "busy", "error.retry", "same_call")
	d.wantChanges(t, 0)
	d.setStock(`{"left":1,"packing":false}`)
	d.agent.Call(t.Context(), "vault_order", `{}`).Want(t, "status", "succeeded")
	d.wantChanges(t, 1)
}

func TestARulesCodeDoesNotKeepAnApprovedWriteTrying(t *testing.T) {
	d := newVault(t)
	d.setStock(`{"left":5,"packing":false}`)
	id := d.ask(t, "vault_order", `{"n":2}`)
	d.setStock(`{"left":5,"packing":true}`)
	d.approve(t, id)
	outcome(t, d.agent, id, "").Want(t, "status", "not_run", "code", "busy")
	d.wantChanges(t, 0)
}

func TestTheSameCallGoesOnPastACheckThatSaidSo(t *testing.T) {
	d := newVault(t)
	d.setStock(`{"packing":true}`)
	d.agent.Call(t.Context(), "vault_ship", `{}`).Want(t, "error.code", "partly_done", "error.retry", "same_call", "error.details.cause.code", "busy")
	d.setStock(`{"packing":false}`)
	d.agent.Call(t.Context(), "vault_ship", `{}`).Want(t, "status", "succeeded")
	d.wantChanges(t, 2)
}
