package http_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// pagedAPI serves notes of uneven size. Past the last page it does as pastEnd says.
type pagedAPI struct {
	notes, cap int
	pastEnd    string
}

func (api pagedAPI) serve(w http.ResponseWriter, r *http.Request) {
	number := func(name string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Query().Get(name), "a+/="))
		return n
	}
	size := min(cmp.Or(number("size"), api.notes), api.cap)
	page := max(number("page"), 1)
	start := (page-1)*size + number("offset") + number("after")
	if start >= api.notes && api.pastEnd == "404" {
		http.NotFound(w, r)
		return
	}
	if start >= api.notes && api.pastEnd == "last page" {
		start = (api.notes - 1) / size * size
	}
	end, next := min(start+size, api.notes), ""
	if end < api.notes {
		next = fmt.Sprint("a+/=", end)
		w.Header().Add("Link", `<https://api.invalid/notes?page=1>; rel="first"`)
		w.Header().Add("Link", fmt.Sprintf(`<https://api.invalid/notes?size=%d&page=%d>; rel="next"`, size, page+1))
	}
	var notes []string
	for id := start + 1; id <= end; id++ {
		notes = append(notes, fmt.Sprintf(`{"id":%d,"note":%q}`, id, strings.Repeat("n", id*37%250)))
	}
	w.Header().Set("X-Total-Count", strconv.Itoa(api.notes))
	fmt.Fprintf(w, `{"notes":[%s],"next":%q}`, strings.Join(notes, ","), next)
}

func pagingTools() map[string]string {
	const total = `, total: 'int(steps.last.headers["x-total-count"])'`
	tools := map[string]string{}
	for name, way := range map[string]struct{ query, returns string }{
		"number":       {`page: "${page.number}"`, ""},
		"number_total": {`page: "${page.number}"`, total},
		"offset":       {`offset: "${page.offset}"`, ""},
		"offset_total": {`offset: "${page.offset}"`, total},
		"token":        {`after: "${page.token}"`, ", next: steps.last.body.next"},
		"link":         {`page: "${page.token}"`, ", next: steps.last.links.next.query.page"},
	} {
		tools[name] = fmt.Sprintf(`max_bytes: 1024, http: {method: GET, path: /notes, query: {size: "${page.size}", %s}}, `+
			`returns: {kind: list, at: steps.last.body.notes%s}`, way.query, way.returns)
	}
	return tools
}

// walk follows the cursors with each limit in turn, and wants every note once, in order.
func (g *gateway) walk(t *testing.T, tool string, limits []int, notes int) {
	t.Helper()
	seen := 0
	for call, cursor := 0, ""; call == 0 || cursor != ""; call++ {
		got := g.call(t, tool, fmt.Sprintf(`{"limit":%d,"cursor":%q}`, limits[call%len(limits)], cursor)).Want(t, "error", "")
		showing, _ := strconv.Atoi(got.Get("showing"))
		for i := range showing {
			seen++
			got.Want(t, fmt.Sprintf("items.%d.id", i), strconv.Itoa(seen))
		}
		if cursor = got.Get("next_cursor"); cursor == "" || got.Get("total") != "" {
			got.Want(t, "total", strconv.Itoa(notes))
		}
		if len(got.Text) > 1024 || call > notes {
			t.Fatalf("call %d gave %d bytes: %s", call, len(got.Text), got.Text)
		}
	}
	if seen != notes {
		t.Errorf("the list ended after %d notes, want %d", seen, notes)
	}
}

func TestPagingSkipsAndRepeatsNothing(t *testing.T) {
	for _, api := range []pagedAPI{{notes: 23, cap: 100}, {notes: 23, cap: 7}, {notes: 20, cap: 10}, {notes: 0, cap: 10}} {
		tools := pagingTools()
		g := serve(t, api.serve, tools)
		for tool := range tools {
			for _, limits := range [][]int{{1}, {5}, {20}, {100}, {4, 9, 2}, {12, 1}} {
				t.Run(fmt.Sprint(api, tool, limits), func(t *testing.T) { g.walk(t, tool, limits, api.notes) })
			}
		}
	}
}

func TestAShortLastPageEndsTheListWhateverFollowsIt(t *testing.T) {
	for _, pastEnd := range []string{"404", "last page"} {
		g := serve(t, pagedAPI{notes: 23, cap: 7, pastEnd: pastEnd}.serve, pagingTools())
		t.Run(pastEnd, func(t *testing.T) { g.walk(t, "number", []int{20}, 23) })
	}
}

func TestAToolThatKnowsTheEndAsksOnce(t *testing.T) {
	g := serve(t, pagedAPI{notes: 2, cap: 100}.serve, pagingTools())
	for _, tool := range []string{"number_total", "offset_total", "token", "link"} {
		g.walk(t, tool, []int{20}, 2)
		g.take(t, 1)
	}
}

func TestPosternPagesAReplyThatHoldsTheWholeList(t *testing.T) {
	g := serve(t, pagedAPI{notes: 23, cap: 100}.serve, map[string]string{
		"all": `max_bytes: 1024, http: {method: GET, path: /notes}, returns: {kind: list, at: steps.last.body.notes}`,
	})
	g.walk(t, "all", []int{4, 20}, 23)
}

func TestAnEmptyLaterPageIsNotAMissingItem(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, cmp.Or(map[string]string{"page=1&q=some": `[{"id":1}]`}[r.URL.RawQuery], "[]"))
	}, map[string]string{
		"find": textArg + `http: {method: GET, path: /notes, query: {page: "${page.number}", q: "${args.v}"}}, if_none: None., returns: {kind: list}`,
	})
	g.call(t, "find", withText("other")).Want(t, "error.message", "None.")
	cursor := g.call(t, "find", `{"v":"some","limit":1}`).Get("next_cursor")
	g.call(t, "find", fmt.Sprintf(`{"v":"some","cursor":%q}`, cursor)).Want(t, "total", "1", "showing", "0")
}
