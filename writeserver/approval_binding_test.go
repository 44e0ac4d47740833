package writeserver_test

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
)

// recordOf finds a request's record, or its decision's.
func (d *depot) recordOf(t *testing.T, id string, status approval.Status) chain.Record {
	t.Helper()
	records, _ := d.chain(t)
	at := slices.IndexFunc(records, func(r chain.Record) bool {
		return r.Status == string(status) && slices.Contains(r.Marks, "approval:"+id)
	})
	if at < 0 {
		t.Fatalf("the chain has no record that %s is %s", id, status)
	}
	return records[at]
}

// insert appends a record as someone could who lacks only write.secret.
func (d *depot) insert(t *testing.T, record chain.Record) {
	t.Helper()
	pem, err := os.ReadFile(filepath.Join(d.Dir, "audit.pem"))
	must(t, err)
	key, err := chain.ParsePrivateKey(pem)
	must(t, err)
	store, err := chain.Open(t.Context(), chain.Options{Store: "sqlite:" + filepath.Join(d.Dir, "audit.db"), SigningKey: key, Logger: d.Logger})
	must(t, err)
	defer store.Close()
	_, err = store.Append(t.Context(), chain.Entry{Record: record})
	must(t, err)
}

func TestAForgedApprovalLetsNothingThrough(t *testing.T) {
	wantInvalid := func(t *testing.T, d *depot, arguments string, changes int32) {
		t.Helper()
		got := d.agent.Call(t.Context(), "depot_ask", arguments).Want(t, "error.code", "approval_required")
		if !strings.Contains(got.Text, "not valid") {
			t.Errorf("got %s, want the forgery found", got.Text)
		}
		d.wantChanges(t, changes)
	}
	t.Run("a request or a denial relabelled", func(t *testing.T) {
		d := newDepot(t)
		d.edit(t, "duplicates: false", "duplicates: true") // Otherwise the denial would also be found by its own mark.
		d.restart(t, "s", "p")
		for _, status := range []approval.Status{approval.Pending, approval.Denied} {
			id := d.ask(t, "depot_ask", `{}`)
			must(t, d.server.Queue().Decide(t.Context(), id, d.boss, false, "No."))
			forged := d.recordOf(t, id, status)
			forged.Status = string(approval.Approved)
			d.insert(t, forged)
			wantInvalid(t, d, `{}`, 0)
		}
	})
	t.Run("another call's approval", func(t *testing.T) {
		d := newDepot(t)
		small, large := d.ask(t, "depot_ask", `{"n":1}`), d.ask(t, "depot_ask", `{"n":1000}`)
		d.server.StopRunning()
		d.approve(t, small)
		forged := d.recordOf(t, small, approval.Approved)
		forged.Marks = d.recordOf(t, large, approval.Pending).Marks
		d.insert(t, forged)
		wantInvalid(t, d, `{"n":1000}`, 0)
	})
	t.Run("a spent approval copied", func(t *testing.T) {
		d := newDepot(t)
		id := d.ask(t, "depot_ask", `{}`)
		d.approve(t, id)
		outcome(t, d.agent, id, "").Want(t, "status", "succeeded")
		d.insert(t, d.recordOf(t, id, approval.Approved))
		d.agent.Call(t.Context(), "depot_ask", `{}`).Want(t, "deduplicated", "true")
		d.wantChanges(t, 1)
	})
	t.Run("an approval copied after its write failed, or after it was withdrawn", func(t *testing.T) {
		d := newDepot(t)
		d.status.Store(http.StatusBadRequest)
		failed, withdrawn := d.ask(t, "depot_ask", `{"n":1}`), d.ask(t, "depot_ask", `{"n":2}`)
		d.approve(t, failed)
		outcome(t, d.agent, failed, "").Want(t, "status", "failed")
		d.server.StopRunning()
		d.approve(t, withdrawn)
		must(t, d.server.Queue().Withdraw(t.Context(), withdrawn, tool.Caller{Issuer: d.IssuerURL, Subject: "agent"}))
		d.insert(t, d.recordOf(t, failed, approval.Approved))
		d.insert(t, d.recordOf(t, withdrawn, approval.Approved))
		d.restart(t, "s", "p")
		wantInvalid(t, d, `{"n":1}`, 1)
		wantInvalid(t, d, `{"n":2}`, 1)
	})
	t.Run("a request relabelled, and left for the server to run", func(t *testing.T) {
		d := newDepot(t)
		id := d.ask(t, "depot_ask", `{}`)
		forged := d.recordOf(t, id, approval.Pending)
		forged.Status = string(approval.Approved)
		d.insert(t, forged)
		outcome(t, d.agent, id, "").Want(t, "status", "not_run", "code", "forbidden")
		d.wantChanges(t, 0)
	})
	t.Run("the first of two approvals made up, or copied", func(t *testing.T) {
		d := newDepot(t)
		id := d.ask(t, "depot_ask_three", `{}`)
		d.approve(t, id)
		copied := d.recordOf(t, id, approval.PartlyApproved)
		d.insert(t, copied)
		copied.State = bytes.ReplaceAll(copied.State, []byte(`"boss"`), []byte(`"ghost"`))
		d.insert(t, copied)
		must(t, d.server.Queue().Decide(t.Context(), id, d.inFinance("second"), true, ""))
		d.get(t, `"approval_id":%q`, id).Want(t, "status", "waiting_for_approval", "approvals_needed", "1")
	})
	t.Run("a request made up", func(t *testing.T) {
		d := newDepot(t)
		id := d.ask(t, "depot_ask", `{}`)
		forged := d.recordOf(t, id, approval.Pending)
		forged.State, forged.Marks = bytes.ReplaceAll(forged.State, []byte(id), []byte("ap_forged")), append(forged.Marks[1:], "approval:ap_forged")
		d.insert(t, forged)
		if err := d.server.Queue().Decide(t.Context(), "ap_forged", d.boss, true, ""); !errors.Is(err, approval.ErrNotFound) {
			t.Errorf("approving it gave %v", err)
		}
	})
}

func TestAnApprovalIsForTheClaimsThatChoseItsApprover(t *testing.T) {
	d := newDepot(t)
	as := func(team string) rig.Answer {
		return d.client(t, d.server, login.Grant{Subject: "agent", Groups: []string{team}}).Call(t.Context(), "depot_ask_own_team", `{}`)
	}
	finance := as("finance").Get("error.details.approval_id")
	if sales := as("sales").Want(t, "error.code", "approval_required").Get("error.details.approval_id"); sales == finance {
		t.Error("two teams share a request")
	}
	d.approve(t, finance)
	as("finance").Want(t, "status", "succeeded")
	d.wantChanges(t, 1)
}

func TestRotatingTheSecretWithRequestsWaiting(t *testing.T) {
	d := newDepot(t)
	pending, approved, replaced := d.ask(t, "depot_ask", `{"n":1}`), d.ask(t, "depot_ask", `{"n":2}`), d.ask(t, "depot_ask_for_stock", `{}`)
	d.server.StopRunning()
	d.approve(t, approved)
	d.restart(t, "n", "s")

	if again := d.ask(t, "depot_ask", `{"n":1}`); again != pending {
		t.Errorf("a retry made the second request %s", again)
	}
	d.approve(t, pending)
	for _, arguments := range []string{`{"n":1}`, `{"n":2}`} {
		d.agent.Call(t.Context(), "depot_ask", arguments).Want(t, "status", "succeeded")
	}
	d.setStock(`{"left":2}`)
	must(t, d.server.Queue().Decide(t.Context(), d.ask(t, "depot_ask_for_stock", `{}`), d.boss, false, "No."))
	wantRefusal(t, d.server.Queue().Decide(t.Context(), replaced, d.boss, true, ""), "already outdated")
	d.wantChanges(t, 2)
}

func TestARequestUnderADroppedSecretLeavesTheQueueWorking(t *testing.T) {
	d := newDepot(t)
	d.ask(t, "depot_ask", `{}`)
	d.restart(t, "n", "p")
	id := d.ask(t, "depot_ask", `{}`)
	if waiting, err := d.server.Queue().Waiting(t.Context(), d.boss); err != nil || len(waiting) != 1 || waiting[0].ID != id {
		t.Errorf("the queue is %+v, %v; want only %s", waiting, err, id)
	}
}
