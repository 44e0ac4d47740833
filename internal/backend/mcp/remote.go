package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/tool"
)

// Remote is an upstream that is reached over Streamable HTTP.
type Remote struct {
	URL func() (*url.URL, error)
	// PathSecrets, if set, picks the parts of the URL to hide.
	PathSecrets func(*url.URL) []string
	Headers     []Variable
	Credential  *credential.Credential
}

type remoteDialer struct {
	Remote
	pooled     *http.Transport
	replyBytes int
}

func newRemoteDialer(r Remote, replyBytes int) (dialer, error) {
	if _, err := r.URL(); err != nil {
		return nil, err
	}
	if _, _, err := resolve(r.Headers); err != nil {
		return nil, err
	}
	return &remoteDialer{Remote: r, pooled: r.Credential.Transport(), replyBytes: replyBytes}, nil
}

func (d *remoteDialer) perCaller() bool { return d.Credential.PerCaller() }
func (d *remoteDialer) close()          { d.pooled.CloseIdleConnections() }

func (d *remoteDialer) open(caller tool.Caller) (wire, error) {
	address, err := d.URL()
	if err != nil {
		return nil, err
	}
	w := &remote{dialer: d, opener: caller}
	w.address.Store(address)
	if d.PathSecrets != nil {
		w.pathSecrets = d.PathSecrets(address)
	}
	w.cookies, _ = cookiejar.New(nil) // It has no error to give.
	w.stream, err = transport.NewStreamableHTTP(address.String(),
		transport.WithHTTPBasicClient(&http.Client{Transport: w}),
		transport.WithHTTPMaxMessageBytes(int64(d.replyBytes)),
		// Its messages quote the upstream.
		transport.WithHTTPLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	w.stream.SetRequestHandler(func(_ context.Context, r transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		return respond(r), nil
	})
	return w, nil
}

// remote leaves framing, the session's header and the resumption of streams to
// mcp-go's transport. Each HTTP request of that passes through an exchange.
type remote struct {
	dialer *remoteDialer
	// opener is the caller in whose name the session is ended.
	opener tool.Caller
	stream *transport.StreamableHTTP
	// cookies are the session's own, by which a balancer finds the server that has it.
	cookies *cookiejar.Jar
	// connection is that of the account which opened the session and got the cookies.
	connection atomic.Pointer[string]
	// address is where the redirects of the handshake have led.
	address     atomic.Pointer[url.URL]
	pathSecrets []string
	revision    string
}

type exchangeKey struct{}

// RoundTrip implements http.RoundTripper.
func (w *remote) RoundTrip(r *http.Request) (*http.Response, error) {
	e, ok := r.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		e = w.exchange(w.opener, nil)
	}
	return e.roundTrip(r)
}

const mostRedirects = 5

// ask follows a redirect only with a message of the handshake, which is safe to send again.
func (w *remote) ask(ctx context.Context, r request) (answer, error) {
	for redirects := 0; ; redirects++ {
		a, err := w.post(ctx, r)
		refusal, refused := errors.AsType[*Refusal](err)
		if !refused || refusal.moved == nil || redirects == mostRedirects || (r.method != methodDiscover && r.method != methodInitialize) {
			return a, err
		}
		w.address.Store(refusal.moved)
	}
}

func (w *remote) post(ctx context.Context, r request) (answer, error) {
	e := w.exchange(r.caller, r.once)
	e.isCall = r.method == methodCall
	message := r.message()
	message.Header = w.headers(r, message)
	response, err := w.stream.SendRequest(context.WithValue(ctx, exchangeKey{}, e), message)
	if err != nil {
		return answer{}, e.failure(ctx, err)
	}
	if response == nil || response.ID.String() != message.ID.String() {
		return answer{}, fmt.Errorf("%w: it answers another request", errMalformed)
	}
	a, err := answerOf(response, e.redactor())
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		refusal.inSession = w.stream.GetSessionId() != ""
	}
	return a, err
}

// headers repeats the parts of a message that the newest revision wants outside it.
func (w *remote) headers(r request, message transport.JSONRPCRequest) http.Header {
	if !mcp.IsModernProtocol(w.revision) {
		return nil
	}
	header := http.Header{}
	raw, _ := message.Params.(jsontext.Value)
	params := []byte(raw)
	for name, text := range mcp.StandardHeaders(w.revision, mcp.MCPMethod(r.method), params) {
		header.Set(name, text)
	}
	if r.definition != nil && bytes.Contains(r.definition.schema.RawInputSchema, []byte("x-mcp-header")) {
		for name, text := range mcp.GenerateParamHeaders(&r.definition.schema, params) {
			header.Set(name, text)
		}
	}
	return header
}

// notify sends nothing under the newest revision, where a call is cancelled by closing its stream.
func (w *remote) notify(ctx context.Context, caller tool.Caller, n mcp.JSONRPCNotification) error {
	if mcp.IsModernProtocol(w.revision) {
		return nil
	}
	e := w.exchange(caller, nil)
	if err := w.stream.SendNotification(context.WithValue(ctx, exchangeKey{}, e), n); err != nil {
		return e.failure(ctx, err)
	}
	return nil
}

func (w *remote) speak(revision string) {
	w.revision = revision
	w.stream.SetProtocolVersion(revision)
}

func (w *remote) usable() bool { return true }
func (w *remote) close()       { _ = w.stream.Close() } // It reports nothing.
