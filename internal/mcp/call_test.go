package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func failWith(err error) runFunc {
	return func(context.Context, tool.Call, value.Object) (tool.Result, error) { return tool.Result{}, err }
}

func TestAResultIsTheSameBytesTwice(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t)
		const want = `{"n":9007199254740993,"text":"<a&b> é \"content\":[]"}`
		got := f.do(f.call(revision, "echo", want))
		if len(got.Result.Content) != 1 || got.Result.Content[0].Text != want || string(got.Result.StructuredContent) != want || got.Result.IsError {
			t.Errorf("got %s, want %s twice", got.Body, want)
		}
		if (got.Result.ResultType == "complete") != (revision == modern) {
			t.Errorf("got the resultType %q", got.Result.ResultType)
		}
		f.want(1)
	})
}

func TestBadArgumentsAreErrorResults(t *testing.T) {
	deep := func(n int) string {
		return `{"text":` + strings.Repeat(`["]",`, n) + "0" + strings.Repeat("]", n) + `}`
	}
	inBothRevisions(t, func(t *testing.T, revision string) {
		for _, c := range []struct{ sent, want, read string }{
			{`{"n":-5}`, "n must be at least 1, and was -5.", `{"n":-5}`},
			{`{"n":1,"N":999}`, "Did you mean n?", `{"n":1}`},
			{`{"n":1,"n":2,"text":"t"}`, "n is given twice", `{"text":"t"}`},
			{`{"n":1e-9999999}`, "exponent beyond 308", `{}`},
			{`{"n":1e999}`, "exponent beyond 308", `{}`},
			{`{"text":"` + "\xff" + `"}`, "text is malformed", `{}`},
			{deep(64), "nested more than 64 deep", `{}`},
			{deep(50_000), "nested more than 64 deep", `{}`},
			{`[]`, "one valid JSON object", `{}`},
		} {
			f := newFixture(t)
			got := f.toolError(f.do(f.call(revision, "echo", c.sent)))
			if got.Code != tool.InvalidArguments || got.Retry != tool.FixCall || !strings.Contains(got.Message, c.want) {
				t.Errorf("%.40s: got %+v, want %q", c.sent, got, c.want)
			}
			f.want(0, "echo invalid_arguments "+c.read)
		}
	})
}

func TestAHiddenToolAsksForItsScope(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t)
		r := f.call(revision, "pay", `{"n":1,"idempotency_key":"k"}`)
		r.Header.Set("Mcp-Name", "echo")
		got := f.do(r)
		challenge := got.Header().Get("WWW-Authenticate")
		if got.Code != http.StatusForbidden || !strings.Contains(challenge, "insufficient_scope") || !strings.Contains(challenge, "billing:pay") {
			t.Errorf("got %d %q, want a step-up", got.Code, challenge)
		}
		if got, want := got.Header().Get("Postern-Reference"), f.calls()[0]["reference"]; got != want {
			t.Errorf("got the reference %q, want %q", got, want)
		}
		f.signIn("user-1", "billing:pay")
		f.do(f.call(revision, "pay", ""))
		f.want(1, `pay forbidden {"n":1} k`)
	})
}

func TestAnErrorHasTheContractsForm(t *testing.T) {
	f := newFixture(t)
	f.run = failWith(fmt.Errorf("step 2: %w", &tool.Error{
		Code: tool.Busy, Message: "Wait <1 s.", OperationID: "op_1", Details: []byte(`{"n": 9007199254740993}`), Cause: errors.New("lock held"),
	}))
	got := f.do(f.call(modern, "echo", ""))
	want := fmt.Sprintf(`{"error":{"code":"busy","message":"Wait <1 s.","retry":"same_call","reference":%q,"operation_id":"op_1","details":{"n":9007199254740993}}}`, f.toolError(got).Reference)
	if got.Result.Content[0].Text != want {
		t.Errorf("got  %s\nwant %s", got.Result.Content[0].Text, want)
	}
}

func TestFailuresReachTheLogAlone(t *testing.T) {
	const pin = "it's/a s3cret"
	cause := fmt.Sprintf("db.internal refused %q", pin)
	for name, c := range map[string]struct {
		run  runFunc
		want string
	}{
		"error": {failWith(errors.New(cause)), `db.internal refused "[masked]"`},
		"panic": {func(context.Context, tool.Call, value.Object) (tool.Result, error) { panic(cause) }, `panic: db.internal refused "[masked]"`},
		"broken result": {func(context.Context, tool.Call, value.Object) (tool.Result, error) {
			return tool.Result{JSON: []byte(`{},"db.internal":1`)}, nil
		}, "the tool's result is not a JSON object"},
	} {
		f := newFixture(t, func(o *mcp.Options) { o.AccessLog = false })
		f.run = c.run
		reply := f.do(f.call(modern, "echo", fmt.Sprintf(`{"pin":%q}`, pin)))
		got, line := f.toolError(reply), f.calls()[0]
		if got.Code != tool.Internal || strings.Contains(reply.Body.String(), "db.internal") || strings.Contains(reply.Body.String(), ".go") {
			t.Errorf("%s: got %s", name, reply.Body)
		}
		if line["reference"] != got.Reference || line["cause"] != c.want || (line["stack"] != nil) != (name == "panic") || line["arguments"] != nil {
			t.Errorf("%s: logged %v, want the cause %s", name, line, c.want)
		}
		f.want(1)
	}
}

func TestTheLogMasksASensitiveValueInsideAnotherArgument(t *testing.T) {
	f := newFixture(t)
	f.do(f.call(modern, "echo", `{"text":"my pin is 8642","pin":"8642"}`))
	if got, want := f.calls()[0]["arguments"], `{"text":"my pin is [masked]","pin":"[masked]"}`; got != want {
		t.Errorf("logged %v, want %s", got, want)
	}
}

func TestAPanicInTheHookStillAnswers(t *testing.T) {
	f := newFixture(t, func(o *mcp.Options) {
		o.Refused = func(context.Context, tool.Call, value.Object, *tool.Error) { panic("no store") }
	})
	got := f.toolError(f.do(f.call(modern, "echo", `{"n":0}`)))
	if lines := f.calls(); got.Code != tool.InvalidArguments || len(lines) != 2 || lines[1]["cause"] != "panic: no store" {
		t.Errorf("got %+v, and logged %v", got, lines)
	}
}

func TestAccessLog(t *testing.T) {
	f := newFixture(t)
	f.do(f.call(modern, "echo", `{"n":1,"text":"`+strings.Repeat("x", 100_000)+`","pin":"s3cret"}`))
	line := f.calls()[0]
	for key, want := range map[string]string{
		"caller": "user-1", "client": "app", "tool": "echo", "status": "ok", "reference": f.ran[0].Reference, "trace_id": f.ran[0].TraceID,
		"arguments": `{"n":1,"text":"` + strings.Repeat("x", 253) + `…","pin":"[masked]"}`,
	} {
		if line[key] != want {
			t.Errorf("%s: got %.400v, want %s", key, line[key], want)
		}
	}
	if _, ok := line["duration_ms"].(float64); !ok {
		t.Errorf("got no duration in %v", line)
	}

	quiet := newFixture(t, func(o *mcp.Options) { o.AccessLog = false })
	quiet.do(quiet.call(modern, "echo", ""))
	quiet.want(1)
	if got := quiet.calls(); len(got) > 0 {
		t.Errorf("without an access log, got %v", got)
	}
	quiet.signIn("user-1", "billing:pay")
	quiet.do(quiet.call(modern, "pay", `{"n":1}`))
	if got := quiet.calls(); len(got) != 1 || got[0]["trace_id"] != quiet.ran[1].TraceID || got[0]["arguments"] != nil {
		t.Errorf("for a write, got %v, want one line with its trace and no arguments", got)
	}
}

func TestTraceID(t *testing.T) {
	a, b, parent := strings.Repeat("a", 32), strings.Repeat("b", 32), "-00f067aa0ba902b7-01"
	for _, c := range []struct{ header, meta, want string }{
		{"00-" + a + parent, "", a},
		{"00-" + a + parent, "00-" + b + parent, b},
		{"01-" + a + parent + "-more", "nonsense", a},
		{"", "", ""},
		{"ff-" + a + parent, "00-" + b + parent + "-more", ""},
		{"00-" + strings.Repeat("0", 32) + parent, "00-" + b + "-0000000000000000-01", ""},
	} {
		f := newFixture(t)
		r := f.call(legacy, "echo", "", fmt.Sprintf(`"_meta":{"traceparent":%q}`, c.meta))
		r.Header.Set("Traceparent", c.header)
		f.do(r)
		got := f.ran[0].TraceID
		if fresh := len(got) == 32 && !strings.Contains(c.header+c.meta, got); got != c.want && (c.want != "" || !fresh) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestRateLimit(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t, func(o *mcp.Options) { o.Rate = ratelimit.Rate{PerSecond: 1.0 / 3600, Burst: 1} })
		f.do(f.call(revision, "echo", ""))
		got := f.toolError(f.do(f.call(revision, "echo", `{"n":2}`)))
		var wait int
		_, err := fmt.Sscanf(string(got.Details), `{"retry_after":%d}`, &wait)
		if got.Code != tool.RateLimited || got.Retry != tool.SameCall || err != nil || wait < 3000 || wait > 3600 {
			t.Errorf("got %+v with %s", got, got.Details)
		}
		for _, r := range []*http.Request{f.request(revision, "tools/list"), f.call(revision, "unknown", ""), f.post("{")} {
			got := f.do(r)
			if wait, _ := strconv.Atoi(got.Header().Get("Retry-After")); got.Code != http.StatusTooManyRequests || wait < 3000 {
				t.Errorf("got %d %v, want 429 with Retry-After", got.Code, got.Header())
			}
		}
		f.signIn("user-2")
		f.do(f.call(revision, "echo", ""))
		f.want(2, `echo rate_limited {"n":2}`)
	})
}

func TestACallThatBreaksTheProtocolCountsAgainstTheRate(t *testing.T) {
	f := newFixture(t, func(o *mcp.Options) { o.Rate = ratelimit.Rate{PerSecond: 1.0 / 3600, Burst: 1} })
	f.do(f.call(modern, "echo", "", `"Name":"echo"`))
	f.do(f.call(modern, "echo", ""))
	f.want(0, "echo rejected {}", "echo rate_limited {}")
}

// blockCall starts a call that runs until its context ends, and returns that context.
func (f *fixture) blockCall(r *http.Request) (running context.Context, disconnect func()) {
	started, done := make(chan context.Context, 1), make(chan struct{})
	f.run = func(ctx context.Context, _ tool.Call, _ value.Object) (tool.Result, error) {
		started <- ctx
		<-ctx.Done()
		return tool.Result{}, ctx.Err()
	}
	ctx, cancel := context.WithCancel(f.t.Context())
	go func() {
		defer close(done)
		f.do(r.WithContext(ctx))
	}()
	select {
	case running = <-started:
	case <-done:
		f.t.Fatal("the call did not run")
	}
	return running, func() { cancel(); <-done }
}

func TestOnlyADisconnectCancelsACall(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t)
		running, disconnect := f.blockCall(f.call(revision, "echo", ""))
		f.signIn("user-2")
		got := f.do(f.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`))
		if got.Code != http.StatusAccepted || running.Err() != nil {
			t.Errorf("another caller's cancellation got %d, and left the call with %v", got.Code, running.Err())
		}
		disconnect()
		if running.Err() == nil {
			t.Error("the call outlived its client")
		}
	})
}

func TestARefusalOutlivesItsClient(t *testing.T) {
	f := newFixture(t)
	f.do(f.request(modern, "tools/list")) // Fetches the issuer's keys.
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	f.do(f.call(modern, "echo", `{"n":0}`).WithContext(gone))
	f.want(0, `echo invalid_arguments {"n":0}`)
}
