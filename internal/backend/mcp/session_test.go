package mcp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

var asWrite = Once{
	Transport:  func(base *http.Transport, _ func()) http.RoundTripper { return base },
	OnDispatch: func() {},
}

func proxyTo(t *testing.T, server *upstreamtest.Server) http.Handler {
	address, err := url.Parse(server.URL)
	must(t, err)
	return httputil.NewSingleHostReverseProxy(address)
}

func front(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHoweverADeadSessionIsRefusedTheNextCallHasANewOne(t *testing.T) {
	for _, c := range []struct{ status, code int }{
		{503, 0}, {410, 0}, {500, 0}, {502, 0}, {401, 0}, {400, -32602}, {200, -32000}, {200, -32602}, {200, -32603},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			server, client := serve(t, upstreamtest.Sessions)
			server.On(upstreamtest.UnknownSession, upstreamtest.Refuse(c.status, c.code, "who?"))
			client.read(t, "look", `{}`)

			server.ForgetSessions()
			_, err := client.Send(t.Context(), Call{Tool: "change"}, asWrite)
			want(t, "the write was refused, and may not be sent again", err != nil && !SessionEnded(err), true)
			want(t, "its arguments are blamed", tool.AsError(err).Code == tool.InvalidArguments, false)
			_, err = client.Send(t.Context(), Call{Tool: "change"}, asWrite)
			must(t, err)
			want(t, "calls", len(server.Received("tools/call")), 3)

			// A read does not notice, nor does a write that lists the tools first.
			server.ForgetSessions()
			client.read(t, "look", `{}`)
			server.ForgetSessions()
			client.advance(calm)
			_, err = client.Send(t.Context(), Call{Tool: "change"}, asWrite)
			must(t, err)
			want(t, "handshakes", len(server.Received("initialize")), 4)
		})
	}
}

func TestAToolsOwnErrorEndsNoSession(t *testing.T) {
	server, client := serve(t, upstreamtest.Sessions)
	server.On("tools/call", upstreamtest.Refuse(http.StatusOK, -32602, "no"))
	client.refused(t, look, tool.InvalidArguments)
	want(t, "with nothing to mend", client.refused(t, Call{Tool: "look", Fixed: true}, tool.Unavailable).Retry, tool.NoRetry)
	want(t, "calls", len(server.Received("tools/call")), 2)
	want(t, "handshakes", len(server.Received("initialize")), 1)
}

func TestEachSessionKeepsItsOwnCookies(t *testing.T) {
	servers := []*upstreamtest.Server{upstreamtest.Start(t, upstreamtest.Sessions), upstreamtest.Start(t, upstreamtest.Sessions)}
	var turn atomic.Int64
	balancer := front(t, func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie("route")
		if err != nil {
			cookie = &http.Cookie{Name: "route", Value: fmt.Sprint(turn.Add(1) % 2)}
			http.SetCookie(w, cookie)
			http.SetCookie(w, &http.Cookie{Name: "user", Value: "another"})
		}
		proxyTo(t, servers[cookie.Value[0]-'0']).ServeHTTP(w, r)
	})
	for _, server := range servers {
		server.On("tools/call", func(w http.ResponseWriter, r message) {
			fmt.Fprint(w, r.Result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, r.Header.Get("Cookie"))))
		})
	}
	for range servers {
		client := remoteAt(t, balancer, credential.Options{}, Variable{Name: "Cookie", Value: fixed("user=ana")})
		want(t, "cookies", client.read(t, "look", `{}`).Text, "user=ana; [redacted]")
	}
	for _, server := range servers {
		want(t, "calls", len(server.Received("tools/call")), 1)
	}
}

func TestARedirectIsFollowedAtConnectionWithinItsOrigin(t *testing.T) {
	for _, era := range []upstreamtest.Era{upstreamtest.Modern, upstreamtest.Sessions} {
		server := upstreamtest.Start(t, era)
		var endpoint atomic.Value
		endpoint.Store("/mcp/")
		address := front(t, func(w http.ResponseWriter, r *http.Request) {
			switch to := endpoint.Load().(string); r.URL.Path {
			case to:
				proxyTo(t, server).ServeHTTP(w, r)
			case "/away":
				http.Redirect(w, r, server.URL+"/there?code=PRIVATE", http.StatusTemporaryRedirect)
			case "/loop":
				http.Redirect(w, r, "/loop", http.StatusPermanentRedirect)
			default:
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			}
		})
		auth := credential.Options{Bearer: fixed("the-token")}
		remoteAt(t, address+"/away", auth).refused(t, look, tool.Unavailable, "a redirect to "+server.URL+"/there that")
		remoteAt(t, address+"/loop", auth).refused(t, look, tool.Unavailable, "HTTP 308")
		want(t, "requests at another origin", len(server.Received("server/discover"))+len(server.Received("initialize")), 0)

		client := remoteAt(t, address+"/mcp", auth)
		client.read(t, "look", `{}`)
		endpoint.Store("/v2/")
		_, err := client.Send(t.Context(), Call{Tool: "change"}, asWrite)
		want(t, "a write is refused, not redirected", err != nil && len(server.Received("tools/call")) == 1, true)
		client.read(t, "look", `{}`)
	}
}

func TestOnlyAReadThatIsGivenUpIsCancelled(t *testing.T) {
	for era, notices := range map[upstreamtest.Era]int{upstreamtest.Sessions: 1, upstreamtest.Stateless: 1, upstreamtest.Modern: 0} {
		server, client := serve(t, era)
		for _, send := range []func(context.Context) (*Result, error){
			func(ctx context.Context) (*Result, error) { return client.Send(ctx, Call{Tool: "change"}, asWrite) },
			func(ctx context.Context) (*Result, error) { return client.Read(ctx, look) },
		} {
			ctx, giveUp := context.WithCancel(t.Context())
			server.On("tools/call", func(http.ResponseWriter, message) {
				giveUp()
				<-t.Context().Done()
			})
			_, err := send(ctx)
			want(t, "code", tool.AsError(err).Code, tool.Timeout)
		}
		testbed.Eventually(t, "the connection to be idle", func() bool {
			client.pool.mu.Lock()
			defer client.pool.mu.Unlock()
			return client.pool.slots.Values()[0].users == 0
		})
		cancelled := server.Received(methodCancelled)
		want(t, "notices", len(cancelled), notices)
		for _, notice := range cancelled {
			want(t, "id", string(notice.Params.RequestID), string(server.Received("tools/call")[1].ID))
		}
	}
}

func TestASessionEndsWithItsAccountAndOnlyAnUnsentWriteMayBeSentAgain(t *testing.T) {
	var connection, resumed atomic.Int32
	login := front(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token":"token","expires_in":60,"connection":"%d"}`, connection.Load())
	})
	accounts, err := (*credential.Accounts)(nil).Next(credential.AccountsOptions{Login: login, Secret: fixed("secret")})
	must(t, err)
	server := upstreamtest.Start(t, upstreamtest.Sessions)
	proxy := proxyTo(t, server)
	var cutOff atomic.Bool
	client := remoteAt(t, front(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Last-Event-ID") != "":
			resumed.Add(1)
		case cutOff.Swap(false): // The call has arrived, and the caller connects again before its stream is resumed.
			connection.Add(1)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\nretry: 1\ndata: \n\n")
		default:
			proxy.ServeHTTP(w, r)
		}
	}), credential.Options{Account: &credential.Account{Name: "notes", Via: accounts}})
	send := func() error {
		_, err := client.Send(t.Context(), Call{Tool: "change", Caller: tool.Caller{Issuer: login, Subject: "clerk"}}, asWrite)
		return err
	}
	must(t, send())

	connection.Add(1)
	want(t, "the unsent write may be sent again", SessionEnded(send()), true)
	must(t, send())
	want(t, "calls", len(server.Received("tools/call")), 2)
	want(t, "handshakes", len(server.Received("initialize")), 2)

	cutOff.Store(true)
	err = send()
	want(t, "the sent write failed, and may not be sent again", err != nil && !SessionEnded(err) && !NotRun(err), true)
	want(t, "streams resumed under the other account", resumed.Load(), 0)
}
