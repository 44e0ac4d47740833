package mcp_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/postern-mcp/postern/internal/value"
)

// plainServer is mcp-go by itself, with the fixture's tools.
func (f *fixture) plainServer() http.Handler {
	s := server.NewMCPServer(f.options.Name, f.options.Version, server.WithCacheHints(30_000, protocol.CacheScopePrivate))
	for _, t := range f.options.Tools {
		defined := protocol.NewToolWithRawSchema(t.Name, t.Description, []byte(t.Args.InputSchema()))
		defined.Annotations = protocol.ToolAnnotation{ReadOnlyHint: &t.ReadOnly, DestructiveHint: &t.Destructive}
		s.AddTool(defined, func(_ context.Context, r protocol.CallToolRequest) (*protocol.CallToolResult, error) {
			echoed := jsontext.Value(r.Params.RawArguments)
			if echoed.Kind() != '{' {
				echoed = jsontext.Value("{}")
			}
			return protocol.NewToolResultStructured(echoed, string(echoed)), nil
		})
	}
	return server.NewStreamableHTTPServer(s, server.WithStateLess(true), server.WithDisableStreaming(true))
}

// A draft is a request as its parts: headers, and the members of the envelope,
// of params ("params.name") and of _meta ("meta.progressToken"). An empty part is left out.
type draft map[string]string

// A change gives one part of a draft another form.
type change struct{ part, form string }

const (
	metaRevision     = "meta." + protocol.MetaKeyProtocolVersion
	metaCapabilities = "meta." + protocol.MetaKeyClientCapabilities
)

func validDraft(revision, method string) draft {
	d := draft{"Content-Type": "application/json", "Mcp-Protocol-Version": revision, ".jsonrpc": `"2.0"`, ".id": "1", ".method": `"` + method + `"`}
	if method == "tools/call" {
		d["params.name"], d["params.arguments"] = `"echo"`, `{"n":9007199254740993}`
	}
	if revision == modern {
		d[metaRevision], d[metaCapabilities], d["Mcp-Method"], d["Mcp-Name"] = `"`+modern+`"`, "{}", method, "echo"
	}
	return d
}

func (d draft) with(changes ...change) draft {
	changed := maps.Clone(d)
	for _, c := range changes {
		changed[c.part] = c.form
	}
	return changed
}

// object returns the parts that have the prefix as an object, or "" if there are none.
func (d draft) object(prefix string) string {
	var members []string
	for part, form := range d {
		if name, ok := strings.CutPrefix(part, prefix); ok && form != "" {
			members = append(members, fmt.Sprintf("%q:%s", name, form))
		}
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (d draft) request(f *fixture) *http.Request {
	whole := maps.Clone(d)
	if whole["params._meta"] == "" {
		whole["params._meta"] = whole.object("meta.")
	}
	if whole[".params"] == "" {
		whole[".params"] = whole.object("params.")
	}
	r := f.post(whole.object("."))
	for part, form := range d {
		if !strings.Contains(part, ".") {
			r.Header[part] = strings.FieldsFunc(form, func(r rune) bool { return r == '|' })
		}
	}
	return r
}

// outcome is what a client acts on: all of a response but the words of its error.
type outcome struct {
	status int
	// body is canonical JSON, or "" if the response is not JSON.
	body string
}

func outcomeOf(h http.Handler, r *http.Request) outcome {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Header().Get("Content-Type") != "application/json" {
		return outcome{status: w.Code}
	}
	body := must(value.Parse(w.Body.Bytes(), value.DefaultLimits())).(value.Object)
	if failed, ok := body.Get("error").(value.Object); ok {
		body = body.With("error", failed.Without("message"))
	}
	return outcome{w.Code, string(value.Canonical(body))}
}

// agrees lets the endpoint give a JSON-RPC error where mcp-go refuses in plain text.
func (o outcome) agrees(mcpGo outcome) bool {
	return o == mcpGo || mcpGo == outcome{status: http.StatusBadRequest} && o.status == mcpGo.status && strings.Contains(o.body, `"error":`)
}

func everyChange() (all []change) {
	for part, forms := range map[string][]string{
		"Content-Type":         {"", "text/plain", "Application/JSON; charset=utf-8", "application/json;;", "text/plain|application/json"},
		"Mcp-Protocol-Version": {"", "2024-11-05", "2025-01-01", legacy, modern, "2099-01-01", modern + "|" + legacy},
		"Mcp-Method":           {"", "tools/call", "tools/list"},
		"Mcp-Name":             {"", "pay", "unknown", "pay|echo", "=?base64?ZWNobw==?=", "=?base64?!?=", "\xff"},
		"Mcp-Session-Id":       {"from-another-server"},

		".jsonrpc": {"", `"1.0"`},
		".id":      {`0`, `-5`, `1.0`, `1.5`, `1e2`, `9007199254740993`, `""`, `"<é\u2028\"}"`},
		".params":  {`null`, `{}`, `[]`, `1`},
		".JSONRPC": {`"2.0"`},
		".result":  {`null`},
		".error":   {`{}`},
		".other":   {`1`},

		"params.name":           {`"pay"`, `"unknown"`, `""`},
		"params.Name":           {`"echo"`},
		"params.arguments":      {"", `null`, `{"text":"<é>"}`},
		"params.Arguments":      {`{}`},
		"params.cursor":         {`""`, `null`},
		"params._meta":          {`null`, `{}`, `1`},
		"params.task":           {`{"ttl":1}`},
		"params.requestState":   {`"x"`},
		"params.inputResponses": {`{"ok":{"action":"accept"}}`},
		"params.other":          {`[1]`},

		metaRevision:                         {"", `1`, `"2025-01-01"`, `"` + legacy + `"`, `"` + modern + `"`, `"2099-01-01"`},
		metaCapabilities:                     {"", `null`, `"none"`, `{"roots":{},"extensions":{"x":{}}}`},
		"meta." + protocol.MetaKeyClientInfo: {`1`, `{"name":"c","version":"1"}`},
		"meta." + protocol.MetaKeyLogLevel:   {`"loud"`},
		"meta.progressToken":                 {`7`, `{}`},
		"meta.traceparent":                   {`"bad"`},
	} {
		for _, form := range forms {
			all = append(all, change{part, form})
		}
	}
	return all
}

// Each request differs from a valid one in at most two parts.
func TestToolsAreAnsweredAsMCPGoAnswersThem(t *testing.T) {
	for method, own := range map[string][]change{
		"tools/call": {{"params.name", ""}, {"params.name", `1`}, {"params.task", `1`}, {"params.requestState", `1`}, {"params.inputResponses", `[]`}},
		"tools/list": {{"params.cursor", `"!"`}, {"params.cursor", `1`}},
	} {
		t.Run(method, func(t *testing.T) {
			inBothRevisions(t, func(t *testing.T, revision string) {
				f := newFixture(t, withoutAccessLog)
				f.signIn("user-1", "billing:pay")
				plain, changes := f.plainServer(), append(append(everyChange(), own...), change{".other", ""})
				results := 0
				for i, first := range changes {
					for _, second := range changes[i:] {
						d, ran := validDraft(revision, method).with(first, second), len(f.ran)
						got, want := outcomeOf(f.handler, d.request(f)), outcomeOf(plain, d.request(f))
						if !got.agrees(want) {
							t.Fatalf("with %q and %q:\n got %v\nwant %v", first, second, got, want)
						}
						if (len(f.ran) > ran) != strings.Contains(want.body, "structuredContent") {
							t.Fatalf("with %q and %q, got %d runs and %v", first, second, len(f.ran)-ran, got)
						}
						if strings.Contains(want.body, `"result":`) {
							results++
						}
					}
				}
				if results < len(changes) {
					t.Errorf("only %d requests had a result", results)
				}
			})
		})
	}
}

func TestWhereToolsAreAnsweredOtherwiseOnPurpose(t *testing.T) {
	const ran, invalidRequest, invalidParams = "structuredContent", `"code":-32600`, `"code":-32602`
	for why, c := range map[string]struct {
		method string
		change change
		want   string
	}{
		"a call without an id is not dropped in silence": {"tools/call", change{".id", ""}, invalidRequest},
		"nor is one with a result":                       {"tools/call", change{".result", "{}"}, invalidRequest},
		"an id is a string or a number":                  {"tools/call", change{".id", "true"}, invalidRequest},
		"an id is never rounded":                         {"tools/call", change{".id", "0.12345678901234567890123"}, "12345678901234567890123"},
		"a defined member has one type in every method":  {"tools/call", change{"params.cursor", "1"}, invalidRequest},
		"a capability that nothing uses is not read":     {"tools/call", change{metaCapabilities, `{"roots":1}`}, ran},
		"no stream is resumed, so no event id is read":   {"tools/call", change{"Last-Event-Id", "1"}, ran},
		"no cursor is given out, so none is taken":       {"tools/list", change{"params.cursor", `"ZWNobw=="`}, invalidParams},
	} {
		f := newFixture(t)
		d := validDraft(modern, c.method).with(c.change)
		got, plain := outcomeOf(f.handler, d.request(f)), outcomeOf(f.plainServer(), d.request(f))
		// outcome spells numbers its own way, so the text is sought in the response itself.
		if body := f.do(d.request(f)).Body.String(); !strings.Contains(body, c.want) || got.agrees(plain) {
			t.Errorf("%s: got %s, want %s, unlike mcp-go's %v", why, body, c.want, plain)
		}
	}
}
