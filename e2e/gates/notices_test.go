package gates

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestANoticeThatASIGKILLInterruptsIsStillSent(t *testing.T) {
	t.Parallel()
	type post struct {
		id   string
		body harness.JSON
	}
	posts := make(chan post, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- post{r.Header.Get("webhook-id"), harness.JSON(body)}
	}))
	defer hook.Close()
	next := func(kind string) post {
		t.Helper()
		testbed.Eventually(t, "the notice "+kind, func() bool { return len(posts) > 0 })
		p := <-posts
		p.body.Want(t, "type", harness.JSONf("%q", kind))
		return p
	}
	s, first := newTreasury(t, map[string]any{"write.notify": hook.URL})
	approver := s.signIn(t, "finance-1", s.pages+"/").Session()

	awaitDeath := first.killAt(t, "notice-due")
	first.as(t, "clerk").Call("treasury_pay", `{"memo":"rent"}`) // The kill may cut off its answer.
	awaitDeath()
	if len(posts) > 0 || len(s.records(t, "approval")) != 1 {
		t.Fatal("the kill did not come between the record and the post")
	}
	second := s.start(t)
	link := next("approval.requested").body.Get("link").Text()
	testbed.Eventually(t, "the delivery to be recorded", func() bool { return len(s.records(t, "notified")) == 1 })

	// A kill between the post and the record of it repeats the notice exactly.
	awaitDeath = second.killAt(t, "notice-posted")
	approver.Decide(second.pagesAddr, link, "deny")
	awaitDeath()
	denied := next("approval.denied")
	replicas := []replica{s.start(t), s.start(t)}
	if again := next("approval.denied"); again != denied {
		t.Errorf("got %v, want %v again", again, denied)
	}

	r := askFor(t, replicas[0].as(t, "clerk"), "wages")
	approver.Decide(replicas[1].pagesAddr, r.link, "approve")
	ids := []string{denied.id}
	for _, kind := range []string{"approval.requested", "approval.approved", "approval.succeeded"} {
		if p := next(kind); slices.Contains(ids, p.id) {
			t.Errorf("%s has the id of an earlier notice", kind)
		} else {
			ids = append(ids, p.id)
		}
	}
	testbed.Eventually(t, "every delivery to be recorded", func() bool { return len(s.records(t, "notified")) == 5 })
	if len(posts) > 0 {
		t.Errorf("got %v too", <-posts)
	}
	s.Database.Want(t, "SELECT memo FROM effects", "wages")
}
