package chain

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func TestEachAppendOfABatchIsInItsCallersTrace(t *testing.T) {
	c, recorder := openChain(t, newSQLite(t)), tracetest.NewSpanRecorder()
	tracer := trace.NewTracerProvider(trace.WithSpanProcessor(recorder)).Tracer("test")
	appendAs := func(caller string) <-chan error {
		ctx, span := tracer.Start(t.Context(), caller)
		defer span.End()
		return start(ctx, c, claim("key"))
	}
	release := hold(t, c)
	first := appendAs("stored")
	awaitQueued(t, c, 1)
	second := appendAs("declined")
	awaitQueued(t, c, 2)
	release()
	<-first
	<-second
	must(t, c.Close())
	<-appendAs("failed")

	callers := map[string]string{}
	for _, span := range recorder.Started() {
		if !span.Parent().IsValid() {
			callers[span.SpanContext().SpanID().String()] = span.Name()
		}
	}
	var got []string
	for _, span := range recorder.Ended() {
		if span.Name() == "audit append" {
			attributes := attribute.NewSet(span.Attributes()...)
			result, _ := attributes.Value("postern.audit.result")
			got = append(got, callers[span.Parent().SpanID().String()]+" "+result.AsString()+" "+span.Status().Code.String())
		}
	}
	if want := []string{"declined declined Unset", "failed failed Error", "stored stored Unset"}; !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got the callers, results and statuses %q, want %q", got, want)
	}
}
