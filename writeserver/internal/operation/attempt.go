package operation

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

// Attempt is one call on its way down the write path. It is for one goroutine.
type Attempt struct {
	*Keeper
	identity
	request Request
	arrived time.Time

	// successBefore numbers the record of the latest success like the call when it first looked.
	successBefore *int64
	// locked is what the last look-up saw of the call's locks.
	locked bool

	// These are set from the claim on.
	claim Claim
	// endClaim is nil unless the claim is this goroutine's to give up.
	endClaim  func()
	operation *Operation
	deadline  time.Time
}

// notYet is the error of a step that another call stands in the way of. The
// path starts again until the wait is over, and the answer is then the refusal.
type notYet struct{ refusal *tool.Error }

func (n notYet) Error() string { return n.refusal.Error() }

// The pauses between tries of the path.
const (
	firstPause   = 4 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// Run runs the write path, again each time that it has to wait, and records a
// refusal if the call ends before its intent.
func (a *Attempt) Run(ctx context.Context, path func(context.Context) (tool.Result, error)) (tool.Result, error) {
	waitingSince := map[tool.Code]time.Time{}
	for delay := firstPause; ; delay = min(2*delay, longestPause) {
		result, err := a.try(ctx, path)
		if err == nil || a.operation != nil {
			return result, err
		}
		if blocked, ok := errors.AsType[notYet](err); ok {
			if _, waiting := waitingSince[blocked.refusal.Code]; !waiting {
				waitingSince[blocked.refusal.Code] = time.Now()
			}
			left := a.wait - time.Since(waitingSince[blocked.refusal.Code])
			if left > 0 && wait.For(ctx, min(left, a.spread(delay))) {
				continue
			}
			err = blocked.refusal
		}
		refusal := tool.AsError(err)
		telemetry.Refused(ctx, string(refusal.Code))
		a.RecordRefusal(refusal)
		return tool.Result{}, refusal
	}
}

// spread keeps calls that wait for one thing from all waking together. It goes
// by when each arrived, so a simulated clock repeats it.
func (a *Attempt) spread(delay time.Duration) time.Duration {
	const scatter = 7919 // a prime, so that arrivals microseconds apart wake milliseconds apart
	return delay/2 + time.Duration(a.arrived.Nanosecond())*scatter%delay
}

// try leaves no claim behind, wherever the path stops or panics.
func (a *Attempt) try(ctx context.Context, path func(context.Context) (tool.Result, error)) (tool.Result, error) {
	defer a.release()
	return path(ctx)
}

// record starts a record about this call.
func (a *Attempt) record(event audit.Event, status string) audit.Record {
	call := a.request.Call
	return audit.Record{
		Event:      event,
		Status:     status,
		Tool:       call.Tool,
		ToolDigest: a.request.ToolDigest,
		Caller:     auditCaller(call.Caller),
		Arguments:  value.JSON(a.request.Arguments),
		Credential: a.request.Credential,
		TraceID:    call.TraceID,
		Reference:  call.Reference,
	}
}

func auditCaller(c tool.Caller) audit.Caller {
	return audit.Caller{Issuer: c.Issuer, Subject: c.Subject, Email: c.Email, Client: c.Client}
}
