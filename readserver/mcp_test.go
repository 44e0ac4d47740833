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
