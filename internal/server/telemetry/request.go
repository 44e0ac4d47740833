package telemetry

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The names of W3C Trace Context, as headers and as members of MCP's _meta.
const (
	ParentName = "traceparent"
	StateName  = "tracestate"
)

// longestState is what W3C Trace Context asks to be passed on. A longer one is dropped.
const longestState = 512

var tracer = otel.Tracer(scope)

// Carried is a place in a trace, as one service tells it to the next.
type Carried struct{ Parent, State string }

// FromHeader returns what an HTTP request carries.
func FromHeader(header http.Header) Carried {
	return Carried{Parent: header.Get("Traceparent"), State: header.Get("Tracestate")}
}

func (c Carried) spanContext() trace.SpanContext {
	if c.Parent == "" {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{ParentName: c.Parent}
	if len(c.State) <= longestState {
		carrier[StateName] = c.State
	}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// Carry returns what to tell a backend. It is empty if neither the client nor
// this server traces, so that the backend still decides for itself what to sample.
func Carry(ctx context.Context) Carried {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Carried{}
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Carried{Parent: carrier[ParentName], State: carrier[StateName]}
}

// Inject adds the trace to a backend's request, unless the catalog gives it one.
func Inject(ctx context.Context, header http.Header) {
	carried := Carry(ctx)
	if carried.Parent == "" || header.Get(ParentName) != "" {
		return
	}
	header.Set(ParentName, carried.Parent)
	if carried.State != "" {
		header.Set(StateName, carried.State)
	}
}

// StartServer begins a request's span. Its parent is the message's. Failing that
// it is the transport's: the span of a program's own middleware, or the header's.
func StartServer(ctx context.Context, name string, began time.Time, message, header Carried) (context.Context, Span) {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(began)}
	transport := trace.SpanContextFromContext(ctx)
	if !transport.IsValid() {
		if transport = header.spanContext(); transport.IsValid() {
			ctx = trace.ContextWithRemoteSpanContext(ctx, transport)
		}
	}
	if parent := message.spanContext(); parent.IsValid() {
		ctx = trace.ContextWithRemoteSpanContext(ctx, parent)
		if transport.IsValid() && transport.SpanID() != parent.SpanID() {
			options = append(options, trace.WithLinks(trace.Link{SpanContext: transport}))
		}
	}
	ctx, span := tracer.Start(ctx, name, options...)
	if !span.IsRecording() {
		return ctx, Span{}
	}
	return ctx, Span{span}
}

// TraceID returns the id of ctx's trace. Outside one it returns a new id, which
// still ties a call's log line to its records.
func TraceID(ctx context.Context) string {
	id := trace.SpanContextFromContext(ctx).TraceID()
	if !id.IsValid() {
		_, _ = rand.Read(id[:]) // It never fails.
	}
	return id.String()
}
