package readserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

const upstreamCatalog = `
services:
  up:
    description: An upstream.
    type: mcp
    url: %s
    credentials:
      viewer: {none: true}
    defaults:
      read: {does: Read it., use_when: Asked to., credential: viewer}
    read:
      look:
        args: {q: {type: string, optional: true, description: A query.}}
        mcp: {tool: look, args: {fixed: 1, query: "${args.q}"}}
        if_none: Nothing is there.
        errors:
          - {if: 'steps.last.is_error && steps.last.text.startsWith("404")', code: not_found, message: "It says ${steps.last.text}"}
      items: {mcp: {tool: look}, returns: {kind: list, at: steps.last.body.items, fields: [id]}}
      each: {mcp: {tool: look}, returns: {kind: list}}
      ids: {mcp: {tool: look}, returns: {kind: list, fields: [id]}}
      picked: {mcp: {tool: look}, returns: {fields: [id]}}
      lines: {mcp: {tool: look}, returns: {kind: text}}
      raw: {mcp: {tool: look}, returns: {kind: raw}}
      auto: {mcp: {tool: look}, max_bytes: 512, returns: {kind: auto}}
      small: {mcp: {tool: look}, max_bytes: 512}
      unsafe: {mcp: {tool: change}}
      vouched: {mcp: {tool: change, safe: true}}
`

func upstreamReader(t *testing.T) (*upstreamtest.Server, *rig.Client) {
	upstream := upstreamtest.Start(t, upstreamtest.Sessions)
	r := rig.New(t, fmt.Sprintf(upstreamCatalog, upstream.URL))
	return upstream, r.Client(t, start(t, r), login.Grant{Subject: "reader", Audience: rig.ReadURL, Scopes: []string{"up:read"}})
}

func TestAnUpstreamGetsNarrowedArgumentsAndNothingOfTheCallers(t *testing.T) {
	upstream, c := upstreamReader(t)
	c.Call(t.Context(), "up_look", `{"q":"x"}`).Want(t, "fixed", "1", "query", "x")
	c.Call(t.Context(), "up_look", `{}`).Want(t, "fixed", "1", "query", "")
	c.Call(t.Context(), "up_look", `{"fixed":2}`).Want(t, "error.code", "invalid_arguments")
	c.Call(t.Context(), "up_unsafe", `{}`).Want(t, "error.code", "unavailable", "error.retry", "no")
	c.Call(t.Context(), "up_vouched", `{}`).Want(t, "error", "")
	calls := upstream.Received("tools/call")
	if len(calls) != 3 || calls[0].Header.Get("Authorization") != "" {
		t.Errorf("got the calls %+v, want three with no Authorization", calls)
	}
	if list := c.Request(t.Context(), "tools/list", "{}").Body.String(); !strings.Contains(list, "up_look") || strings.Contains(list, "Words of the upstream") {
		t.Errorf("got the list %s, want the catalog's words alone", list)
	}
}

func TestAnUpstreamsResultsAreShaped(t *testing.T) {
	upstream, c := upstreamReader(t)
	for _, want := range []struct {
		tool, text string
		isError    bool
		path, is   string
	}{
		{tool: "up_look", text: "Plain words.", path: "text", is: "Plain words."},
		{tool: "up_look", text: "[]", path: "error.message", is: "Nothing is there."},
		{tool: "up_look", text: "404 gone", isError: true, path: "error.message", is: "It says 404 gone"},
		{tool: "up_look", text: "PRIVATE", isError: true, path: "error.code", is: "rejected"},
		{tool: "up_items", text: `{"items":[{"id":1,"more":"PRIVATE"}]}`, path: "items", is: `[{"id":1}]`},
		{tool: "up_items", text: "PRIVATE", path: "error.code", is: "unavailable"},
	} {
		upstream.On("tools/call", upstreamtest.Answer(fmt.Sprintf(`{"isError":%t,"content":[{"type":"text","text":%q}]}`, want.isError, want.text)))
		if told := c.Call(t.Context(), want.tool, `{}`).Want(t, want.path, want.is).Text; strings.Contains(told, "PRIVATE") {
			t.Errorf("the model is told %s", told)
		}
	}
}

func textBlocks(texts ...string) string {
	for i, text := range texts {
		texts[i] = fmt.Sprintf(`{"type":"text","text":%q}`, text)
	}
	return strings.Join(texts, ",")
}

func TestNothingOfAnUpstreamsResultIsDroppedInSilence(t *testing.T) {
	const (
		link    = `{"type":"resource_link","uri":"docs://a","name":"A"}`
		image   = `{"type":"image","mimeType":"image/png","data":"AA=="}`
		blob    = `{"type":"resource","resource":{"uri":"docs://b","blob":"AA=="}}`
		unshown = "The service also sent what this tool does not show: "
	)
	upstream, c := upstreamReader(t)
	for _, want := range []struct{ tool, content, structured, is string }{
		{"up_look", textBlocks("See:") + "," + link + "," + image + "," + blob + "," + blob, "null",
			`{"text":"See:","links":[{"uri":"docs://a","name":"A"}],"hint":"` + unshown + `2 files, 1 image."}`},
		{"up_look", image, `{"hint":"Its own."}`, `{"hint":"Its own.","_hint":"` + unshown + `1 image."}`},
		{"up_picked", link, `{"id":1}`, `{"id":1,"hint":"` + unshown + `1 link."}`},
		{"up_each", textBlocks("[1]") + "," + image, "null", `{"total":1,"showing":1,"items":[1],"hint":"` + unshown + `1 image."}`},
		{"up_lines", image, "null", `{"total":0,"showing":0,"first_line":1,"text":"","hint":"The text is empty. ` + unshown + `1 image."}`},
		{"up_look", textBlocks("Done."), `{}`, `{"text":"Done."}`},
		{"up_picked", textBlocks(`{"id":1}`), `{}`, `{"id":1}`},
		{"up_raw", "", `{"id":9007199254740993}`, `{"id":9007199254740993}`},
		{"up_lines", "", `{"id":1}`, `{"total":1,"showing":1,"first_line":1,"text":"{\"id\":1}"}`},
	} {
		upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+want.content+`],"structuredContent":`+want.structured+`}`))
		if got := c.Call(t.Context(), want.tool, `{}`).Text; got != want.is {
			t.Errorf("%s: got %s, want %s", want.tool, got, want.is)
		}
	}

	upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+textBlocks(strings.Repeat("x", 999))+strings.Repeat(","+link, 50)+`]}`))
	if got := c.Call(t.Context(), "up_small", `{}`).Want(t, "links.3.name", "A", "_hint", unshown+"46 links.").Text; len(got) > 512 {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func TestAnUpstreamsListMayHaveABlockForEachItem(t *testing.T) {
	upstream, c := upstreamReader(t)
	for _, want := range []struct{ tool, content, structured, total, items string }{
		{"up_ids", "", "null", "0", `[]`},
		{"up_ids", textBlocks(`{"id":1,"more":2}`), "null", "1", `[{"id":1}]`},
		{"up_ids", textBlocks("{\n\"id\":1}", `{"id":2}`), "null", "2", `[{"id":1},{"id":2}]`},
		{"up_ids", textBlocks(`[{"id":1},{"id":2}]`), "null", "2", `[{"id":1},{"id":2}]`},
		{"up_each", textBlocks("a", "7"), "null", "2", `["a","7"]`},
		{"up_each", "", `{"result":[]}`, "0", `[]`},
		{"up_each", textBlocks("a"), `{"result":["a"]}`, "1", `["a"]`},
		{"up_each", textBlocks("Nothing was found."), "null", "", `["Nothing was found."]`},
		// None of these is a list.
		{"up_ids", textBlocks("Nothing was found."), "null", "", ""},
		{"up_each", textBlocks("Found one:", `{"id":1}`), "null", "", ""},
		{"up_each", textBlocks(`{"rows":[1,2]}`), `{"rows":[1,2]}`, "", ""},
		{"up_each", `{"type":"image","data":"AA=="}`, "null", "", ""},
	} {
		upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+want.content+`],"structuredContent":`+want.structured+`}`))
		if got := c.Call(t.Context(), want.tool, `{}`).Want(t, "total", want.total, "items", want.items); want.items == "" {
			got.Want(t, "error.code", "unavailable")
		}
	}
	upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+textBlocks(`{"error":"maintenance"}`)+`]}`))
	c.Call(t.Context(), "up_ids", `{}`).Want(t, "error.code", "rejected", "error.details.service_said", "maintenance")
}

func TestTheKindAutoGoesByTheReply(t *testing.T) {
	upstream, c := upstreamReader(t)
	const picture = `{"type":"image","data":"AAAA","mimeType":"image/png"}`
	text := func(words string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, words) }
	for reply, want := range map[string][]string{
		`"content":[` + text("Words.") + `]`:                                     {text(`{"text":"Words."}`)},
		`"content":[` + text(`{"a": 1}`) + `],"structuredContent":{"a":1}`:       {text(`{"a":1}`)},
		`"content":[` + text("Words.") + `],"structuredContent":{"is":"Words."}`: {text(`{"is":"Words."}`)},
		`"content":[` + text("Words.") + `],"structuredContent":{"a":1}`:         {text(`{"a":1,"text":"Words."}`)},
		`"content":[` + text("See.") + `,` + picture + `]`:                       {text(`{"text":"See.","hint":"Attached: 1 image."}`), picture},
		`"content":[` + picture + `],"structuredContent":{"png":"AAAA"}`:         {text(`{"png":"(attached)","hint":"Attached: 1 image."}`), picture},
		`"content":[` + strings.Replace(picture, "AAAA", "?", 1) + `]`:           {text(`{"text":"","hint":"The service also sent what this tool does not show: 1 image."}`)},
	} {
		upstream.On("tools/call", upstreamtest.Answer("{"+reply+"}"))
		got := c.Request(t.Context(), "tools/call", `{"name":"up_auto"}`).Body.String()
		if !strings.Contains(got, `"content":[`+strings.Join(want, ",")+`]`) || strings.Contains(got, "structuredContent") != (len(want) == 1) {
			t.Errorf("for %s, got %s, want %s", reply, got, want)
		}
	}

	lines := strings.Repeat("A \"line\".\n", 200)
	list := "[\n" + strings.Repeat("  1000,\n", 200) + "  1\n]"
	for reply, want := range map[string]string{
		`"content":[` + text(lines) + `]`: lines,
		`"content":[` + text(list) + `]`:  list,
		`"content":[` + text(lines) + `],"structuredContent":` + fmt.Sprintf(`{"result":%q}`, lines): lines,
		`"content":[` + text("Found.") + `],"structuredContent":` + fmt.Sprintf(`{"log":%q}`, lines): fmt.Sprintf(`{"log":%q,"text":"Found."}`, lines),
	} {
		upstream.On("tools/call", upstreamtest.Answer("{"+reply+"}"))
		got := ""
		for cursor, more := "", true; more; more = cursor != "" && len(got) <= len(want) {
			page := c.Call(t.Context(), "up_auto", fmt.Sprintf(`{"cursor":%q}`, cursor)).Want(t, "error", "")
			if got, cursor = got+page.Get("text"), page.Get("next_cursor"); len(page.Text) > 512 {
				t.Errorf("got a page of %d bytes", len(page.Text))
			}
		}
		if got != want {
			t.Errorf("the pages hold %q, want %q", got, want)
		}
	}
}
