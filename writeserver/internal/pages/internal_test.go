package pages

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
)

func TestCookiesExpireAndOpenOnlyWhereTheyWereMade(t *testing.T) {
	key, _ := keyring.NewKey(strings.Repeat("k", 32))
	newer, _ := keyring.NewKey(strings.Repeat("n", 32))
	here, now := &url.URL{Scheme: "https", Host: "a.example"}, time.Now()
	j, w, expires := newCookies(here, keyring.Ring{key}), httptest.NewRecorder(), now.Add(time.Minute)
	if j.keepSession(w, session{Expires: expires}) != nil || j.keepAttempt(w, "S", attempt{Expires: expires}) != nil {
		t.Fatal("the cookies were not made")
	}
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header["Cookie"] = w.Header()["Set-Cookie"]
	for name, c := range map[string]struct {
		jar  cookies
		at   time.Time
		want bool
	}{
		"in time":            {j, now, true},
		"after a rotation":   {newCookies(here, keyring.Ring{newer, key}), now, true},
		"too late":           {j, expires, false},
		"under another key":  {newCookies(here, keyring.Ring{newer}), now, false},
		"at another address": {newCookies(&url.URL{Scheme: "https", Host: "b.example"}, j.jar.Secrets), now, false},
	} {
		_, isSession := c.jar.session(r, c.at)
		if _, isAttempt := c.jar.takeAttempt(httptest.NewRecorder(), r, "S", c.at); isSession != c.want || isAttempt != c.want {
			t.Errorf("%s: the session opens %t and the attempt %t, want %t", name, isSession, isAttempt, c.want)
		}
	}
	r.Header.Set("Cookie", "__Secure-postern_session_0="+w.Result().Cookies()[2].Value) // the attempt's
	if _, ok := j.session(r, now); ok {
		t.Error("an attempt passes for a session")
	}
}

// Browsers hold cookies like these through an upgrade, so the file never changes.
func TestVersion1CookiesStillOpen(t *testing.T) {
	cookies, err := os.ReadFile("testdata/v1/cookies.txt")
	if err != nil {
		t.Fatal(err)
	}
	key, _ := keyring.NewKey(strings.Repeat("k", 32))
	j, then := newCookies(&url.URL{Scheme: "https", Host: "a.example"}, keyring.Ring{key}), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header["Cookie"] = strings.Fields(string(cookies))
	if s, ok := j.session(r, then); !ok || string(s.Claims) != `{"sub":"boss"}` || s.FormToken != "F" {
		t.Errorf("got the session %+v, %t", s, ok)
	} else if mark := signedOutMark(s.id()); mark != "signed-out:f67ab10ad4e4c53121b6a5fe4da9c10ddee905b978d3788d2723d7bfacbe28a9" {
		t.Errorf("a stored sign-out is looked for under %s", mark)
	}
	if a, ok := j.takeAttempt(httptest.NewRecorder(), r, "S", then); !ok || a.Nonce != "N" || a.Verifier != "V" || a.Route != "/audit" {
		t.Errorf("got the attempt %+v, %t", a, ok)
	}
}

func TestALongVerificationHoldsUpNoPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passes := 0
		v := newVerifier(func(ctx context.Context, _ chain.VerifyOptions) (chain.Report, error) {
			passes++
			select {
			case <-time.After(time.Minute):
			case <-ctx.Done():
			}
			return chain.Report{}, ctx.Err()
		}, nil, slog.New(slog.DiscardHandler))
		defer v.close()
		for i, step := range []struct {
			after   time.Duration
			verdict verdict
			running bool
			passes  int
		}{{0, unchecked, true, 1}, {0, unchecked, true, 1}, {10 * time.Minute, verified, false, 1}, {12 * time.Minute, verified, true, 2}} {
			time.Sleep(step.after)
			began, got := time.Now(), v.status(t.Context())
			synctest.Wait()
			if got.Verdict != step.verdict || got.Running != step.running || passes != step.passes || time.Since(began) > patience {
				t.Errorf("look %d got %+v after %d passes, want %+v", i, got, passes, step)
			}
		}
	})
}

func TestARareOutcomeStaysInSight(t *testing.T) {
	first := time.Unix(0, 0).UTC()
	got := chartOf(first, []chain.Bucket{{Start: first.Add(day), Counts: map[string]int64{"succeeded": 1e6, "not_executed": 1, "failed": 1, "unknown": 1}}}).Bars[1]
	if got.Total != 1_000_003 || got.Slices[3].Height != leastSlice || got.Top < 15 {
		t.Errorf("the bar is %+v, want each outcome visible, and room for the total above", got)
	}
}

func FuzzAValueAddsNoMarkup(f *testing.F) {
	f.Add([]byte(`{"<b>":["</dd><script>","a\nb\u202e","\u05d0<","1",1e3,null,{},[],""]}`))
	f.Add([]byte("<i>not JSON\xff"))
	own := regexp.MustCompile(`</?(span|mark|bdi|br|dl|dt|dd|div|ol|li)( class="[a-z]+")?( translate="no")?>`)
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := string(jsonHTML(text)); strings.ContainsAny(own.ReplaceAllString(got, ""), `<>"'`) {
			t.Errorf("as JSON, got %s", got)
		}
		got := string(valueHTML(value.Object{{Name: string(text), Value: value.List{value.String(text)}}}))
		if strings.Count(got, "&lt;") != 2*bytes.Count(text, []byte("<")) {
			t.Errorf("as a name and a text, got %s", got)
		}
	})
}
