package gates

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestAnOperatorSettlesUndoesAndClosesATask(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link := s.agent(t, "clerk").replicas[0].Call("depot_replace", `{"item":"kettle"}`).Error(t, "approval_required").Get("details.url").Text()
	approver, operator := s.signIn(t, "finance-1", link), s.signIn(t, "operators-1", s.pages+"/unknown")
	approver.Press("Approve")
	approver.AwaitText("It is not known whether book_pickup took effect")
	openTask := func() {
		operator.Open(s.pages + "/unknown")
		operator.WantToFitAPhone()
		operator.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/operations/"]`)))
	}
	openTask()
	task, session := operator.URL(), operator.Session()
	testbed.Eventually(t, "its deadline to pass", func() bool { return !strings.Contains(session.Get(task), "may still be sent") })
	operator.wantToFitAPhone(task)
	operator.WantText("This settles only book_pickup")
	operator.Do(chromedp.Click(chromedp.CSS(`[name=outcome][value=failed]`)))
	operator.giveReason("No pickup is booked.")
	operator.PressTwice("Settle", &s.line)
	operator.wantNoComplaint()
	approver.wantToFitAPhone(link)
	approver.WantText("Only a part of the write took effect")

	openTask()
	operator.WantToFitAPhone()
	operator.WantText("There is no undo for tell_customer")
	operator.Do(chromedp.SendKeys(chromedp.CSS("#undo-reason"), "They want their money."))
	operator.PressTwice("Undo", &s.line)
	operator.AwaitText("What is left has no undo")
	operator.wantNoComplaint()

	operator.Do(chromedp.Click(chromedp.CSS(`[name=outcome][value=undone]`)))
	operator.giveReason("I wrote to them.")
	operator.PressTwice("Close", &s.line)
	operator.WantText("Closed by operators-1@example.com")
	operator.wantNothingToPress()
	operator.wantToFitAPhone(s.pages + "/audit")
	operator.WantText("0\npartly done", "1\nundone")
	approver.Open(link)
	approver.WantText("The write was undone")
	if released, undos := s.released.Load(), len(s.records(t, "undo")); released != 1 || undos != 1 {
		t.Errorf("the depot released %d reservations, for %d recorded undos; want 1 of each", released, undos)
	}
}
