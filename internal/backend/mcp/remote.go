package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/tool"
)

// Remote is an upstream that is reached over Streamable HTTP.
type Remote struct {
	URL        func() (*url.URL, error)
	Headers    []Variable
	Credential *credential.Credential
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
	opener   tool.Caller
	stream   *transport.StreamableHTTP
	revision string
}

type exchangeKey struct{}

// RoundTrip implements http.RoundTripper.
func (w *remote) RoundTrip(r *http.Request) (*http.Response, error) {
	e, ok := r.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		e = w.dialer.exchange(w.opener, nil)
	}
	return e.roundTrip(r)
}

func (w *remote) ask(ctx context.Context, r request) (answer, error) {
	e := w.dialer.exchange(r.caller, r.once)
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
	return answerOf(response, e.redactor())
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
	if r.definition != nil && strings.Contains(string(r.definition.schema.RawInputSchema), "x-mcp-header") {
		for name, text := range mcp.GenerateParamHeaders(&r.definition.schema, params) {
			header.Set(name, text)
		}
	}
	return header
}

func (w *remote) notify(ctx context.Context, caller tool.Caller, method string) error {
	e := w.dialer.exchange(caller, nil)
	notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{Method: method}}
	if err := w.stream.SendNotification(context.WithValue(ctx, exchangeKey{}, e), notification); err != nil {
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
