package login

import (
	_ "embed"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// approvedTool goes on where services ends.
//
//go:embed testdata/approved.yaml
var approvedTool string

func TestApproversSignInThroughLogin(t *testing.T) {
	t.Parallel()
	front, pages := newFront(t), testbed.FreeAddr(t)
	front.route(t, "approvals", "http://"+pages)
	options := loginOptions(t, settings{"write.approvals.url": front.url + "/approvals", "write.approvals.listen": pages})
	options.Services = services + approvedTool
	s := newSite(t, front, options).start(t)

	// The requester is one of those who may approve other people's calls.
	requester, approver := newPerson(t, "finance-1"), newPerson(t, "finance-2")
	c := s.register(t, "Sample assistant", callback(t))
	c.resource = s.Write.URL
	agent := harness.Client{URL: s.Write.URL, Token: c.signIn(t, requester).Get("access_token").Text()}
	link := agent.Call("shop_write_off", `{}`).Error(t, "approval_required").Get("details.url").Text()

	requester.SignIn(link, requester.name)
	requester.WantText("someone else must decide")
	if requester.Sees("Approve") {
		t.Error("the requester is offered the button")
	}
	agent.Call("shop_write_off", `{}`).Error(t, "approval_required")
	s.Database.Want(t, "SELECT count(*) FROM effects", "0")

	approver.SignIn(link, approver.name)
	approver.WantText("“Sample assistant”", "It chose this name")
	approver.Press("Approve")
	approver.AwaitText("The write succeeded")
	approver.WantText("Approved by finance-2@example.com")
	agent.Call("shop_write_off", `{}`).Result(t)
	s.Database.Want(t, "SELECT * FROM effects", "write_off|finance-1")
}
