package login

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// forgeTokenLife is short enough to wait out, and leaves a busy machine time to use a token.
const forgeTokenLife = 20 * time.Second

type forge struct{ *testbed.GiteaServer }

var sharedForge = testbed.Shared(&harness.Suite, func(t testing.TB) forge {
	return forge{testbed.GiteaWith(t, fmt.Sprintf("[oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = %.0f\n", forgeTokenLife.Seconds()))}
})

// people makes two accounts. The first has a private repository, notes, and a pull request in site, which the second may merge.
func (f forge) people(t *testing.T, owner, colleague string) (person, person) {
	t.Helper()
	f.AddUser(t, owner)
	f.AddUser(t, colleague)
	f.API(t, http.MethodPost, "/admin/users/"+owner+"/repos", `{"name":"notes","private":true}`)
	f.API(t, http.MethodPost, "/admin/users/"+owner+"/repos", `{"name":"site","auto_init":true,"default_branch":"main"}`)
	site := "/repos/" + owner + "/site"
	f.API(t, http.MethodPut, site+"/collaborators/"+colleague, `{"permission":"write"}`)
	f.API(t, http.MethodPost, site+"/contents/plan.txt", `{"content":"UGxhbg==","new_branch":"plan"}`)
	f.API(t, http.MethodPost, site+"/pulls", `{"title":"A plan","head":"plan","base":"main"}`)
	return newPerson(t, owner), newPerson(t, colleague)
}

func (f forge) client(t *testing.T, redirectURI string) settings {
	t.Helper()
	made := harness.JSON(f.API(t, http.MethodPost, "/user/applications/oauth2", fmt.Sprintf(`{"name":"Postern","confidential_client":true,"redirect_uris":[%q]}`, redirectURI)))
	return settings{"id": made.Get("client_id").Text(), "secret": made.Get("client_secret").Text()}
}

// tap returns a URL of the token endpoint that notes its answers.
func (f forge) tap(t *testing.T, answers *transcript) string {
	target, err := url.Parse(f.URL)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		answers.add(string(body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL + "/login/oauth/access_token"
}

func (f forge) wantComments(t *testing.T, owner person, want ...string) {
	t.Helper()
	var got []string
	for _, comment := range harness.JSON(f.API(t, http.MethodGet, "/repos/"+owner.name+"/site/issues/1/comments", "")).List() {
		got = append(got, comment.Get("user.login").Text()+": "+comment.Get("body").Text())
	}
	if !slices.Equal(got, want) {
		t.Errorf("Gitea has the comments %q, want %q", got, want)
	}
}

func (f forge) wantMergedBy(t *testing.T, owner, merger person) {
	t.Helper()
	harness.JSON(f.API(t, http.MethodGet, "/repos/"+owner.name+"/site/pulls/1", "")).Want(t, "merged_by.login", harness.JSONf("%q", merger.name))
}

// revoke ends all that a person has allowed, on Gitea's own page.
func (f forge) revoke(p person) {
	p.t.Helper()
	p.Open(f.URL + "/user/settings/applications")
	for browser.Evaluate[bool](p.Tab, `!!document.querySelector('[data-url*="/revoke/"]')`) {
		p.Do(chromedp.Click(chromedp.CSS(`[data-url*="/revoke/"]`)))
		p.Follow(chromedp.Click(chromedp.CSS(".modal.active .ok.button")))
	}
}

func atGitea(p person) {
	p.t.Helper()
	if p.Sees("Sign In") {
		p.Do(chromedp.SendKeys(chromedp.CSS("#user_name"), p.name), chromedp.SendKeys(chromedp.CSS("#password"), testbed.GiteaPassword))
		p.Press("Sign In")
	}
	if p.Sees("Authorize Application") {
		p.Press("Authorize Application")
	}
}

func repositoryOf(a *agent, owner person) harness.Reply {
	return a.call("gitea_repository", harness.JSONf(`{"owner":%q}`, owner.name))
}

func comment(a *agent, owner person, text string) harness.Reply {
	return a.call("gitea_comment", harness.JSONf(`{"owner":%q,"text":%q,"idempotency_key":%[2]q}`, owner.name, text))
}

func merge(a *agent, owner person) harness.Reply {
	return a.call("gitea_merge", harness.JSONf(`{"owner":%q}`, owner.name))
}

func TestTwoPeopleActAsThemselvesAtGitea(t *testing.T) {
	t.Parallel()
	gitea, front := sharedForge(t), newFront(t)
	var answers transcript
	issued := func(kind string) []string {
		return harness.JSON("[" + strings.Join(answers.all(), ",") + "]").Column(kind)
	}
	back := front.url + "/login/accounts/gitea/callback"
	s := newAccountSite(t, front, fixture(t, "gitea.yaml"), gitea.URL+"/api/v1", settings{"login.accounts.gitea": settings{
		"authorize_url": gitea.URL + "/login/oauth/authorize", "token_url": gitea.tap(t, &answers),
		"client": settings{"read": gitea.client(t, back), "write": gitea.client(t, back)},
		"scopes": settings{"read": []string{"read:repository"}, "write": []string{"write:issue", "write:repository"}},
	}})
	s.serve(t, "write", s.Write)
	ana, ben := gitea.people(t, "ana", "ben")

	// Ben asks first, with a token that is about to expire, and Gitea's runs out during the rest.
	benWrites, benReads := s.signIn(t, ben, s.Write), s.signIn(t, ben, s.Read)
	ben.connect(comment(benWrites, ana, "Ready"), atGitea)
	comment(benWrites, ana, "Ready").Result(t)
	s.setAccessTTL(t, "1s")
	benWrites.tokens = benWrites.client.refresh(benWrites.tokens).WantStatus(t, http.StatusOK).Body
	request := linkIn(t, merge(benWrites, ana), "approval_required")
	thenIssued := issued("access_token")
	s.setAccessTTL(t, "1h")

	anaWrites, anaReads := s.signIn(t, ana, s.Write), s.signIn(t, ana, s.Read)
	t.Run("a link that someone else opens connects nothing", func(t *testing.T) {
		ana, ben := ana.in(t), ben.in(t)
		link, before := linkIn(t, repositoryOf(anaReads, ana), "connection_required"), len(answers.all())
		if status := ben.SignIn(link, ben.name); status != http.StatusForbidden || ben.Sees("Continue to gitea") {
			t.Errorf("got %d and the page:\n%s", status, ben.Text())
		}
		ben.WantText("This link is for someone else", "ben@example.com")

		// Nor does the address at Gitea that it leads to.
		ana.SignIn(link, ana.name)
		ana.Press("Continue to gitea")
		ben.Open(ana.Requested(gitea.URL + "/login/oauth/authorize"))
		atGitea(ben)
		ben.WantText("Nothing was connected")
		repositoryOf(anaReads, ana).Error(t, "connection_required")
		repositoryOf(benReads, ana).Error(t, "connection_required")
		if now := len(answers.all()); now != before {
			t.Errorf("Gitea was asked for %d tokens", now-before)
		}
	})

	ana.connect(repositoryOf(anaReads, ana), atGitea)
	ben.connect(repositoryOf(benReads, ana), atGitea)
	repositoryOf(anaReads, ana).Result(t).Want(t, "full_name", `"ana/notes"`)
	repositoryOf(benReads, ana).Error(t, "not_found")
	ana.connect(comment(anaWrites, ana, "Thanks"), atGitea)
	comment(anaWrites, ana, "Thanks").Result(t)

	testbed.Eventually(t, "Ben's token at Gitea to expire", func() bool {
		return harness.Get(nil, gitea.URL+"/api/v1/repos/ana/site?access_token="+thenIssued[len(thenIssued)-1]).Status == http.StatusUnauthorized
	})
	ana.approve(request, "The write succeeded")
	gitea.wantMergedBy(t, ana, ben)

	t.Run("an account that is revoked at Gitea must be connected again", func(t *testing.T) {
		ana := ana.in(t)
		gitea.revoke(ana)
		repositoryOf(anaReads, ana).Error(t, "connection_required")
		ana.connect(comment(anaWrites, ana, "Back"), atGitea)
		comment(anaWrites, ana, "Back").Result(t)
	})

	t.Run("the page lists and removes accounts and applications", func(t *testing.T) {
		ben := ben.in(t)
		ben.openAccounts(s)
		ben.WantToFitAPhone()
		wantRows(ben, "gitea, for reading.*Connected", "gitea, for making changes.*Connected", "Sample assistant, for reading", "Sample assistant, for making changes")
		ben.disconnect(s, "write.gitea")
		benWrites.tokens = benWrites.client.refresh(benWrites.tokens).WantStatus(t, http.StatusOK).Body
		comment(benWrites, ana, "Gone").Error(t, "connection_required")
		repositoryOf(benReads, ana).Error(t, "not_found")

		ben.Press("Sign out")
		wantRows(ben, "gitea, for reading.*Connected", "gitea, for making changes.*Not connected", "Sample assistant, for making changes")
		wantInvalidGrant(t, benReads.client.refresh(benReads.tokens))
		ben.Press("Sign out and disconnect everything")
		wantInvalidGrant(t, benWrites.client.refresh(benWrites.tokens))
		testbed.Eventually(t, "Ben's reads to stop", func() bool { return repositoryOf(benReads, ana).Code() == "connection_required" })
		comment(anaWrites, ana, "Still here").Result(t)
		ben.WantNothingFromOutside(s.Login.URL)
	})
	gitea.wantComments(t, ana, "ben: Ready", "ana: Thanks", "ana: Back", "ana: Still here")
	s.wantKeptSecret(t, "gitea_merge", slices.Concat(issued("access_token"), issued("refresh_token")))
}

// wantRows holds each row of the person's page against a pattern.
func wantRows(p person, patterns ...string) {
	p.t.Helper()
	rows := browser.Evaluate[[]string](p.Tab, `[...document.querySelectorAll("li")].map(row => row.innerText)`)
	if !slices.EqualFunc(rows, patterns, func(row, pattern string) bool { return regexp.MustCompile("(?s)" + pattern).MatchString(row) }) {
		p.t.Errorf("the page has the rows %q, want %q", rows, patterns)
	}
}

func TestSigningInAtGiteaConnectsTheAccount(t *testing.T) {
	t.Parallel()
	gitea, front := sharedForge(t), newFront(t)
	services := strings.Replace(fixture(t, "gitea.yaml"), "account: gitea", "account: provider", 1)
	s := newAccountSite(t, front, services, gitea.URL+"/api/v1", settings{
		"login.provider.url": gitea.URL, "login.provider.client": gitea.client(t, front.url+"/login/callback"),
	})
	s.serve(t, "write", s.Write)
	cy, di := gitea.people(t, "cy", "di")
	signIn := func(p person, server *harness.Role) *agent {
		c := s.newClient(t, server)
		p.Open(c.link())
		atGitea(p)
		code := c.answer(t, p.answer("Allow")).Get("code")
		return &agent{s, c, harness.PostForm(c.endpoint("token"), c.redemption(code)).WantStatus(t, http.StatusOK).Body}
	}
	diWrites := signIn(di, s.Write)
	request := linkIn(t, merge(diWrites, cy), "approval_required")
	comment(diWrites, cy, "Ready").Result(t)
	expired := time.After(forgeTokenLife + time.Second) // The test never sees this token, so it cannot ask Gitea.
	cyWrites, cyReads, diReads := signIn(cy, s.Write), signIn(cy, s.Read), signIn(di, s.Read)
	comment(cyWrites, cy, "Thanks").Result(t)
	repositoryOf(cyReads, cy).Result(t).Want(t, "full_name", `"cy/notes"`)
	repositoryOf(diReads, cy).Error(t, "not_found")
	cy.openAccounts(s)
	host := strings.TrimPrefix(gitea.URL, "http://")
	wantRows(cy, host+", for reading.*Connected while", host+", for making changes.*Connected while", "for reading", "for making changes")

	<-expired
	cy.approve(request, "The write succeeded")
	gitea.wantMergedBy(t, cy, di)
	// The server's refresh at Gitea has not spent the application's own token.
	diWrites.client.refresh(diWrites.tokens).WantStatus(t, http.StatusOK)

	gitea.revoke(cy)
	link := linkIn(t, comment(cyWrites, cy, "Back"), "connection_required")
	if status := di.Open(link); status != http.StatusForbidden {
		t.Errorf("someone else's link got %d:\n%s", status, di.Text())
	}
	cy.connectAt(link, atGitea)
	comment(cyWrites, cy, "Back").Result(t)
	gitea.wantComments(t, cy, "di: Ready", "cy: Thanks", "cy: Back")
	s.wantKeptSecret(t, "gitea_merge", []string{"eyJhbGciOi"}) // Each of Gitea's is a JWT.
}
