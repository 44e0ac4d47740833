package operation

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// LackedScope is the cause of the refusal of a Viewer who would be answered if they held this scope.
type LackedScope string

func (s LackedScope) Error() string { return "the viewer lacks " + string(s) }

// RecordStray is RecordRefusal, within the same bound, for a request that calls
// none of the catalog's tools. Nothing masks its arguments or cuts them short.
func (j *Journal) RecordStray(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	record := chain.Record{
		Event: chain.Refused, Status: refusedStatus, Tool: call.Tool, Caller: recordedCaller(call.Caller), Arguments: value.JSON(arguments),
		TraceID: call.TraceID, Reference: call.Reference,
	}
	if j.loops.counts(record, true, j.recordCountsLater) {
		return
	}
	ctx, cancel := j.storeContext(trace.SpanFromContext(ctx))
	defer cancel()
	whole := record
	whole.Code, whole.Reason = string(why.Code), why.Message
	if _, err := j.chain.Append(ctx, chain.Entry{Record: whole}); err != nil {
		j.loops.add(record, 1, j.recordCountsLater)
	}
}
