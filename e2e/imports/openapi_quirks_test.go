package imports

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const orders = 45

func ordersFrom(start, size int) (page []harness.JSON) {
	for id := max(start, 0) + 1; id <= min(start+size, orders); id++ {
		page = append(page, harness.JSONf(`{"id":%d}`, id))
	}
	return page
}

// quirks is the API of testdata/quirks.yaml. Where that says nothing else, it answers with the request.
type quirks struct{ refusals atomic.Int32 }

func (q *quirks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number := func(name string) int { n, _ := strconv.Atoi(r.URL.Query().Get(name)); return n }
	list := func(start, size int) string {
		return strings.ReplaceAll(fmt.Sprint(ordersFrom(start, size)), " ", ",")
	}
	w.Header().Set("Content-Type", "application/json")
	switch status, refused := strings.CutPrefix(r.URL.Path, "/refused/"); {
	case refused:
		q.refusals.Add(1)
		code, _ := strconv.Atoi(status)
		w.WriteHeader(code)
		if code == http.StatusConflict {
			fmt.Fprint(w, "In plain text. ", strings.Repeat("More. ", 1000))
		} else {
			fmt.Fprintf(w, `{"message":"No ${caller.email} for %s.","complaint":"Too odd.","stack":"at main"}`, r.Header.Get("X-Auth-Token"))
		}
	case r.URL.Path == "/orders":
		fmt.Fprintf(w, `{"results":%s,"next":"/orders?after=%d"}`, list(number("after"), 10), number("after")+10)
	case r.URL.Path == "/since":
		fmt.Fprint(w, list(number("since_id"), 10))
	case r.URL.Path == "/from-zero":
		fmt.Fprint(w, list(number("page")*number("per_page"), number("per_page")))
	case r.URL.Path == "/from-one":
		fmt.Fprint(w, list(max(number("page")-1, 0)*number("per_page"), number("per_page")))
	default:
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"uri":%q,"body":%q,"secrets":%t}`, r.RequestURI, body,
			r.Header.Get("X-Auth-Token") == apiSecret && r.Header.Get("X-Client-Secret") == apiSecret)
	}
}

func serveQuirks(t *testing.T, edit func(string) string) (served, *quirks) {
	backend := &quirks{}
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	file, err := filepath.Abs("testdata/quirks.yaml")
	harness.Must(t, err)
	return serveImport(t, apiSecret, edit, file, "--server", server.URL), backend
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in: %.3000s", want, text)
		}
	}
}

func TestAnOddDocumentMakesToolsThatTellTheTruth(t *testing.T) {
	t.Parallel()
	api, _ := serveQuirks(t, nil)

	t.Run("a list that cannot be paged has no total, and shows the way on", func(t *testing.T) {
		linked := api.read.Call("api_linked", `{"after":10}`).Result(t)
		linked.Want(t, "results.0.id", "11")
		linked.Want(t, "next", `"/orders?after=20"`)
		linked.Want(t, "total", "")
		since := api.read.Call("api_since", `{"since_id":10}`).Result(t)
		since.Want(t, "items.0.id", "11")
		since.Want(t, "total", "")
		wantIn(t, api.notes, "linked: the document does not show how to reach each page", "since: the document does not show")
	})

	t.Run("pages start where the description says", func(t *testing.T) {
		for _, tool := range []string{"api_fromZero", "api_fromOne"} {
			if err := walk(api.read, tool, `"limit":20`, ordersFrom(0, orders)); err != nil {
				t.Errorf("%s: %v", tool, err)
			}
		}
	})

	t.Run("a body is sent as it was given", func(t *testing.T) {
		for _, c := range [][3]string{
			{"clear", `{"plain":null,"named":null,"beside":null,"wrapped":null,"chosen":null,"twice":null,"typed":null,"listed":null,"fixed":null,"inner":{"level":null}}`},
			{"clear", `{"plain":"low","beside":"high","chosen":3}`},
			{"addPet", `{"kind":"cat","name":"Tom","lives":9}`, "body"},
			{"addPet", `{"kind":"Puppy","pack":2,"weeks":7}`, "body"},
			{"addPet", `{"kind":"Pet"}`, "body"},
			{"addPets", `{"pets":[{"kind":"Dog","pack":3}]}`},
			{"addShape", `{"kind":"Square","side":2}`, "body"},
			{"impossible", `{"level":"1","count":5,"owner":{"id":7}}`},
		} {
			arguments := harness.JSON(c[1])
			if c[2] != "" {
				arguments = harness.JSONf(`{%q:%s}`, c[2], c[1])
			}
			api.write.Call("api_"+c[0], arguments).Result(t).Want(t, "result.body", harness.JSONf("%q", c[1]))
		}
		wantIn(t, api.notes, "level: its `enum` has values of another type", "count: its schema contradicts itself", "owner: its `oneOf` has choices that overlap")
	})

	t.Run("what is offered is still checked", func(t *testing.T) {
		wantIn(t, string(api.write.List().Body), `"lives"`, `"weeks"`, `"radius"`)
		api.write.Call("api_clear", `{"beside":"middle"}`).Error(t, "invalid_arguments")
		api.write.Call("api_addPet", `{"body":{"kind":"cat","lives":"many"}}`).Error(t, "invalid_arguments")
		api.write.Call("api_addShape", `{"body":{"kind":"Circle","radius":"wide"}}`).Error(t, "invalid_arguments")
	})

	t.Run("each value reaches its own place in the URL", func(t *testing.T) {
		for _, c := range [][3]string{
			{"messages", `{"Sent":"on","Sent_lt":"before","Sent_gt":"since"}`, "/messages?Sent%3C=before&Sent%3E=since&Sent=on"},
			{"messages", `{"a_b":"own","query_a_b":"dotted"}`, "/messages?a.b=dotted&a_b=own"},
			{"routed", `{"id":"ana","file":2,"version":3}`, "/users/ana/files/2/3:open"},
			{"search", `{"q":"tea","year":2020}`, "/search?q=tea&year=2020"},
		} {
			if got := api.read.Call("api_"+c[0], harness.JSON(c[1])).Result(t).Get("uri").Text(); got != c[2] {
				t.Errorf("%s with %s asked for %s, want %s", c[0], c[1], got, c[2])
			}
		}
	})

	t.Run("a token is a credential", func(t *testing.T) {
		api.read.Call("api_secret", `{"X-Sync-Token":"7"}`).Result(t).Want(t, "secrets", "true")
		if listed := string(api.read.List().Body); strings.Contains(listed, "Auth") || strings.Contains(listed, "Secret") {
			t.Errorf("a model is asked for a secret: %s", listed)
		}
	})

	t.Run("what is left out is named", func(t *testing.T) {
		wantIn(t, api.notes, "left out: unplaced: its path does not show where the parameter id goes", "left out: byQuery: a tool cannot send the method QUERY",
			"left out: purge: a tool cannot send the method PURGE", "quirks.yaml:4: `version` is given twice", "the parameter X-Auth-Token is taken for a credential")
	})

	t.Run("a refusal has the API's words, bounded and as text", func(t *testing.T) {
		const words = "The API said: No ${caller.email} for [redacted]."
		for status, code := range map[int]string{403: "forbidden", 404: "not_found", 422: "invalid_arguments"} {
			wantIn(t, api.read.Call("api_readRefused", harness.JSONf(`{"status":%d}`, status)).Error(t, code).Get("message").Text(), words)
			wantIn(t, api.write.Call("api_writeRefused", harness.JSONf(`{"status":%d}`, status)).Error(t, code).Get("message").Text(), words)
		}
		odd := api.write.Call("api_oddlyRefused", `{"status":422}`).Error(t, "invalid_arguments")
		long := api.read.Call("api_readRefused", `{"status":409}`).Error(t, "rejected")
		login := api.read.Call("api_readRefused", `{"status":401}`).Error(t, "unavailable")
		wantIn(t, string(odd+long), "said: Too odd.", "said: In plain text.")
		if len(long) > 1000 || strings.Contains(string(odd), "at main") || strings.Contains(string(login), "said") {
			t.Errorf("too much is shown: %s %s %s", odd, long, login)
		}
	})
}

func TestTheAuthorChoosesWhetherA500ChangedNothing(t *testing.T) {
	t.Parallel()
	for chosen, want := range map[string]struct {
		code     string
		requests int32
	}{"# effect: none\n": {"outcome_unknown", 1}, "effect: none\n": {"unavailable", 2}} {
		api, backend := serveQuirks(t, func(catalog string) string { return strings.Replace(catalog, "# effect: none\n", chosen, 1) })
		first := api.write.Call("api_writeRefused", `{"status":500}`).Error(t, want.code)
		api.write.Call("api_writeRefused", `{"status":500}`).Error(t, want.code)
		wantIn(t, string(first), "No ${caller.email} for [redacted].")
		if said := first.Get("details.service_said").Text(); want.code == "outcome_unknown" && !strings.HasPrefix(said, "No ") {
			t.Errorf("the catalog's own words, which call the write failed, pass for the service's: %s", said)
		}
		if got := backend.refusals.Load(); got != want.requests {
			t.Errorf("with %q the API got %d requests, want %d", chosen, got, want.requests)
		}
	}
}

func TestAnAuthorsIfNoneComesBeforeTheDraftedWords(t *testing.T) {
	t.Parallel()
	api, _ := serveQuirks(t, func(catalog string) string {
		return strings.NewReplacer("readRefused:\n", "readRefused:\n        if_none: No such.\n", "writeRefused:\n", "writeRefused:\n        if_none: No such.\n").Replace(catalog)
	})
	api.read.Call("api_readRefused", `{"status":404}`).Error(t, "not_found").Want(t, "message", `"No such."`)
	api.write.Call("api_writeRefused", `{"status":404}`).Error(t, "not_found").Want(t, "message", `"No such."`)
	wantIn(t, string(api.read.Call("api_readRefused", `{"status":403}`).Error(t, "forbidden")), "The API said")
}
