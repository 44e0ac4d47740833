package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// headBytes is how much of a body is made room for before it has arrived, and
// how much of a refused one is searched for its tool's name.
const headBytes = 16 << 10

// readHeld reads a body, and holds the memory that parsing it will take. If
// there is none to hold, the error is a *tool.Error, beside the body's start.
func readHeld(ctx context.Context, from io.Reader, announced int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(announced, 0), headBytes)+bytes.MinRead))
	_, err := body.ReadFrom(admission.Reader(ctx, from))
	if err == nil {
		err = admission.Hold(ctx, admission.Validated(body.Bytes()))
	}
	if _, refused := errors.AsType[*tool.Error](err); !refused {
		return body.Bytes(), err
	}
	head := bytes.Clone(body.Bytes()[:min(body.Len(), headBytes)])
	// Some clients look at no answer until they have sent it all.
	_, _ = io.Copy(io.Discard, from)
	return head, err
}

// checkMemory refuses a call whose body there was no memory to read.
func (x *exchange) checkMemory() bool {
	why := x.message.unread
	if why != nil {
		x.refuse(why)
		overloaded(nil, why).send(x.w)
	}
	return why == nil
}

// admitOther is checkMemory and admit for a request that calls nothing.
func (e *endpoint) admitOther(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message, place *admission.Call) bool {
	why := m.unread
	if why == nil {
		why = place.Use()
	}
	if why != nil {
		telemetry.Refused(r.Context(), string(why.Code))
		overloaded(m.id, why).send(w)
		return false
	}
	wait, ok := e.limiter.Allow(caller.Principal())
	if !ok {
		telemetry.Refused(r.Context(), string(tool.RateLimited))
		protocolError(http.StatusTooManyRequests, codeRefused, m.id, "Too many requests. Wait %d s, then try again.", ratelimit.Seconds(wait)).retryAfter(wait).send(w)
	}
	return ok
}

// overloaded answers with the ledger's refusal, where there is no result to put it in.
func overloaded(id value.Value, why *tool.Error) *answer {
	switch why.Code {
	case tool.TooLarge:
		return protocolError(http.StatusRequestEntityTooLarge, mcp.INVALID_REQUEST, id, "%s", why.Message)
	case tool.RateLimited:
		return protocolError(http.StatusTooManyRequests, codeRefused, id, "%s", why.Message).retryAfter(admission.Backoff)
	default:
		return protocolError(http.StatusServiceUnavailable, codeRefused, id, "%s", why.Message).retryAfter(admission.Backoff)
	}
}

func (a *answer) retryAfter(wait time.Duration) *answer {
	a.header.Set("Retry-After", strconv.Itoa(ratelimit.Seconds(wait)))
	return a
}
