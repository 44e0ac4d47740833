// Package telemetry is how the rest of Postern makes spans and metrics. It uses
// only OpenTelemetry's global API, so a program that embeds a server gets them
// through its own providers. The package export sets those of the binaries.
//
// An attribute is a name from the catalog or a constant, and never an argument,
// a result, an error's text or anything else that a caller or a backend chooses.
package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/tool"
)

const scope = "github.com/postern-mcp/postern"

// ErrorType is the attribute that holds a failure's code.
const ErrorType = attribute.Key("error.type")

// Span is a part of a call. The zero Span records nothing.
type Span struct{ span trace.Span }

// Start begins a span within the call that ctx belongs to. If that call is not
// being traced, or there is none, it does nothing.
func Start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return start(ctx, trace.SpanKindInternal, name, attributes)
}

// StartClient is Start for a request to another service.
func StartClient(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return start(ctx, trace.SpanKindClient, name, attributes)
}

func start(ctx context.Context, kind trace.SpanKind, name string, attributes []attribute.KeyValue) (context.Context, Span) {
	parent := trace.SpanFromContext(ctx)
	// Work that outlives its call has a parent that is sampled, but records no more.
	if !parent.IsRecording() && (!parent.SpanContext().IsSampled() || parent.SpanContext().IsRemote()) {
		return ctx, Span{}
	}
	ctx, span := parent.TracerProvider().Tracer(scope).Start(ctx, name, trace.WithSpanKind(kind))
	span.SetAttributes(attributes...)
	return ctx, Span{span}
}

// Recording reports whether attributes are worth building.
func (s Span) Recording() bool { return s.span != nil }

// Rename gives the span another name.
func (s Span) Rename(name string) {
	if s.span != nil {
		s.span.SetName(name)
	}
}

// Set adds attributes.
func (s Span) Set(attributes ...attribute.KeyValue) {
	if s.span != nil {
		s.span.SetAttributes(attributes...)
	}
}

// End ends the span, as failed if err is not nil. It keeps the error's code alone.
func (s Span) End(err error) {
	if s.span != nil {
		s.EndAs(CodeOf(err))
	}
}

// EndAs ends the span, as failed if errorType is not empty.
func (s Span) EndAs(errorType string) {
	if s.span == nil {
		return
	}
	if errorType != "" {
		s.span.SetAttributes(ErrorType.String(errorType))
		s.span.SetStatus(codes.Error, "")
	}
	s.span.End()
}

// CodeOf returns the code that a model would see for err, or "" for nil.
func CodeOf(err error) string {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*tool.Error](err); ok {
		return string(known.Code)
	}
	return string(tool.AsError(err).Code)
}
