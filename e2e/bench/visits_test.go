//go:build bench

package bench

import (
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
)

// visit is one thing that a person or a client asks of a server. It is made several times in turn, and i counts them.
type visit struct {
	what   string
	server *harness.Server
	make   func(i int)
}

// timeVisits reports each visit at the usual size and at ten times it. It sets no target,
// since some sizes multiply: ten times the requests, each with ten times the groups.
func timeVisits(t *testing.T, w *world, r *report, times int, atScale func(t *testing.T, scale int) []visit) {
	type cost struct{ millis, cpu float64 }
	var names []string
	costs := map[string][]cost{}
	for _, scale := range []int{1, 10} {
		t.Run(fmt.Sprint("x", scale), func(t *testing.T) {
			for _, v := range atScale(t, scale) {
				cpu := func() time.Duration { return threadsTime(v.server.PID()) + cpuTime(t, w.postgresPID) }
				before, millis := cpu(), make([]float64, times)
				for i := range times {
					began := time.Now()
					v.make(i)
					millis[i] = time.Since(began).Seconds() * 1e3
				}
				if costs[v.what] = append(costs[v.what], cost{median(millis), (cpu() - before).Seconds() * 1e3 / float64(times)}); scale > 1 {
					names = append(names, v.what)
				}
			}
		})
	}
	for _, name := range names {
		if c := costs[name]; len(c) == 2 {
			shown := fmt.Sprintf("%s; %s (CPU %s; %s)", rounded(c[0].millis), rounded(c[1].millis), rounded(c[0].cpu), rounded(c[1].cpu))
			r.addResult("milliseconds for "+name+", at the usual size and at ten times it", shown, 0, noTarget)
		}
	}
}

// threadsTime is a process's CPU time to the nanosecond, since a visit takes less than a tick.
func threadsTime(pid int) (total time.Duration) {
	files, _ := filepath.Glob(proc(pid, "task/*/schedstat"))
	for _, file := range files {
		var ran time.Duration
		times, _ := os.ReadFile(file) // It may have ended since.
		_, _ = fmt.Sscan(string(times), &ran)
		total += ran
	}
	return total
}

// describe has the provider sign in this person next. Their groups compress no better than real ones.
func describe(provider *signintest.Provider, subject string, groups int) signintest.Claims {
	names := []string{"finance"}
	for i := range groups - 1 {
		names = append(names, fmt.Sprintf("team-%016x", uint64(i+1)*0x9e3779b97f4a7c15))
	}
	person := signintest.Claims{"sub": subject, "email": subject + "@example.com", "email_verified": true, "groups": names}
	provider.With(func(s *signintest.State) { s.ID, s.UserInfo["sub"] = person, subject })
	return person
}

// visitor keeps cookies and connections as a browser does, and fetches no style or image.
type visitor struct {
	t      *testing.T
	client http.Client
	// last is the reply to the last request.
	last harness.Reply
}

func newVisitor(t *testing.T) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t: t, client: http.Client{Jar: jar}}
}

// open posts the form, if there is one, and fails the test unless the reply or its redirect has the text.
func (v *visitor) open(address string, form url.Values, want string) {
	v.t.Helper()
	if form == nil {
		v.last = harness.Get(&v.client, address)
	} else {
		v.last = harness.PostFormWith(&v.client, address, form)
	}
	if got := v.next() + string(v.last.Body); v.last.Status >= http.StatusBadRequest || !strings.Contains(got, want) {
		v.t.Fatalf("%s answered %d and %v, without %q: %.3000s", address, v.last.Status, v.last.Err, want, got)
	}
}

func (v *visitor) next() string { return v.last.Header.Get("Location") }

var formField = regexp.MustCompile(`<input[^>]* name="(\w+)" value="([^"]*)"`)

// form is the last page's fields, as pressing a button sends them.
func (v *visitor) form(button, value string) url.Values {
	form := url.Values{button: {value}}
	for _, field := range formField.FindAllStringSubmatch(string(v.last.Body), -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	return form
}
