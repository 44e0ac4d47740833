package mcp

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// A sketch is a call as its parts, each of which has some other forms.
type sketch map[string]string

var otherForms = map[string][]string{
	"id":      {`0`, `77`, `-0`, `-5`, `1.0`, `1.5`, `1e2`, `999999999999999`, `9007199254740993`, `99e308`, `""`, `"<é\u2028\"content\":[]"`, `null`},
	"jsonrpc": {`"1.0"`, `2`},
	"top":     {`,"ID":1`, `,"result":{}`, `,"error":1`, `,"other":1`},
	"name":    {"pay", "=?base64?ZWNobw==?="},
	"params":  {`,"Name":"pay"`, `,"task":{}`, `,"task":1`, `,"requestState":"x"`, `,"requestState":1`, `,"arguments":{}`},
	"version": {`"io.modelcontextprotocol/protocolVersion":"2099-01-01",`, `"io.modelcontextprotocol/protocolVersion":"2026-07-28",`, ``},
	"meta":    {`"io.modelcontextprotocol/clientCapabilities":"none"`, `"io.modelcontextprotocol/clientCapabilities":1`, `"x":1`},
	"label": {
		`,"progressToken":7`, `,"progressToken":"a"`, `,"progressToken":{}`, `,"progressToken":99e308`, `,"traceparent":"bad"`, `,"app/use":"u1"`,
		`,"io.modelcontextprotocol/logLevel":"loud"`, `,"io.modelcontextprotocol/clientInfo":1`,
	},
	"Content-Type":         {"", "text/plain", "application/json; charset=utf-8", "text/plain|application/json"},
	"Mcp-Protocol-Version": {"", "2025-03-26", "2025-11-25", "2026-07-28", "2099-01-01"},
	"Mcp-Method":           {"", "tools/call", "tools/list"},
	"Mcp-Name":             {"", "|", "echo", "pay", "pay|echo", "=?base64?ZWNobw==?="},
}

func soundCall(revision string) sketch {
	s := sketch{
		"id": "1", "jsonrpc": `"2.0"`, "name": "echo", "meta": `"io.modelcontextprotocol/clientCapabilities":{}`,
		"Content-Type": "application/json", "Mcp-Protocol-Version": revision,
	}
	if revision == "2026-07-28" {
		s["version"], s["Mcp-Method"], s["Mcp-Name"] = `"io.modelcontextprotocol/protocolVersion":"2026-07-28",`, "tools/call", "echo"
	}
	return s
}

func (s sketch) request() (*http.Request, message) {
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	for _, name := range shownHeaders {
		if text := s[http.CanonicalHeaderKey(name)]; text != "" {
			r.Header[http.CanonicalHeaderKey(name)] = strings.Split(text, "|")
		}
	}
	return r, parseMessage(fmt.Appendf(nil, `{"jsonrpc":%s,"id":%s,"method":"tools/call"%s,"params":{"name":%q,"arguments":{"n":1}%s,"_meta":{%s%s%s}}}`,
		s["jsonrpc"], s["id"], s["top"], s["name"], s["params"], s["version"], s["meta"], s["label"]))
}

func newTestWire() *wire {
	options := Options{Name: "test", Version: "1", Logger: slog.New(slog.DiscardHandler)}
	for _, name := range append([]string{"echo"}, otherForms["name"]...) {
		options.Tools = append(options.Tools, Tool{Tool: tool.Tool{Name: name}})
	}
	return newWire(options)
}

// meaning leaves out how JSON is spelled.
func meaning(status int, body []byte) string {
	if parsed, err := value.Parse(body, value.DefaultLimits()); err == nil {
		body = value.JSON(parsed)
	}
	return fmt.Sprintf("%d %s", status, body)
}

func TestARememberedFrameIsTheOneThatMCPGoGives(t *testing.T) {
	var changes [][2]string
	for part, forms := range otherForms {
		for _, form := range forms {
			changes = append(changes, [2]string{part, form})
		}
	}
	slices.SortFunc(changes, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	w := newTestWire()
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SliceOfN(rapid.SampledFrom(changes), 0, 2).Draw(t, "changes")
		revision := rapid.SampledFrom([]string{"2025-11-25", "2026-07-28"}).Draw(t, "revision")
		for _, last := range changes {
			s := soundCall(revision)
			for _, change := range append(slices.Clone(base), last) {
				s[change[0]] = change[1]
			}
			r, m := s.request()
			f, got := w.frameCall(r, m)
			if got == nil {
				got = &answer{status: http.StatusOK, body: slices.Concat(f.before, []byte(gaps[m.method]), f.after)}
			}
			if want := w.answer(r, m); meaning(got.status, got.body) != meaning(want.status, want.body) {
				t.Fatalf("%v:\n got %d %s\nwant %d %s", s, got.status, got.body, want.status, want.body)
			}
		}
	})
}

func TestOneFrameServesAClientsCalls(t *testing.T) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		w, s := newTestWire(), soundCall(revision)
		w.frameCall(s.request())
		w.calls = nil // To ask it again would panic.
		s["id"], s["name"], s["label"] = `"two"`, "pay", `,"progressToken":2`
		if s["Mcp-Name"] != "" {
			s["Mcp-Name"] = "pay"
		}
		if f, refusal := w.frameCall(s.request()); refusal != nil || !strings.Contains(string(f.before), `"id":"two",`) {
			t.Errorf("%s: got %s and %v, want a frame with the second id", revision, f.before, refusal)
		}
	}
}
