package chain

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

var appendDuration = telemetry.Seconds("postern.audit.append.duration", "How long an append to the audit chain took, with its wait for a batch.")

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
		appendDuration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(attribute.String("result", result)))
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
