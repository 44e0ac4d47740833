package http_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// scripted asks for the reply that the argument v spells: lines of headers, and last the body.
const scripted = textArg + `http: {path: /, query: {reply: "${args.v}"}}`

func answerAsScripted(w http.ResponseWriter, r *http.Request) {
	lines := strings.Split(r.URL.Query().Get("reply"), "\n")
	for _, line := range lines[:len(lines)-1] {
		name, text, _ := strings.Cut(line, ": ")
		w.Header().Set(name, text)
	}
	status, _ := strconv.Atoi(cmp.Or(w.Header().Get("Status"), "200"))
	w.WriteHeader(status)
	fmt.Fprint(w, lines[len(lines)-1])
}

func TestAReadShowsTheFailureInsideA200(t *testing.T) {
	g := serve(t, answerAsScripted, map[string]string{
		"whole":   scripted,
		"fields":  scripted + `, returns: {fields: [name]}`,
		"picked":  scripted + `, returns: {at: steps.last.body.data.refund}`,
		"list":    scripted + `, returns: {kind: list, at: "steps.last.body.?items.orValue([])"}`,
		"earlier": textArg + `steps: [{http: {path: /, query: {reply: "${args.v}"}}}, {http: {path: /, query: {reply: "{}"}}}]`,
		"shown":   scripted + `, returns: {fields: [ok]}`,
		"tested":  textArg + `steps: [{id: a, http: {path: /, query: {reply: "${args.v}"}}}, {fail_if: "!steps.a.body.ok", message: Closed.}], returns: {fields: [name]}`,
		"told":    scripted + `, succeeded_if: has(steps.last.body.name), returns: {fields: [name]}`,
	})
	for reply, said := range map[string]string{
		`{"ok":false,"error":"backend-text"}`: "backend-text",
		`{"success":false}`:                   "",
		`{"data":{"refund":null},"errors":[{"message":"backend-text","trace":"secret"},{"message":"too"}]}`: "backend-text; too",
		`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"backend-text"}}`:                             "backend-text",
	} {
		for _, tool := range []string{"fields", "picked", "list", "earlier", "told"} {
			g.call(t, tool, withText(reply)).Want(t, "error.code", "rejected", "error.details.service_said", said)
		}
	}

	failure := withText(`{"ok":false,"name":"a"}`)
	g.call(t, "whole", failure).Want(t, "ok", "false")
	g.call(t, "shown", failure).Want(t, "ok", "false")
	g.call(t, "tested", failure).Want(t, "error.message", "Closed.")
	g.call(t, "told", failure).Want(t, "name", "a")
	for _, fine := range []string{`"ok":true,"errors":[],"error":null`, `"error":"","errors":0`, `"id":7,"success":false,"error":"the job failed"`} {
		g.call(t, "fields", withText(`{"name":"a",`+fine+`}`)).Want(t, "name", "a")
	}
}

func TestAListIsFoundAloneInItsBodyUnlessItIsOfErrors(t *testing.T) {
	g := serve(t, answerAsScripted, map[string]string{"list": scripted + `, returns: {kind: list}`})
	for _, name := range []string{"orders", "messages", "defaults"} {
		g.call(t, "list", withText(`{"`+name+`":[{"id":7}]}`)).Want(t, "items.0.id", "7")
	}
	for _, name := range []string{"Errors", "errorMessages", "validation_errors", "faults", "warnings", "detail"} {
		for _, list := range []string{`[]`, `["No access."]`} {
			g.call(t, "list", withText(`{"`+name+`":`+list+`}`)).Want(t, "error.code", "unavailable")
		}
	}
}

func TestAReadThatIsOnlyAcceptedIsNoEmptyList(t *testing.T) {
	g := serve(t, answerAsScripted, map[string]string{"list": scripted + `, returns: {kind: list}`})
	for _, body := range []string{"", "[]"} {
		g.call(t, "list", withText("Status: 202\n"+body)).Want(t, "error.code", "unavailable")
	}
	g.call(t, "list", withText("Status: 202\n[1]")).Want(t, "total", "1")
}

func TestAReplyThatIsTextIsShownAsText(t *testing.T) {
	g := serve(t, answerAsScripted, map[string]string{
		"get":    scripted + `, errors: [{status: 422, message: "${steps.last.body.message}"}]`,
		"fields": scripted + `, returns: {fields: [id]}`,
		"list":   scripted + `, returns: {kind: list}`,
	})
	for contentType, text := range map[string]string{"text/plain": "[INFO] pong", "application/xml": "<a>1</a>", "text/csv": "a,b"} {
		reply := withText("Content-Type: " + contentType + "\n" + text)
		g.call(t, "get", reply).Want(t, "text", text)
		g.call(t, "fields", reply).Want(t, "error.code", "unavailable")
		g.call(t, "list", reply).Want(t, "error.code", "unavailable")
	}
}

func TestOnePageIsNotCountedAsTheWholeList(t *testing.T) {
	const at = `at: "type(steps.last.body) == list ? steps.last.body : steps.last.body.items"`
	g := serve(t, answerAsScripted, map[string]string{
		"list":   scripted + `, returns: {kind: list, sums: [n], ` + at + `}`,
		"stated": scripted + `, returns: {kind: list, sums: [n], total: steps.last.body.all, ` + at + `}`,
	})
	const items = `[{"n":1},{"n":2}]`
	beside := func(members string) string { return `{"items":` + items + "," + members + "}" }
	for _, reply := range []string{
		"Link: <?page=2>; rel=next\n" + items, "Link: <?page=1>; rel=prev\n" + items, "X-Total-Count: 3\n" + items, "X-Next-Page: 2\n" + items, "Status: 206\n" + items,
		beside(`"has_more":true`), beside(`"next":"/orders?after=2"`), beside(`"total":45`), beside(`"pageInfo":{"hasNextPage":true}`),
		"Content-Range: 0-1/60\n" + items, beside(`"page":1,"total_pages":3`), beside(`"isLast":false`), beside(`"id":"q1","next_cursor":"abc"`),
	} {
		got := g.call(t, "list", withText(reply)).Want(t, "total", "", "total_at_least", "2", "sums", "", "next_cursor", "")
		if !strings.Contains(got.Get("hint"), "only a part") {
			t.Errorf("%s gave %s", reply, got.Text)
		}
	}
	for _, reply := range []string{
		items, "X-Total-Count: 2\n" + items, "Content-Range: 0-1/2\n" + items, beside(`"has_more":false,"next":null,"total":2`),
		beside(`"total_pages":1,"isLast":true`), beside(`"id":7,"total":1250,"next":8`),
	} {
		g.call(t, "list", withText(reply)).Want(t, "total", "2", "sums.n", "3", "hint", "")
	}
	g.call(t, "stated", withText(beside(`"all":45`))).Want(t, "total", "45", "sums", "")
	g.call(t, "stated", withText(beside(`"all":2,"total":1250`))).Want(t, "total", "2", "sums.n", "3")
}

func TestAServicesWordsStayOutOfTheLog(t *testing.T) {
	g := serve(t, answer(`{"error":"backend-text"}`), map[string]string{"get": `http: {path: /}, returns: {fields: [name]}`})
	g.call(t, "get", `{}`).Want(t, "error.details.service_said", "backend-text")
	wantNone(t, g.Logs(), "backend-text")
}

func TestARuleForALackOfRightsLeavesASpentQuotaAlone(t *testing.T) {
	g := serve(t, answerAsScripted, map[string]string{
		"rights": scripted + `, errors: [{status: 403, code: forbidden, message: Ask for access.}]`,
		"quota":  scripted + `, errors: [{status: 403, code: rate_limited, message: Wait.}]`,
	})
	spent := withText("Status: 403\nRetry-After: 7\n")
	g.call(t, "rights", withText("Status: 403\n")).Want(t, "error.message", "Ask for access.")
	g.call(t, "rights", spent).Want(t, "error.code", "rate_limited", "error.retry", "same_call", "error.details.retry_after", "7")
	g.call(t, "quota", spent).Want(t, "error.message", "Wait.", "error.details.retry_after", "7")
}
