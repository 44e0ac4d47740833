package http_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func TestDelimitedAndMergedValues(t *testing.T) {
	const args = `args: {v: {type: [array, object], optional: true, description: Any values.}}, `
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"joined": args + `http: {path: /, query: {a: '${delimited(args.v, ",")}', b: '${delimited(args.v, "|", "=")}'}}`,
		"merged": args + `http: {path: /, query: '${merge(args.v, {"state": "open"})}'}`,
	})
	for _, c := range [][3]string{
		{"joined", `{"v":[9007199254740993,"x",true]}`, "a=9007199254740993%2Cx%2Ctrue&b=9007199254740993%7Cx%7Ctrue"},
		{"joined", `{"v":{"y":1,"x":2}}`, "a=y%2C1%2Cx%2C2&b=y%3D1%7Cx%3D2"},
		{"joined", `{"v":[]}`, ""},
		{"joined", `{}`, ""},
		{"merged", `{"v":{"state":"any","n":1}}`, "state=open&n=1"},
		{"merged", `{}`, "state=open"},
	} {
		g.call(t, c[0], c[1]).Want(t, "ok", "true")
		wantEqual(t, c[0]+" of "+c[1], g.take(t, 1)[0].URL.RawQuery, c[2])
	}
}

func TestANullIsSentOnlyIfItsSchemaAsksForIt(t *testing.T) {
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"send": `args: {due: {type: [string, "null"], optional: true, description: A day.}, note: {type: string, optional: true, description: A note.}}, ` +
			`safe: true, http: {method: OPTIONS, path: /, query: {due: "${args.due}"}, headers: {X-Due: "${args.due}"}, json: {due: "${args.due}", note: "${args.note}"}}`,
	})
	for arguments, want := range map[string]string{`{"due":null,"note":null}`: `{"due":null}`, `{}`: `{}`} {
		g.call(t, "send", arguments).Want(t, "ok", "true")
		got := g.take(t, 1)[0]
		wantEqual(t, "request", got.Method+" "+got.RequestURI+" "+got.body, "OPTIONS /v1/ "+want)
		if header, sent := got.Header["X-Due"]; sent {
			t.Errorf("got the header %q, want none", header)
		}
	}
}

func TestAKeyInTheQueryCannotBeReplacedOrEchoed(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		_ = json.MarshalWrite(w, map[string]string{"uri": r.RequestURI, "key": r.URL.Query().Get("key")}, jsontext.EscapeForHTML(true))
	}
	g := serve(t, echo, map[string]string{"get": `credential: signed, http: {path: /, query: {key: other, q: a}}`})
	g.call(t, "get", `{}`).Want(t, "uri", "/v1/?q=a&key=[redacted]", "key", "[redacted]")
	wantEqual(t, "query", g.take(t, 1)[0].URL.RawQuery, "q=a&key=the%20query%2Fkey")
}

func TestAKeyInTheQueryFollowsARedirectAndGoesNowhereElse(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "moved":
			http.Redirect(w, r, "/v1/page", http.StatusFound)
		case "bad-location":
			w.Header().Set("Location", "http://[?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusFound)
		case "cut":
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Link", "<?from="+url.QueryEscape(r.RequestURI)+">; rel=next")
			fmt.Fprint(w, `[1]`)
		}
	}, map[string]string{"get": textArg + `credential: signed, http: {path: "/${args.v}", query: {from: "${page.token}"}}, ` +
		`returns: {kind: list, next: steps.last.links.next.query.from}`})

	cursor, err := base64.RawURLEncoding.DecodeString(g.call(t, "get", withText("moved")).Get("next_cursor"))
	if err != nil || !strings.Contains(string(cursor), "/v1/page?key=[redacted]") {
		t.Errorf("got the cursor %q, %v; want the link without the key", cursor, err)
	}
	followed := g.take(t, 2)[1]
	wantEqual(t, "key", followed.URL.Query().Get("key"), "the query/key")
	wantEqual(t, "referer", followed.Referer(), "")
	for _, fault := range []string{"bad-location", "cut"} {
		wantNone(t, g.call(t, "get", withText(fault)).Want(t, "error.code", "unavailable").Get("error.message"), "query")
	}
	wantNone(t, g.Logs(), "the query", "the%20query", "key=")
}
