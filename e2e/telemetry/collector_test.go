package telemetry

import (
	"context"
	"testing"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// collector is an OTLP receiver that keeps what it gets.
type collector struct {
	// env points a server at it.
	env     []string
	traces  consumertest.TracesSink
	metrics consumertest.MetricsSink
}

func startCollector(t *testing.T, protocol string) *collector {
	t.Helper()
	addr := testbed.FreeAddr(t)
	c := &collector{env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + addr, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}}
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	if protocol == "grpc" {
		config.Protocols.GRPC.GetOrInsertDefault().NetAddr.Endpoint = addr
	} else {
		config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = addr
	}
	settings := receivertest.NewNopSettings(factory.Type())
	// One configuration makes one receiver, for both signals.
	_, err := factory.CreateMetrics(t.Context(), settings, config, &c.metrics)
	harness.Must(t, err)
	receiver, err := factory.CreateTraces(t.Context(), settings, config, &c.traces)
	harness.Must(t, err)
	harness.Must(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { harness.Must(t, receiver.Shutdown(context.Background())) })
	return c
}

// spans returns every span by its id, having checked that none holds anything private.
func (c *collector) spans(t *testing.T) map[string]ptrace.Span {
	t.Helper()
	spans := map[string]ptrace.Span{}
	for _, batch := range c.traces.AllTraces() {
		text, err := new(ptrace.JSONMarshaler).MarshalTraces(batch)
		harness.Must(t, err)
		wantNothingPrivate(t, string(text))
		for _, resource := range batch.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					spans[span.SpanID().String()] = span
				}
			}
		}
	}
	return spans
}

func (c *collector) metricNames() (names []string) {
	for _, batch := range c.metrics.AllMetrics() {
		for _, resource := range batch.ResourceMetrics().All() {
			for _, scope := range resource.ScopeMetrics().All() {
				for _, metric := range scope.Metrics().All() {
					names = append(names, metric.Name())
				}
			}
		}
	}
	return names
}

// named returns a span of that name, which must have the attributes.
func named(t *testing.T, spans map[string]ptrace.Span, name string, attributes map[string]string) ptrace.Span {
	t.Helper()
	var others []string
	for _, span := range spans {
		if span.Name() != name {
			others = append(others, span.Name())
			continue
		}
		for key, want := range attributes {
			if got, ok := span.Attributes().Get(key); !ok || got.AsString() != want {
				t.Errorf("%s has %v, want %s=%s", name, span.Attributes().AsRaw(), key, want)
			}
		}
		return span
	}
	t.Fatalf("no span is named %q among %q", name, others)
	return ptrace.Span{}
}
