package credential

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

const (
	loginURL     = "https://mcp.invalid/login"
	disconnected = `{"connect_url":"https://mcp.invalid/login/accounts?connect=read.tracker"}`
)

var clerk = tool.Caller{Issuer: loginURL, Subject: "clerk"}

// newLogin is an issuer that stands where postern-login would.
func newLogin(t *testing.T, trust time.Duration) *issuer {
	i := &issuer{t: t}
	accounts, err := (*Accounts)(nil).Next(AccountsOptions{Login: loginURL, Secret: fixed("servers-secret"), Trust: trust, HTTPClient: &http.Client{Transport: i}})
	if err != nil {
		t.Fatal(err)
	}
	i.Credential = mustNew(t, Options{Account: &Account{Name: "tracker", Via: accounts}})
	return i
}

func TestEachPersonHasTheirOwnTokenUntilTheyDisconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newLogin(t, 5*time.Second)
		i.delay = time.Millisecond
		i.want(clerk, "token-1", 1)
		i.want(tool.Caller{Issuer: loginURL, Subject: "made of claims", Claims: []byte(`{"sub":"manager"}`)}, "token-2", 2)
		if got := i.form.Load(); got != "account=tracker&subject=manager" {
			t.Errorf("the login was asked for %s", got)
		}
		i.want(tool.Caller{Issuer: "https://other.invalid", Subject: "clerk"}, "forbidden/no", 2)

		i.answer = reply(http.StatusOK, disconnected)
		i.want(clerk, "token-1", 2)
		time.Sleep(5 * time.Second)
		i.want(clerk, "connection_required/same_call", 3)
		i.answer = nil
		i.want(clerk, "token-4", 4)
	})
}

func TestWithNoTrustEachCallAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newLogin(t, 0)
		i.delay = time.Millisecond
		i.want(clerk, "token-1", 1)
		i.answer = reply(http.StatusOK, disconnected)
		i.want(clerk, "connection_required/same_call", 2)

		// The token that was given up must not come back when the login goes down.
		i.answer = reply(http.StatusBadGateway, "<html>")
		i.want(clerk, "unavailable/same_call", 3)
	})
}

func TestACachedTokenServesWhileTheLoginIsDownAndNoLonger(t *testing.T) {
	for name, breakDown := range map[string]func(*issuer){
		"an error": func(i *issuer) { i.answer = reply(http.StatusServiceUnavailable, "{}") },
		"silence":  func(i *issuer) { i.delay = time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i := newLogin(t, 0)
				i.delay = time.Millisecond
				i.want(clerk, "token-1", 1)
				breakDown(i)
				for _, step := range []struct {
					after time.Duration
					want  string
				}{{0, "token-1"}, {59 * time.Minute, "token-1"}, {time.Minute, "unavailable/same_call"}} {
					time.Sleep(step.after)
					if got := present(t.Context(), i.Credential, clerk); got != step.want {
						t.Errorf("after %v more: got %s, want %s", step.after, got, step.want)
					}
				}
			})
		})
	}
}

func TestTheLoginIsToldOfATokenThatTheBackendRefused(t *testing.T) {
	i := newLogin(t, time.Minute)
	presented, err := i.Present(t.Context(), clerk, http.Header{})
	if err != nil {
		t.Fatal(err)
	}
	presented.Refused()
	i.answer = reply(http.StatusOK, disconnected)
	if err := presented.Disconnected(t.Context()); err == nil || !strings.Contains(string(tool.AsError(err).Details), "connect=read.tracker") {
		t.Errorf("got %v, want the link", err)
	}
	if got, want := i.form.Load(), fmt.Sprintf("account=tracker&refused=%s&subject=clerk", oidc.TokenDigest("token-1")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnAnswerThatIsNoTokenIsNeverSent(t *testing.T) {
	for _, answer := range []http.HandlerFunc{
		reply(http.StatusOK, "{}"), reply(http.StatusOK, "<html>"), reply(http.StatusFound, ""), reply(http.StatusUnauthorized, `{"access_token":"token-1"}`),
	} {
		i := newLogin(t, 0)
		i.answer = answer
		if got := present(t.Context(), i.Credential, clerk); !strings.Contains(got, "/") || i.requests.Load() != 1 {
			t.Errorf("got %q after %d requests, want an error after one", got, i.requests.Load())
		}
	}
}

func TestPeopleWhomTheCatalogGivesOneSubjectShareNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newLogin(t, time.Minute)
		named := func(sub string) tool.Caller {
			return tool.Caller{Issuer: loginURL, Subject: "sam", Claims: fmt.Appendf(nil, `{"sub":%q}`, sub)}
		}
		i.want(named("first"), "token-1", 1)
		i.want(named("second"), "token-2", 2)
		i.want(named("first"), "token-1", 2)
		first, _ := i.Present(t.Context(), named("first"), http.Header{})
		if second, _ := i.Present(t.Context(), named("second"), http.Header{}); first.Connection() == second.Connection() {
			t.Error("they would share a session at the backend")
		}
	})
}

func TestOnlyTheInternalURLMayBePlainHTTP(t *testing.T) {
	const plain = "http://login.invalid:8084"
	for want, options := range map[string]AccountsOptions{"token-1": {Login: loginURL, Internal: plain}, "unavailable/same_call": {Login: plain}} {
		i := &issuer{t: t}
		options.Secret, options.HTTPClient = fixed("servers-secret"), &http.Client{Transport: i}
		accounts, err := (*Accounts)(nil).Next(options)
		if err != nil {
			t.Fatal(err)
		}
		c := mustNew(t, Options{Account: &Account{Name: "tracker", Via: accounts}})
		if got := present(t.Context(), c, tool.Caller{Issuer: options.Login, Subject: "clerk"}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
