package telemetry

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestAFailingCollectorCostsACallNothing(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*http.Request){
		"hangs":    func(r *http.Request) { <-r.Context().Done() },
		"hangs up": func(*http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var gotTraces, gotMetrics atomic.Bool
			url := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Header.Get("Api-Key") == "private-key" {
					map[string]*atomic.Bool{"/v1/traces": &gotTraces, "/v1/metrics": &gotMetrics}[r.URL.Path].Store(true)
				}
				fail(r)
			}))
			// No export times out within the test, and the queue of spans is soon full.
			s := newShop(t, nil, "OTEL_EXPORTER_OTLP_ENDPOINT="+url, "OTEL_EXPORTER_OTLP_HEADERS=api-key=private-key",
				"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_METRIC_EXPORT_TIMEOUT=3600000",
				"OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1", "OTEL_METRIC_EXPORT_INTERVAL=50")
			server := s.Read.Start(t)
			client := server.As(t, clerk)
			client.Call("shop_find", note).Result(t)
			testbed.Eventually(t, "both exports to reach the collector", func() bool { return gotTraces.Load() && gotMetrics.Load() })

			for range 50 {
				client.Call("shop_find", note).Result(t)
			}
			awaitSeries(t, server, `mcp_server_operation_duration_seconds_count{gen_ai_operation_name="execute_tool",gen_ai_tool_name="shop_find",mcp_method_name="tools/call"} 51`)
			if status := server.Probe("/readyz"); status != http.StatusOK {
				t.Errorf("/readyz gave %d", status)
			}
			stop(t, server)
			if got := strings.Count(server.Output(), "telemetry was not exported"); got != 1 || strings.Contains(server.Output(), "private-key") {
				t.Errorf("got %d warnings, want one and no header's value", got)
			}
		})
	}
}

func TestWithoutVariablesTheTraceIsOnlyPassedOn(t *testing.T) {
	t.Parallel()
	s := newShop(t, nil)
	server := s.Read.Start(t)
	client := server.As(t, clerk)
	// A span of the server's own would take the client's place as the parent.
	for _, parent := range []string{sampled, ""} {
		traced(client, parent).Call("courier_track", note).Result(t)
		traced(client, parent).Call("notes_find", note).Result(t)
		if api, upstream := s.atCourier.Load(), s.atNotes.Load(); api != parent || upstream != parent {
			t.Errorf("the backends got %q and %q, want %q", api, upstream, parent)
		}
	}
	stop(t, server)
	if strings.Contains(server.Output(), "telemetry") {
		t.Error("the server tried to export")
	}
}

func TestExportCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	collector := startCollector(t, "http/protobuf")
	s := newShop(t, nil, collector.env...)
	base := s.Read.Env
	for _, off := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none OTEL_METRICS_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off OTEL_METRICS_EXPORTER=none"} {
		s.Read.Env = append(strings.Fields(off), base...)
		server := s.Read.Start(t)
		traced(server.As(t, clerk), sampled).Call("shop_find", note).Result(t)
		stop(t, server)
		if spans, points := collector.traces.SpanCount(), collector.metrics.DataPointCount(); spans+points > 0 {
			t.Fatalf("%s: got %d spans and %d points", off, spans, points)
		}
	}
}

func TestABadVariableStopsTheStart(t *testing.T) {
	t.Parallel()
	s := newShop(t, nil, startCollector(t, "http/protobuf").env...)
	base := s.Read.Env
	for bad, want := range map[string]string{
		"OTEL_TRACES_SAMPLER=sometimes":              "OTEL_TRACES_SAMPLER",
		"OTEL_EXPORTER_OTLP_HEADERS=private-key":     "OTEL_EXPORTER_OTLP_HEADERS",
		"OTEL_EXPORTER_OTLP_TIMEOUT=10s":             "OTEL_EXPORTER_OTLP_TIMEOUT",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=missing.pem": "missing.pem",
	} {
		s.Read.Env = append([]string{bad}, base...)
		got := s.Read.Refusal(t)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", bad, got)
		}
		wantNothingPrivate(t, got)
	}
}
