//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// readUnderAccounts has one catalog's tool served twice: under each caller's own account, and under one fixed token.
func readUnderAccounts(t *testing.T, w *world, r *report) {
	secret, front := rand.Text()+rand.Text(), httptest.NewUnstartedServer(nil)
	address := "http://" + front.Listener.Addr().String()
	settings := map[string]any{
		"auth.issuers": []map[string]string{{"url": address}, {"url": w.provider.URL}}, "read.accounts_secret": map[string]string{"env": "ACCOUNTS_SECRET"},
		"login": map[string]any{
			"url": address, "redis": "redis://127.0.0.1:1", "secret": map[string]string{"file": "keys/login_secret"},
			"provider": map[string]any{"url": w.provider.URL, "client": map[string]string{"id": "unused"}},
		},
	}
	store, people := redis.NewClient(&redis.Options{Addr: testbed.Redis(t).Addr()}), &nextPerson{back: address + "/callback"}
	defer store.Close()
	keeper, err := login.New(login.Options{
		URL: address, Secrets: []string{secret}, Redis: store, Provider: people, Logger: slog.New(slog.DiscardHandler),
		Resources: []login.Resource{{
			URL: address + "/read", AccountsSecret: func() (string, error) { return secret, nil },
			Accounts: []login.Account{{Name: login.ProviderAccount, Provider: willingAPI{w.apiToken}}},
		}},
	})
	harness.Must(t, err)
	front.Config.Handler = keeper
	front.Start()
	defer front.Close()

	fixed := testdata(t, "postern.yaml")
	start := func(name, services string) *side {
		d := harness.Deploy(t, harness.Options{Services: services, Database: w.billing, Provider: w.provider, Settings: settings})
		d.Read.Env = append(d.Read.Env, "ACCOUNTS_SECRET="+secret)
		return &side{server: w.startPostern(t, name, "postern-read", d.Dir, d.Read), workload: getInvoice("archive_get_invoice")}
	}
	sides := []*side{start("own accounts", strings.Replace(fixed, "bearer: {env: API_TOKEN}", "account: provider", 1)), start("a fixed token", fixed)}

	for i := range callers {
		people.subject = fmt.Sprint("clerk-", i)
		for _, s := range sides {
			s.tokens[i], err = keeper.Issue(login.Grant{Subject: people.subject, Audience: s.url.String(), Scopes: []string{"archive:read"}})
			harness.Must(t, err)
		}
		connect(t, sides[0].client(sides[0].tokens[i]).Call("archive_get_invoice", `{"id":1}`).Body)
	}
	alternate(t, sides[0], sides[1])
	r.addDetails("HTTP, by credential", sides...)
	r.addRatio("CPU for a read under a cached account, to one under a fixed token", cpuMicroseconds, sides[0], sides[1], atMost(1.1))
}

// connect follows the link in a refusal, and presses the page's button.
func connect(t *testing.T, refusal harness.JSON) {
	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar}
	read := func(reply *http.Response, err error) (page, at string) {
		harness.Must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		harness.Must(t, err)
		return string(text), reply.Request.URL.String()
	}
	page, at := read(browser.Get(regexp.MustCompile(`http://[^"\\]+`).FindString(strings.ReplaceAll(string(refusal), `\u0026`, "&")))) //nolint:bodyclose // read does.
	form := url.Values{}
	for _, field := range regexp.MustCompile(`name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		form.Set(field[1], field[2])
	}
	read(browser.PostForm(at, form)) //nolint:bodyclose // read does.
}

// nextPerson signs in whoever comes as subject.
type nextPerson struct{ back, subject string }

func (p *nextPerson) Begin(_ context.Context, a login.Attempt) (string, []byte, error) {
	return p.back + "?state=" + a.State, nil, nil
}

func (p *nextPerson) Finish(context.Context, url.Values, []byte) (login.Person, []byte, error) {
	return login.Person{Subject: p.subject}, nil, nil
}

func (*nextPerson) Recheck(context.Context, []byte) (login.Person, []byte, error) {
	return login.Person{}, nil, login.ErrRefused
}

// willingAPI gives everyone its token, for an hour.
type willingAPI struct{ token string }

func (willingAPI) Begin(_ context.Context, state, callback string) (string, []byte, error) {
	return callback + "?state=" + state, nil, nil
}

func (a willingAPI) Finish(context.Context, url.Values, []byte) (login.AccessToken, []byte, error) {
	return login.AccessToken{Token: a.token, Issued: time.Now(), Expires: time.Now().Add(time.Hour)}, nil, nil
}

func (willingAPI) Refresh(context.Context, []byte) (login.AccessToken, []byte, error) {
	return login.AccessToken{}, nil, login.ErrRefused
}
