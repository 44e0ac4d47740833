package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// refusalBytes bounds what is read of a reply whose status is an error.
const refusalBytes = 64 << 10

// exchange is the HTTP requests of one message. The first carries the message.
// Any others resume its stream or answer a ping, so how they are refused proves
// nothing about whether it ran.
type exchange struct {
	wire    *remote
	caller  tool.Caller
	once    *Once
	started atomic.Bool
	// room is what all the replies together may still hold.
	room atomic.Int64
	// isCall is set if the replies serve one call alone, and so count towards its memory.
	isCall bool
	// unheld is why there was no memory for them, which mcp-go may not pass on.
	unheld atomic.Pointer[tool.Error]

	mu        sync.Mutex
	presented []credential.Presented
}

func (w *remote) exchange(caller tool.Caller, once *Once) *exchange {
	e := &exchange{wire: w, caller: caller, once: once}
	e.room.Store(int64(w.dialer.replyBytes))
	return e
}

// roundTrip turns every status but a 2xx into an error, so net/http follows no redirect.
func (e *exchange) roundTrip(r *http.Request) (*http.Response, error) {
	first := !e.started.Swap(true)
	r = r.Clone(r.Context())
	r.URL = e.wire.address.Load()
	presented, err := e.present(r)
	if err != nil && !first { // It must not pass for a message that was never sent.
		return nil, fmt.Errorf("following up on the request: %s", err.Error())
	} else if err != nil {
		return nil, err
	}
	telemetry.Inject(r.Context(), r.Header)
	var via http.RoundTripper = e.wire.dialer.pooled
	if first && e.once != nil {
		via = e.once.Transport(e.wire.dialer.pooled, e.once.OnDispatch)
	}
	response, err := via.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	e.wire.cookies.SetCookies(r.URL, response.Cookies())
	if status.Succeeded(response.StatusCode) {
		response.Body = &boundedBody{ReadCloser: response.Body, ctx: r.Context(), exchange: e}
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		presented.Refused()
	}
	if !first {
		return nil, fmt.Errorf("following up on the request: HTTP %d", response.StatusCode)
	}
	refusal := e.refusal(r, response)
	if response.StatusCode == http.StatusUnauthorized {
		refusal.disconnected = presented.Disconnected(r.Context())
	}
	return nil, refusal
}

func (e *exchange) present(r *http.Request) (presented credential.Presented, _ error) {
	values, _, err := resolve(e.wire.dialer.Headers)
	if err != nil {
		return presented, err
	}
	secrets := http.Header{":path": e.wire.pathSecrets}
	for i, header := range e.wire.dialer.Headers {
		// The protocol's own headers win.
		if r.Header.Get(header.Name) == "" {
			r.Header.Set(header.Name, values[i])
		}
		if header.Secret {
			secrets.Add(header.Name, values[i])
		}
	}
	cookies := e.wire.cookies.Cookies(r.URL)
	for _, cookie := range cookies {
		// Under the name Cookie the bare value would be hidden too, and a balancer's is often just a server's name.
		secrets.Add("Set-Cookie", cookie.String())
	}
	if presented, err = e.wire.dialer.Credential.PresentBeside(r.Context(), e.caller, r.Header, secrets); err != nil {
		return presented, err
	}
	if e.wire.connection.CompareAndSwap(nil, new(presented.Connection())); *e.wire.connection.Load() != presented.Connection() {
		return presented, errReconnected
	}
	for _, cookie := range cookies {
		// One that the catalog sets wins, so that a reply cannot change who is signed in.
		if len(r.CookiesNamed(cookie.Name)) == 0 {
			r.AddCookie(cookie)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.presented = append(e.presented, presented)
	return presented, nil
}

func (e *exchange) redactor() redactor {
	e.mu.Lock()
	defer e.mu.Unlock()
	presented := slices.Clone(e.presented)
	return func(text string) string {
		for _, p := range presented {
			text = p.RedactString(text)
		}
		return text
	}
}

// movedStatuses say that the endpoint is elsewhere. A 302 or a 303 more often leads to a page for signing in.
var movedStatuses = []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}

func (e *exchange) refusal(r *http.Request, response *http.Response) *Refusal {
	refusal := &Refusal{
		Status:    response.StatusCode,
		inSession: r.Header.Get(mcp.HeaderSessionID) != "",
		header:    response.Header,
	}
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		shown := url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}
		refusal.location = value.Shorten(e.redactor()(shown.String()), loggedBytes)
		if slices.Contains(movedStatuses, response.StatusCode) && to.User == nil && safehttp.SameOrigin(to, r.URL) {
			refusal.moved = to
		}
	}
	var body transport.JSONRPCResponse
	if json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(response.Body, refusalBytes), lenient), &body, lenient) == nil && body.Error != nil {
		refusal.Code, refusal.Message = body.Error.Code, e.redactor()(body.Error.Message)
	}
	return refusal
}

// failure sorts an error of mcp-go's transport, and keeps only text that is safe to log.
func (e *exchange) failure(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if worded, ok := errors.AsType[*tool.Error](err); ok {
		return worded
	}
	switch {
	case errors.Is(err, errReconnected):
		return errReconnected
	case e.unheld.Load() != nil:
		return e.unheld.Load()
	case e.room.Load() < 0 || errors.Is(err, transport.ErrMessageTooLarge):
		return errTooLarge
	case ctx.Err() != nil:
		return ctx.Err()
	}
	// From a brace on, the text is a dump of the reply.
	text, _, _ := strings.Cut(e.redactor()(err.Error()), "{")
	return fmt.Errorf("%w: %s", errBroken, value.Shorten(text, loggedBytes))
}

// boundedBody counts bytes after decompression, and across all the events of a stream.
type boundedBody struct {
	io.ReadCloser
	*exchange
	ctx context.Context
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.room.Add(-int64(n)) < 0 {
		return 0, errTooLarge
	}
	if b.isCall {
		if refusal := admission.Hold(b.ctx, admission.Text(n)); refusal != nil {
			b.unheld.Store(tool.AsError(refusal))
			return 0, refusal
		}
	}
	return n, err
}
