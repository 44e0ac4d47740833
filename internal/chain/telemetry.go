package chain

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

// appendResult is how an append ended.
type appendResult string

// Attributes implements telemetry.Labels.
func (r appendResult) Attributes() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("result", string(r))}
}

var appends = telemetry.NewTimer[appendResult]("postern.audit.append.duration", "How long an append to the audit chain took, with its wait for a batch.")

// observeAppend starts the span of an append. It is the caller's own, since a batch serves many traces.
func observeAppend(ctx context.Context, event Event) (_ context.Context, end func(Record, error)) {
	began := time.Now()
	ctx, span := telemetry.StartClient(ctx, "audit append", attribute.String("postern.audit.event", string(event)))
	return ctx, func(record Record, err error) {
		result := "stored"
		switch {
		case err == nil:
			span.Set(attribute.Int64("postern.audit.seq", record.Seq))
		case errors.Is(err, ErrUncertain):
			result = "uncertain"
		case errors.Is(err, errNotStored):
			result = "failed"
		default:
			// A guard's refusal is no fault of the store.
			result, err = "declined", nil
		}
		span.Set(attribute.String("postern.audit.result", result))
		span.End(storeFailure(err))
		appends.Since(ctx, began, appendResult(result))
	}
}

// lookingUp runs a query within a span.
func lookingUp[T any](ctx context.Context, query func(context.Context) (T, error)) (T, error) {
	ctx, span := telemetry.StartClient(ctx, "audit look-up")
	found, err := query(ctx)
	span.End(storeFailure(err))
	return found, err
}

func storeFailure(err error) error {
	if err == nil {
		return nil
	}
	return &tool.Error{Code: tool.Unavailable}
}
