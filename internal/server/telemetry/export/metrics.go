package export

import (
	"context"
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	scraped "go.opentelemetry.io/otel/exporters/prometheus"
	api "go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/server/version"
)

// Metrics serves Prometheus's default registry: the Go runtime's and the
// process's metrics and, after Start, Postern's.
func Metrics() http.Handler {
	return promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func startMetrics(ctx context.Context, over protocol, self *resource.Resource) (shutdown, error) {
	reader, err := scraped.New(scraped.WithoutScopeInfo(), scraped.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
	if err != nil {
		return nil, err
	}
	// The catalog bounds the series. A limit would merge a large catalog's, and hide them from alerts.
	options := []metric.Option{metric.WithResource(self), metric.WithReader(reader), metric.WithCardinalityLimit(0)}
	if over != "" {
		exporter, err := metricExporter(ctx, over)
		if err != nil {
			return nil, err
		}
		options = append(options, metric.WithReader(metric.NewPeriodicReader(exporter)))
	}
	provider := metric.NewMeterProvider(options...)
	otel.SetMeterProvider(provider)
	return provider.Shutdown, reportBuild()
}

func metricExporter(ctx context.Context, over protocol) (metric.Exporter, error) {
	if over == overGRPC {
		return otlpmetricgrpc.New(ctx)
	}
	return otlpmetrichttp.New(ctx)
}

func reportBuild() error {
	build := api.WithAttributes(attribute.String("version", version.String()), attribute.String("go_version", runtime.Version()))
	_, err := telemetry.Meter().Int64ObservableGauge("postern.build.info",
		api.WithDescription("Always 1. The labels name the build."),
		api.WithInt64Callback(func(_ context.Context, o api.Int64Observer) error {
			o.Observe(1, build)
			return nil
		}))
	return err
}
