package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

// ledger is an upstream on the official Go SDK. It never deduplicates, and its
// tools repeat their arguments and the credential that they were shown.
type ledger struct {
	url         string
	loseReplies atomic.Bool

	mu sync.Mutex
	// calls holds each call's tool, revision and credential.
	calls []string
	// headers holds every header of every request.
	headers strings.Builder
}

func startLedger(t *testing.T, revision string, options mcp.StreamableHTTPOptions) *ledger {
	l := &ledger{}
	server := mcp.NewServer(&mcp.Implementation{Name: "ledger", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}})
	schema := json.RawMessage(`{"type":"object"}`)
	server.AddTool(&mcp.Tool{Name: "balance", InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, l.call)
	server.AddTool(&mcp.Tool{Name: "post", InputSchema: schema}, l.call)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)

	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		fmt.Fprintln(&l.headers, r.Header)
		l.mu.Unlock()
		if !l.loseReplies.Load() {
			handler.ServeHTTP(w, r)
			return
		}
		before, reply := len(l.called()), httptest.NewRecorder()
		if handler.ServeHTTP(reply, r); len(l.called()) > before {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(listener.Close)
	l.url = listener.URL
	return l
}

func (l *ledger) call(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	shown := r.Extra.Header.Get("Authorization")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, strings.Join([]string{r.Params.Name, r.Extra.Header.Get("Mcp-Protocol-Version"), shown}, " "))
	return &mcp.CallToolResult{StructuredContent: harness.JSONf(`{"got":%s,"raw":%q,"shown":%q}`, r.Params.Arguments, r.Params.Arguments, shown)}, nil
}

func (l *ledger) called() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls)
}

func (l *ledger) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	if got := l.called(); !slices.Equal(got, want) {
		t.Errorf("the upstream ran %q, want %q", got, want)
	}
}

const ledgerServices = `
x-tool: &tool
  does: Do it.
  use_when: Asked to.
  timeout: 60s
  args: {n: {type: integer, description: A number.}}
services:
  up:
    description: A ledger.
    type: mcp
    url: %s
    credentials:
      viewer: {bearer: {env: VIEWER_TOKEN}}
      auditor: {bearer: {env: AUDITOR_TOKEN}}
      poster: {bearer: {env: POSTER_TOKEN}}
    read:
      view: {<<: *tool, credential: viewer, mcp: {tool: balance, args: "${args}"}}
      audit: {<<: *tool, credential: auditor, mcp: {tool: balance, args: "${args}"}}
    write:
      post: {<<: *tool, credential: poster, scope: up:write, mcp: {tool: post, args: "${args}"}}
`

func eachLedger(t *testing.T, test func(t *testing.T, revision string, l *ledger, d *harness.Deployment)) {
	t.Parallel()
	for name, c := range map[string]struct {
		revision string
		options  mcp.StreamableHTTPOptions
	}{
		"2026":                  {harness.Revision2026, mcp.StreamableHTTPOptions{Stateless: true}},
		"2025 with sessions":    {harness.Revision2025, mcp.StreamableHTTPOptions{}},
		"2025 without sessions": {harness.Revision2025, mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startLedger(t, c.revision, c.options)
			d := harness.Deploy(t, harness.Options{Services: fmt.Sprintf(ledgerServices, l.url)})
			d.Read.Env = append(d.Read.Env, "VIEWER_TOKEN=secret-of-viewer", "AUDITOR_TOKEN=secret-of-auditor")
			d.Write.Env = append(d.Write.Env, "POSTER_TOKEN=secret-of-poster")
			test(t, c.revision, l, d)
		})
	}
}

func TestUpstreamToolsPresentTheirOwnCredentialsAndKeepNumbersExact(t *testing.T) {
	eachLedger(t, func(t *testing.T, revision string, l *ledger, d *harness.Deployment) {
		const exact = `{"n":9007199254740993}`
		read, write := d.Read.Start(t), d.Write.Start(t)
		reader, writer := read.As(t, upstreamUser), write.As(t, upstreamUser)
		reader.Header = http.Header{"X-Callers-Own": {"1"}}
		results := []harness.JSON{
			reader.Call("up_view", exact).Result(t),
			reader.Call("up_audit", exact).Result(t),
			writer.Call("up_post", exact).Result(t).Get("result"),
		}
		for _, result := range results {
			result.Want(t, "got.n", `"9007199254740993"`)
			result.Want(t, "raw", harness.JSONf("%q", exact))
			wantText(t, result.Get("shown").Text(), "[redacted]")
		}
		l.wantCalls(t, "balance "+revision+" Bearer secret-of-viewer", "balance "+revision+" Bearer secret-of-auditor",
			"post "+revision+" Bearer secret-of-poster")
		wantNoText(t, fmt.Sprint(results, d.Records(t), read.Output(), write.Output()), "secret-of-", reader.Token, writer.Token)
		l.mu.Lock()
		defer l.mu.Unlock()
		wantNoText(t, l.headers.String(), reader.Token, writer.Token, "X-Callers-Own")
	})
}

func TestAnUpstreamWriteWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	eachLedger(t, func(t *testing.T, revision string, l *ledger, d *harness.Deployment) {
		client := d.Write.Start(t).As(t, upstreamUser)
		l.loseReplies.Store(true)
		first := client.Call("up_post", `{"n":1,"idempotency_key":"first"}`).Error(t, "outcome_unknown")
		l.loseReplies.Store(false)
		for _, retry := range []harness.JSON{`{"n":1,"idempotency_key":"first"}`, `{"n":1,"idempotency_key":"new"}`, `{"n":1}`} {
			client.Call("up_post", retry).Error(t, "outcome_unknown").Want(t, "operation_id", first.Get("operation_id"))
		}
		l.wantCalls(t, "post "+revision+" Bearer secret-of-poster")
	})
}

// Each of these definitions would cost a client the tool, or its whole list.
var awkwardTools = fmt.Sprintf(`{"tools":[
	{"name":"a:b.c","inputSchema":{"oneOf":[{"type":"object"},{"type":"string"}]},"annotations":{"readOnlyHint":true}},
	{"name":%q,"inputSchema":{"type":"object","properties":{"ids":{"type":"array"}}},"annotations":{"readOnlyHint":true}},
	{"name":"untyped","inputSchema":{"type":"object"},"outputSchema":{"properties":{}},"annotations":{"readOnlyHint":true}}]}`, longName)

var longName = strings.Repeat("long_", 12)

const awkwardService = `
  %s:
    description: An awkward upstream.
    type: mcp
    url: %s
    credentials:
      anyone: {none: true}
    defaults:
      read: {does: Read it., use_when: Asked to., credential: anyone, timeout: 60s, scope: up:read}
    read:
      abc: {mcp: {tool: "a:b.c", args: {ok: true}}}
      long: {mcp: {tool: %s, args: {ok: true}}}
      untyped: {mcp: {tool: untyped, args: {ok: true}}}
`

func TestAnUpstreamsNamesAndSchemasNeverReachAClient(t *testing.T) {
	t.Parallel()
	service := func(name string) string {
		upstream := upstreamtest.Start(t, upstreamtest.Sessions)
		upstream.On("tools/list", upstreamtest.Answer(awkwardTools))
		return fmt.Sprintf(awkwardService, name, upstream.URL, longName)
	}
	one, firstNames := "services:"+service("one"), []string{"one_abc", "one_long", "one_untyped"}
	d := harness.Deploy(t, harness.Options{Services: one})
	wantTools(t, d.Read.Start(t).As(t, upstreamUser).Tools(t), firstNames...)

	d.SetServices(t, one+service("two"))
	names := append(firstNames, "two_abc", "two_long", "two_untyped")
	script := harness.Script{URL: d.Read.Start(t).URL, Token: d.Read.Token(t, upstreamUser)}
	for _, name := range names {
		script.Calls = append(script.Calls, harness.Call{Name: name, Arguments: `{}`})
	}
	for _, client := range []harness.OfficialClient{harness.TypeScript1, harness.TypeScript2} {
		for _, result := range run(t, client, script, names).Results {
			result.Want(t, "structuredContent.ok", "true")
		}
	}
}
