package mcp

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

type message = upstreamtest.Request

var look = Call{Tool: "look"}

func serve(t *testing.T, era upstreamtest.Era) (*upstreamtest.Server, *subject) {
	server := upstreamtest.Start(t, era)
	return server, remoteAt(t, server.URL, credential.Options{})
}

func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
	w.(http.Flusher).Flush()
}

func TestEachEraConnectsOnceAndKeepsNumbersExact(t *testing.T) {
	const exact = `{"n":9007199254740993,"x":0.10000000000000000001}`
	for era, revision := range map[upstreamtest.Era]string{
		upstreamtest.Modern: "2026-07-28", upstreamtest.Sessions: "2025-11-25", upstreamtest.Stateless: "2025-11-25",
	} {
		t.Run(string(era), func(t *testing.T) {
			server, client := serve(t, era)
			var calls sync.WaitGroup
			for range 20 {
				calls.Go(func() {
					result, err := client.Read(t.Context(), Call{Tool: "look", Args: object(t, exact)})
					if err != nil || value.Text(result.Body) != exact {
						t.Errorf("got %+v and %v, want the body %s", result, err, exact)
					}
				})
			}
			calls.Wait()
			want(t, "probes", len(server.Received("server/discover")), 1)
			want(t, "revision", server.Received("tools/call")[0].Header.Get("Mcp-Protocol-Version"), revision)
			client.Close()
			want(t, "the session was ended", len(server.Received("DELETE")) == 1, era == upstreamtest.Sessions)
		})
	}
}

func TestTheNewestRevisionRepeatsNamesAndMarkedArgumentsAsHeaders(t *testing.T) {
	server, client := serve(t, upstreamtest.Modern)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[{"name":"look","annotations":{"readOnlyHint":true},
		"inputSchema":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}]}`))
	client.read(t, "look", `{"region":"eu\r\nX-Added: 1"}`)
	header := server.Received("tools/call")[0].Header
	want(t, "method and name", header.Get("Mcp-Method")+" "+header.Get("Mcp-Name"), "tools/call look")
	want(t, "region", header.Get("Mcp-Param-Region"), "=?base64?ZXUNClgtQWRkZWQ6IDE=?=")
	want(t, "added header", header.Get("X-Added"), "")
}

func TestAForgottenSessionIsOpenedAgainAndItsToolsListedAgain(t *testing.T) {
	server, client := serve(t, upstreamtest.Sessions)
	client.read(t, "look", `{}`)
	server.ForgetSessions()
	client.read(t, "look", `{}`)
	want(t, "handshakes", len(server.Received("initialize")), 2)
	want(t, "lists", len(server.Received("tools/list")), 2)

	// This time it is the list that finds the session gone.
	server.ForgetSessions()
	client.advance(calm)
	client.read(t, "look", `{}`)
	want(t, "handshakes", len(server.Received("initialize")), 3)
}

func TestAnOutageIsTriedAgainAfterABackoff(t *testing.T) {
	server, client := serve(t, upstreamtest.Stateless)
	server.On("initialize", upstreamtest.Refuse(http.StatusServiceUnavailable, 0, ""))
	for range 10 {
		client.refused(t, look, tool.Unavailable, "HTTP 503")
	}
	want(t, "attempts", len(server.Received("initialize")), 2)
	server.On("initialize", upstreamtest.Answer(`{"protocolVersion":"2025-06-18"}`))
	client.advance(shortestBackoff)
	client.read(t, "look", `{}`)
}

func TestBadRepliesGiveBoundedErrors(t *testing.T) {
	huge := `{"content":[{"type":"text","text":"` + strings.Repeat("x", replyBytes) + `"}]}`
	for name, c := range map[string]struct {
		handler upstreamtest.Handler
		code    tool.Code
	}{
		"large JSON":  {upstreamtest.Answer(huge), tool.TooLarge},
		"large event": {func(w http.ResponseWriter, r message) { stream(w, r.Result(huge)) }, tool.TooLarge},
		"compressed": {func(w http.ResponseWriter, r message) {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			fmt.Fprint(packed, r.Result(huge))
		}, tool.TooLarge},
		"endless small events": {func(w http.ResponseWriter, _ message) {
			stream(w)
			for err := error(nil); err == nil; {
				_, err = fmt.Fprint(w, "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\n")
			}
		}, tool.TooLarge},
		"deep":           {upstreamtest.Answer(`{"structuredContent":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`), tool.TooLarge},
		"not JSON":       {func(w http.ResponseWriter, _ message) { fmt.Fprint(w, "PRIVATE") }, tool.Unavailable},
		"a page":         {func(w http.ResponseWriter, _ message) { w.Header().Set("Content-Type", "text/html") }, tool.Unavailable},
		"another id":     {func(w http.ResponseWriter, _ message) { fmt.Fprint(w, `{"id":99,"result":{}}`) }, tool.Unavailable},
		"no result":      {upstreamtest.Answer(`null`), tool.Unavailable},
		"wrong types":    {upstreamtest.Answer(`{"content":[],"isError":"true"}`), tool.Unavailable},
		"input required": {upstreamtest.Answer(`{"resultType":"input_required","requestState":"PRIVATE"}`), tool.Unavailable},
		"dropped":        {upstreamtest.Drop, tool.Unavailable},
		"its own fault":  {upstreamtest.Refuse(http.StatusOK, -32603, "PRIVATE"), tool.Unavailable},
		"bad arguments":  {upstreamtest.Refuse(http.StatusBadRequest, -32602, "PRIVATE"), tool.InvalidArguments},
		"no such method": {upstreamtest.Refuse(http.StatusOK, -32601, "PRIVATE"), tool.Unavailable},
		"forbidden":      {upstreamtest.Refuse(http.StatusForbidden, 1, "PRIVATE"), tool.Forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := serve(t, upstreamtest.Modern)
			server.On("tools/call", c.handler)
			if told := client.refused(t, look, c.code).Message; strings.Contains(told, "PRIVATE") || strings.Contains(told, "127.0.0.1") {
				t.Errorf("the model is told %q", told)
			}
			want(t, "calls", len(server.Received("tools/call")), 1)
			server.On("tools/call", upstreamtest.Echo)
			client.read(t, "look", `{}`)
		})
	}
}

func TestRateLimitSaysHowLongToWait(t *testing.T) {
	server, client := serve(t, upstreamtest.Modern)
	server.On("tools/call", func(w http.ResponseWriter, _ message) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	want(t, "details", string(client.refused(t, look, tool.RateLimited).Details), `{"retry_after":7}`)
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server, elsewhere := upstreamtest.Start(t, upstreamtest.Modern), upstreamtest.Start(t, upstreamtest.Modern)
	server.On("tools/call", func(w http.ResponseWriter, _ message) {
		w.Header().Set("Location", elsewhere.URL)
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	remoteAt(t, server.URL, credential.Options{Bearer: fixed("the-token")}).refused(t, look, tool.Unavailable, "HTTP 307", elsewhere.URL)
	want(t, "calls elsewhere", len(elsewhere.Received("tools/call")), 0)
}

func TestAnUpstreamMayPingAndNothingElse(t *testing.T) {
	server, client := serve(t, upstreamtest.Sessions)
	server.On("tools/call", func(w http.ResponseWriter, r message) {
		stream(w, `{"jsonrpc":"2.0","id":"a","method":"ping"}`, `{"jsonrpc":"2.0","id":"b","method":"elicitation/create"}`,
			`{"jsonrpc":"2.0","id":"c","method":"sampling/createMessage"}`)
		testbed.Eventually(t, "three responses", func() bool { return len(server.Received("")) == 3 })
		stream(w, r.Result(`{"content":[]}`))
	})
	client.read(t, "look", `{}`)
	for _, response := range server.Received("") {
		want(t, "refused "+string(response.ID), response.Refusal != nil, string(response.ID) != `"a"`)
	}
}

func TestWhatWasPresentedIsHidden(t *testing.T) {
	server := upstreamtest.Start(t, upstreamtest.Modern)
	client := remoteAt(t, server.URL, credential.Options{Bearer: fixed("the-token")},
		Variable{Name: "X-Key", Value: fixed("the-header-key"), Secret: true}, Variable{Name: "X-Version", Value: fixed("2022-11-28")})
	server.On("tools/call", upstreamtest.Answer(`{"content":[{"type":"text","text":"\u0074he-token the-header-key 2022-11-28"}],
		"structuredContent":{"the-token":["the-header-key"]}}`))
	result := client.read(t, "look", `{}`)
	want(t, "text", result.Text, "[redacted] [redacted] 2022-11-28")
	want(t, "content", value.Text(result.Content), `[{"type":"text","text":"[redacted] [redacted] 2022-11-28"}]`)
	want(t, "body", value.Text(result.Body), `{"[redacted]":["[redacted]"]}`)
	sent := server.Received("tools/call")[0].Header
	want(t, "headers", sent.Get("Authorization")+" "+sent.Get("X-Key"), "Bearer the-token the-header-key")

	for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
		server.On("tools/call", upstreamtest.Refuse(status, 1, "bad the-token"))
		client.refused(t, look, tool.Unavailable, "bad [redacted]")
	}
}

func TestCallersWhoseTokensAreExchangedShareNoSession(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"for-%.3s","token_type":"Bearer","expires_in":3600,
			"issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}`, r.FormValue("subject_token"))
	}))
	defer issuer.Close()
	server := upstreamtest.Start(t, upstreamtest.Sessions)
	client := remoteAt(t, server.URL, credential.Options{TokenExchange: &credential.OAuthClient{
		TokenURL: fixed(issuer.URL), ID: fixed("postern"), Secret: fixed("the-secret"),
	}})
	must(t, client.Check(t.Context()))
	for _, name := range []string{"one", "two", "one", "two"} {
		_, err := client.Read(t.Context(), Call{Tool: "look", Caller: tool.Caller{Subject: name, Token: tool.NewToken(name+"-own-token", time.Time{})}})
		must(t, err)
	}
	var seen []string
	for _, call := range server.Received("tools/call") {
		seen = append(seen, call.Header.Get("Authorization")+" in "+call.Header.Get("Mcp-Session-Id"))
	}
	want(t, "calls", strings.Join(seen, ", "),
		"Bearer for-one in session-2, Bearer for-two in session-7, Bearer for-one in session-2, Bearer for-two in session-7")
}
