package notify

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// These stand for a status in a receiver's script.
const (
	unreachable = iota
	hangs
)

type attempt struct {
	at     time.Time
	header http.Header
	body   string
}

// receiver answers each attempt with the next status of its script, and then with the last.
type receiver struct {
	*Sender
	script   []int
	attempts []attempt
	key      ed25519.PublicKey
	log      bytes.Buffer
}

func newReceiver(script ...int) *receiver {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	r := &receiver{script: script, key: private.Public().(ed25519.PublicKey)}
	r.Sender = New(Options{
		URL:        func() (*url.URL, error) { return url.Parse("https://hush.example.com/hush-too?token=hush") },
		SigningKey: private, Transport: r, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	return r
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	status := r.script[min(len(r.attempts), len(r.script)-1)]
	r.attempts = append(r.attempts, attempt{time.Now(), request.Header, string(body)})
	switch status {
	case unreachable:
		return nil, fmt.Errorf("lookup %s for %s: no such host", request.URL.Host, request.URL.RequestURI())
	case hangs:
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Location", "/elsewhere")
	if status == http.StatusTooManyRequests {
		reply.Header().Set("Retry-After", "30")
	}
	reply.WriteHeader(status)
	return reply.Result(), nil
}

func (r *receiver) dropped() int { return strings.Count(r.log.String(), "was not delivered") }

func TestAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		script            []int
		attempts, dropped int
		atLeast           time.Duration
	}{
		"delivered":   {[]int{204}, 1, 0, 0},
		"backs off":   {[]int{503, unreachable, 408, 200}, 4, 0, 7 * time.Second},
		"times out":   {[]int{hangs, 200}, 2, 0, 11 * time.Second},
		"retry after": {[]int{429, 200}, 2, 0, 30 * time.Second},
		"gives up":    {[]int{unreachable}, 10, 1, 6 * time.Minute},
		"refused":     {[]int{404, 200}, 1, 1, 0},
		"redirected":  {[]int{307, 200}, 1, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, began := newReceiver(c.script...), time.Now()
				r.Send(Message{Type: "test", Text: "Hello."})
				r.Close(t.Context())
				if len(r.attempts) != c.attempts || r.dropped() != c.dropped || time.Since(began) < c.atLeast || strings.Contains(r.log.String(), "hush") {
					t.Errorf("got %d attempts in %v and the log %q, want %+v and no URL", len(r.attempts), time.Since(began), &r.log, c)
				}
				for _, a := range r.attempts {
					// The id's prefix is what keeps the signed text from being one that the chain signs.
					id := "msg_" + strings.TrimPrefix(r.attempts[0].header.Get("webhook-id"), "msg_")
					signature, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.header.Get("webhook-signature"), "v1a,"))
					signed := fmt.Appendf(nil, "%s.%d.%s", id, a.at.Unix(), r.attempts[0].body)
					if a.header.Get("webhook-id") != id || a.body != r.attempts[0].body || !ed25519.Verify(r.key, signed, signature) {
						t.Errorf("got %v, want the first attempt's id and body, signed afresh", a)
					}
				}
			})
		})
	}
}

func TestAStuckReceiverHoldsUpNeitherSendNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newReceiver(hangs), time.Now()
		r.Send(Message{})
		synctest.Wait()
		for range queueLength + 3 {
			r.Send(Message{})
		}
		if r.dropped() != 3 || time.Since(began) != 0 {
			t.Errorf("got %d dropped after %v, want 3 at once", r.dropped(), time.Since(began))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.Close(ctx)
		r.Send(Message{})
		if want := queueLength + 5; r.dropped() != want || time.Since(began) != time.Second {
			t.Errorf("got %d dropped after %v, want %d after 1s", r.dropped(), time.Since(began), want)
		}
	})
}

func TestBody(t *testing.T) {
	const reason = "<!here> @all\n[pay](https://pay.example.com) `12.50`"
	e, err := seal(Message{
		Type: "test", Text: "Look.", Link: "https://mcp.example.com/page", Fields: []Field{{"reason", reason}, {"operator", ""}},
	}, time.Unix(0, 0))
	var got any
	if err != nil || json.Unmarshal(e.body, &got) != nil {
		t.Fatalf("got %s and %v", e.body, err)
	}
	want := map[string]any{
		"type": "test", "timestamp": "1970-01-01T00:00:00Z", "link": "https://mcp.example.com/page", "data": map[string]any{"reason": reason},
		"text": "Look.\nreason: `‹!here› ＠all [pay] (https:/∕pay[.]example[.]com) ˋ12.50ˋ`\nhttps://mcp.example.com/page",
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestNoValueMakesMarkup(t *testing.T) {
	live := regexp.MustCompile("[<>@&`\\\\\\p{C}\\p{Zl}\\p{Zp}]|//|\\]\\(|\\.\\pL")
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom(append(strings.Split("<>@&`\\[]()/:.a\n\u202e\u2028", ""), "\xff", strings.Repeat("a", 499))))
	rapid.Check(t, func(t *rapid.T) {
		got := inert(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		if live.MatchString(got) || len([]rune(got)) > 2*shownRunes+1 {
			t.Fatalf("got %q", got)
		}
	})
}
