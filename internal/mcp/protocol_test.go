package mcp_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
)

func TestAnyReplicaAnswersAnyRequest(t *testing.T) {
	f := newFixture(t)
	got := f.do(f.request(legacy, "initialize", `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}`))
	if got.Result.Instructions != "Billing." || got.Header().Get("Mcp-Session-Id") != "" || !strings.Contains(got.Body.String(), `"tools":{`) {
		t.Errorf("initialize: got %v %s", got.Header(), got.Body)
	}
	f.handler = must(mcp.New(f.options))
	if got := f.do(f.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)); got.Code != http.StatusAccepted {
		t.Errorf("initialized: got %d", got.Code)
	}
	if got := f.do(f.request(modern, "server/discover")); got.Result.Instructions != "Billing." || !strings.Contains(got.Body.String(), modern) {
		t.Errorf("discover: got %s", got.Body)
	}
	r := f.call(legacy, "echo", "")
	r.Header.Set("Mcp-Session-Id", "from-another-server")
	f.do(r)
	f.want(1)
}

func TestTheListShowsWhatTheCallerMayCall(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		const echo, pay = `echo{"readOnlyHint":true,"destructiveHint":false}`, `pay{"readOnlyHint":false,"destructiveHint":true}`
		f := newFixture(t)
		for _, c := range []struct{ scope, want string }{{"billing:pay", echo + pay}, {"other", echo}, {"billing:pay", echo + pay}} {
			f.signIn("user-1", c.scope)
			reply := f.do(f.request(revision, "tools/list"))
			got := ""
			for _, listed := range reply.Result.Tools {
				got += listed.Name + string(listed.Annotations)
			}
			if got != c.want || !strings.Contains(reply.Body.String(), string(f.options.Tools[1].Args.InputSchema())) {
				t.Errorf("with %s, got %s, want %s", c.scope, reply.Body, c.want)
			}
			if r := reply.Result; revision == modern && (r.CacheScope != "private" || r.TTLMs == nil || r.ResultType != "complete") {
				t.Errorf("got %s, want a complete result with private cache hints", reply.Body)
			}
		}
	})
}

func TestAnUnknownToolIsInvalidParams(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		f := newFixture(t)
		for _, name := range []string{"Echo", `"content":[]`} {
			if got := f.do(f.call(revision, name, "")); got.Error.Code != protocol.INVALID_PARAMS {
				t.Errorf("%s: got %s", name, got.Body)
			}
		}
		f.want(0)
	})
}

func TestAnAmbiguousMessageRunsNothing(t *testing.T) {
	const call, echo = `{"jsonrpc":"2.0","id":1,"method":"tools/call",`, `"params":{"name":"echo"}`
	for body, recorded := range map[string]bool{
		call + `"params":{"name":"echo","name":"pay"}}`:                               true,
		call + `"params":{"name":"echo","n\u0061me":"pay"}}`:                          true,
		call + `"params":{"name":"echo","Name":"pay"}}`:                               true,
		call + `"params":{"NAME":"pay"}}`:                                             false,
		call + `"params":{"name":"echo","arguments":{},"arguments":{"n":1}}}`:         true,
		call + `"params":{"name":"echo","arguments":{},"Arguments":{"n":1}}}`:         true,
		call + echo + `,"params":{"name":"pay"}}`:                                     true,
		call + echo + `,"paramſ":{"name":"pay"}}`:                                     true,
		call + echo + `,"method":"ping"}`:                                             true,
		call + echo + `} {}`:                                                          true,
		call + `"params":{"name":"echo","arguments":{"n":}}}`:                         true,
		`[` + call + echo + `}]`:                                                      false,
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call",` + echo + `}`: false,
		`{"jsonrpc":"2.0","method":"tools/call",` + echo + `}`:                        true,
		`{"jsonrpc":"2.0","id":null,"method":"tools/call",` + echo + `}`:              true,
		`{"jsonrpc":"2.0","id":{"content":[]},"method":"tools/call",` + echo + `}`:    true,
		`{"jsonrpc":"1.0","id":1,"method":"tools/call",` + echo + `}`:                 true,
		``: false,
	} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t)
			f.signIn("user-1", "billing:pay")
			if got := f.do(f.post(body)); got.Error.Code == 0 {
				t.Errorf("%s: got %d %s, want a JSON-RPC error", body, got.Code, got.Body)
			}
			if recorded {
				f.want(0, "echo rejected {}")
			} else {
				f.want(0)
			}
		})
	}
}

func TestHeadersMustAgreeWithTheBody(t *testing.T) {
	for _, header := range [][2]string{
		{"Mcp-Name", "pay"}, {"Mcp-Name", ""}, {"Mcp-Method", "tools/list"},
		{"Mcp-Protocol-Version", legacy}, {"Mcp-Protocol-Version", "2099-01-01"}, {"Content-Type", "text/plain"},
	} {
		f := newFixture(t)
		r := f.call(modern, "echo", `{"n":1}`)
		r.Header.Set(header[0], header[1])
		if got := f.do(r); got.Code != http.StatusBadRequest {
			t.Errorf("%v: got %d %s", header, got.Code, got.Body)
		}
		f.want(0, `echo rejected {"n":1}`)
	}
}

func TestIDsComeBackUnchanged(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{`0`, `9007199254740993`, `"\"content\":[]"`} {
		got := f.do(f.post("\uFEFF" + `{"params": {"arguments" : {"n":1} ,"name":"echo"},"method":"tools/call","jsonrpc":"2.0","id":` + id + "}\r\n"))
		if string(got.ID) != id || string(got.Result.StructuredContent) != `{"n":1}` {
			t.Errorf("%s: got %s", id, got.Body)
		}
	}
}

func TestAnAnswerToNoQuestionIsIgnored(t *testing.T) {
	f := newFixture(t)
	got := f.do(f.call(modern, "echo", `{"n":1}`, `"requestState":"x","inputResponses":{"ok":{"action":"accept","content":{"n":2}}}`))
	if string(got.Result.StructuredContent) != `{"n":1}` || got.Result.ResultType != "complete" {
		t.Errorf("got %s", got.Body)
	}
}

func TestThereAreNoStreams(t *testing.T) {
	f := newFixture(t)
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		r := f.post("")
		r.Method = method
		if got := f.do(r); got.Code != http.StatusMethodNotAllowed || got.Header().Get("Allow") != http.MethodPost {
			t.Errorf("%s: got %d %v", method, got.Code, got.Header())
		}
	}
	if got := f.do(f.request(modern, "subscriptions/listen")); got.Error.Code != protocol.METHOD_NOT_FOUND {
		t.Errorf("subscriptions/listen: got %s", got.Body)
	}
}

func TestA401LeadsToTheMetadata(t *testing.T) {
	const metadata = "https://mcp.example.com/.well-known/oauth-protected-resource/read/mcp"
	f := newFixture(t)
	f.token = "nonsense"
	if got := f.do(f.call(modern, "echo", "")); got.Code != http.StatusUnauthorized || !strings.Contains(got.Header().Get("WWW-Authenticate"), metadata) {
		t.Errorf("got %d %v", got.Code, got.Header())
	}
	if got := f.do(httptest.NewRequest(http.MethodGet, metadata, nil)); !strings.Contains(got.Body.String(), publicURL) {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
	f.want(0)
}

func TestHostAndOrigin(t *testing.T) {
	const local = "http://127.0.0.1:8080/mcp"
	for _, c := range []struct {
		url, host, origin string
		want              int
	}{
		{publicURL, "MCP.example.com:443", "https://mcp.example.com", 200},
		{publicURL, "localhost:8080", "", 200},
		{publicURL, "[::1]:8080", "", 200},
		{publicURL, "other.example.com", "", 403},
		{publicURL, "mcp.example.com:444", "", 403},
		{publicURL, "127.0.0.1.example.com", "", 403},
		{publicURL, "mcp.example.com", "https://other.example.com", 403},
		{publicURL, "mcp.example.com", "http://mcp.example.com", 403},
		{publicURL, "mcp.example.com", "null", 403},
		{publicURL, "localhost", "http://localhost", 403},
		{publicURL, "Postern.svc:8080", "https://app.example.com:443", 200},
		{publicURL, "10.0.0.1:8080", "vscode-file://vscode-app", 200},
		{publicURL, "10.0.0.1:8081", "", 403},
		{publicURL, "postern.svc", "http://app.example.com", 403},
		{publicURL, "postern.svc", "https://postern.svc", 403},
		{local, "localhost:8080", "http://localhost:6274", 200},
		{local, "localhost:8080", "http://localhost.example.com", 403},
	} {
		f := newFixture(t, func(o *mcp.Options) {
			o.URL, o.Hosts = must(url.Parse(c.url)), config.Hosts{{Host: "postern.svc"}, {Host: "10.0.0.1:8080"}}
			o.Origins = config.Origins{{Scheme: "https", Host: "app.example.com"}, {Scheme: "vscode-file", Host: "vscode-app"}}
		})
		r := f.call(modern, "echo", "")
		r.Host = c.host
		if c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		if got := f.do(r); got.Code != c.want || (len(f.ran) == 1) != (c.want == 200) {
			t.Errorf("%+v: got %d and %d runs", c, got.Code, len(f.ran))
		}
		if logged := strings.Contains(f.log.String(), `"fix":`); logged != (c.want == 403) {
			t.Errorf("%+v: the log is %s", c, &f.log)
		}
	}
}

func TestALastSlashMakesNoDifference(t *testing.T) {
	for _, address := range []string{publicURL, publicURL + "/"} {
		f := newFixture(t, func(o *mcp.Options) { o.URL = must(url.Parse(address)) })
		for _, slash := range []string{"", "/"} {
			r := f.call(modern, "echo", "")
			r.URL.Path = "/read/mcp" + slash
			metadata := httptest.NewRequest(http.MethodGet, "https://mcp.example.com/.well-known/oauth-protected-resource"+r.URL.Path, nil)
			if called, described := f.do(r).Code, f.do(metadata).Code; called != 200 || described != 200 {
				t.Errorf("%s at %s: got %d, and %d for the metadata", address, r.URL.Path, called, described)
			}
		}
	}
}

func TestRequestSize(t *testing.T) {
	const body = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	f := newFixture(t, func(o *mcp.Options) {
		o.Limits = value.DefaultLimits()
		o.Limits.RequestBytes = len(body)
	})
	chunked := f.post(body + " ")
	chunked.ContentLength = -1
	for r, want := range map[*http.Request]int{f.post(body): 200, f.post(body + " "): 413, chunked: 413} {
		if got := f.do(r); got.Code != want {
			t.Errorf("with a length of %d, got %d, want %d", r.ContentLength, got.Code, want)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	f := newFixture(t)
	for want, change := range map[string]func(*mcp.Options){
		"public URL":       func(o *mcp.Options) { o.URL = nil },
		"cannot be served": func(o *mcp.Options) { o.URL = must(url.Parse("https://mcp.example.com/*")) },
		"guard":            func(o *mcp.Options) { o.Guard = nil },
		"needs a name":     func(o *mcp.Options) { o.Tools = []mcp.Tool{{}} },
		"two tools":        func(o *mcp.Options) { o.Tools = append(o.Tools, o.Tools[0]) },
	} {
		options := f.options
		change(&options)
		if _, err := mcp.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRequest sends any body as a caller who lacks the scope of pay.
func FuzzRequest(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"n":"1"}}}`)
	f.Add(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"arguments":null,"name":"echo","Name":"pay"}}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{}}}`)
	server := newFixture(f)
	f.Fuzz(func(t *testing.T, body string) {
		server.t, server.ran, server.refusals = t, nil, nil
		server.log.Reset()
		got := server.do(server.post(body))
		ran := len(server.ran) > 0
		if got.Code >= 500 || ran && server.ran[0].Tool != "echo" || ran != (got.Result.StructuredContent != nil) {
			t.Fatalf("ran %v, and answered %d %s", server.ran, got.Code, got.Body)
		}
	})
}
