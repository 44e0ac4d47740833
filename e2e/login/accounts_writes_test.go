package login

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestWritesRunAsWhoeverAskedOrStop(t *testing.T) {
	t.Parallel()
	front := newFront(t)
	// The servers know people by their email, and the login by sub.
	tr := newTracker(t, front, settings{"auth.issuers": []settings{{"url": front.url + "/login", "claims": settings{"subject": "email"}}}})
	faults := t.TempDir()
	role := tr.Faulty(t, "POSTERN_FAULT_DIR="+faults)
	server := tr.serve(t, "write", role)
	ana, ben := tr.writer(t, "ana"), tr.writer(t, "ben")

	t.Run("an approved write", func(t *testing.T) {
		ana, ben := ana.in(t), ben.in(t)
		request := linkIn(t, ben.write("tracker_approved", "held"), "approval_required")
		ben.disconnect(tr.accountSite, "write.tracker")
		ana.approve(request, "did not run")
		ana.WantText("is not connected")
		ben.operation(t, "held").Want(t, "status", `"not_run"`)
		ben.connect(ben.write("tracker_approved", "held"), atProvider)
		tr.wantChanges(t)
		ana.approve(linkIn(t, ben.write("tracker_approved", "held"), "approval_required"), "The write succeeded")
		tr.wantChanges(t, "ben@there POST /notes/held")
	})

	t.Run("a write that finds its account revoked", func(t *testing.T) {
		ben := ben.in(t)
		tr.provider.Revoke(t, newestGrant(t, tr.provider, ben.person))
		refused := ben.write("tracker_note", "revoked")
		ben.operation(t, "revoked").Want(t, "status", `"failed"`)
		ben.connect(refused, atProvider)
		ben.write("tracker_note", "revoked").Result(t)
		tr.wantChanges(t, "ben@there POST /notes/revoked")
	})

	// disconnectMidway has Ben disconnect while the API works on a task's first effect.
	disconnectMidway := func(t *testing.T, tool, text string) harness.JSON {
		arrived, gone, reply := make(chan struct{}), make(chan struct{}), make(chan harness.Reply, 1)
		tr.setFault(func(_ *http.Request, serve func()) {
			tr.setFault(nil)
			serve()
			close(arrived)
			<-gone
		})
		go func() { reply <- ben.write(tool, text) }()
		func() {
			defer close(gone)
			select {
			case <-arrived:
			case early := <-reply:
				t.Fatalf("the API was not asked: %s", early.Body)
			}
			ben.in(t).disconnect(tr.accountSite, "write.tracker")
		}()
		return (<-reply).Error(t, "partly_done")
	}

	t.Run("a later effect", func(t *testing.T) {
		ben := ben.in(t)
		stopped := disconnectMidway(t, "tracker_pair", "a")
		stopped.Want(t, "details.done", `["first"]`)
		stopped.Want(t, "details.cause.code", `"connection_required"`)
		tr.wantChanges(t, "ben@there POST /notes/a-1")
		ben.connectAt(stopped.Get("details.cause.url").Text(), atProvider)
		ben.write("tracker_pair", "a").Result(t)
		tr.wantChanges(t, "ben@there POST /notes/a-2")
	})

	t.Run("an undo", func(t *testing.T) {
		ben := ben.in(t)
		stopped := disconnectMidway(t, "tracker_tidy_pair", "b")
		stopped.Want(t, "details.undo_failed", `"first"`)
		tr.wantChanges(t, "ben@there POST /notes/b-1")
		ben.reconnect()
		tr.Postern(t, "ops", "undo", stopped.Get("operation_id").Text(), "--reason", "Ben is back").Succeeded(t)
		ben.await(t, "b", "undone")
		tr.wantChanges(t, "ben@there DELETE /notes/b-1")
	})

	// dieMidway ends the server between the two effects of Ben's task.
	dieMidway := func(text string) {
		harness.Must(t, os.WriteFile(filepath.Join(faults, "kill-outcome-recorded"), nil, 0o600))
		ben.write("tracker_pair", text)
		server.Wait(t)
		server.AwaitOutput(t, "a fault fired")
		tr.wantChanges(t, "ben@there POST /notes/"+text+"-1")
	}
	// Another replica takes the task over, and stops if Ben has disconnected by then.
	dieMidway("c")
	server = tr.serve(t, "write", role)
	ben.await(t, "c", "succeeded")
	tr.wantChanges(t, "ben@there POST /notes/c-2")

	dieMidway("d")
	ben.disconnect(tr.accountSite, "write.tracker")
	server = tr.serve(t, "write", role)
	ben.await(t, "d", "partly_done")
	tr.wantChanges(t)
	ben.connectAt(ben.write("tracker_pair", "d").Error(t, "partly_done").Get("details.cause.url").Text(), atProvider)
	ben.write("tracker_pair", "d").Result(t)
	tr.wantChanges(t, "ben@there POST /notes/d-2")

	t.Run("a look-up and a resend", func(t *testing.T) {
		ana, ben := ana.in(t), ben.in(t)
		// The API hangs up on everything, and makes only the notes that cannot be sent again.
		tr.setFault(func(r *http.Request, serve func()) {
			if r.Method == http.MethodPost && r.Header.Get("Idempotency-Key") == "" {
				serve()
			}
			panic(http.ErrAbortHandler)
		})
		ids := map[string]string{}
		for _, u := range []user{ben, ana} {
			for tool, text := range map[string]string{"tracker_note": u.name + "-lost", "keyed_note": u.name + "-unsent"} {
				ids[text] = u.write(tool, text).Error(t, "outcome_unknown").Get("operation_id").Text()
			}
		}
		ben.disconnect(tr.accountSite, "write.tracker")
		resends := func() (n int) {
			for _, record := range tr.Records(t) {
				if record.Get("operation_id").Text() == ids["ben-unsent"] && strings.Contains(string(record), "sending it again") {
					n++
				}
			}
			return n
		}
		before := resends()
		tr.setFault(nil)
		ana.await(t, "ana-lost", "succeeded")
		ana.await(t, "ana-unsent", "succeeded")
		for _, key := range []string{"ben-lost", "ben-unsent"} {
			server.AwaitLog(t, ids[key], "is not connected")
			ben.operation(t, key).Want(t, "status", `"unknown"`)
		}
		if now := resends(); now != before {
			t.Errorf("the chain tells of %d resends while there was no account to send under", now-before)
		}
		tr.wantChanges(t, "ana@there POST /notes/ana-lost", "ana@there POST /notes/ana-unsent", "ben@there POST /notes/ben-lost")

		ben.reconnect()
		// A new replica has no pause between its tries to wait out.
		server.Kill(t)
		tr.serve(t, "write", role)
		ben.await(t, "ben-lost", "succeeded")
		ben.await(t, "ben-unsent", "succeeded")
		tr.wantChanges(t, "ben@there POST /notes/ben-unsent")
		tr.wantKeptSecret(t, "keyed_note", tokensOf(t, tr.provider))
	})
}
