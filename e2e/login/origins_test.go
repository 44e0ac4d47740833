package login

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

//go:embed testdata/app.html
var appPage string

func TestOnlyAPageOnAListedOriginSignsInAndCalls(t *testing.T) {
	t.Parallel()
	front := newFront(t)
	app := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Replace(appPage, "SERVER_URL", front.url+"/write/mcp", 1))
	}))
	t.Cleanup(app.Close)
	listed, other := strings.Replace(app.URL, "127.0.0.1", "app.localhost", 1), strings.Replace(app.URL, "127.0.0.1", "other.localhost", 1)
	s := newSite(t, front, loginOptions(t, settings{"write.origins": []string{listed}})).start(t)
	p := newPerson(t, "clerk")
	output := func(script string) (text string) {
		browser.Evaluate[bool](p.Tab, script+"; true")
		testbed.Eventually(t, "the page's answer", func() bool {
			text = browser.Evaluate[string](p.Tab, "output.value")
			return text != ""
		})
		return text
	}

	p.Open(listed)
	p.allow(output("show(signIn)"))
	if got := output(""); got != "succeeded" {
		t.Fatalf("the listed page got %q", got)
	}
	token := browser.Evaluate[string](p.Tab, "sessionStorage.token")

	p.Open(other)
	for _, script := range []string{"show(signIn)", fmt.Sprintf("show(() => payWith(%q))", token)} {
		if got := output(script); got != "TypeError: Failed to fetch" {
			t.Errorf("another page got %q", got)
		}
	}
	s.Database.Want(t, "SELECT kind, who FROM effects", "pay|clerk")
}

func TestEveryPublicPortAnswersAHealthCheckOfItsRoot(t *testing.T) {
	t.Parallel()
	s := newSite(t, newFront(t), loginOptions(t, nil))
	for _, role := range []*harness.Role{s.Read, s.Write, s.Login} {
		address, err := url.Parse(role.Start(t).URL)
		harness.Must(t, err)
		for _, host := range []string{address.Host, "10.0.0.1"} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.Host+"/", nil)
			harness.Must(t, err)
			request.Host = host
			reply, err := http.DefaultClient.Do(request)
			harness.Must(t, err)
			if _ = reply.Body.Close(); reply.StatusCode != http.StatusOK {
				t.Errorf("%s, asked as %s, answers %d", role.URL, host, reply.StatusCode)
			}
		}
	}
}
