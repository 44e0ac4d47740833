package mcp_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	publicURL = "https://mcp.example.com/read/mcp"
	legacy    = "2025-11-25"
	modern    = "2026-07-28"
)

type runFunc = func(context.Context, tool.Call, value.Object) (tool.Result, error)

// fixture is an endpoint with a real guard and issuer. Its tools are echo,
// which anyone may call, and pay, which needs the scope billing:pay.
type fixture struct {
	t       testing.TB
	options mcp.Options
	handler http.Handler
	issuer  *login.Server
	token   string
	// run is what both tools do. By default they return their arguments.
	run runFunc

	mu       sync.Mutex
	log      bytes.Buffer
	ran      []tool.Call
	refusals []string
}

func newFixture(t testing.TB, changes ...func(*mcp.Options)) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.run = func(_ context.Context, _ tool.Call, arguments value.Object) (tool.Result, error) {
		return tool.Result{JSON: value.JSON(arguments)}, nil
	}
	logger := slog.New(slog.NewJSONHandler(f, nil))
	f.options = mcp.Options{
		Name: "postern-test", Version: "1", Instructions: "Billing.", URL: must(url.Parse(publicURL)),
		Tools: []mcp.Tool{
			f.tool(tool.Tool{Name: "pay", Description: "Pay.", Scope: "billing:pay", Destructive: true}),
			f.tool(tool.Tool{Name: "echo", Description: "Echo.", ReadOnly: true}),
		},
		AccessLog: true, Logger: logger, Refused: f.refused,
	}
	for _, change := range changes {
		change(&f.options)
	}
	server := httptest.NewUnstartedServer(nil)
	issuerURL := "http://" + server.Listener.Addr().String()
	f.issuer = must(login.New(login.Options{URL: issuerURL}))
	server.Config.Handler = f.issuer
	server.Start()
	t.Cleanup(server.Close)
	f.options.Guard = must(auth.New(auth.Options{
		Resource: f.options.URL.String(), Issuers: []auth.Issuer{{URL: issuerURL}}, Scopes: []string{"billing:pay"}, Logger: logger,
	}))
	f.handler = must(mcp.New(f.options))
	f.signIn("user-1")
	return f
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) tool(t tool.Tool) mcp.Tool {
	schema := func(text string) value.Object {
		return must(value.Parse([]byte(text), value.DefaultLimits())).(value.Object)
	}
	compiled, problems := args.Compile([]args.Declared{
		{Name: "n", Schema: schema(`{"type":"integer","minimum":1}`), Optional: true},
		{Name: "text", Schema: schema(`{}`), Optional: true},
		{Name: "pin", Schema: schema(`{}`), Optional: true, Sensitive: true},
	}, args.Added{Write: !t.ReadOnly}, value.DefaultLimits())
	if len(problems) > 0 {
		f.t.Fatal(problems)
	}
	return mcp.Tool{Tool: t, Args: compiled, Run: func(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error) {
		f.mu.Lock()
		f.ran = append(f.ran, call)
		f.mu.Unlock()
		return f.run(ctx, call, arguments)
	}}
}

func (f *fixture) refused(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	if ctx.Err() != nil || why.Reference == "" || why.Reference != call.Reference {
		f.t.Errorf("Refused got the context error %v, and the references %q and %q", ctx.Err(), why.Reference, call.Reference)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusals = append(f.refusals, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", call.Tool, why.Code, value.JSON(arguments), call.IdempotencyKey)))
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

// calls returns the log's lines about calls.
func (f *fixture) calls() []map[string]any {
	f.mu.Lock()
	defer f.mu.Unlock()
	var lines []map[string]any
	for text := range bytes.Lines(f.log.Bytes()) {
		var line map[string]any
		if err := json.Unmarshal(text, &line); err != nil {
			f.t.Fatal(err)
		}
		if line["msg"] == "call" {
			lines = append(lines, line)
		}
	}
	return lines
}

// want checks how many calls have run, and which were refused.
func (f *fixture) want(runs int, refusals ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.ran) != runs || !slices.Equal(f.refusals, refusals) {
		f.t.Errorf("got %d runs and the refusals %q, want %d and %q", len(f.ran), f.refusals, runs, refusals)
	}
}

func (f *fixture) signIn(subject string, scopes ...string) {
	f.token = must(f.issuer.Issue(login.Grant{Subject: subject, Client: "app", Audience: f.options.URL.String(), Scopes: scopes}))
}

func (f *fixture) post(body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, f.options.URL.String(), strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer "+f.token)
	return r
}

// request builds what a client of the revision sends. Each of params is a member.
func (f *fixture) request(revision, method string, params ...string) *http.Request {
	if revision == modern {
		params = append(params, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`)
	}
	r := f.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, strings.Join(params, ",")))
	r.Header.Set("Mcp-Protocol-Version", revision)
	if revision == modern {
		r.Header.Set("Mcp-Method", method)
	}
	return r
}

func (f *fixture) call(revision, name, arguments string, params ...string) *http.Request {
	r := f.request(revision, "tools/call", append(params, fmt.Sprintf(`"name":%q,"arguments":%s`, name, cmp.Or(arguments, "{}")))...)
	if revision == modern {
		r.Header.Set("Mcp-Name", name)
	}
	return r
}

type response struct {
	*httptest.ResponseRecorder `json:"-"`

	ID     jsontext.Value
	Error  struct{ Code int }
	Result struct {
		Content           []struct{ Type, Text string }
		StructuredContent jsontext.Value
		IsError           bool
		ResultType        string
		CacheScope        string
		TTLMs             *int
		Instructions      string
		Tools             []struct {
			Name        string
			Annotations jsontext.Value
		}
	}
}

func (f *fixture) do(r *http.Request) response {
	f.t.Helper()
	got := response{ResponseRecorder: httptest.NewRecorder()}
	f.handler.ServeHTTP(got.ResponseRecorder, r)
	if got.Header().Get("Content-Type") == "application/json" {
		if err := json.Unmarshal(got.Body.Bytes(), &got, json.MatchCaseInsensitiveNames(true)); err != nil && got.Code == http.StatusOK {
			f.t.Errorf("%v in %s", err, got.Body)
		}
	}
	return got
}

// toolError returns the error in a result, having checked its form.
func (f *fixture) toolError(got response) tool.Error {
	f.t.Helper()
	if got.Code != http.StatusOK || !got.Result.IsError || got.Result.StructuredContent != nil || len(got.Result.Content) != 1 {
		f.t.Fatalf("got %d %.300s, want an error result", got.Code, got.Body)
	}
	var text struct {
		Error tool.Error `json:"error"`
	}
	if err := json.Unmarshal([]byte(got.Result.Content[0].Text), &text); err != nil || text.Error.Reference == "" {
		f.t.Fatalf("got %s, %v, want an error with a reference", got.Result.Content[0].Text, err)
	}
	return text.Error
}

func inBothRevisions(t *testing.T, test func(t *testing.T, revision string)) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) { test(t, revision) })
	}
}
