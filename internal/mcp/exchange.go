package mcp

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// exchange is one call of a known target, from its request to its reply.
type exchange struct {
	*endpoint
	w       *observed
	r       *http.Request
	message message
	target
	place *admission.Call
	began time.Time

	call      tool.Call
	arguments value.Object
}

func (e *endpoint) begin(w *observed, r *http.Request, caller tool.Caller, m message, t target, place *admission.Call) *exchange {
	x := &exchange{
		endpoint: e, w: w, r: r, message: m, target: t, place: place, began: time.Now(),
		call: tool.Call{
			Tool:      t.tool.Name,
			Caller:    caller,
			Reference: newReference(),
			TraceID:   telemetry.TraceID(r.Context()),
		},
	}
	if t.view != nil {
		x.call.Resource = t.view.Name
	}
	return x
}

// referenceHeader carries a refusal's reference, since a 403 or a protocol
// error has no tool result to hold it.
const referenceHeader = "Postern-Reference"

// refuse records a call that will not run.
func (x *exchange) refuse(why *tool.Error) {
	why.Reference, x.w.code = x.call.Reference, why.Code
	telemetry.Refused(x.r.Context(), string(why.Code))
	x.w.Header().Set(referenceHeader, why.Reference)
	x.logError(why.Code, why)
	if x.Refused == nil {
		return
	}
	err := catch(func() error {
		x.Refused(context.WithoutCancel(x.r.Context()), x.call, x.arguments, why.Because(why.Cause))
		return nil
	})
	if err != nil {
		x.logError(tool.Internal, err)
	}
}

// refuseUnparsed records a call that is refused before its arguments were parsed.
// The record gets them only if they are small: no rate limit bounds this work.
func (x *exchange) refuseUnparsed(why *tool.Error) {
	const mostBytes = 64 << 10
	if len(x.sent) <= mostBytes {
		_ = x.parseArguments() // Whatever is wrong with them, the call is refused already.
	}
	x.refuse(why)
}

// reject records and answers a call that breaks the protocol.
func (x *exchange) reject(refusal *answer) {
	_ = x.admit() // It counts against the caller's rate, like any other.
	why := tool.Errorf(tool.Rejected, "The request does not follow the protocol.")
	x.refuseUnparsed(why.Because(fmt.Errorf("status %d: %s", refusal.status, refusal.bytes())))
	refusal.send(x.w)
}

func newReference() string {
	random := make([]byte, 8)
	_, _ = rand.Read(random) // It never fails.
	return "ref_" + hex.EncodeToString(random)
}
