package http_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

const getItem = textArg + `http: {method: GET, path: "/items/${args.v}", query: {q: query-value}}`

// answerStatus answers with the status that the path ends in.
func answerStatus(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(path.Base(r.URL.Path))
	w.Header().Set("Retry-After", "7")
	w.WriteHeader(status)
	fmt.Fprint(w, `{"reason":"backend-text"}`)
}

func TestEachStatusSaysWhatToDo(t *testing.T) {
	g := serve(t, answerStatus, map[string]string{"get": getItem})
	for status, want := range map[string][2]string{
		"300": {"internal"}, "400": {"invalid_arguments"}, "401": {"unavailable", "7"}, "402": {"rejected"}, "403": {"rate_limited", "7"},
		"404": {"not_found"}, "409": {"rejected"}, "413": {"too_large"}, "422": {"invalid_arguments"},
		"429": {"rate_limited", "7"}, "500": {"unavailable", "7"}, "504": {"timeout", "7"},
	} {
		got := g.call(t, "get", withText(status)).Want(t, "error.code", want[0], "error.details.retry_after", want[1])
		wantNone(t, got.Text, "backend-text", "127.0.0.1", "/items")
		if !strings.Contains(g.Logs(), "status "+status) {
			t.Errorf("the log lacks status %s", status)
		}
	}
	g.api.Close()
	wantNone(t, g.call(t, "get", withText("200")).Want(t, "error.code", "unavailable").Text, "127.0.0.1", "refused")
	wantNone(t, g.Logs(), "query-value", "backend-text")
}

func TestA401DropsTheCachedToken(t *testing.T) {
	var issued atomic.Int32
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			answerStatus(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":3600}`, issued.Add(1))
	}, map[string]string{"get": getItem + ", credential: oauth"})
	for _, status := range []string{"200", "403", "401", "200"} {
		g.call(t, "get", withText(status))
	}
	got := g.take(t, 6)
	wantEqual(t, "the refused token", got[3].Header.Get("Authorization"), "Bearer token-1")
	wantEqual(t, "the next token", got[5].Header.Get("Authorization"), "Bearer token-2")
}

func TestTheCatalogWordsErrors(t *testing.T) {
	g := serve(t, answerStatus, map[string]string{
		"rules": getItem + `, errors: [{status: 402, code: forbidden, message: "Unpaid: ${steps.last.body.reason}."}, ` +
			`{if: 'steps.last.status == 202 && steps.last.body.reason != ""', code: busy, message: Not yet.}]`,
		"none": getItem + `, if_none: "No item ${args.v}."`,
	})
	g.call(t, "rules", withText("402")).Want(t, "error.code", "forbidden", "error.message", "Unpaid: backend-text.")
	g.call(t, "rules", withText("202")).Want(t, "error.code", "busy", "error.message", "Not yet.")
	g.call(t, "rules", withText("200")).Want(t, "reason", "backend-text")
	g.call(t, "rules", withText("409")).Want(t, "error.code", "rejected")
	g.call(t, "none", withText("404")).Want(t, "error.code", "not_found", "error.message", "No item 404.")
	g.call(t, "none", withText("500")).Want(t, "error.code", "unavailable")
}

func TestBadRepliesGiveBoundedErrors(t *testing.T) {
	endless := func(w io.Writer) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 4096))
		}
	}
	cases := map[string]struct {
		api  http.HandlerFunc
		code string
	}{
		"endless": {func(w http.ResponseWriter, _ *http.Request) { endless(w) }, "too_large"},
		"packed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			fmt.Fprint(packer, strings.Repeat(" ", replyBytes-1), "{}")
			packer.Close()
		}, "too_large"},
		"brotli": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "{}")
		}, "unavailable"},
		"cut": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{}")
		}, "unavailable"},
		"garbled": {func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "backend-text%s\r\n\r\n", r.URL.RawQuery)
			conn.Close()
		}, "unavailable"},
		"html":      {answer("<html>backend-text"), "unavailable"},
		"malformed": {answerAs("application/json", `{"backend-text":`), "unavailable"},
		"deep":      {answerAs("application/json", strings.Repeat("[", 20000)), "unavailable"},
		"binary":    {answer("\x89PNG\x00backend-text"), "unavailable"},
		"full":      {answer(strings.Repeat(" ", replyBytes-2) + "{}"), ""},
	}
	g := serve(t, func(w http.ResponseWriter, r *http.Request) { cases[path.Base(r.URL.Path)].api(w, r) }, map[string]string{
		"get":    getItem,
		"status": getItem + `, returns: {at: steps.last.status}`,
	})
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			wantNone(t, g.call(t, "get", withText(name)).Want(t, "error.code", c.code).Text, "backend-text", "127.0.0.1")
		})
	}
	g.call(t, "status", withText("html")).Want(t, "value", "200")
	wantNone(t, g.Logs(), "query-value", "backend-text")
}

func TestASlowReplyEndsAtTheDeadline(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == "body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}, map[string]string{"get": getItem + ", timeout: 200ms"})
	for _, stalled := range []string{"head", "body"} {
		g.call(t, "get", withText(stalled)).Want(t, "error.code", "timeout")
	}
}

func TestRedirectsStayAtTheOrigin(t *testing.T) {
	var strays atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	targets := map[string]string{"moved": "/new", "loop": "loop", "away": other.URL, "schemeless": strings.TrimPrefix(other.URL, "http:")}
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if target, moved := targets[path.Base(r.URL.Path)]; moved {
			w.Header().Set("Location", target)
			w.WriteHeader(http.StatusFound)
		}
		fmt.Fprint(w, `{"ok":true}`)
	}, map[string]string{"get": getItem})

	g.call(t, "get", withText("moved")).Want(t, "ok", "true")
	wantEqual(t, "credential", g.take(t, 2)[1].Header.Get("Authorization"), "Bearer "+viewerToken)
	for name, requests := range map[string]int{"loop": 6, "away": 1, "schemeless": 1} {
		g.call(t, "get", withText(name)).Want(t, "error.code", "internal")
		g.take(t, requests)
	}
	if strays.Load() != 0 {
		t.Error("a redirect reached another origin")
	}
}

func TestAnEchoedCredentialIsHidden(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		presented := r.Header.Get("Authorization")
		w.Header().Set("X-Echo", presented)
		w.Header().Set("Set-Cookie", "session=0123456789")
		w.Header().Set("Link", "<?t="+strings.NewReplacer("/", "%2F", "+", "%2B").Replace(viewerToken)+">; rel=next")
		fmt.Fprintf(w, `{"ok":true,"plain":%q,"escaped":"%s"}`, presented, strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(presented))
	}, map[string]string{"get": getItem + ", returns: {at: steps.last}"})
	got := g.call(t, "get", withText("x")).Want(t, "body.ok", "true")
	if got.Get("headers.x-echo") == "" || got.Get("body.escaped") == "" || got.Get("links.next.query.t") == "" {
		t.Errorf("the echoes are not in %s", got.Text)
	}
	wantNone(t, got.Text+g.Logs(), "0123456789")
}

func TestReadsShareAConnection(t *testing.T) {
	g := serve(t, answer("{}"), map[string]string{"get": getItem})
	const calls = 10
	for range calls {
		g.call(t, "get", withText("x")).Want(t, "error", "")
	}
	connections := map[string]bool{}
	for _, request := range g.take(t, calls) {
		connections[request.RemoteAddr] = true
	}
	if len(connections) > calls/2 {
		t.Errorf("%d calls took %d connections", calls, len(connections))
	}
}

func TestAReplyOfAnotherShapeIsNotEmptiedInSilence(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Query().Get("reply")) }, map[string]string{
		"one":  textArg + `http: {path: /, query: {reply: "${args.v}"}}, returns: {fields: [id, name]}`,
		"list": textArg + `http: {path: /, query: {reply: "${args.v}"}}, returns: {kind: list, fields: {id: item.id}}`,
	})
	for _, c := range []struct {
		tool, reply string
		hinted      bool
	}{
		{"one", `{"data":{"id":1}}`, true}, {"one", `[{"id":1}]`, true}, {"one", `"fine"`, true},
		{"one", `{"id":1}`, false}, {"one", `{"id":null,"more":1}`, false}, {"one", `{}`, false},
		{"list", `[{"node":{"id":1}}]`, true}, {"list", `["a"]`, true}, {"list", `[{"other":1},{"id":2}]`, false},
	} {
		got := g.call(t, c.tool, withText(c.reply)).Want(t, "error.code", "")
		if hint := got.Get("hint"); strings.Contains(hint, "none of the fields") != c.hinted {
			t.Errorf("%s of %s: got the hint %q", c.tool, c.reply, hint)
		}
	}
}
