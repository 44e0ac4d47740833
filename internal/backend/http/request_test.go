package http_test

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func TestAValueStaysInItsPlace(t *testing.T) {
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"form": textArg + `safe: true, http: {method: POST, path: "/my é/${args.v}/notes", query: {q: "${args.v}"}, form: {f: "${args.v}"}}`,
		"json": textArg + `safe: true, http: {method: POST, path: /search, headers: {X-Q: "<${args.v}>"}, json: {j: "${args.v}"}}`,
	})
	marks := rapid.SampledFrom([]string{"/", `\`, "?", "#", "&", "=", "+", " ", "%", "%2F", ";", "@", ":", `"`, "é", "a.", "${args}"})
	rapid.Check(t, func(draw *rapid.T) {
		text := strings.Join(rapid.SliceOfN(marks, 1, 6).Draw(draw, "parts"), "") + "z"
		g.call(t, "form", withText(text)).Want(t, "ok", "true")
		g.call(t, "json", withText(text)).Want(t, "ok", "true")
		got := g.take(t, 2)

		path, _, _ := strings.Cut(got[0].RequestURI, "?")
		wantEqual(t, "path", path, "/v1/my%20%C3%A9/"+url.PathEscape(text)+"/notes")
		wantEqual(t, "query", got[0].URL.Query().Encode(), url.Values{"q": {text}}.Encode())
		wantEqual(t, "form", got[0].body, url.Values{"f": {text}}.Encode())
		wantEqual(t, "header", got[1].Header.Get("X-Q"), "<"+text+">")
		var body map[string]string
		if err := json.Unmarshal([]byte(got[1].body), &body); err != nil || len(body) != 1 || body["j"] != text {
			t.Errorf("got the body %s, want j to be %q", got[1].body, text)
		}
	})
}

func TestValuesThatCouldLeaveTheirPlaceAreRefused(t *testing.T) {
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"one":    textArg + `http: {method: GET, path: "/items/${args.v}"}`,
		"many":   textArg + `http: {method: GET, path: "/files/${segments(args.v)}"}`,
		"header": textArg + `http: {method: GET, path: /items, headers: {X-Q: "${args.v}"}}`,
	})
	climbing := []string{"", ".", "..", "../a", "a/../b", `..\a`, "..;/a", "%2e%2E/a", "..%2fa", "%252e%252e/a", "..\x00", strings.Repeat("a", 70000)}
	for tool, values := range map[string][]string{"one": climbing, "many": climbing, "header": {"a\r\nX-Other: 1", "a\n", "a\x00", "a\x7f", "a\u0085"}} {
		for _, text := range values {
			g.call(t, tool, withText(text)).Want(t, "error.code", "invalid_arguments")
		}
	}
	g.take(t, 0)

	g.call(t, "many", withText("docs/a b/.env...md")).Want(t, "ok", "true")
	wantEqual(t, "segments", g.take(t, 1)[0].RequestURI, "/v1/files/docs/a%20b/.env...md")
}

func TestListsMapsAndAbsentValues(t *testing.T) {
	const fields = `{tag: [a b, c], filter: {state: open, owner: "${args.v}", n: [1, 2]}, lines: [{id: 1}, {id: 2}], on: true, v: "${args.v}"}`
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"search": `args: {v: {type: string, optional: true, description: Any text.}}, safe: true, ` +
			`http: {method: POST, path: /search, query: ` + fields + `, form: ` + fields + `, headers: {X-V: "${args.v}", Accept: text/csv}}`,
	})
	g.call(t, "search", `{}`).Want(t, "ok", "true")
	got := g.take(t, 1)[0]

	const rest = "&tag=c&filter%5Bstate%5D=open&filter%5Bn%5D%5B0%5D=1&filter%5Bn%5D%5B1%5D=2&lines%5B0%5D%5Bid%5D=1&lines%5B1%5D%5Bid%5D=2&on=true"
	wantEqual(t, "query", got.URL.RawQuery, "tag=a%20b"+rest)
	wantEqual(t, "form", got.body, "tag=a+b"+rest)
	headers, _ := json.Marshal(got.Header, json.Deterministic(true))
	wantEqual(t, "headers", string(headers), `{"Accept":["text/csv"],"Accept-Encoding":["gzip"],"Api-Version":["3"],"Authorization":["Bearer `+viewerToken+
		`"],"Content-Length":["136"],"Content-Type":["application/x-www-form-urlencoded"],"User-Agent":["postern"]}`)
}

func TestNumbersAreExactBothWays(t *testing.T) {
	const n = "9007199254740993"
	g := serve(t, answer(`{"id":`+n+`,"price":0.10000000000000000001}`), map[string]string{
		"get": `args: {n: {type: integer, description: An id.}}, safe: true, ` +
			`http: {method: POST, path: "/items/${args.n}", query: {n: "${args.n}"}, json: {n: "${args.n}"}}`,
	})
	wantEqual(t, "result", g.call(t, "get", `{"n":`+n+`}`).Text, `{"id":"`+n+`","price":"0.10000000000000000001"}`)
	got := g.take(t, 1)[0]
	wantEqual(t, "request", got.RequestURI+" "+got.body, "/v1/items/"+n+"?n="+n+` {"n":`+n+`}`)
}

func TestStepsCrossServices(t *testing.T) {
	g := serve(t, answer(`[{"id":1},{"id":2}]`), map[string]string{
		"tickets": textArg + `steps: [` +
			`{id: customer, service: crm, credential: reader, sql: "SELECT id, name FROM customers WHERE name = :v", if_none: No such customer.}, ` +
			`{http: {method: GET, path: "/customers/${steps.customer.row.id}/tickets"}}], ` +
			`returns: {kind: list, fields: {ticket: item.id, of: steps.customer.row.name}}`,
	})
	g.call(t, "tickets", withText("Acme")).Want(t, "total", "2", "items.1", `{"ticket":2,"of":"Acme"}`)
	g.call(t, "tickets", withText("Nobody")).Want(t, "error.message", "No such customer.")
	got := g.take(t, 1)[0]
	wantEqual(t, "path", got.RequestURI, "/v1/customers/9007199254740993/tickets")
	wantEqual(t, "credential", got.Header.Get("Authorization"), "Bearer "+viewerToken)
}

func TestARequestCannotReplaceItsHostCredentialOrFraming(t *testing.T) {
	for _, name := range []string{"host", "AUTHORIZATION", "Content-Length", "Transfer-Encoding", "Accept-Encoding"} {
		r := rig.New(t, `services: {api: {description: An API., type: http, url: "https://api.invalid", credentials: {open: {none: true}}, `+
			`read: {get: {does: Read it., use_when: Asked to., credential: open, http: {path: /, headers: {`+name+`: x}}}}}}`)
		_, err := catalog.Load(catalog.Source{File: r.Catalog, Overrides: r.ReadSections()})
		if err == nil || (!strings.Contains(err.Error(), "sets "+name+" itself") && !strings.Contains(err.Error(), "no other login")) {
			t.Errorf("the header %s gave %v", name, err)
		}
	}

	g := serve(t, answer(`{"ok":true}`), map[string]string{"get": `credential: keyed, http: {path: /, headers: {x-api-key: other}}`})
	g.call(t, "get", `{}`).Want(t, "ok", "true")
	wantEqual(t, "key", strings.Join(g.take(t, 1)[0].Header.Values("X-Api-Key"), ","), "the-key")
}

func TestARequestIsNotSentWithoutWhatNarrowsIt(t *testing.T) {
	const lookUp = `{service: crm, credential: reader, sql: "SELECT id FROM customers WHERE name = 'Nobody'"}`
	tools := map[string]string{
		"header": `http: {path: /, headers: {Sudo: "${caller.email}"}}`,
		"query":  `http: {path: /, query: {owner: "${caller.claims.login}"}}`,
		"groups": `http: {path: /, query: {team: "${caller.groups}"}}`,
		"path":   `http: {path: "/${caller.email}"}`,
		"json":   `safe: true, http: {method: POST, path: /, json: {filter: [{owner: "${caller.email}"}]}}`,
		"form":   `safe: true, http: {method: POST, path: /, form: {filter: {owner: "user:${caller.email}"}}}`,
		"bind":   `steps: [{service: crm, credential: reader, bind: {who: caller.email}, sql: "SELECT id FROM customers WHERE :who IS NULL"}]`,
	}
	refused := slices.Collect(maps.Keys(tools))
	tools["looked_up"] = `steps: [` + lookUp + `, {http: {path: /, query: {customer: "${steps.last.row.id}"}}}]`
	tools["fallback"] = `http: {path: /, query: {a: "${caller.?email.orValue(null)}", b: "${caller.?email.orValue('nobody')}"}}`
	g := serve(t, answer(`{}`), tools)
	for _, tool := range refused {
		g.call(t, tool, `{}`).Want(t, "error.code", "forbidden", "error.retry", "no")
	}
	g.call(t, "looked_up", `{}`).Want(t, "error.code", "rejected")
	g.take(t, 0)
	g.call(t, "fallback", `{}`).Want(t, "error", "")
	wantEqual(t, "query", g.take(t, 1)[0].URL.RawQuery, "b=nobody")
}

func TestABodyThatCannotBeBuiltIsNotSentEmpty(t *testing.T) {
	g := serve(t, answer(`{}`), map[string]string{"search": textArg + `safe: true, http: {method: POST, path: /, json: {n: "${int(args.v)}"}}`})
	g.call(t, "search", withText("x")).Want(t, "error.code", "internal")
	g.take(t, 0)
}
