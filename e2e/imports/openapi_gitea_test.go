package imports

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// There are giteaItems of each thing, which is more than the page that this Gitea allows.
const giteaItems, giteaCap = 6, 4

func TestGiteaImportedWithNoEdit(t *testing.T) {
	t.Parallel()
	gitea := testbed.GiteaWith(t, fmt.Sprintf("[api]\nMAX_RESPONSE_ITEMS = %d\nDEFAULT_PAGING_NUM = 3\n", giteaCap))
	fillGitea(t, gitea)
	api := serveImport(t, "token "+gitea.Token, nil, gitea.URL+"/swagger.v1.json")

	t.Run("every page of a list agrees with the API", func(t *testing.T) { compareGiteasLists(t, gitea, api) })

	t.Run("a file is attached, and an image is read", func(t *testing.T) {
		const png = "\x89PNG\r\n\x1a\n\x00\x00\xff"
		encoded := base64.StdEncoding.EncodeToString([]byte(png))
		attached := api.write.Call("api_issueCreateIssueAttachment", harness.JSONf(
			`{"owner":"shop","repo":"till","index":1,"attachment":{"filename":"reçu 1.png","content":%q,"encoding":"base64"}}`, encoded)).Result(t)
		attached.Want(t, "result.name", `"reçu 1.png"`)
		if got := harness.Get(nil, attached.Get("result.browser_download_url").Text()).Body; got != png {
			t.Errorf("Gitea keeps %q, want %q", got, png)
		}
		gitea.API(t, http.MethodPost, "/repos/shop/till/contents/logo.png", `{"content":"`+encoded+`"}`)
		wantIn(t, string(api.read.Call("api_repoGetRawFile", `{"owner":"shop","repo":"till","filepath":"logo.png"}`).Body), `{"type":"image","data":"`+encoded+`","mimeType":"image/png"}`)
		api.read.Call("api_repoGetRawFile", `{"owner":"shop","repo":"till","filepath":"file1"}`).Result(t).Want(t, "text", `"a"`)
	})

	t.Run("a refusal comes in Gitea's words", func(t *testing.T) {
		before := giteaList(t, gitea, "/repos/shop/till/issues?", giteaCap)
		said := api.write.Call("api_issueCreateIssue", `{"owner":"shop","repo":"till","title":"Refused","assignees":["nobody"]}`).Error(t, "invalid_arguments")
		wantIn(t, said.Get("message").Text(), "Assignee does not exist", "nobody")
		if after := giteaList(t, gitea, "/repos/shop/till/issues?", giteaCap); len(after) != len(before) {
			t.Errorf("got %d issues, want %d", len(after), len(before))
		}
		// Gitea answers this one with a 500, which does not prove that nothing changed.
		edit := api.write.Call("api_issueEditIssue", `{"owner":"shop","repo":"till","index":1,"assignees":["nobody"]}`).Error(t, "outcome_unknown")
		wantIn(t, edit.Get("details.service_said").Text(), "user does not exist", "nobody")
		wantIn(t, api.read.Call("api_userGet", `{"username":"nobody"}`).Error(t, "not_found").Get("message").Text(), "does not exist [name: nobody]")
	})
}

// giteaNames are the values of the arguments by which the lists of fillGitea are reached.
var giteaNames = map[string]string{
	"owner": "shop", "org": "shop", "repo": "till", "username": testbed.GiteaAdmin, "user": testbed.GiteaAdmin,
	"index": "1", "ref": "main", "sha": "main", "q": "topic", "id": "1",
}

// giteaNoLists are a text, and an object that the document calls a list.
var giteaNoLists = []string{"api_getVerificationToken", "api_getUserSettings"}

func fillGitea(t *testing.T, gitea *testbed.GiteaServer) {
	const repo = "/repos/shop/till"
	gitea.API(t, http.MethodPost, "/orgs", `{"username":"shop"}`)
	gitea.API(t, http.MethodPost, "/orgs/shop/repos", `{"name":"till","auto_init":true,"default_branch":"main"}`)
	for i := 1; i <= giteaItems; i++ {
		gitea.AddUser(t, fmt.Sprint("user", i))
		for _, request := range []string{
			`POST /orgs {"username":"org#"}`, `POST /orgs/shop/teams {"name":"team#","permission":"read","units":["repo.code"]}`,
			`POST /orgs/shop/repos {"name":"repo#"}`, `POST /orgs/shop/labels {"name":"label#","color":"00aabb"}`,
			`PUT /teams/1/members/user# {}`, `PUT /user/following/user# {}`, `PUT /user/starred/shop/repo# {}`,
			`POST @/issues {"title":"Issue #"}`, `POST @/issues/1/comments {"body":"Comment #"}`, `POST @/issues/1/times {"time":6#}`,
			`PUT @/issues/1/subscriptions/user# {}`, `POST @/issues/1/reactions?sudo=user# {"content":"heart"}`,
			`POST @/labels {"name":"label#","color":"00aabb"}`, `POST @/milestones {"title":"Milestone #"}`,
			`PUT @/collaborators/user# {}`, `PUT @/topics/topic# {}`, `PUT /user/starred/shop/till?sudo=user# {}`,
			`POST @/contents/file# {"content":"YQ=="}`, `POST @/branches {"new_branch_name":"branch#"}`, `POST @/releases {"tag_name":"v#"}`,
			`POST @/actions/variables/V# {"value":"a"}`, `PUT @/actions/secrets/S# {"data":"a"}`,
		} {
			parts := strings.SplitN(strings.NewReplacer("#", fmt.Sprint(i), "@", repo).Replace(request), " ", 3)
			gitea.API(t, parts[0], parts[1], parts[2])
		}
	}
	for i := 1; i <= giteaItems; i++ {
		gitea.API(t, http.MethodPost, repo+"/statuses/main", fmt.Sprintf(`{"context":"check%d","state":"success"}`, i))
	}
}

// compareGiteasLists tries each list that giteaNames reach, with pages below and above Gitea's cap.
func compareGiteasLists(t *testing.T, gitea *testbed.GiteaServer, api served) {
	paths := map[string]string{}
	var document struct {
		Paths map[string]struct{ Get struct{ OperationID string } }
	}
	harness.Must(t, json.Unmarshal([]byte(harness.Get(nil, gitea.URL+"/swagger.v1.json").Body), &document))
	for path, item := range document.Paths {
		paths["api_"+item.Get.OperationID] = path
	}
	long := 0
	for _, tool := range api.read.List().Body.Get("result.tools").List() {
		name, schema := tool.Get("name").Text(), tool.Get("inputSchema")
		path, arguments, reached := paths[name]+"?", "", paths[name] != "" && schema.Get("properties.limit") != "" && !slices.Contains(giteaNoLists, name)
		for _, required := range schema.Get("required").List() {
			v := giteaNames[required.Text()]
			reached, arguments = reached && v != "", arguments+fmt.Sprintf(`%s:%q,`, required, v)
			if braced := "{" + required.Text() + "}"; strings.Contains(path, braced) {
				path = strings.ReplaceAll(path, braced, v)
			} else {
				path += required.Text() + "=" + v + "&"
			}
		}
		if !reached || !giteaHas(gitea, path) {
			continue
		}
		var want []harness.JSON
		for _, limit := range []int{3, 20} {
			// The order of ties may depend on the size of a page, and a feed may yet grow from a push.
			var err error
			for before := []harness.JSON{""}; ; before = want {
				if want = giteaList(t, gitea, path, min(limit, giteaCap)); slices.EqualFunc(before, want, isSameItem) {
					break
				}
				if err = walk(api.read, name, arguments+fmt.Sprintf(`"limit":%d`, limit), want); err == nil {
					break
				}
			}
			if err != nil {
				t.Errorf("%s (%s), %d at a time: %v", name, path, limit, err)
			}
		}
		if len(want) >= giteaItems {
			long++
		}
	}
	if t.Logf("%d lists have several pages", long); long < 50 {
		t.Errorf("only %d lists have several pages", long)
	}
}

func giteaHas(gitea *testbed.GiteaServer, path string) bool {
	return harness.Get(nil, gitea.URL+"/api/v1"+path+"token="+gitea.Token).Status == http.StatusOK
}

// giteaList asks the API itself for page after page. Some of its lists give all at once, whatever the page.
func giteaList(t *testing.T, gitea *testbed.GiteaServer, path string, size int) (all []harness.JSON) {
	var previous []harness.JSON
	for page := 1; page <= 100; page++ {
		body := harness.JSON(gitea.API(t, http.MethodGet, fmt.Sprintf("%spage=%d&limit=%d", path, page, size), ""))
		items := body.List()
		var envelope map[string]harness.JSON
		_ = json.Unmarshal([]byte(body), &envelope) // A list has no members.
		for _, member := range envelope {
			items = append(items, member.List()...)
		}
		if len(items) == 0 || slices.EqualFunc(items, previous, isSameItem) {
			return all
		}
		all, previous = append(all, items...), items
	}
	t.Errorf("%s has no last page", path)
	return nil
}

// walk follows a tool's cursors, and holds each item and each total against the API's.
func walk(client harness.Client, tool, arguments string, want []harness.JSON) error {
	seen := 0
	for calls, cursor := 0, harness.JSON(`""`); cursor != ""; calls++ {
		if calls > len(want) {
			return fmt.Errorf("it goes on after %d calls", calls)
		}
		reply := client.Call(tool, harness.JSONf(`{%s,"cursor":%s}`, arguments, cursor))
		page := reply.Body.Get("result.structuredContent")
		if page.Get("items") == "" {
			return fmt.Errorf("got %.400s", reply.Body)
		}
		for _, item := range page.Get("items").List() {
			if seen >= len(want) || !isSameItem(item, want[seen]) {
				return fmt.Errorf("item %d of %d is not the API's: %.300s", seen+1, len(want), item)
			}
			seen++
		}
		if total := page.Get("total"); total != "" && total != harness.JSONf("%d", len(want)) {
			return fmt.Errorf("got the total %s, want %d", total, len(want))
		}
		cursor = page.Get("next_cursor")
	}
	if seen != len(want) {
		return fmt.Errorf("got %d items, want %d", seen, len(want))
	}
	return nil
}

// isSameItem goes by the original's plain values, as Gitea's inner lists come in any order. Its document lacks a user's `username`.
func isSameItem(item, original harness.JSON) bool {
	var members map[string]harness.JSON
	if json.Unmarshal([]byte(original), &members) != nil {
		return item.Text() == original.Text()
	}
	for name, v := range members {
		if v != "null" && v[0] != '{' && v[0] != '[' && name != "username" && item.Get(name).Text() != v.Text() {
			return false
		}
	}
	return true
}
