// Package export sets up OpenTelemetry's SDK from the standard OTEL_ variables:
// traces and metrics over OTLP if a collector is named, and metrics for Prometheus.
package export

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/postern-mcp/postern/internal/server/version"
)

// lastExport is how long a collector can hold up the end of the process.
const lastExport = 2 * time.Second

type shutdown = func(context.Context) error

// Start sets the global providers, once in a process. It waits for no collector.
// stop sends what is left.
func Start(ctx context.Context, service string, log *slog.Logger) (stop func(), err error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	if s.disabled {
		return func() {}, nil
	}
	reported := newFaults(log)
	otel.SetErrorHandler(reported)
	otel.SetLogger(logr.New(reported))
	self, err := describe(ctx, service)
	if err != nil {
		return nil, err
	}
	stopTraces, tracesErr := startTraces(ctx, s.traces, self)
	stopMetrics, metricsErr := startMetrics(ctx, s.metrics, self)
	if err := errors.Join(tracesErr, metricsErr, reported.endOfStart()); err != nil {
		// Nothing is flushed, since the headers or the certificates may be what is wrong.
		return nil, err
	}
	if s != (settings{}) {
		log.Info("exporting telemetry", "traces", s.traces, "metrics", s.metrics)
	}
	return func() { flush(stopTraces, stopMetrics) }, nil
}

func describe(ctx context.Context, service string) (*resource.Resource, error) {
	return resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", service),
			attribute.String("service.version", version.String()),
			// Without it, a collector would take the replicas' counters for one.
			attribute.String("service.instance.id", rand.Text()),
		),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
}

func flush(providers ...shutdown) {
	ctx, cancel := context.WithTimeout(context.Background(), lastExport)
	defer cancel()
	var all sync.WaitGroup
	for _, stop := range providers {
		all.Go(func() {
			if err := stop(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	all.Wait()
}
