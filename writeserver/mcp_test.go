package writeserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

// upstreamWriter serves up_change, whose step takes the extra keys.
func upstreamWriter(t *testing.T, url, keys string) (*site, *rig.Client) {
	t.Helper()
	s := newSite(t, fmt.Sprintf(`
services:
  up:
    description: An upstream.
    type: mcp
    url: %s
    credentials:
      agent: {bearer: the-agents-token}
    write:
      change:
        does: Change it.
        use_when: Asked to.
        credential: agent
        timeout: 60s
        args: {n: {type: integer, default: 1, description: A number.}}
        mcp: {tool: change, args: "${args}", %s}
        errors:
          - {if: 'steps.last.is_error && steps.last.text.contains("locked")', code: busy, message: It is locked., effect: none}
`, url, keys))
	return s, s.client(t, s.start(t), login.Grant{Subject: "clerk"})
}

func TestAnUpstreamsReplyDecidesTheOutcome(t *testing.T) {
	isError := func(text string) upstreamtest.Handler {
		return upstreamtest.Answer(`{"isError":true,"content":[{"type":"text","text":"PRIVATE ` + text + `"}]}`)
	}
	const unknown = "outcome_unknown"
	for name, c := range map[string]struct {
		reply upstreamtest.Handler
		code  string
	}{
		"isError":                       {isError("the-agents-token"), unknown},
		"isError with no effect":        {isError("locked"), "busy"},
		"a failure in its data":         {upstreamtest.Answer(`{"content":[],"structuredContent":{"success":false,"error":"PRIVATE"}}`), unknown},
		"a failure in its text":         {upstreamtest.Answer(`{"content":[{"type":"text","text":"{\"ok\":false}"}]}`), unknown},
		"a failure that is wrapped":     {upstreamtest.Answer(`{"content":[{"type":"text","text":"x"}],"structuredContent":{"result":{"ok":false}}}`), unknown},
		"a failure in a wrapped text":   {upstreamtest.Answer(`{"content":[{"type":"text","text":"x"}],"structuredContent":{"result":"{\"error\":\"PRIVATE\"}"}}`), unknown},
		"no such method":                {upstreamtest.Refuse(http.StatusOK, -32601, "PRIVATE"), unknown},
		"invalid params":                {upstreamtest.Refuse(http.StatusOK, -32602, "PRIVATE"), unknown},
		"invalid params as a 400":       {upstreamtest.Refuse(http.StatusBadRequest, -32602, "PRIVATE"), unknown},
		"that 400, by a rule":           {upstreamtest.Refuse(http.StatusBadRequest, -32602, "PRIVATE locked"), "busy"},
		"no such method as a 404":       {upstreamtest.Refuse(http.StatusNotFound, -32601, "PRIVATE"), unknown},
		"a missing capability":          {upstreamtest.Refuse(http.StatusBadRequest, -32021, "PRIVATE"), unknown},
		"a header's mismatch":           {upstreamtest.Refuse(http.StatusBadRequest, -32020, "PRIVATE"), "unavailable"},
		"invalid params, by a rule":     {upstreamtest.Refuse(http.StatusOK, -32602, "PRIVATE locked"), "busy"},
		"a crash that a rule would fit": {upstreamtest.Refuse(http.StatusOK, -32603, "PRIVATE locked"), unknown},
		"400":                           {upstreamtest.Refuse(http.StatusBadRequest, -32000, "PRIVATE"), "unavailable"},
		"403":                           {upstreamtest.Refuse(http.StatusForbidden, 0, "PRIVATE"), "forbidden"},
		"404 with no session":           {upstreamtest.Refuse(http.StatusNotFound, 0, "PRIVATE"), "unavailable"},
		"429":                           {upstreamtest.Refuse(http.StatusTooManyRequests, 0, "PRIVATE"), "rate_limited"},
		"307":                           {upstreamtest.Refuse(http.StatusTemporaryRedirect, 0, "PRIVATE"), unknown},
		"408":                           {upstreamtest.Refuse(http.StatusRequestTimeout, 0, "PRIVATE"), unknown},
		"499":                           {upstreamtest.Refuse(499, 0, "PRIVATE"), unknown},
		"502 with invalid params":       {upstreamtest.Refuse(http.StatusBadGateway, -32602, "PRIVATE locked"), unknown},
		"input required":                {upstreamtest.Answer(`{"resultType":"input_required"}`), unknown},
		"malformed":                     {upstreamtest.Answer(`"PRIVATE"`), unknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream := upstreamtest.Start(t, upstreamtest.Modern)
			upstream.On("tools/call", c.reply)
			s, client := upstreamWriter(t, upstream.URL, "")
			if told := client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", c.code).Text; strings.Contains(told, "PRIVATE") {
				t.Errorf("the model is told %s", told)
			}
			wantUpstreamCalls(t, upstream, 1)

			upstream.On("tools/call", upstreamtest.Echo)
			if retry := client.Call(t.Context(), "up_change", `{}`); c.code == unknown {
				retry.Want(t, "error.code", unknown)
				wantUpstreamCalls(t, upstream, 1)
			} else {
				retry.Want(t, "status", "succeeded", "result.n", "1")
			}
			if _, chain := s.chain(t); strings.Contains(chain+s.Logs(), "the-agents-token") {
				t.Error("the chain or the log holds the credential")
			}
		})
	}
}

func TestAWriteIsSentAgainOnlyWhenItsSessionWasUnknown(t *testing.T) {
	upstream := upstreamtest.Start(t, upstreamtest.Sessions)
	_, client := upstreamWriter(t, upstream.URL, "")
	upstream.On("tools/call", func(w http.ResponseWriter, r upstreamtest.Request) {
		if len(upstream.Received("tools/call")) == 1 {
			upstreamtest.Refuse(http.StatusNotFound, -32001, "unknown session")(w, r)
			return
		}
		upstreamtest.Echo(w, r)
	})
	client.Call(t.Context(), "up_change", `{"n":9007199254740993}`).Want(t, "status", "succeeded", "result.n", "9007199254740993")
	wantUpstreamCalls(t, upstream, 2)

	upstream.On("tools/call", upstreamtest.Refuse(http.StatusNotFound, -32001, "unknown session"))
	client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "unavailable")
	wantUpstreamCalls(t, upstream, 4)

	// This 404 is the tool's own error, and says nothing of the session.
	upstream.On("tools/call", upstreamtest.Refuse(http.StatusNotFound, -32601, "the client cannot be asked"))
	client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "outcome_unknown")
	wantUpstreamCalls(t, upstream, 5)
}

// The upstream has taken the call by the time that its stream is resumed.
func TestA404OnResumingAStreamProvesNothing(t *testing.T) {
	upstream := upstreamtest.Start(t, upstreamtest.Sessions)
	upstream.On("tools/call", func(w http.ResponseWriter, _ upstreamtest.Request) {
		upstream.ForgetSessions()
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "id: 1\nretry: 10\ndata:\n\n")
	})
	_, client := upstreamWriter(t, upstream.URL, "")
	client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "outcome_unknown")
	wantUpstreamCalls(t, upstream, 1)
	if got := len(upstream.Received("GET")); got != 1 {
		t.Errorf("got %d attempts to resume, want 1", got)
	}
}

func TestAWriteThatNeverLeftHasFailed(t *testing.T) {
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	for cause, c := range map[string]struct{ url, keys string }{
		"has the pin sha256:": {upstream.URL, "pin: sha256:" + strings.Repeat("0", 64)},
		"connection refused":  {"http://" + testbed.FreeAddr(t), ""},
	} {
		s, client := upstreamWriter(t, c.url, c.keys)
		client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "unavailable")
		if records, _ := s.chain(t); records[len(records)-1].Status != "failed" || !strings.Contains(s.Logs(), cause) {
			t.Errorf("got the record %+v, want a failure and %q in the log", records[len(records)-1], cause)
		}
	}
	wantUpstreamCalls(t, upstream, 0)
}

func TestAnUpstreamIsNotCalledWithoutAClaimThatItsArgumentsNeed(t *testing.T) {
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	s := newSite(t, `services: {up: {type: mcp, url: "`+upstream.URL+`", credentials: {agent: {none: true}}, write: {change: `+
		`{does: Change it., credential: agent, timeout: 60s, mcp: {tool: change, args: {owner: "${caller.email}"}}}}}}`)
	server := s.start(t)
	s.client(t, server, login.Grant{Subject: "clerk"}).Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "forbidden")
	wantUpstreamCalls(t, upstream, 0)
	s.client(t, server, login.Grant{Subject: "clerk", Email: "a@example.com"}).Call(t.Context(), "up_change", `{}`).Want(t, "result.owner", "a@example.com")
}

func wantUpstreamCalls(t *testing.T, upstream *upstreamtest.Server, want int) {
	t.Helper()
	if got := len(upstream.Received("tools/call")); got != want {
		t.Fatalf("the upstream got %d calls, want %d", got, want)
	}
}

func TestAPreviewCountsAnUpstreamsBlocksButNoLoneOne(t *testing.T) {
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	s := newSite(t, fmt.Sprintf(`
services:
  up:
    description: An upstream.
    type: mcp
    url: %s
    credentials:
      agent: {bearer: the-agents-token}
    write:
      change:
        does: Change it.
        use_when: Asked to.
        credential: agent
        timeout: 60s
        preview: {mcp: {tool: look}, kind: list}
        confirm: true
        mcp: {tool: change}
`, upstream.URL))
	client := s.client(t, s.start(t), login.Grant{Subject: "clerk"})
	const block = `{"type":"text","text":"{\"id\":1}"}`
	upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+block+`,`+block+`]}`))
	client.Call(t.Context(), "up_change", `{}`).Want(t, "error.details.preview.total", "2")
	upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+block+`]}`))
	client.Call(t.Context(), "up_change", `{}`).Want(t, "error.code", "unavailable")
	wantUpstreamCalls(t, upstream, 2)
}

func TestAWritesImageGoesWithItsFirstAnswerOnly(t *testing.T) {
	const picture = `{"type":"image","data":"UElDVFVSRQ==","mimeType":"image/png"}`
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	upstream.On("tools/call", upstreamtest.Answer(`{"content":[`+picture+`]}`))
	s := newSite(t, fmt.Sprintf(`
services:
  up:
    type: mcp
    url: %s
    credentials: {agent: {none: true}}
    write:
      draw: {does: Draw it., credential: agent, timeout: 60s, mcp: {tool: change}, returns: {kind: auto}}
`, upstream.URL))
	c := s.client(t, s.start(t), login.Grant{Subject: "clerk"})
	for _, first := range []bool{true, false} {
		got := c.Request(t.Context(), "tools/call", `{"name":"up_draw","arguments":{"idempotency_key":"k"}}`).Body.String()
		if strings.Contains(got, picture) != first || !strings.Contains(got, "succeeded") || !strings.Contains(got, "not kept: 1 image") {
			t.Errorf("as the first answer (%t), got %s", first, got)
		}
	}
	if got := len(upstream.Received("tools/call")); got != 1 {
		t.Errorf("the upstream got %d calls, want 1", got)
	}
}
