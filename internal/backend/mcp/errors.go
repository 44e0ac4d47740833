package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// loggedBytes bounds how much of an upstream's text one log line quotes.
const loggedBytes = 500

var (
	errBroken     = errors.New("the connection failed")
	errMalformed  = errors.New("the reply is not what the protocol asks for")
	errTooLarge   = errors.New("the reply passes the limit on a backend's reply")
	errOverLimit  = errors.New("the reply passes the limit on nesting")
	errWantsInput = errors.New("the upstream asks for input, which Postern never gives")
	errRevision   = errors.New("the upstream speaks no protocol revision that Postern knows")
	// errReconnected is of a message that was not sent.
	errReconnected = errors.New("the session is of an account that the caller has since replaced")
)

// Refusal is an HTTP status or a JSON-RPC error, or both, in place of a result.
type Refusal struct {
	// Status is 0 over stdio, and where HTTP itself succeeded.
	Status int
	// Code and Message are the JSON-RPC error's, if there is one.
	Code    int
	Message string

	inSession bool
	// sessionLost is set once a later request has shown that the session was at fault.
	sessionLost bool
	header      http.Header
	// location is where a redirect points, as the log may show it. moved is set if it may be followed.
	location string
	moved    *url.URL
	// disconnected is the answer if a 401 came of the caller's account having ended.
	disconnected error
}

// Unwrap lets that answer stand for the refusal.
func (r *Refusal) Unwrap() error { return r.disconnected }

func (r *Refusal) Error() string {
	text := "the upstream answered"
	if r.Status != 0 {
		text += fmt.Sprintf(" HTTP %d", r.Status)
	}
	if r.location != "" {
		text += fmt.Sprintf(", a redirect to %s that is not followed; if that is the server, give it as `url`", r.location)
	}
	if r.Code != 0 {
		text += fmt.Sprintf(" error %d: %s", r.Code, value.Shorten(r.Message, loggedBytes))
	}
	return text
}

// OfTheCall reports whether the upstream finds fault with the tool's name or its
// arguments. That does not show that the tool did not run: the TypeScript SDK
// answers -32602 to a tool's malformed result too.
func (r *Refusal) OfTheCall() bool {
	return !r.sessionLost && (r.Code == mcp.METHOD_NOT_FOUND || r.Code == mcp.INVALID_PARAMS) && (r.Status == 0 || status.Of(r.Status).NoEffect)
}

// transportCodes are the JSON-RPC errors with which a transport turns a message
// away unread. The SDKs use -32000 and -32001 for a session's faults.
var transportCodes = []int{0, mcp.PARSE_ERROR, mcp.INVALID_REQUEST, -32000, -32001, mcp.HEADER_MISMATCH, mcp.UNSUPPORTED_PROTOCOL_VERSION}

// notRun goes by the HTTP status, since a tool's handler can end in any JSON-RPC
// error. Under revision 2026-07-28 a server sends some of those as a 400 or a 404.
func (r *Refusal) notRun() bool {
	mayBeHandlers := r.Status == http.StatusBadRequest || r.Status == http.StatusNotFound
	return status.Of(r.Status).NoEffect && (!mayBeHandlers || slices.Contains(transportCodes, r.Code))
}

func (r *Refusal) sessionEnded() bool {
	return r.inSession && r.Status == http.StatusNotFound && r.notRun()
}

// NotRun reports whether err proves that a call which was sent did not run.
func NotRun(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.notRun()
}

// SessionEnded reports whether a call did not run because the upstream no
// longer knows the session, or the caller's account is another. The next call opens a new one.
func SessionEnded(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return (ok && refusal.sessionEnded()) || errors.Is(err, errReconnected)
}

// goneStatuses are how servers, and the proxies before them, answer a session from before a restart.
var goneStatuses = []int{http.StatusNotFound, http.StatusGone, http.StatusServiceUnavailable}

// forgotten reports whether a new handshake may help. Many servers answer an
// unknown session with 400, as does one that has changed its revision.
func forgotten(err error) bool {
	if errors.Is(err, errReconnected) {
		return true
	}
	r, ok := errors.AsType[*Refusal](err)
	return ok && (r.sessionLost || r.moved != nil ||
		(r.inSession && slices.Contains(goneStatuses, r.Status)) || (r.Status == http.StatusBadRequest && !r.OfTheCall()))
}

// mayBeOfSession is true of nearly any refusal, since servers have no one way to say that a session is unknown.
func (r *Refusal) mayBeOfSession() bool { return r.inSession && r.Status != http.StatusTooManyRequests }

// deadSession judges an error of tools/list. No tool runs for that, so more errors point at the session than after a call.
func deadSession(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return forgotten(err) || (ok && refusal.mayBeOfSession())
}

// notReadyError is a failure before the call itself. It does not unwrap, since
// what refused a handshake or a list says nothing about the call.
type notReadyError struct{ cause error }

func (e *notReadyError) Error() string { return e.cause.Error() }

// definitionError is a tool that is not as the catalog expects.
type definitionError struct{ tool, problem string }

func (e *definitionError) Error() string {
	return fmt.Sprintf("the upstream's tool %q %s", e.tool, e.problem)
}

// explain words an error for a model, and keeps it as the cause.
func explain(ctx context.Context, call Call, err error) error {
	if err == nil {
		return nil
	}
	if early, ok := errors.AsType[*notReadyError](err); ok {
		return adviceOnAccess(early.cause).Because(err)
	}
	return advice(ctx, call, err).Because(err)
}

func advice(ctx context.Context, call Call, err error) *tool.Error {
	_, changed := errors.AsType[*definitionError](err)
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case changed:
		return needsOperator("This tool no longer matches the service behind it, and is off until the catalog is updated.")
	case refused && refusal.OfTheCall() && (call.Fixed || refusal.Code == mcp.METHOD_NOT_FOUND):
		return needsOperator("The service behind this tool did not accept the call, and no other arguments would help.")
	case refused && refusal.OfTheCall():
		return tool.Errorf(tool.InvalidArguments, "The service behind this tool did not accept the call. Check the arguments against the tool's description; if they fit, tell the user.")
	case errors.Is(err, errTooLarge), errors.Is(err, errOverLimit):
		return tooLarge()
	case errors.Is(err, errWantsInput):
		return needsOperator("The service behind this tool asked for input, which cannot be given here.")
	case errors.Is(err, errMalformed):
		return tool.Errorf(tool.Unavailable, "The service behind this tool gave a reply that cannot be read. Try again later; if it lasts, tell the user.")
	case !refused && ctx.Err() != nil:
		return tool.AsError(ctx.Err())
	default:
		return adviceOnAccess(err)
	}
}

// adviceOnAccess covers what can go wrong with any request.
func adviceOnAccess(err error) *tool.Error {
	if worded, ok := errors.AsType[*tool.Error](err); ok {
		return worded
	}
	// Any other status is about the endpoint or the protocol, and says nothing of the call.
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		if meaning := status.Of(refusal.Status); meaning.Code == tool.RateLimited || meaning.Code == tool.Forbidden {
			return status.Error(refusal.Status, refusal.header)
		}
	}
	return tool.Errorf(tool.Unavailable, "The service behind this tool is not available. Try again shortly; if it lasts, tell the user and give them the reference.")
}

func tooLarge() *tool.Error {
	return tool.Errorf(tool.TooLarge, "The service's reply is too large to read. Ask for less.")
}

// needsOperator is the answer to a fault that no retry can mend.
func needsOperator(what string) *tool.Error {
	off := tool.Errorf(tool.Unavailable, "%s Tell the user, and give them the reference.", what)
	off.Retry = tool.NoRetry
	return off
}
