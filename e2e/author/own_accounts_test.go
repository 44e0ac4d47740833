package author

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestOwnAccountsGuide(t *testing.T) {
	t.Parallel()
	gitea, addr := testbed.Gitea(t), testbed.FreeAddr(t)
	gitea.AddUser(t, "ana")
	gitea.API(t, http.MethodPost, "/admin/users/ana/repos", `{"name":"site","private":true}`)
	gitea.API(t, http.MethodPost, "/repos/ana/site/issues", `{"title":"A plan"}`)

	w := startWalk(t, "own-accounts.md")
	w.replace("http://127.0.0.1:3000", gitea.URL)
	w.replace("postern dev &", "postern dev --listen "+addr+" &")
	for _, client := range []string{"first", "second"} {
		made := harness.JSON(gitea.API(t, http.MethodPost, "/user/applications/oauth2",
			fmt.Sprintf(`{"name":%q,"confidential_client":true,"redirect_uris":["http://%s/login/accounts/gitea/callback"]}`, client, addr)))
		w.replace(client+"-id", made.Get("client_id").Text())
		w.replace(client+"-secret", made.Get("client_secret").Text())
	}

	const link = `"url": "(\S+)"`
	w.until("Open the link")
	ana := browser.NewTab(t)
	ana.Open(w.last(link))
	ana.Press("Sign in")
	ana.Press("Continue to gitea")
	ana.Do(chromedp.SendKeys(chromedp.CSS("#user_name"), "ana"), chromedp.SendKeys(chromedp.CSS("#password"), testbed.GiteaPassword))
	ana.Press("Sign In")
	ana.Press("Authorize Application")
	ana.WantText("gitea is connected for reading")

	w.until("Open that link too")
	ana.Open(w.last(link))
	ana.Press("Continue to gitea")
	ana.Press("Authorize Application")
	ana.WantText("gitea is connected for making changes")
	w.finish()

	comments := harness.JSON(gitea.API(t, http.MethodGet, "/repos/ana/site/issues/1/comments", "")).List()
	if len(comments) != 1 {
		t.Fatalf("Gitea has %d comments, want 1", len(comments))
	}
	comments[0].Want(t, "user.login", `"ana"`)
	comments[0].Want(t, "body", `"Looks good."`)
}
