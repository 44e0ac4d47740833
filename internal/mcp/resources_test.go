package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// withViews adds resources of echo and of audit, a copy that needs a scope, and a prompt.
func withViews(o *mcp.Options) {
	audit := o.Tools[1]
	audit.Name, audit.Scope = "audit", "billing:pay"
	o.Tools = append(o.Tools, audit)
	resource := func(name, uri, tool string, fixed ...value.Field) mcp.Resource {
		return mcp.Resource{Name: name, MediaType: "application/json", URI: must(uripattern.Parse(uri)), Tool: tool, Args: fixed}
	}
	o.Resources = []mcp.Resource{
		resource("text", "t://{+text}", "echo"),
		resource("number", "t://n/{n}", "echo", value.Field{Name: "pin", Value: value.String("hunter2")}),
		resource("one", "t://n/one", "echo", value.Field{Name: "n", Value: value.Int(1)}),
		resource("closed", "closed://all", "audit"),
		resource("closed_text", "closed://by/{text}", "audit"),
	}
	var rooms []string
	for i := range 150 {
		rooms = append(rooms, fmt.Sprint("Room ", i))
	}
	schema, _ := args.CompilePrompt([]args.Declared{{Name: "room", Schema: value.Object{{Name: "enum", Value: value.Strings(rooms)}}}}, value.DefaultLimits())
	text := func(_ context.Context, arguments value.Object) (string, error) {
		return string(value.JSON(arguments)), nil
	}
	o.Prompts = []mcp.Prompt{{Name: "book", Description: "Book.", Scopes: []string{"a", "b"}, Args: schema, Text: text}}
}

// ask sends a request for what is named, a prompt or a URI.
func (f *fixture) ask(revision, method, name string, params ...string) rig.Answer {
	key := map[string]string{"resources/read": "uri", "prompts/get": "name"}[method]
	if key != "" {
		params = append(params, fmt.Sprintf("%q:%q", key, name))
	}
	r := f.request(revision, method, params...)
	if key != "" && revision == modern {
		r.Header.Set("Mcp-Name", name)
	}
	got := f.do(r)
	return rig.Answer{HTTPStatus: got.Code, Text: got.Body.String()}
}

func TestAURIChoosesTheResourceAndTheArguments(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t, withViews)
		for uri, want := range map[string]string{
			"t://n/one":              `{"n":1}`,
			"t://n/9007199254740993": `{"n":9007199254740993,"pin":"hunter2"}`,
			"t://n/%37":              `{"n":7,"pin":"hunter2"}`,
			"t://a/b%2520%22 c":      `{"text":"a/b%20\" c"}`,
		} {
			got := f.ask(revision, "resources/read", uri, `"arguments":{"n":7}`)
			got.Want(t, "result.contents.0.text", want, "result.contents.0.uri", uri, "result.contents.0.mimeType", "application/json")
			if revision == modern {
				got.Want(t, "result.cacheScope", "private", "result.ttlMs", "0", "result.resultType", "complete")
			}
		}
		for _, line := range f.calls() {
			if text := fmt.Sprint(line); line["tool"] != "echo" || line["resource"] == nil || strings.Contains(text, "hunter2") {
				t.Errorf("got the log line %s, want the tool, the resource and no secret", text)
			}
		}
		if f.want(4); len(f.calls()) != 4 {
			t.Errorf("got %d log lines, want 4", len(f.calls()))
		}
	})
}

func TestScopesHideAndRefuseResourcesAndPrompts(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t, withViews)
		requests := [][]string{
			{"resources/read", "closed://all"},
			{"resources/read", "closed://by/x"},
			{"prompts/get", "book", `"arguments":{"room":"Room 1"}`},
			{"completion/complete", "", `"ref":{"type":"ref/prompt","name":"book"},"argument":{"name":"room","value":""}`},
			{"completion/complete", "", `"ref":{"type":"ref/resource","uri":"closed://by/{text}"},"argument":{"name":"text","value":""}`},
		}
		f.signIn("user-1", "a")
		f.ask(revision, "resources/list", "").Want(t, "result.resources.0.uri", "t://n/one", "result.resources.1", "")
		f.ask(revision, "resources/templates/list", "").Want(t, "result.resourceTemplates.0.uriTemplate", "t://n/{n}", "result.resourceTemplates.2", "")
		f.ask(revision, "prompts/list", "").Want(t, "result.prompts", "[]")
		for _, r := range requests {
			if got := f.ask(revision, r[0], r[1], r[2:]...); got.HTTPStatus != http.StatusForbidden || got.Get("error") != "insufficient_scope" {
				t.Errorf("%v: got %+v, want a 403", r, got)
			}
		}
		if len(f.ran) > 0 {
			t.Errorf("ran %v", f.ran)
		}

		f.signIn("user-1", "a", "b", "billing:pay")
		for method, first := range map[string][]string{
			"resources/list":           {"result.resources.0.name", "closed"},
			"resources/templates/list": {"result.resourceTemplates.0.name", "closed_text"},
			"prompts/list":             {"result.prompts.0.arguments.0.required", "true"},
		} {
			if got := f.ask(revision, method, "").Want(t, first...); revision == modern {
				got.Want(t, "result.cacheScope", "private")
			}
		}
		for _, r := range requests {
			if got := f.ask(revision, r[0], r[1], r[2:]...); got.Get("result") == "" {
				t.Errorf("%v: got %+v, want a result", r, got)
			}
		}
	})
}

func TestOneStepUpNamesAllOfAPromptsScopes(t *testing.T) {
	f := newFixture(t, withViews)
	if got := f.do(f.request(legacy, "prompts/get", `"name":"book"`)).Header().Get("WWW-Authenticate"); !strings.Contains(got, `scope="a b"`) {
		t.Errorf("got the challenge %s", got)
	}
}

func TestErrorsOfResourcesAndPromptsAreTheProtocols(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t, withViews)
		f.signIn("user-1", "a", "b")
		notFound := map[string]string{legacy: "-32002", modern: "-32602"}[revision]
		want := func(got rig.Answer, code, kind, words string) {
			t.Helper()
			got.Want(t, "error.code", code, "error.data.code", kind, "result", "")
			if got.HTTPStatus != http.StatusOK || !strings.Contains(got.Get("error.message"), words) || strings.Contains(got.Text, "secret") || len(got.Text) > 1000 {
				t.Errorf("got %d %.1000s, want 200 and a short error with %q", got.HTTPStatus, got.Text, words)
			}
		}
		for _, uri := range []string{"other://x", "t://100%", "t://", "t://" + strings.Repeat("x", 9000)} {
			want(f.ask(revision, "resources/read", uri), notFound, "not_found", "resources/list")
		}
		want(f.ask(revision, "resources/read", "t://n/0"), "-32602", "invalid_arguments", "n must be at least 1")
		want(f.ask(revision, "prompts/get", "echo"), "-32602", "not_found", "prompts/list")
		want(f.ask(revision, "prompts/get", "book"), "-32602", "invalid_arguments", "room is required")
		want(f.ask(revision, "prompts/get", "book", `"arguments":{"rom":"x"}`), "-32602", "invalid_arguments", "of this prompt. Did you mean room?")
		if len(f.ran) > 0 {
			t.Errorf("ran %v", f.ran)
		}
		for _, c := range []struct {
			err               error
			code, kind, words string
		}{
			{tool.Errorf(tool.NotFound, "No such order."), notFound, "not_found", "No such order."},
			{tool.Errorf(tool.Forbidden, "Ask a manager."), "-32000", "forbidden", "Ask a manager."},
			{errors.New("secret"), "-32603", "internal", "Reference: ref_"},
		} {
			f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) { return tool.Result{}, c.err }
			want(f.ask(revision, "resources/read", "t://n/one").Want(t, "error.data.uri", "t://n/one"), c.code, c.kind, c.words)
		}
	})
}

func TestAReadSharesItsCallersRateLimit(t *testing.T) {
	f := newFixture(t, withViews, func(o *mcp.Options) { o.Rate = ratelimit.Rate{PerSecond: 0.001, Burst: 1} })
	f.do(f.call(modern, "echo", ""))
	got := f.ask(modern, "resources/read", "t://n/one").Want(t, "error.data.code", "rate_limited", "error.data.retry", "same_call")
	if got.Get("error.data.details.retry_after") == "" || len(f.ran) != 1 {
		t.Errorf("got %s after %d runs", got.Text, len(f.ran))
	}
}

func TestAReadsHeaderMustAgreeWithItsBody(t *testing.T) {
	f := newFixture(t, withViews)
	for _, uri := range []string{"t://n/one", "t://n/7", "other://x"} {
		r := f.request(modern, "resources/read", fmt.Sprintf(`"uri":%q`, uri))
		r.Header.Set("Mcp-Name", "t://n/2")
		if got := f.do(r); got.Code != http.StatusBadRequest || got.Error.Code != protocol.HEADER_MISMATCH {
			t.Errorf("%s: got %d %s", uri, got.Code, got.Body)
		}
	}
	f.want(0, `echo rejected {"n":1}`, `echo rejected {"n":7,"pin":"hunter2"}`)
}

func TestMCPGoReachesWhateverATemplateMatches(t *testing.T) {
	literal := rapid.StringMatching(`([\w.~:/?#@!$&()*+,;=\[\]-]|%[[:xdigit:]]{2}){0,6}`)
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		outline := "t:" + literal.Draw(t, "start") + "-{text}" + literal.Draw(t, "middle") + "/{pin}" + literal.Draw(t, "end")
		template := strings.Replace(outline, "{", rapid.SampledFrom([]string{"{", "{+"}).Draw(t, "operator"), 1)
		f.options.Resources = []mcp.Resource{{Name: "any", URI: must(uripattern.Parse(template)), Tool: "echo"}}
		f.handler = must(mcp.New(f.options))
		uri := strings.NewReplacer("{text}", "ann@example.com", "{pin}", "é 1").Replace(outline)
		if got := f.ask(legacy, "resources/read", uri); got.Get("result.contents.0.uri") != uri {
			t.Fatalf("%s: got %s", template, got.Text)
		}
	})
}

func TestARuleHidesAToolsResources(t *testing.T) {
	f := newFixture(t, withViews, func(o *mcp.Options) {
		o.Tools[1].Visible = func(caller tool.Caller) bool { return caller.Subject == "user-2" }
	})
	for method, member := range map[string]string{"tools/list": "tools", "resources/list": "resources", "resources/templates/list": "resourceTemplates"} {
		for _, subject := range []string{"user-1", "user-2", "user-1"} {
			f.signIn(subject)
			if got := f.ask(modern, method, ""); (got.Get("result."+member) == "[]") != (subject == "user-1") {
				t.Errorf("%s got %s", subject, got.Text)
			}
		}
	}
}

func TestAListAsksOnceForEachAudience(t *testing.T) {
	asked := 0
	f := newFixture(t, func(o *mcp.Options) {
		echo := o.Tools[1]
		o.Tools = nil
		for _, name := range []string{"a1", "b1", "a2", "b2"} {
			echo.Name, echo.Audience = name, name[:1]
			echo.Visible = func(tool.Caller) bool { asked++; return name[0] == 'b' }
			o.Tools = append(o.Tools, echo)
		}
	})
	got := f.ask(modern, "tools/list", "")
	if names := got.Get("result.tools.0.name") + got.Get("result.tools.1.name") + got.Get("result.tools.2.name"); names != "b1b2" || asked != 2 {
		t.Errorf("got %s after %d questions, want b1b2 after 2", names, asked)
	}
}

func TestOnlyADisconnectCancelsARead(t *testing.T) {
	f := newFixture(t, withViews)
	running, disconnect := f.blockCall(f.request(legacy, "resources/read", `"uri":"t://n/one"`))
	f.signIn("user-2")
	f.do(f.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`))
	if got := f.do(f.request(legacy, "ping")); got.Error.Code != 0 || running.Err() != nil {
		t.Errorf("another caller's use of the id got %s, and left the read with %v", got.Body, running.Err())
	}
	disconnect()
	if lines := f.calls(); len(lines) != 1 || lines[0]["status"] != "timeout" {
		t.Errorf("got the log %v", lines)
	}
}

func TestAFailedReadKeepsItsNumbersAndHidesItsPanic(t *testing.T) {
	f := newFixture(t, withViews)
	f.run = failWith(&tool.Error{Code: tool.Busy, Message: "Wait.", Details: []byte(`{"n":9007199254740993}`)})
	f.ask(modern, "resources/read", "t://n/one").Want(t, "error.data.details.n", "9007199254740993")
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) { panic("secret") }
	if got := f.ask(modern, "resources/read", "t://n/one").Want(t, "error.data.code", "internal"); strings.Contains(got.Text, "secret") {
		t.Errorf("got %s", got.Text)
	}
}

func TestCompletion(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t, withViews)
		f.signIn("user-1", "a", "b")
		complete := func(ref, name, typed string) rig.Answer {
			return f.ask(revision, "completion/complete", "", fmt.Sprintf(`"ref":%s,"argument":{"name":%q,"value":%q}`, ref, name, typed))
		}
		const book, number = `{"type":"ref/prompt","name":"book"}`, `{"type":"ref/resource","uri":"t://n/{n}"}`
		complete(book, "room", "rOOm 99").Want(t, "result.completion", `{"values":["Room 99"],"total":1}`)
		complete(book, "room", "").Want(t, "result.completion.values.99", "Room 99", "result.completion.values.100", "",
			"result.completion.total", "150", "result.completion.hasMore", "true")
		complete(number, "n", "").Want(t, "result.completion.values", "[]")
		// mcp-go reads this as a reference to book, but the scopes that were checked are the template's.
		complete(`{"type":"ref/resource","uri":"t://n/{n}","Type":"ref/prompt","name":"book"}`, "n", "").Want(t, "result.completion.values", "[]")
		complete(number, "pin", "").Want(t, "error.code", "-32602")
		complete(`{"type":"ref/prompt","name":"other"}`, "room", "").Want(t, "error.code", "-32602")
	})
}

func TestAnEndpointDeclaresOnlyWhatItHas(t *testing.T) {
	f := newFixture(t)
	f.ask(modern, "server/discover", "").Want(t, "result.capabilities", `{"tools":{}}`)
	for _, method := range []string{"resources/list", "resources/templates/list", "resources/read", "prompts/list", "prompts/get", "completion/complete"} {
		f.ask(legacy, method, "echo").Want(t, "error.code", fmt.Sprint(protocol.METHOD_NOT_FOUND))
	}
	newFixture(t, withViews).ask(modern, "server/discover", "").
		Want(t, "result.capabilities.resources", "{}", "result.capabilities.prompts", "{}", "result.capabilities.completions", "{}")

	f.options.Resources = []mcp.Resource{{Name: "paid", URI: must(uripattern.Parse("t://paid")), Tool: "pay"}}
	if _, err := mcp.New(f.options); err == nil {
		t.Error("a write tool was served as a resource")
	}
}
