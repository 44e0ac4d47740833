package gates

import (
	_ "embed"
	"encoding/base64"
	"net/http"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

//go:embed testdata/gitea.yaml
var giteaServices string

func TestOneApprovalOpensAPullRequestAtGitea(t *testing.T) {
	t.Parallel()
	gitea := testbed.Gitea(t)
	gitea.AddUser(t, "ana")
	gitea.API(t, http.MethodPost, "/admin/users/ana/repos", `{"name":"notes","auto_init":true,"default_branch":"main"}`)
	get := func(path string) harness.JSON {
		return harness.JSON(gitea.API(t, http.MethodGet, "/repos/ana/notes"+path, ""))
	}
	// Refs come straight from git, where the list of branches is Gitea's copy of them.
	wantBranches := func(want ...string) {
		t.Helper()
		if got := get("/git/refs/heads").Column("ref"); !slices.Equal(got, want) {
			t.Fatalf("Gitea has the branches %q, want %q", got, want)
		}
	}

	addr := testbed.FreeAddr(t)
	s := &shop{pages: "http://" + addr + "/approvals"}
	id, secret := provider(t).Register(t, s.pages+"/callback")
	s.Deployment = harness.Deploy(t, harness.Options{Services: giteaServices, Provider: provider(t), Settings: map[string]any{
		"write.approvals.url": s.pages, "write.approvals.listen": addr, "write.approvals.client.id": id, "write.approvals.client.secret.env": "PAGES_SECRET",
	}})
	s.Write.Env = append(s.Write.Env, "PAGES_SECRET="+secret, "GITEA_URL="+gitea.URL+"/api/v1", "GITEA_TOKEN="+gitea.Token)
	agent := s.Write.Start(t).As(t, harness.Identity{Subject: "agent", Scopes: []string{"gitea:propose"}})
	const plan = "Plant the beans."
	propose := func(branch, into string) harness.Reply {
		return agent.Call("gitea_propose", harness.JSONf(`{"branch":%q,"into":%q,"base64":%q,"idempotency_key":%[1]q}`, branch, into, base64.StdEncoding.EncodeToString([]byte(plan))))
	}
	// The agent only watches, so it is the approval that runs the task.
	await := func(key, status string) {
		t.Helper()
		testbed.Eventually(t, key+" to be "+status, func() bool {
			return agent.Call("postern_get_operation", harness.JSONf(`{"idempotency_key":%q}`, key)).Result(t).Get("status").Text() == status
		})
	}

	approver := s.signIn(t, "finance-1", propose("beans", "main").Error(t, "approval_required").Get("details.url").Text())
	approver.WantText("Propose beans for main.")
	wantBranches("refs/heads/main")
	approver.Press("Approve")
	await("beans", "succeeded")
	pull := get("/pulls/1")
	pull.Want(t, "head.ref", `"beans"`)
	pull.Want(t, "base.ref", `"main"`)
	if got := get("/raw/plan.txt?ref=beans"); got != plan {
		t.Errorf("the branch has the file %q, want %q", got, plan)
	}
	propose("beans", "main").Result(t).Want(t, "result", harness.JSONf(`{"number":1,"commit":%s}`, pull.Get("head.sha")))

	// Gitea refuses a pull request for a branch that it does not have.
	approver.Open(propose("peas", "nowhere").Error(t, "approval_required").Get("details.url").Text())
	approver.Press("Approve")
	await("peas", "undone")
	refusal := propose("peas", "nowhere").Error(t, "undone")
	refusal.Want(t, "details.undone", `["branch","commit"]`)
	refusal.Want(t, "details.failed", `"pull"`)
	wantBranches("refs/heads/beans", "refs/heads/main")
	if pulls := get("/pulls?state=all").List(); len(pulls) != 1 {
		t.Errorf("Gitea has %d pull requests, want 1", len(pulls))
	}

	var steps []string
	for _, intent := range s.records(t, "intent") {
		steps = append(steps, intent.Get("step").Text())
	}
	if want := []string{"branch", "commit", "pull", "branch", "commit", "pull", "undo commit", "undo branch"}; !slices.Equal(steps, want) {
		t.Errorf("the chain has the intents %q, want %q", steps, want)
	}
}
