package credential

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/tool"
)

// present returns the bearer token, or the error's code and retry advice.
func present(ctx context.Context, c *Credential, caller tool.Caller) string {
	header := http.Header{}
	if _, err := c.Present(ctx, caller, header); err != nil {
		return fmt.Sprintf("%s/%s", tool.AsError(err).Code, tool.AsError(err).Retry)
	}
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

// issuer is a token endpoint in memory, so that tests can run on a fake clock.
// Unless answer is set, it gives token-1, token-2 and so on, each for an hour.
type issuer struct {
	*Credential
	t        *testing.T
	secret   string
	delay    time.Duration
	answer   http.HandlerFunc
	requests atomic.Int64
	form     atomic.Value
}

func newIssuer(t *testing.T, exchange bool) *issuer {
	i := &issuer{t: t, secret: "client-secret"}
	settings := OAuthClient{
		TokenURL: fixed("https://login.invalid/token"), ID: fixed("postern"), Secret: func() (string, error) { return i.secret, nil },
		Scopes: []string{"a", "b"}, Audience: "api", Resource: "urn:api",
	}
	opts := Options{ClientCredentials: &settings}
	if exchange {
		opts = Options{TokenExchange: &settings}
	}
	i.Credential = mustNew(t, opts)
	i.scheme.(*grant).endpoint.client.Transport = i
	return i
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	n := i.requests.Add(1)
	_ = r.ParseForm()
	i.form.Store(r.PostForm.Encode())
	select {
	case <-time.After(i.delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	if i.answer != nil {
		i.answer(w, r)
	} else {
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":3600}`, n)
	}
	return w.Result(), nil
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "https://elsewhere.invalid/token")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// want makes twenty calls at once, and then counts all requests so far.
func (i *issuer) want(caller tool.Caller, want string, requests int64) {
	i.t.Helper()
	var calls sync.WaitGroup
	results := make([]string, 20)
	for n := range results {
		calls.Go(func() { results[n] = present(i.t.Context(), i.Credential, caller) })
	}
	calls.Wait()
	time.Sleep(i.delay)
	synctest.Wait()
	for _, got := range results {
		if got != want || i.requests.Load() != requests {
			i.t.Fatalf("got %s after %d requests, want %s after %d", got, i.requests.Load(), want, requests)
		}
	}
}

func TestOneTokenServesAllAndIsRenewedEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, false)
		i.delay = time.Second
		i.want(signedIn("callers-token", time.Hour), "token-1", 1)
		if got, want := i.form.Load(), "audience=api&grant_type=client_credentials&resource=urn%3Aapi&scope=a+b"; got != want {
			t.Errorf("got the form %s, want %s", got, want)
		}
		time.Sleep(44 * time.Minute)
		i.want(tool.Caller{}, "token-1", 1)
		time.Sleep(2 * time.Minute)
		i.want(tool.Caller{}, "token-1", 2)
		i.want(tool.Caller{}, "token-2", 2)
		time.Sleep(time.Hour)
		i.want(tool.Caller{}, "token-3", 3)
	})
}

func TestTheFirstCallerMayLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, false)
		i.delay = 2 * time.Second
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := present(hurried, i.Credential, tool.Caller{}); got != "timeout/same_call" {
			t.Errorf("got %s, want a timeout", got)
		}
		i.want(tool.Caller{}, "token-1", 1)
	})
}

func TestARotationOrA401DropsTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, false)
		first, _ := i.Present(t.Context(), tool.Caller{}, http.Header{})
		first.Refused()
		i.want(tool.Caller{}, "token-2", 2)
		first.Refused() // a slow call's 401 is about the old token
		i.want(tool.Caller{}, "token-2", 2)
		i.secret = "rotated-secret"
		i.want(tool.Caller{}, "token-3", 3)
	})
}

func TestAnOutageCausesNoStampede(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, false)
		i.want(tool.Caller{}, "token-1", 1)
		i.answer = reply(503, "")
		time.Sleep(50 * time.Minute)
		i.want(tool.Caller{}, "token-1", 2)
		i.want(tool.Caller{}, "token-1", 2)
		time.Sleep(10 * time.Minute)
		i.want(tool.Caller{}, "unavailable/same_call", 3)
		time.Sleep(firstBackoff)
		i.want(tool.Caller{}, "unavailable/same_call", 3)
		i.answer, i.delay = nil, time.Hour
		time.Sleep(firstBackoff)
		i.want(tool.Caller{}, "unavailable/same_call", 4)
		i.delay = 0
		i.want(tool.Caller{}, "token-5", 5)
	})
}

func TestTheSecretGoesWhereTheIssuerWantsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, false)
		i.answer = func(w http.ResponseWriter, r *http.Request) {
			if r.PostForm.Get("client_secret") != i.secret {
				reply(401, `{"error":"invalid_client"}`)(w, r)
				return
			}
			reply(200, `{"access_token":"by-form"}`)(w, r)
		}
		i.want(tool.Caller{}, "by-form", 2)
		time.Sleep(assumedLife)
		i.want(tool.Caller{}, "by-form", 3)
	})
}

func TestExchangeIsCachedForEachCallerUntilEitherTokenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, true)
		brief, lasting := signedIn("brief", time.Minute), signedIn("lasting", 24*time.Hour)
		i.want(tool.Caller{}, "forbidden/no", 0)
		i.want(brief, "token-1", 1)
		form := i.form.Load().(string)
		if !i.PerCaller() || !strings.Contains(form, "token-exchange") || !strings.Contains(form, "subject_token=brief&subject_token_type=urn") {
			t.Errorf("got the form %s", form)
		}
		i.want(lasting, "token-2", 2)
		i.want(brief, "token-1", 2)
		time.Sleep(time.Minute)
		if got := present(t.Context(), i.Credential, brief); got != "token-3" {
			t.Errorf("got %s after the caller's token ended, want token-3", got)
		}
		i.want(lasting, "token-2", 3)
		time.Sleep(time.Hour)

		claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Minute).Unix())
		jwt := "h." + base64.RawURLEncoding.EncodeToString(claims) + ".s"
		i.answer = reply(200, `{"access_token":"`+jwt+`"}`)
		i.want(lasting, jwt, 4)
		i.answer = nil
		time.Sleep(time.Minute)
		i.want(lasting, "token-5", 5)

		for n := range cachedCallers {
			present(t.Context(), i.Credential, signedIn(fmt.Sprint("caller-", n), time.Hour))
		}
		i.want(lasting, fmt.Sprint("token-", cachedCallers+6), cachedCallers+6)
	})
}

func TestBadRepliesAreClassedAndLeakNothing(t *testing.T) {
	const echo = "client-secret callers-token"
	tests := []struct {
		status     int
		body       string
		want, logs string
		requests   int64
	}{
		{200, `{"access_token":"callers-token"}`, "unavailable/no", "own token", 1},
		{200, `{"access_token":"a","token_type":"N_A"}`, "unavailable/no", "not Bearer", 1},
		{200, `{"access_token":"a\r\nX: 1"}`, "unavailable/no", "cannot carry", 1},
		{200, `{"access_token":"` + strings.Repeat("a", 40<<10) + `"}`, "unavailable/no", "over 32 KiB", 1},
		{200, `{"access_token":"a","pad":"` + strings.Repeat("a", 2<<20) + `"}`, "unavailable/same_call", "cannot parse", 1},
		{200, `{"access_token":"a","expires_in":"` + echo + `"}`, "unavailable/same_call", "cannot parse", 1},
		{200, `{}`, "unavailable/same_call", "missing access_token", 1},
		{307, echo, "unavailable/no", "no redirect", 1},
		{400, `{"error":"invalid_grant","error_description":"` + echo + `"}`, "forbidden/no", "400 invalid_grant", 1},
		{401, `{"error":"` + echo + `"}`, "unavailable/no", "401", 2},
		{429, echo, "unavailable/same_call", "429", 1},
	}
	for _, test := range tests {
		synctest.Test(t, func(t *testing.T) {
			i, caller := newIssuer(t, true), signedIn("callers-token", time.Hour)
			i.answer = reply(test.status, test.body)
			i.want(caller, test.want, test.requests)
			_, err := i.Present(t.Context(), caller, http.Header{})
			if got := err.Error(); !strings.Contains(got, test.logs) || strings.Contains(got, i.secret) || strings.Contains(got, "callers-token") {
				t.Errorf("got %s, want %q and no secret", got, test.logs)
			}
		})
	}
}
