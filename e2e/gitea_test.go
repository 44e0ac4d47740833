package e2e

import (
	"net/http"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestToolsOverGitea(t *testing.T) {
	t.Parallel()
	gitea := testbed.Gitea(t)
	gitea.AddUser(t, "ana")
	gitea.API(t, http.MethodPost, "/admin/users/ana/repos", `{"name":"notes"}`)
	d := harness.Deploy(t, harness.Options{Services: fixture(t, "gitea.yaml")})
	env := []string{"GITEA_URL=" + gitea.URL + "/api/v1", "GITEA_TOKEN=" + gitea.Token}
	d.Read.Env, d.Write.Env = append(d.Read.Env, env...), append(d.Write.Env, env...)
	read, write := d.Read.Start(t), d.Write.Start(t)
	with := func(claims map[string]any) harness.Identity {
		return harness.Identity{Subject: "ana", Scopes: []string{"gitea:read", "gitea:open_issue"}, Claims: claims}
	}
	ana := with(map[string]any{"login": "ana"})

	// Gitea runs a request whose Sudo is missing or blank as the administrator.
	t.Run("a token without the claim does not act as the administrator", func(t *testing.T) {
		for _, claims := range []map[string]any{nil, {"login": nil}, {"login": ""}, {"login": " "}, {"login": []string{}}} {
			read.As(t, with(claims)).Call("gitea_whoami", `{}`).Error(t, "forbidden")
			write.As(t, with(claims)).Call("gitea_open_issue", `{}`).Error(t, "forbidden")
		}
		read.As(t, ana).Call("gitea_whoami", `{}`).Result(t).Want(t, "login", `"ana"`)
		// Its number shows that no other issue was opened.
		write.As(t, ana).Call("gitea_open_issue", `{}`).Result(t).Want(t, "result", `{"number":1,"by":"ana"}`)
	})

	// Gitea sends 30 items unless it is asked for more, and at most 50.
	t.Run("a page is not counted as the whole list", func(t *testing.T) {
		for range 59 {
			gitea.API(t, http.MethodPost, "/repos/ana/notes/issues", `{"title":"Another"}`)
		}
		client := read.As(t, ana)
		for tool, fetched := range map[string]harness.JSON{"gitea_issues": "30", "gitea_first_issues": "50"} {
			got := client.Call(tool, `{"limit":100}`).Result(t)
			got.Want(t, "total_at_least", fetched)
			wantNoText(t, string(got), `"total"`, `"sums"`, `"next_cursor"`)
			wantText(t, string(got), "only a part")
		}
		pages := walk(t, client, "gitea_all_issues", `"limit":100`)
		pages[len(pages)-1].Want(t, "total", "60")
		client.Call("gitea_repositories", `{}`).Result(t).Want(t, "total", "1")
	})
}
